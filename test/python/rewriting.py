"""Small IR and patterns that the tests of the drivers share."""

import textwrap

import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe

x, y = lathe.var("x"), lathe.var("y")
square = lathe.rule("square", match=lathe.op("arith.addi", x, x), replace=lathe.op("arith.muli", x, x))


def walk(root):
    """The ops below `root`, outer ones first."""
    for region in root.operation.regions:
        for block in region:
            for op in block:
                yield op
                yield from walk(op)


def find(root, name):
    return next(op for op in walk(root) if op.operation.name == name)


def names(root):
    """The names of the ops in the functions of `root`, less the returns."""
    return [op.operation.name for op in walk(root) if not op.operation.name.startswith("func.")]


def codes(report):
    return [finding.code for finding in report.findings]


def function(body, arguments="%a: i32, %b: i32", result="i32"):
    """A module with one function, which returns `%r`."""
    body = textwrap.indent(textwrap.dedent(body).strip(), "  ")
    return ir.Module.parse(f"func.func @f({arguments}) -> {result} {{\n{body}\n  return %r : {result}\n}}")


def chain(length):
    """A function of `length` ops, each `addi(x, x)` of the one before."""
    lines = [f"%v{i + 1} = arith.addi %v{i}, %v{i} : i32" for i in range(length - 1)]
    return function("\n".join([*lines, f"%r = arith.addi %v{length - 1}, %v{length - 1} : i32"]), "%v0: i32")


LOOP = """
    %c0 = arith.constant 0 : index
    %r = scf.for %i = %c0 to %n step %n iter_args(%sum = %a) -> i32 {
      %0 = arith.muli %sum, %a : i32
      %1 = arith.subi %0, %sum : i32
      scf.yield %1 : i32
    }
"""


def loop():
    """A function with one `scf.for`."""
    return function(LOOP, "%a: i32, %n: index")


def number(value):
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)


def on_addi(body, **options):
    return lathe.pattern(arith.AddIOp, **options)(body)


def op_list(module, patterns, **options):
    """The op-list driver, on all that is in the functions of `module`."""
    ops = [op for op in walk(module) if not op.operation.name.startswith("func.")]
    return lathe.apply_op_patterns_greedily(ops, patterns, **options)


DRIVERS = {
    "greedy": lathe.apply_patterns_greedily,
    "op-list": op_list,
    "walk": lathe.walk_and_apply_patterns,
    "canonicalize": lathe.canonicalize,
}
every_driver = pytest.mark.parametrize("driver", DRIVERS.values(), ids=DRIVERS)


def failure(module, patterns, driver=lathe.apply_patterns_greedily, **options):
    """The one error of a run that must fail."""
    with pytest.raises(lathe.RewriteError) as caught:
        driver(module, patterns, **options)
    (finding,) = (finding for finding in caught.value.report.findings if finding.severity == "error")
    assert str(finding) in str(caught.value)
    return finding


def swap(source, target, name=None):
    return lathe.rule(
        name or f"{source}_to_{target}", lathe.op(f"arith.{source}", x, y), lathe.op(f"arith.{target}", x, y)
    )
