"""Reads events into traces, and shows them as a page."""
