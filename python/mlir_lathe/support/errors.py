"""The exception for a slip, and the warning of the package."""


class UsageError(Exception):
    """A call was wrong. The message says what to change."""


class DeadCodeWarning(UserWarning):
    """The driver erased the whole body of the op that it was given."""
