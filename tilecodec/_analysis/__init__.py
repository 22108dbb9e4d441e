"""A module for each question about a run."""
