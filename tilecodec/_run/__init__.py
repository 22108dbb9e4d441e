"""A run as one stream of tasks, each with its launch, from files or from a `Trace`."""
