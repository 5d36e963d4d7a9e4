"""Writes programs from nothing. It writes text, which takes a fraction of the time that builders do."""
