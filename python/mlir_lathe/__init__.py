"""Write MLIR dialects, rewrite patterns and conversions in Python, and run them on MLIR's own drivers."""

# The engine must be loaded and checked before any module loads the extension.
from . import _engine  # noqa: F401

# isort: split
from .errors import UsageError
from .reduce.api import ReduceResult, reduce
from .reduce.command import CommandTest
from .reduce.parse import parse_unverified
from .tools.diagnostics import PassError
from .tools.lit_config import configure_lit
from .tools.passes import register_pass

__all__ = [
    "CommandTest",
    "PassError",
    "ReduceResult",
    "UsageError",
    "configure_lit",
    "parse_unverified",
    "reduce",
    "register_pass",
]
