"""Passes written in Python."""
