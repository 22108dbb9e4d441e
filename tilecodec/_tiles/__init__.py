"""Tile layouts, tile tensors and outcast records."""
