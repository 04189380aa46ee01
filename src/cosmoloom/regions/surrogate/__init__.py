"""Gaussian processes that stand in for a likelihood."""
