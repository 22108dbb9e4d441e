"""What a run tells of its tasks: graphs, calls, source lines, lanes and outcomes."""
