"""Passes, the two commands, their plug-ins, and the set-up of lit."""
