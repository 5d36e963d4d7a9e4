"""Starts `lathe-opt`.

A test suite starts it thousands of times, and importing `mlir_lathe` and `mlir.ir` takes several times as
long as the rest of a short run. So this package is apart from them, imports next to nothing, and brings
them in only when there is a plug-in.
"""
