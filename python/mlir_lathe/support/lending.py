"""Classes that a context keeps, and how they are taken back when the interpreter exits.

A class can refer to a context through its module's globals, and the garbage collector does not see the
context's reference to the class.
"""

from __future__ import annotations

import atexit
import functools
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from .errors import UsageError


class LentClass:
    """A class, and the functions that the extension calls in its name."""

    def __init__(self, cls: type, hooks: Mapping[str, Callable[..., Any]]) -> None:
        self.cls: type | None = cls
        self.hooks = dict(hooks)
        _lent.add(self)


_lent: weakref.WeakSet[LentClass] = weakref.WeakSet()


def _refuse(name: str, *_: object) -> NoReturn:
    raise UsageError(f"cannot call {name}(): the interpreter is exiting")


@atexit.register
def _take_back() -> None:
    for each in list(_lent):
        each.cls = None
        each.hooks.update({name: functools.partial(_refuse, name) for name in each.hooks})
