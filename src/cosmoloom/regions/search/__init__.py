"""Strategies that choose where to call a likelihood next."""
