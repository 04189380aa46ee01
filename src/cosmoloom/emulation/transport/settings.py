"""Defaults of prediction that a config may change."""

BIN_SIZE = 96
"""Largest side of the bins that are predicted one at a time, in particle spacings."""
LARGEST_REWOUND = 200
"""Particles a side up to which 2LPT is rewound unasked: that takes no more memory than the bins."""
