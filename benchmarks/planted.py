"""Plants one wrong rewrite in each of many functions, and counts how many are found and rightly blamed.

    python benchmarks/planted.py COUNT FILE...

The wrong pattern runs between harmless ones, and between passes. A plant may change no result. If the usual
check finds nothing, one with five times the inputs and another seed decides whether that was a miss.
"""

import random
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from mlir_lathe.support.isolation import Died, call_isolated
from mlir_lathe.support.walking import ops_under
from survey import functions_in

ORDERED = ("arith.sub", "arith.div", "arith.rem", "arith.sh", "arith.ceildiv", "arith.floordiv", "index.sub")
UNSIGNED = {
    f"arith.{name}si": f"arith.{name}ui" for name in ("div", "rem", "shr", "min", "max", "ext", "ceildiv")
}
UNSIGNED |= {"arith.sitofp": "arith.uitofp", "arith.index_cast": "arith.index_castui"}
STORES = ("memref.store", "affine.store", "vector.store", "affine.vector_store", "vector.maskedstore")


def rebuild(op, rewriter, name=None, operands=None, **changed):
    attributes = {key: op.attributes[key] for key in op.attributes} | changed
    types = [result.type for result in op.results]
    new = ir.Operation.create(name or op.name, types, operands or list(op.operands), attributes)
    rewriter.replace_op(op, list(new.results))


def swap(op, rewriter):
    rebuild(op, rewriter, operands=list(op.operands)[::-1])


def add_one(op, rewriter):
    old = op.attributes["value"]
    rebuild(op, rewriter, value=type(old).get(old.type, old.value + 1))


def make_unsigned(op, rewriter):
    rebuild(op, rewriter, name=UNSIGNED[op.name])


def drop(op, rewriter):
    rewriter.erase_op(op)


def is_small_constant(op: ir.Operation) -> bool:
    # Upstream's bindings cannot wrap every dense attribute, so the type is asked first.
    if op.name != "arith.constant" or isinstance(op.result.type, ir.ShapedType):
        return False
    value = op.attributes["value"]
    is_number = isinstance(value, ir.IntegerAttr | ir.FloatAttr) and str(value.type) not in ("i1", "i2", "i4")
    return is_number and abs(value.value) < 100 and any(op.result.uses)


PLANTS: dict[Callable[..., None], Callable[[ir.Operation], bool]] = {
    swap: lambda op: op.name.startswith(ORDERED) and op.operands[0] != op.operands[1] and any(op.result.uses),
    add_one: is_small_constant,
    make_unsigned: lambda op: op.name in UNSIGNED and any(op.result.uses),
    drop: lambda op: op.name in STORES,
}


def trial(name: str, module: ir.Module, plant: Callable[..., None], victim: ir.Operation) -> str:
    victim.attributes["victim"] = ir.UnitAttr.get()
    place = victim.location

    @lathe.pattern(victim.name)
    def planted(op, rewriter):
        if "victim" not in op.attributes:
            return rewriter.no_match("spared")
        plant(op.operation, rewriter)

    x, y = lathe.var("x"), lathe.var("y")
    harmless = [
        lathe.rule(f"commute-{kind}", lathe.op(f"arith.{kind}", x, y), lathe.op(f"arith.{kind}", y, x))
        for kind in ("addi", "muli", "addf", "mulf", "andi")
    ]

    def transform(module: ir.Module) -> None:
        lathe.walk_and_apply_patterns(module, harmless)
        lathe.walk_and_apply_patterns(module, [planted, *harmless])
        PassManager.parse("builtin.module(cse)").run(module.operation)
        lathe.walk_and_apply_patterns(module, harmless)

    for options in {}, {"inputs": 1500, "seed": 1}:
        try:
            report = lathe.check_results(module, transform, time_limit=4, **options)
        except lathe.UsageError:
            return "cannot run"
        except lathe.RewriteError as error:
            found = error.report.findings[0]
            if found.code != "miscompile":
                return "invalid"
            if options:
                return "MISSED"
            return "found" if (found.pattern, found.location) == ("planted", place) else f"MISBLAMED {found}"
        if name not in report.compared:
            return "cannot run"
    return f"no change seen at {place}: {victim.get_asm(use_local_scope=True)}\n{module}"


def main() -> None:
    count, paths, rng = int(sys.argv[1]), sys.argv[2:], random.Random(0)
    tally: dict[str, Counter[str]] = {plant.__name__: Counter() for plant in PLANTS}
    with ir.Context() as context, ir.Location.unknown():
        context.enable_multithreading(False)
        lathe.check_results(ir.Module.parse("func.func @f(%a: tensor<f32>) { return }"), "cse")  # Warms up
        functions = [(path, *each) for path in paths for each in functions_in(Path(path)) if each[1]]
        rng.shuffle(functions)

        def changed(plant: Callable[..., None]) -> int:
            return sum(tally[plant.__name__][verdict] for verdict in ("found", "MISSED", "MISBLAMED"))

        for path, name, module in functions:
            if sum(map(changed, PLANTS)) == count:
                break
            ops = ops_under(module.operation)
            choices = {plant: [op for op in ops if PLANTS[plant](op)] for plant in PLANTS}
            # Constants are everywhere, and would crowd out the rest.
            if plants := [plant for plant in PLANTS if choices[plant] and changed(plant) < count * 0.35]:
                plant = min(plants, key=changed)
                try:
                    verdict = call_isolated(partial(trial, name, module, plant, rng.choice(choices[plant])))
                except Died as death:
                    verdict = f"died: {death}"
                tally[plant.__name__][verdict.split()[0]] += 1
                print(f"{plant.__name__} {path} @{name}: {verdict}", flush=True)
    for plant, verdicts in tally.items():
        print(plant, dict(verdicts))


if __name__ == "__main__":
    main()
