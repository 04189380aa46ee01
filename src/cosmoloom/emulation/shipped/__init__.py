"""The model that ships: a cheap run, and a network that finishes it."""
