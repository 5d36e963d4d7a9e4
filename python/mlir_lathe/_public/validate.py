from ..execute import lower_pass  # noqa: F401  # Registers the pass.
from ..execute.api import jit
from ..validate.api import check_results, compare_results

__all__ = ["check_results", "compare_results", "jit"]
