"""Particle snapshots: reading, writing, units and pairing."""
