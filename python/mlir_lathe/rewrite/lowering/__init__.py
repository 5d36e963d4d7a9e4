"""Lowers trees to the tests and build steps that the extension runs, and refuses those that cannot work."""
