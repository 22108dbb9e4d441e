"""The questions about one place in a run: `op`, `why`, `history`, `show` and `leaf_ops`."""
