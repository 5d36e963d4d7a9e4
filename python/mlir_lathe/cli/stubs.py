"""The `lathe-stubs` command."""

import argparse
import inspect
import sys
from collections.abc import Sequence
from pathlib import Path

from ..dialect.stubs import STUB_IMPORTS, module_stub
from ..passes.plugins import blame, import_plugin
from ..support.errors import UsageError
from ..support.files import refuse_to_overwrite, write_file
from ..tablegen.stubs import dialect_stub

_HEADER = "# Written by lathe-stubs. Run it again after a change.\n"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="lathe-stubs",
        description="Writes a .pyi file that shows editors and type checkers the builders of a dialect.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "source", help="a Python file or module that defines or imports a dialect, or a .td file"
    )
    parser.add_argument(
        "-I", action="append", default=[], dest="include_dirs", metavar="DIR", help="for .td includes"
    )
    parser.add_argument("-o", dest="output", type=Path, metavar="FILE", help="by default, beside the source")
    options = parser.parse_args(argv)
    try:
        with blame(f"'{options.source}'"):
            module = import_plugin(options.source, options.include_dirs)
        source = Path(inspect.getfile(module))
        if dialect := vars(module).get("__dialect__"):
            stub = f"{STUB_IMPORTS}{dialect_stub(dialect.__name__, dialect)}\n"
        else:
            stub = module_stub(module, dialect_stub)
        _write(options.output or source.with_suffix(".pyi"), source, stub)
    except (UsageError, OSError) as error:
        print(f"lathe-stubs: error: {error}", file=sys.stderr)
        return 1
    return 0


def _write(output: Path, source: Path, stub: str) -> None:
    refuse_to_overwrite("-o", output, [("the source", source)])
    old = output.read_bytes() if output.is_file() else b""
    if old and not old.startswith(_HEADER.encode()):
        raise UsageError(f"{output} was not written by lathe-stubs; remove it, or name another file with -o")
    write_file(output, _HEADER + stub)


if __name__ == "__main__":
    sys.exit(main())
