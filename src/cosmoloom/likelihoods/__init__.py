"""What a search calls: CMB data sets, Python functions, Cobaya models and their sums."""
