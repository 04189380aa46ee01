"""Plots, drawn from stored numbers alone, and the report."""
