"""Questions about a run: what is unordered, why, and what differs."""
