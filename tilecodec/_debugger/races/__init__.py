"""Races: accesses that share memory, and that nothing orders."""
