"""Lowers modules to machine code, and calls their functions."""
