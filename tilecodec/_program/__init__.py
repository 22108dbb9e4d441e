"""The device program: its model, its text, its image and its bundle."""
