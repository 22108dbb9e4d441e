"""Trace logs: finding them, decoding them, and the tables that result."""
