"""Explains and traces any pass, through its actions."""
