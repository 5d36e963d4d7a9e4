"""A compiler for matrices over semirings. docs/tutorial.md walks through it.

Importing the package registers its passes, so it is also a plug-in: `lathe-opt --load semiring`.
"""

from . import lowering, transforms
from .dialect import Semi
from .runtime import Program

__all__ = ["Program", "Semi", "lowering", "transforms"]
