"""Samples as distributions: binning, cosine coefficients and neighbour regression."""
