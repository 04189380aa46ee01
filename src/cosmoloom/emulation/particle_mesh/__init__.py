"""The built-in gravity solver: a particle mesh with an optional short-range pair force."""
