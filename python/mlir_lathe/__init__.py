"""Write MLIR dialects, rewrite patterns and conversions in Python, and run them on MLIR's own drivers."""

import lazy_loader

# The engine must be loaded and checked before any module loads the extension.
from . import _engine  # noqa: F401

# isort: split
from .execute import lower_pass as _lower_pass  # noqa: F401  # It registers a pass.
from .support import casters as _casters  # noqa: F401
from .support import lending as _lending  # noqa: F401  # Its handler must run after those of the program.

# Commands start thousands of times in a test suite, and each needs a small part of the package.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
