"""The commands, their plug-ins, and the set-up of lit."""
