"""Haloes and galaxies from particles."""
