"""Timings and accuracy sweeps. `python -m benchmarks` runs them."""
