"""Checks MLIR's own `canonicalize` on seeded small `arith` functions, with the prover.

    python check_canonicalize.py [COUNT [FIRST_SEED]]

It prints one reduced function for each pattern or folder that it finds at fault.
"""

import multiprocessing
import random
import sys
from collections import Counter, defaultdict
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import partial

from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe

TIME_LIMIT = 2

# A pattern needs related ops side by side, so each function draws on one or two families.
FAMILIES = [
    "addi subi",
    "addi subi muli",
    "muli divsi divui remsi remui",
    "ceildivsi ceildivui floordivsi muli",
    "andi ori xori",
    "shli shrsi shrui",
    "minsi maxsi minui maxui",
    "addui_extended mulsi_extended mului_extended",
    "cmpi select xori",
    "extsi extui trunci",
    "index_cast index_castui",
    "addf subf mulf divf negf",
    "minimumf maximumf minnumf maxnumf",
    "cmpf select sitofp uitofp",
    "extf truncf sitofp uitofp fptosi fptoui bitcast",
]
INTEGERS = {"i1": 1, "i8": 8, "i16": 16, "index": 64}
FLOATS = {"f16": 16, "bf16": 16, "f32": 32}
WIDTHS = INTEGERS | FLOATS
ORDERS = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
FLOAT_ORDERS = ["oeq", "ogt", "oge", "olt", "ole", "one", "ord"]
FLOAT_ORDERS += ["ueq", "ugt", "uge", "ult", "ule", "une", "uno"]
SPECIAL = {"f16": ["0x7C00", "0xFC00", "0x7E00"], "bf16": ["0x7F80", "0xFF80", "0x7FC0"]}
SPECIAL["f32"] = [f"{bits}0000" for bits in SPECIAL["bf16"]]


def cast_targets(name, source):
    """The types that a cast can give, or None if the op is no cast."""
    fixed = [type for type in INTEGERS if type != "index"]
    if name in ("index_cast", "index_castui"):
        return fixed if source == "index" else ["index"] * (source in fixed)
    wider = [type for type in WIDTHS if WIDTHS[type] > WIDTHS[source]]
    narrower = [type for type in WIDTHS if WIDTHS[type] < WIDTHS[source]]
    casts = {
        ("extsi", "extui"): (fixed, [type for type in fixed if type in wider]),
        ("trunci",): (fixed, [type for type in fixed if type in narrower]),
        ("extf",): (FLOATS, [type for type in FLOATS if type in wider]),
        ("truncf",): (FLOATS, [type for type in FLOATS if type in narrower]),
        ("sitofp", "uitofp"): (fixed, list(FLOATS)),
        ("fptosi", "fptoui"): (FLOATS, fixed),
        ("bitcast",): ([*fixed, *FLOATS], [type for type in WIDTHS if type not in wider + narrower]),
    }
    return next(
        (targets * (source in sources) for names, (sources, targets) in casts.items() if name in names), None
    )


