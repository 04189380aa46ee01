"""Cobaya models: their input files, their priors and their theory codes."""
