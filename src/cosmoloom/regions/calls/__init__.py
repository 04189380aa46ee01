"""Making likelihood calls, and keeping each one that has been paid for."""
