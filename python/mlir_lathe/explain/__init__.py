"""Turns the events of a run into findings and reports. Nothing here calls a driver."""
