"""Plants seeded faults in rewritten kernels, and counts those that a check with default settings finds.

    python benchmarks/planted.py [FAULTS [RIGHT_REWRITES [SEED]]]

A plant may change no result. Where the check finds nothing, `jit` runs both versions on inputs that the
kernel is known to be meant for, and a difference there is a miss. The rewrites alone must pass.
"""

import itertools
import random
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np
from mlir import ir

import mlir_lathe as lathe
from kernels import KINDS, Kernel
from measuring import print_table
from mlir_lathe.support.isolation import Died, call_isolated
from mlir_lathe.support.pipelines import transformed
from mlir_lathe.support.walking import ops_under

ORDERED = ("arith.sub", "arith.div", "arith.rem", "arith.sh", "arith.floordiv", "vector.shuffle", "llvm.sub")
TWINS = {f"arith.{name}si": f"arith.{name}ui" for name in ("div", "rem", "shr", "min", "max")}
TWINS |= {"arith.floordivsi": "arith.divsi", "arith.addi": "arith.ori", "arith.maximumf": "arith.minimumf"}
TWINS |= {"arith.minui": "arith.minsi", "arith.addf": "arith.subf", "llvm.ashr": "llvm.lshr"}
STORES = ("memref.store", "memref.copy", "affine.store", "vector.maskedstore")
OTHER_STRICTNESS = {
    "arith.cmpi": {2: 3, 3: 2, 4: 5, 5: 4, 6: 7, 7: 6, 8: 9, 9: 8},
    "arith.cmpf": {4: 5, 2: 3},
}


def make(name: str, type: ir.Type, *operands: ir.Value, **attributes: ir.Attribute) -> ir.Value:
    return ir.Operation.create(name, [type], list(operands), attributes).result


def index(number: int) -> ir.Value:
    type = ir.IndexType.get()
    return make("arith.constant", type, value=ir.IntegerAttr.get(type, number))


def replace(op: ir.Operation, value: ir.Value) -> None:
    op.result.replace_all_uses_with(value)
    op.erase()


def swap_operands(op):
    op.operands[0], op.operands[1] = op.operands[1], op.operands[0]


def add_one(op):
    old = op.attributes["value"]
    op.attributes["value"] = type(old).get(old.type, old.value + 1)


def take_the_twin(op):
    replace(op, make(TWINS[op.name], op.result.type, *op.operands))


def skip(op):
    replace(op, op.operands[0])


def drop_a_store(op):
    op.erase()


def shift_an_edge(op):
    old = op.attributes["predicate"]
    op.attributes["predicate"] = ir.IntegerAttr.get(old.type, OTHER_STRICTNESS[op.name][old.value])


def end_early(op):
    op.operands[1] = make("arith.subi", ir.IndexType.get(), op.operands[1], index(1))


def drop_the_tail(op):
    """Only a loop that has had one whole round."""
    type, (_, end, step) = ir.IndexType.get(), list(op.operands)[:3]
    whole = make("arith.muli", type, make("arith.divui", type, end, step), step)
    op.operands[1] = make("arith.maxui", type, whole, make("arith.minui", type, end, step))


def lose_precision(op):
    narrow = make("arith.truncf", ir.BF16Type.get(), op.operands[0])
    op.operands[0] = make("arith.extf", ir.F32Type.get(), narrow)


def narrow_an_index(op):
    narrow = make("arith.index_castui", ir.IntegerType.get_signless(7), op.operands[len(op.operands) - 1])
    op.operands[len(op.operands) - 1] = make("arith.index_castui", ir.IndexType.get(), narrow)


def is_number(op: ir.Operation) -> bool:
    return op.name in ("arith.constant", "llvm.mlir.constant") and str(op.result.type) in (
        "index", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64",
    )  # fmt: skip


PLANTS = {
    swap_operands: lambda op: op.name.startswith(ORDERED),
    add_one: lambda op: is_number(op) and any(op.result.uses),
    take_the_twin: lambda op: op.name in TWINS,
    skip: lambda op: op.name.startswith(
        ("arith.sub", "arith.max", "arith.mul", "arith.add", "vector.transpose")
    ),
    drop_a_store: lambda op: op.name in STORES,
    shift_an_edge: lambda op: (
        op.name in OTHER_STRICTNESS and op.attributes["predicate"].value in OTHER_STRICTNESS[op.name]
    ),
    end_early: lambda op: op.name == "scf.for",
    drop_the_tail: lambda op: op.name == "scf.for",
    lose_precision: lambda op: op.name in ("arith.mulf", "arith.subf") and str(op.result.type) == "f32",
    narrow_an_index: lambda op: op.name == "memref.load" and len(op.operands) > 1,
}


