"""A model of what a theory computes, from its true calls."""
