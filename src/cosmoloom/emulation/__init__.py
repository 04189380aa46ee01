"""Fast simulations, the regressions that correct them, and their scores."""
