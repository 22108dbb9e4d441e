"""Races by address: operands that share memory, and that nothing orders."""
