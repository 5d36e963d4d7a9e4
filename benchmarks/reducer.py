"""Compares lathe-reduce with mlir-reduce on a folder of MLIR files, and reduces a very large module.

Each file keeps one op, chosen by seed. Both tools get the same command line and the same test script. Time is
the CPU time of a tool and all that it starts. The tools take turns, and each one's median on a file counts.
"""

import argparse
import compileall
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mlir import ir

import _lathe_opt
import mlir_lathe as lathe

SECONDS_PER_RUN = 120

# Each notes the run, then exits non-zero if the candidate names the op. With the first, most of the time is
# the reducer's own. The second starts a compiler, as a real test does.
TESTS = {
    "grep": '#!/bin/sh\necho >> "$1"\n! grep -qwF "$2" "$3"\n',
    "opt": '#!/bin/sh\necho >> "$1"\n! mlir-opt-22 "$3" | grep -qwF "$2"\n',
}


class Run(NamedTuple):
    ops: int
    """The input's, if the tool gave no result."""
    test_runs: int
    seconds: float
    failure: str = ""

    def cells(self) -> str:
        return f"{self.failure or self.ops} | {self.test_runs} | {self.seconds:.2f}"


def op_names(module: ir.Module) -> list[str]:
    names = []

    def note(op: ir.Operation) -> ir.WalkResult:
        names.append(op.name)
        return ir.WalkResult.ADVANCE

    module.operation.walk(note)
    return names


def mentions(text: str, name: str) -> bool:
    return re.search(rf"\b{re.escape(name)}\b", text) is not None


def cases(corpus: Path, seed: int) -> Iterator[tuple[Path, str, int]]:
    """Yields files that parse as they are, each with an op to keep and its number of ops."""
    chance = random.Random(seed)
    files = sorted(corpus.rglob("*.mlir"))
    chance.shuffle(files)
    for file in files:
        try:
            module = ir.Module.parseFile(str(file), ir.Context())
        except ir.MLIRError:
            continue
        names, text = op_names(module), str(module)
        printed = {name for name in set(names) - {"builtin.module"} if mentions(text, name)}
        if printed:
            yield file, chance.choice([name for name in names if name in printed]), len(names)


def time_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_tool(tool: str, test: str, file: Path, name: str, ops: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        script, log, result = (Path(folder, part) for part in ("test.sh", "log", "result.mlir"))
        script.write_text(test)
        script.chmod(0o755)
        log.touch()
        flag = f"-reduction-tree=traversal-mode=0 test={script} test-arg={log},{name}"
        start = time_of_children()
        try:
            command = [tool, str(file), flag, "-o", str(result)]
            status = subprocess.run(command, capture_output=True, timeout=SECONDS_PER_RUN).returncode
            failure = "" if status == 0 else "crash" if status < 0 else "error"
        except subprocess.TimeoutExpired:
            failure = "timeout"
        seconds = time_of_children() - start
        if not failure:
            try:
                module = ir.Module.parseFile(str(result), ir.Context())
            except ir.MLIRError:
                failure = "invalid"
            else:
                failure = "" if mentions(str(module), name) else "lost"
        return Run(ops if failure else len(op_names(module)), len(log.read_text()), seconds, failure)


def middle(runs: Iterable[Run]) -> Run:
    """The run with the median time."""
    ordered = sorted(runs, key=lambda run: run.seconds)
    return ordered[len(ordered) // 2]


def compare(corpus: Path, tool: str, peer: str, test: str, count: int, rounds: int, seed: int) -> None:
    for package in lathe, _lathe_opt:  # As pip does, except for an editable install.
        compileall.compile_dir(package.__path__[0], quiet=1)
    print("| File | Op kept | Ops | lathe-reduce: ops | runs | s | mlir-reduce: ops | runs | s |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    pairs = []
    for file, name, ops in cases(corpus, seed):
        if len(pairs) == count:
            break
        if not run_tool(peer, test, file, name, ops).test_runs:  # It cannot read the file.
            continue
        turns = [[run_tool(each, test, file, name, ops) for each in (tool, peer)] for _ in range(rounds)]
        ours, theirs = map(middle, zip(*turns, strict=True))
        pairs.append((ours, theirs))
        print(
            f"| {file.relative_to(corpus)} | {name} | {ops} | {ours.cells()} | {theirs.cells()} |", flush=True
        )
    if not pairs:
        sys.exit(f"no file under {corpus} parses")

    print("\n| Median | lathe-reduce | mlir-reduce | Ratio |\n|---|--:|--:|--:|")
    for field in "ops", "test_runs", "seconds":
        a, b = (statistics.median(getattr(run, field) for run in runs) for runs in zip(*pairs, strict=True))
        print(f"| {field.replace('_', ' ')} | {a:.3g} | {b:.3g} | {f'{a / b:.2f}' if b else '-'} |")
    print(
        f"\nOf {len(pairs)} files, lathe-reduce failed on {sum(bool(a.failure) for a, _ in pairs)} and "
        f"mlir-reduce on {sum(bool(b.failure) for _, b in pairs)}; a failure counts as the input's size. "
        f"lathe-reduce's result was the larger on {sum(a.ops > b.ops for a, b in pairs)}.\n"
    )


def large_module(ops: int) -> str:
    """One function that is a single use-def chain, with one `arith.remsi` in it."""
    length = ops - 3
    lines = ["func.func @f(%v0: i32, %b: i32) -> i32 {"]
    for index in range(length):
        name = "remsi" if index == length * 5 // 8 else ("addi", "muli", "xori")[index % 3]
        lines.append(f"%v{index + 1} = arith.{name} %v{index}, %b : i32")
    return "\n".join([*lines, f"return %v{length} : i32", "}"])


def reduce_large(ops: int) -> None:
    module = ir.Module.parse(large_module(ops), ir.Context())
    start = time.perf_counter()
    result = lathe.reduce(module, lambda candidate: "arith.remsi" in str(candidate))
    seconds = time.perf_counter() - start
    # The reducer's two helper processes are this one's only children. Shared pages count three times.
    own, child = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    mebibytes = (own.ru_maxrss + 2 * child.ru_maxrss) / 1024
    print("| Ops | lathe.reduce: ops | runs | s | Peak MiB, at most |\n|--:|--:|--:|--:|--:|")
    cells = f"{result.ops_before} | {result.ops_after} | {result.test_runs} | {seconds:.1f}"
    print(f"| {cells} | {mebibytes:.0f} |\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="?", help="without it, only the large module is reduced")
    parser.add_argument("--tool", default=str(Path(sys.executable).with_name("lathe-reduce")))
    parser.add_argument("--peer", default="mlir-reduce-22")
    parser.add_argument("--test", choices=TESTS, default="grep")
    parser.add_argument("--files", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--large-ops", type=int, default=100_000, help="0 skips the large module")
    options = parser.parse_args()
    if options.large_ops:
        reduce_large(options.large_ops)
    if options.corpus:
        tools = options.tool, options.peer
        compare(options.corpus, *tools, TESTS[options.test], options.files, options.rounds, options.seed)


if __name__ == "__main__":
    main()
