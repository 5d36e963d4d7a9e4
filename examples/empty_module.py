"""The module comes back empty, although no pattern erased anything."""

import os
import warnings
from pathlib import Path

from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import MemWrite, Operand, Pure, Result

INPUT = os.path.relpath(Path(__file__).parent / "inputs" / "dead-module.mlir")
Tensor = ir.RankedTensorType


def define_pulsar(conv_traits, set_traits):
    """Each attempt below defines the dialect anew, with other traits on two of its ops."""

    class Pulsar(lathe.Dialect, name="pulsar"): ...

    class Param(Pulsar.Operation, name="param", traits=[Pure]):
        seed: ir.IntegerAttr
        output: Result[Tensor]

    class RingBuffer(Pulsar.Operation, name="ringbuffer", traits=[Pure]):
        size: ir.IntegerAttr
        output: Result[Tensor]

    class Data(Pulsar.Operation, name="data", traits=[Pure]):
        output: Result[Tensor]

    class Set(Pulsar.Operation, name="set", traits=set_traits):
        data: Operand[Tensor]
        buffer: Operand[Tensor]
        begin: ir.IntegerAttr
        end: ir.IntegerAttr

    class View(Pulsar.Operation, name="view", traits=[Pure]):
        buffer: Operand[Tensor]
        begin: ir.IntegerAttr
        end: ir.IntegerAttr
        output: Result[Tensor]

    class Conv(Pulsar.Operation, name="conv", traits=conv_traits):
        input: Operand[Tensor]
        weights: Operand[Tensor]
        mode: ir.IntegerAttr
        output: Result[Tensor]

    class Print(Pulsar.Operation, name="print"):  # It declares no effects, so it may have any.
        value: Operand[ir.Type]

    return Pulsar


@lathe.pattern("pulsar.view")
def forward_data(view, rewriter):
    buffer = view.buffer.owner
    others = [use.owner for use in view.buffer.uses if use.owner != view]
    if [other.name for other in others] != ["pulsar.set"]:
        return rewriter.no_match("the buffer is not written exactly once")
    (write,) = others
    if (write.begin, write.end) != (view.begin, view.end):
        return rewriter.no_match("the ranges differ")
    rewriter.replace_op(view, write.data)
    rewriter.erase_op(write)
    rewriter.erase_op(buffer)


@lathe.pattern("pulsar.conv")
def do_nothing(op, rewriter):
    pass


def as_written():
    return ir.Module.parseFile(INPUT)


def printing_the_result():
    module = as_written()
    with ir.InsertionPoint(module.body):
        ir.Operation.create("pulsar.print", operands=[module.body.operations[-1].output])
    return module


def returning_the_result():
    body = Path(INPUT).read_text().strip().removeprefix("module {").removesuffix("}")
    type = "tensor<8x32x32xi8>"
    return ir.Module.parse(f"func.func @run() -> {type} {{ {body} return %out : {type} }}")


def attempt(title, load, patterns=(), conv_traits=(Pure,), set_traits=(Pure,), explain=False):
    print(f"== {title}")
    with ir.Context(), ir.Location.unknown():
        define_pulsar(conv_traits, set_traits).load()
        module = load()
        report = lathe.apply_patterns_greedily(module, patterns)
        print(module)
        print(report.explain() if explain else f"findings: {[f.code for f in report.findings]}", end="\n\n")


if __name__ == "__main__":
    # The explanation is printed below, so the warning would only repeat it.
    warnings.simplefilter("ignore", lathe.DeadCodeWarning)
    writes = [MemWrite("buffer")]
    attempt("Problem: every op is Pure, and there are no patterns", as_written, explain=True)
    attempt("The same with a pattern that does nothing", as_written, [do_nothing])
    attempt("Not the fix: only conv loses Pure, and set and data are still lost", as_written, conv_traits=[])
    attempt(
        "Fix: set declares its write, and a print uses the result", printing_the_result, set_traits=writes
    )
    attempt("Fix: set declares its write, and a function returns it", returning_the_result, set_traits=writes)
    attempt("Now a pattern can remove the buffer", printing_the_result, [forward_data], set_traits=writes)
    attempt("The same in the function", returning_the_result, [forward_data], set_traits=writes)
