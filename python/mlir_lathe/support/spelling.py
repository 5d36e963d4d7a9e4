"""Advice on a name that does not exist."""

import difflib
from collections.abc import Iterable


def nearest(word: str, known: Iterable[str]) -> str:
    """Returns `; did you mean 'a' or 'b'?`, or nothing if no name is close."""
    known = list(known)
    close = [name for name in known if word and word in name] or difflib.get_close_matches(word, known)
    return f"; did you mean {' or '.join(map(repr, close[:3]))}?" if close else ""
