# Upstream's wheel has stubs for its extension, but nothing that leads mypy to them. This package does, and
# lets the other modules of `mlir` be imported without types.

from typing import Any

def __getattr__(name: str) -> Any: ...
