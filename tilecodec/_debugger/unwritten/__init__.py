"""Finds reads of memory that nothing wrote, and arguments that are written only in part."""
