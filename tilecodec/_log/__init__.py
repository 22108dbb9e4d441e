"""Finding logs, and turning them into batches of columns."""
