"""Confidence regions of any chi-squared function, from few calls. Knows no cosmology."""