class Function:
    """A chain of two to four ops. Each takes the last result, and a constant or another value."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.arguments, self.values = [], [], defaultdict(list)
        names = " ".join(self.random.sample(FAMILIES, self.pick(1, 1, 2))).split()
        self.flags = {
            "overflow": self.pick("none", "nsw", "nsw", "nuw", "nsw, nuw"),
            "fastmath": self.pick("none", "none", "nnan", "nsz", "nnan,ninf,nsz"),
        }
        self.last = None
        wanted = self.pick(2, 3, 4)
        for _ in range(40):
            wanted -= self.add(self.pick(*names))
            if not wanted:
                break

    def pick(self, *choices):
        return self.random.choice(choices)

    def define(self, text, type):
        self.lines.append(f"%v{len(self.lines)} = arith.{text}")
        self.values[type].append(f"%v{len(self.lines) - 1}")
        return self.values[type][-1]

    def argument(self, type):
        self.values[type].append(f"%a{len(self.arguments)}")
        self.arguments.append(f"{self.values[type][-1]}: {type}")
        return self.values[type][-1]

    def operand(self, type):
        kind = self.pick("constant", "constant", "argument", "earlier")
        if kind == "earlier" and self.values[type]:
            return self.pick(*self.values[type])
        if kind != "constant":
            return self.argument(type)
        if type in FLOATS:
            number = self.pick("0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "255.0", *SPECIAL[type])
        else:
            half = 1 << WIDTHS[type] - 1
            number = self.pick(0, 1, -1, 2, half // 2, half - 1, half, self.random.randrange(2 * half))
            number = (number + half) % (2 * half) - half
        return self.define(f"constant {number} : {type}", type)

    def add(self, name):
        """Adds the op, if it can take the last result."""
        type = self.last[1] if self.last else self.pick("i8", "i8", *WIDTHS)
        targets = cast_targets(name, type)
        if targets == [] or (not targets and name != "select" and name.endswith("f") != (type in FLOATS)):
            return False
        first = self.last[0] if self.last else self.argument(type)
        kind = (
            "overflow"
            if name in ("addi", "subi", "muli", "shli", "trunci")
            else "fastmath" * name.endswith("f")
        )
        flags = f"{kind}<{self.pick('none', *[self.flags[kind]] * 4)}>" if kind else ""
        if name in ("divsi", "divui", "shrsi", "shrui"):
            flags = self.pick("", "", "exact")
        result = type
        if targets:
            result = self.pick(*targets)
            text = f"{name} {first} {flags} : {type} to {result}"
        elif name == "negf":
            text = f"negf {first} {flags} : {type}"
        elif name == "select" and type == "i1" and self.pick(True, False):
            result = self.pick("i1", "i8")
            text = f"select {first}, {self.operand(result)}, {self.operand(result)} : {result}"
        else:
            pair = ", ".join([first, self.operand(type)][:: self.pick(1, 1, -1)])
            if name == "select":
                pair = f"{self.operand('i1')}, {pair}"
            elif name.startswith("cmp"):
                pair, result = f"{self.pick(*(ORDERS if name == 'cmpi' else FLOAT_ORDERS))}, {pair}", "i1"
            text = f"{name} {pair} {flags} : {type}" + ", i1" * (name == "addui_extended")
        self.last = self.define(text, result), result
        if name.endswith("_extended"):
            self.lines[-1] = self.lines[-1].replace(" = ", ":2 = ")
            half = self.pick(0, 1)
            self.last = f"{self.last[0]}#{half}", "i1" if half and name == "addui_extended" else type
        return True

    def __str__(self):
        value, type = self.last or (self.argument("i8"), "i8")
        return "\n".join(
            [
                f"func.func @f({', '.join(self.arguments)}) -> {type} {{",
                *self.lines,
                f"return {value} : {type} }}",
            ]
        )


def check(module, shrink=False):
    after = ir.Module.parse(str(module))
    PassManager.parse("builtin.module(canonicalize)").run(after.operation)
    return lathe.prove_refinement(module, after, time_limit=TIME_LIMIT, shrink=shrink)


def blame(module):
    def is_good(changed):
        proof = lathe.prove_refinement(module, changed, time_limit=TIME_LIMIT, shrink=False)
        return proof.status != "refuted"

    return lathe.bisect(module, "canonicalize", is_good)


def judge(seed):
    """The status, and who is to blame or why it is unknown."""
    module = ir.Module.parse(str(Function(seed)))
    proof = check(module)
    return proof.status, blame(module).actor if proof.status == "refuted" else proof.reason


def judge_all(seeds):
    """MLIR may crash, so a worker does the judging, and another takes over if it dies."""
    start = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("fork"))
    worker = start()
    for seed in seeds:
        try:
            yield seed, *worker.submit(judge, seed).result()
        except BrokenProcessPool:
            yield seed, "crashed", "canonicalize crashes"
            worker.shutdown()
            worker = start()
    worker.shutdown()


def main(count=2000, first=0):
    found = defaultdict(list)
    statuses = Counter()
    for seed, status, cause in judge_all(range(first, first + count)):
        statuses[status] += 1
        if status != "proved":
            found[status, cause].append(seed)
    print(", ".join(f"{statuses[status]} {status}" for status in ("proved", "refuted", "unknown", "crashed")))

    for (status, cause), seeds in found.items():
        module = ir.Module.parse(min((str(Function(seed)) for seed in seeds), key=len))

        def has_fault(candidate, actor=cause):
            return check(candidate).status == "refuted" and blame(candidate).actor == actor

        if status == "refuted":
            module = lathe.reduce(module, has_fault, progress=False).module
        print(f"\n{cause}, at seeds {seeds}:\n{module.body.operations[0]}")
        if status == "refuted":
            print(check(module, shrink=True))


if __name__ == "__main__":
    with ir.Context() as context:
        context.enable_multithreading(False)  # Threads do not survive a fork.
        main(*map(int, sys.argv[1:]))
