"""Public names, by subject."""
