"""Compiles a program and prints the results of one of its functions."""

import argparse
import json
from pathlib import Path

from mlir import ir

from . import Program

parser = argparse.ArgumentParser(prog="python -m semiring", description=__doc__)
parser.add_argument("file", type=Path)
parser.add_argument("function")
parser.add_argument("matrices", nargs="*", type=json.loads, help="in JSON, as '[[0, 1], [Infinity, 0]]'")
arguments = parser.parse_args()

try:
    results = Program(arguments.file.read_text("utf-8")).call(arguments.function, *arguments.matrices)
except (OSError, ValueError, ir.MLIRError) as error:
    parser.exit(1, f"{error}\n")
print(*results, sep="\n")
