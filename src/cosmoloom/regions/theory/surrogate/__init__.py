"""A fast stand-in for the replayed likelihood, on which intervals and samples are found."""
