"""The extension. Nothing here is public."""

from ._reduce import parse_unverified as parse_unverified
from ._tools import borrow_context as borrow_context
from ._tools import emit_diagnostic as emit_diagnostic
from ._tools import register_pass as register_pass
from ._tools import return_context as return_context
from ._tools import run_pipeline as run_pipeline
