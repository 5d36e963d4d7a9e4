"""The search for programs that a transform gets wrong."""
