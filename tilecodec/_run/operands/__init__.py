"""Gives each task its operands, from the best of three sources."""
