"""Checks a lit suite, and shrinks a fault of another opt tool."""
