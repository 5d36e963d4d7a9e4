"""The exceptions and the warning of the package."""


class UsageError(Exception):
    """A call was wrong. The message says what to change."""
