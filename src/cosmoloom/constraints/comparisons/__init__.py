"""Finished constraints side by side: which model the data prefer, and which data agree."""
