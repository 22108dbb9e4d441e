"""What the compiler leaves in an output folder about the source of a kernel."""
