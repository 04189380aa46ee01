"""One description of a universe, its expansion and growth, and the only calls to CAMB."""
