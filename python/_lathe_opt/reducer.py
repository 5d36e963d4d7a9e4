"""The entry point of `lathe-reduce`, which would otherwise take longer to start than to reduce a file."""

from .starting import import_quickly


def main() -> int:
    status: int = import_quickly("mlir_lathe.cli.reduce").main()
    return status
