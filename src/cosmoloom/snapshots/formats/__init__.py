"""One module for each family of snapshot files."""
