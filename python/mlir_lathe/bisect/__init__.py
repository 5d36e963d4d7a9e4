"""Finds the step of a transform that changes the answer to a question."""
