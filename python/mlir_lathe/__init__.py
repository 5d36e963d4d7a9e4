"""Write MLIR dialects, rewrite patterns and conversions in Python, and run them on MLIR's own drivers."""

# The engine must be loaded and checked before any module loads the extension.
from . import _engine  # noqa: F401

# isort: split
from .errors import UsageError
from .tools.diagnostics import PassError
from .tools.lit_config import configure_lit
from .tools.passes import register_pass

__all__ = [
    "PassError",
    "UsageError",
    "configure_lit",
    "register_pass",
]