def rewritten(kernel: Kernel, choice: random.Random) -> tuple[ir.Module, ir.Module]:
    module = ir.Module.parse(kernel.text)
    return module, transformed(module.operation, choice.choice(kernel.rewrites))


def findings_of(before: ir.Module, after: ir.Module) -> list[lathe.Finding]:
    try:
        return lathe.compare_results(before, after).findings
    except lathe.RewriteError as error:
        return error.report.findings


def differ_under_jit(kernel: Kernel, *modules: ir.Module) -> bool:
    programs, rng = [lathe.jit(module) for module in modules], np.random.default_rng(0)
    for _ in range(4 if kernel.is_large else 1000):
        arguments, seen = kernel.inputs(rng), []
        for program in programs:
            own = [np.array(each) if isinstance(each, np.ndarray) else each for each in arguments]
            result = program.call("f", *own)
            # A tensor that has become a memref may be written to.
            kept = [] if "tensor" in kernel.text else own
            seen.append([np.asarray(each) for each in (*kept, 0 if result is None else result)])
        for old, new in zip(*seen, strict=True):
            margin = 1e-4 * abs(old).max(initial=0) if old.dtype.kind == "f" else 0
            if not ((old == new) | (abs(old - new) <= margin) | ((old != old) & (new != new))).all():
                return True
    return False


def try_a_fault(kernel: Kernel, choice: random.Random) -> tuple[str, str]:
    before, after = rewritten(kernel, choice)
    ops = ops_under(after.operation)
    victims = {plant: found for plant, fits in PLANTS.items() if (found := list(filter(fits, ops)))}
    if not victims:
        return "no change", "nothing to plant"
    plant = choice.choice(list(victims))
    victim = choice.choice(victims[plant])
    what = f"{plant.__name__} at {victim.get_asm(skip_regions=True)}"
    with ir.InsertionPoint(victim):
        plant(victim)
    try:
        after.operation.verify()
    except ir.MLIRError:
        return "no change", f"{what} is invalid"
    if "miscompile" in (codes := [finding.code for finding in findings_of(before, after)]):
        return "found", what
    try:
        differs = call_isolated(partial(differ_under_jit, kernel, before, after), cpu_seconds=60)
    except (Died, lathe.UsageError):
        differs = True
    return ("missed", f"{what} {codes}\n{before}{after}") if differs else ("no change", f"{what} {codes}")


def try_a_right_rewrite(kernel: Kernel, choice: random.Random) -> tuple[str, str]:
    before, after = rewritten(kernel, choice)
    if str(before) == str(after):
        return "same", ""
    alarms = [str(finding) for finding in findings_of(before, after) if finding.severity != "remark"]
    return ("alarm", f"{alarms}\n{before}{after}") if alarms else ("passed", "")


def trials(attempt, seed: int) -> Iterator[tuple[str, str]]:
    """The kinds take turns, with a large kernel in every second round."""
    turns = itertools.cycle([*KINDS, *(kind for kind in KINDS if kind != "large")])
    for number, kind in enumerate(turns):
        choice = random.Random(f"{attempt.__name__} {seed} {number}")
        maker = choice.choice(KINDS[kind])
        verdict, details = call_isolated(partial(attempt, maker(choice), choice))
        print(f"{verdict}: {number} {maker.__name__}: {details}", flush=True)
        yield kind, verdict


def main() -> None:
    given = [int(each) for each in sys.argv[1:]]
    faults, rights, seed = given + [300, 100, 0][len(given) :]
    tally: dict[str, Counter[str]] = {kind: Counter() for kind in [*KINDS, "all"]}
    with ir.Context() as context, ir.Location.unknown():
        context.enable_multithreading(False)
        lathe.check_results(ir.Module.parse("func.func @f(%a: tensor<f32>) { return }"), "cse")  # Warms up
        for attempt, wanted, ends in (
            (try_a_right_rewrite, rights, ("passed", "alarm")),
            (try_a_fault, faults, ("found", "missed")),
        ):
            results = trials(attempt, seed)
            while sum(tally["all"][verdict] for verdict in ends) < wanted:
                kind, verdict = next(results)
                tally[kind][verdict] += 1
                tally["all"][verdict] += 1
    columns = ["found", "missed", "no change", "passed", "alarm"]
    header = ["Code", "Faults found", "Missed", "Plants without effect", "Right rewrites passed", "Alarms"]
    print_table(header, [[kind, *(str(counts[each]) for each in columns)] for kind, counts in tally.items()])


if __name__ == "__main__":
    main()
