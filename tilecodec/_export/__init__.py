"""Trace tables to files."""
