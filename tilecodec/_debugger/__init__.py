"""`check` and the other questions about a run, each with its wording."""
