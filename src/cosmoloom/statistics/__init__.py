"""Spectra, correlation functions, groups and covariances, and scores against an exact run."""
