"""Times our rules and patterns beside their peers, checks that all give the same IR, and prints two tables.

Run it with `make bench`, which builds the C++ peer and installs xDSL.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import cpp_peer
from mlir import ir
from mlir.dialects import arith
from mlir.passmanager import PassManager

import mlir_lathe as lathe
import scaling
import workloads as w
from inputs import chain, small_functions, with_constants
from measuring import Driver, print_table, race, ratio, time_calls
from upstream_peer import CALLBACK, square_for_upstream

HERE = Path(__file__).parent
CPP, RULE, CHECKED = "C++ pattern", "Our rule", "Our rule, default checks"
TREE, TREE_CHECKED = "Our tree with a Python body", "Our tree with a Python body, default checks"
UNCHANGED, XDSL = "Upstream's function, run by us", "xDSL"
THREADS = "Our rule, two threads"
# xDSL and a million ops get no more rounds than this.
SLOW_ROUNDS = 3

Row = list[str]
Times = dict[str, list[float]]


def row(what: str, workload: str, measured: float) -> Row:
    return [what, workload, f"{measured:.2f}"]


def native(name: str, rules: object) -> dict[str, Driver]:
    peer = cpp_peer.Patterns(name, ir.Context.current)
    return {CPP: peer.apply, RULE: w.ours(rules), CHECKED: w.ours(rules, "default")}


def time_xdsl(source: str, expected: str, folder: Path) -> float:
    command, environment = [sys.executable, HERE / "xdsl_peer.py"], {**os.environ, "PYTHONPATH": str(folder)}
    output = subprocess.run(
        command, input=source, env=environment, stdout=subprocess.PIPE, text=True, check=True
    )
    seconds, module = output.stdout.split("\n", 1)
    if str(ir.Module.parse(module)) != expected:
        raise SystemExit("xDSL gives other IR")
    return float(seconds)


def ask_upstream(*arguments: object) -> Any:
    return json.loads(
        subprocess.check_output([sys.executable, HERE / "upstream_peer.py", *map(str, arguments)])
    )


def time_chain(size: int, one_in: int, rounds: int, xdsl: Path) -> Times:
    source = chain(size, one_in)
    drivers = {
        **native("square", w.square),
        TREE: w.ours(w.square_by_hand),
        TREE_CHECKED: w.ours(w.square_by_hand, "default"),
        UNCHANGED: w.ours(lathe.pattern(arith.AddIOp)(square_for_upstream)),
    }
    times: Times = defaultdict(list)
    for turn in range(rounds):
        ours, expected = race(source, drivers, rounds=1)
        upstream, result = ask_upstream("chain", size, one_in)
        if result != expected:
            raise SystemExit("upstream gives other IR")
        slow = {XDSL: [time_xdsl(source, expected, xdsl)]} if turn < SLOW_ROUNDS else {}
        for name, seconds in (ours | upstream | slow).items():
            times[name] += seconds
    return times


def parse_chunks(path: Path) -> ir.Operation:
    """A module with each chunk of the file in it. The pass collects its patterns anew for each call."""
    whole = ir.Module.create(ir.Location.unknown())
    for chunk in re.split("// -----(?!-)", path.read_text()):
        ir.Module.parse(chunk).operation.clone(ir.InsertionPoint(whole.body))
    return whole.operation.clone()


def canonicalize_ratio(corpus: Path, rounds: int) -> float:
    """Over the ten largest files that stock MLIR accepts, with one call for each."""

    def is_accepted(path: Path) -> bool:
        flags = ["--split-input-file", "--allow-unregistered-dialect", "--canonicalize"]
        return subprocess.run(["mlir-opt-22", path, *flags], capture_output=True).returncode == 0

    listed = [corpus / name for name in (corpus / "comparable.txt").read_text().split()]
    largest = list(islice(filter(is_accepted, sorted(listed, key=lambda path: -path.stat().st_size)), 10))
    times: Times = {"pass": [], "ours": []}
    results = {}
    for side in rounds * list(times):
        # Parsing a resource twice in one context renames it.
        with ir.Context() as context:
            context.allow_unregistered_dialects = True
            manager = PassManager.parse("builtin.module(canonicalize)")
            manager.enable_verifier(False)
            modules = list(map(parse_chunks, largest))
            start = time.process_time()
            for module in modules:
                manager.run(module) if side == "pass" else lathe.canonicalize(module, checks="off")
            times[side].append(time.process_time() - start)
            results[side] = list(map(str, modules))
    if results["ours"] != results["pass"]:
        raise SystemExit("canonicalize gives other IR than the pass")
    return ratio(times, "ours", "pass")


def scaling_rows(size: int, rounds: int) -> Iterator[Row]:
    for driver in scaling.DRIVERS:
        times: Times = defaultdict(list)
        memory: Times = defaultdict(list)
        for name, ops in min(rounds, SLOW_ROUNDS) * [("small", size), ("large", 10 * size)]:
            seconds, peak = subprocess.check_output(
                [sys.executable, HERE / "scaling.py", driver, str(ops)]
            ).split()
            times[name].append(float(seconds))
            memory[name].append(float(peak))
        yield row("Ten times the ops: time", driver, ratio(times, "large", "small"))
        yield row("Ten times the ops: memory", driver, ratio(memory, "large", "small"))


def call_overhead(size: int, rounds: int) -> float:
    """Microseconds more than upstream for a call on ten ops, all of which a Python function rewrites."""
    ours = w.ours(lathe.pattern(arith.AddIOp)(square_for_upstream))
    return 1e6 * statistics.median(
        time_calls(ours, size) - ask_upstream("calls", size) for _ in range(rounds)
    )


def ratio_rows(chains: dict[str, Times], size: int, rounds: int, corpus: Path | None) -> Iterator[Row]:
    dense = chains["every op matches"]
    functions = small_functions(size)
    fused, _ = race(functions, native("fuse", w.fuse), rounds)
    many, _ = race(with_constants(size), native("many", w.many_rules()), rounds)
    by_rule = {**chains, "two-op match, small functions": fused}

    for workload, times in by_rule.items():
        yield row("Rule ÷ C++ pattern", workload, ratio(times, RULE, CPP))
    yield row("200 rules ÷ 200 C++ patterns", "four roots", ratio(many, RULE, CPP))
    for workload in chains:
        speedup = ratio(chains[workload], CALLBACK, TREE)
        yield row("Upstream's callback ÷ tree with a Python body", workload, speedup)
    yield row("xDSL ÷ tree with a Python body", next(iter(chains)), ratio(dense, XDSL, TREE))
    for workload, times in chains.items():
        yield row("Upstream's function, by us ÷ by upstream", workload, ratio(times, UNCHANGED, CALLBACK))
    if corpus:
        yield row("`canonicalize` ÷ the pass", "ten largest files", canonicalize_ratio(corpus, rounds))

    conversions = {checks: w.converting(w.convert_to_square, checks) for checks in ("off", "default")}
    converted, _ = race(chain(size), conversions, rounds)

    for workload, times in {**by_rule, "200 rules": many}.items():
        yield row("Default checks ÷ off", workload, ratio(times, CHECKED, RULE))
    yield row("Default checks ÷ off", "tree with a Python body", ratio(dense, TREE_CHECKED, TREE))
    yield row("Default checks ÷ off", "Python conversion pattern", ratio(converted, "default", "off"))

    contenders = {RULE: w.ours(w.fuse), THREADS: w.ours(w.fuse, threads=2)}
    elapsed, _ = race(functions, contenders, rounds, time.perf_counter)
    yield row("One thread ÷ two (elapsed)", "small functions", ratio(elapsed, RULE, THREADS))
    yield from scaling_rows(size, rounds)
    yield row(
        "µs more than upstream for a call", f"10 ops, {size:,} other handles", call_overhead(size, rounds)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--xdsl", type=Path, required=True, help="the folder that xDSL is installed in")
    parser.add_argument("--corpus", type=Path, help="a folder whose comparable.txt lists .mlir files")
    parser.add_argument("--ops", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()

    warnings.simplefilter("ignore", lathe.DeadCodeWarning)
    with ir.Context():
        chains = {
            name: time_chain(options.ops, one_in, options.rounds, options.xdsl)
            for name, one_in in [("every op matches", 1), ("one in 50 matches", 50)]
        }
        print_table(
            ["Matcher", *(name.capitalize() for name in chains)],
            (
                [
                    name,
                    *(
                        f"{statistics.median(times[name]) * 1e3:,.0f} ms ({ratio(times, name, CPP):.2f})"
                        for times in chains.values()
                    ),
                ]
                for name in chains["every op matches"]
            ),
        )
        rows = ratio_rows(chains, options.ops, options.rounds, options.corpus)
        print_table(["Ratio", "Workload", "Measured"], rows)


if __name__ == "__main__":
    main()
