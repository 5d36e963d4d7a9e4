"""Dialect conversion: targets, type converters, patterns with adaptors, and the three drivers."""
