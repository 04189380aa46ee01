"""Mapping a region in tens of calls, by modelling the dear theory and replaying the cheap rest."""
