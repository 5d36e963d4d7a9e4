"""Reads events into findings. Nothing here calls a driver."""
