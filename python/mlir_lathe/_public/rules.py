"""The public names of rules."""

from ..rewrite.trees import any_of, block

__all__ = ["any_of", "block"]
