from ..execute import lower_pass  # noqa: F401  # Registers the pass.
from ..execute.api import jit

__all__ = ["jit"]
