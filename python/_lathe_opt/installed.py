"""Tells whether any plug-in is installed, at a fraction of the cost of importing `importlib.metadata`."""

import os
import sys

ENTRY_POINT_GROUP = "mlir_lathe.plugins"


def may_have_plugins() -> bool:
    return any(_may_have_plugins(folder or os.curdir) for folder in sys.path)


def _may_have_plugins(folder: str) -> bool:
    try:
        names = os.listdir(folder)
    except OSError as error:
        return isinstance(error, NotADirectoryError)  # A zip file: leave that to importlib.
    return any(
        _mentions_group(os.path.join(folder, name, "entry_points.txt"))
        for name in names
        if name.endswith((".dist-info", ".egg-info"))
    )


def _mentions_group(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return ENTRY_POINT_GROUP.encode() in file.read()
    except OSError:
        return False
