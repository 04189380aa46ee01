"""Plots, drawn from stored numbers alone."""
