"""The model that ships: a cheap run with a learned force, and a network that finishes it."""
