"""Checks that a transform keeps what a program computes, and finds the step that does not."""
