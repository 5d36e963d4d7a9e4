"""Shrinks a module for as long as a test finds it interesting."""
