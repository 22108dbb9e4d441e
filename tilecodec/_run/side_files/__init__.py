"""The tables in an output folder, and whether they describe a launch."""
