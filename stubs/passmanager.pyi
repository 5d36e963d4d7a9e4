from ._mlir_libs._mlir.passmanager import *  # noqa: F403
