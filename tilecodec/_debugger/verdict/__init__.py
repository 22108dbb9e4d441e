"""What `check` finds, with its wording, its baselines and its SARIF."""
