"""Defaults of prediction that a config may change."""

BIN_SIZE = 96
"""Largest side of the bins that are predicted one at a time, in particle spacings."""
