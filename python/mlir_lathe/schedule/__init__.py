"""Schedules in the transform dialect, and what lets them work on ops that Python defines."""
