"""Cell-match tables and their descriptors."""
