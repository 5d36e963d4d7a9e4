import os

import mlir_lathe as lathe


@lathe.register_pass("abort")
def abort(op):
    os.abort()
