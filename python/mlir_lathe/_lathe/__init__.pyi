"""The extension. Nothing here is public."""
