"""Ops that say what they compute with `evaluate`, under `jit` and the checks."""

from collections.abc import Sequence

import ml_dtypes
import numpy as np
import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result


class Ev(lathe.Dialect, name="ev"): ...


class Span(Ev.Operation, name="span", traits=[lathe.Pure, lathe.SameOperandsAndResultType]):
    low: Operand[ir.Type]
    high: Operand[ir.Type]
    result: Result[ir.Type]
    is_elementwise = True

    def evaluate(self, low, high):
        return high - low


class Any(Ev.Operation, name="any"):
    """It does what the test says."""

    inputs: Sequence[Operand]
    outputs: Sequence[Result]


class Nest(Ev.Operation, name="nest"):
    inputs: Sequence[Operand]
    outputs: Sequence[Result]
    body: ir.Region

    def evaluate(self, inputs):
        return lathe.evaluate_region(self.body, *inputs)


class Yield(Ev.Operation, name="yield", traits=[lathe.Pure, lathe.Terminator]):
    values: Sequence[Operand]


@pytest.fixture(autouse=True)
def context():
    with ir.Context(), ir.Location.unknown():
        Ev.load()
        yield


@pytest.fixture
def means(monkeypatch):
    return lambda function: monkeypatch.setattr(Any, "evaluate", lambda _, inputs: function(*inputs), False)


def one_op(name, inputs, outputs, region="", rest=""):
    names = [f"%a{index}" for index in range(len(inputs))]
    arguments = ", ".join(map("{}: {}".format, names, inputs))
    results = ", ".join(f"%r{index}" for index in range(len(outputs)))
    types = ", ".join(outputs)
    return ir.Module.parse(f"""func.func @f({arguments}) -> ({types}) {{
      {results}{" =" if outputs else ""} "ev.{name}"({", ".join(names)}) {region and f"({{ {region} }})"}
        : ({", ".join(inputs)}) -> ({types})
      return {results}{" :" if outputs else ""} {types}
    }} {rest}""")


@pytest.mark.parametrize(
    ("type", "low", "high", "expected"),
    [
        ("i8", -100, 100, -56),
        ("i4", -7, 7, -2),
        ("bf16", 1.0, 2.5, 1.5),
        ("vector<2x2xi32>", [[1, 2], [3, 4]], [[5, 5], [5, 5]], [[4, 3], [2, 1]]),
        ("tensor<?xui8>", [1, 2, 3], [2, 2, 2], [1, 0, 255]),
        ("tensor<complex<f32>>", 1j, 2, 2 - 1j),
        ("tensor<2xf8E4M3FN>", *np.array([[1, 2], [4, 4], [3, 2]], ml_dtypes.float8_e4m3fn)),
        ("memref<?xf64>", [1.0], [4.0], [3.0]),
    ],
)
def test_jit_needs_no_lowering(type, low, high, expected):
    assert np.array_equal(lathe.jit(one_op("span", [type] * 2, [type])).call("f", low, high), expected)


def test_several_results_take_their_sizes_from_the_arrays(means):
    means(lambda x: (x[x > 0], (x > 0).any(), 2**70 + 3))
    kept, found, wrapped = lathe.jit(one_op("any", ["tensor<4xi32>"], ["tensor<?xi32>", "i1", "i64"])).call(
        "f", [3, -1, 0, 7]
    )
    assert (list(kept), found, wrapped) == ([3, 7], True, 3)


def test_a_write_to_a_memref_shows_and_one_to_a_tensor_does_not(means):
    def spoil(memref, tensor):
        memref[0] = tensor[0] = 9

    means(spoil)
    memref, tensor = np.zeros(4, np.int32), np.zeros(2, np.int32)
    lathe.jit(one_op("any", ["memref<2xi32, strided<[2]>>", "tensor<2xi32>"], [])).call(
        "f", memref[::2], tensor
    )
    assert (list(memref), list(tensor)) == ([9, 0, 0, 0], [0, 0])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x / 2, "returned numbers of the dtype float64 for memref<2xi32>"),
        (lambda x: x[:1] + 1, r"returned the shape \(1,\) for memref<2xi32>"),
        (lambda x: None, "returned 0 values for 1 result"),
        (lambda x: x, "returned a view of a memref"),
    ],
)
def test_a_result_that_does_not_fit_is_refused(means, function, message):
    means(function)
    with pytest.raises(lathe.UsageError, match=message):
        lathe.jit(one_op("any", ["memref<2xi32>"], ["memref<2xi32>"])).call("f", [1, 2])


def test_an_exception_comes_out_of_the_call(means):
    means(lambda x: 6 // int(x))
    program = lathe.jit(one_op("any", ["i32"], ["i32"]))
    with pytest.raises(ZeroDivisionError):
        program.call("f", 0)
    assert program.call("f", 2) == 3


TWICE = "func.func private @twice(%x: i32) -> i32 { %r = arith.addi %x, %x : i32 return %r : i32 }"
BODIES = {
    "evaluated": '%d = "ev.span"(%x, %a1) : (i32, i32) -> i32  %e = "ev.span"(%x, %d) : (i32, i32) -> i32',
    "compiled": "%d = arith.subi %a1, %x : i32  %e = arith.subi %d, %x : i32",
    "calls": '%d = func.call @twice(%x) : (i32) -> i32  %e = "ev.span"(%d, %a1) : (i32, i32) -> i32',
    "blocks": "cf.br ^next ^next: %d = func.call @twice(%x) : (i32) -> i32"
    ' %e = "ev.span"(%d, %a1) : (i32, i32) -> i32',
}


@pytest.mark.parametrize("body", BODIES)
def test_a_region_sees_values_from_above_and_maps_over_arrays(body):
    region = f'^bb0(%x: i32, %unused: i32): {BODIES[body]} "ev.yield"(%e) : (i32) -> ()'
    module = one_op("nest", ["tensor<3xi32>", "i32"], ["tensor<3xi32>"], region, TWICE)
    assert list(lathe.jit(module).call("f", [1, 2, 3], 10)) == [8, 6, 4]


def replace_span(*order):
    rule = lathe.rule(
        "lower", lathe.op(Span, *map(lathe.var, "xy")), lathe.op("arith.subi", *map(lathe.var, order))
    )
    return lambda module: lathe.walk_and_apply_patterns(module, [rule])


def test_evaluate_is_the_reference_of_a_lowering():
    module = one_op("span", ["tensor<3xi32>"] * 2, ["tensor<3xi32>"])
    assert lathe.check_results(module, replace_span("y", "x"), inputs=10).compared == ["f"]
    with pytest.raises(lathe.RewriteError) as caught:
        lathe.check_results(module, replace_span("x", "y"), inputs=10)
    assert caught.value.report.findings[0].pattern == "lower"


def test_only_what_depends_on_poison_is_poison(means):
    def version(first, second):
        return ir.Module.parse(f"""!t = tensor<2xi32>
        func.func @f(%a: i32) -> !t {{
          %i = arith.constant 0 : index
          %empty = tensor.empty() : !t
          %half = tensor.insert %a into %empty[%i] : !t
          %same = "ev.any"(%half) : (!t) -> !t
          %k = arith.constant 5 : i32
          %given = tensor.from_elements {first}, {second or "%k"} : !t
          return {"%given" if second else "%same"} : !t
        }}""")

    means(lambda x: x)
    assert lathe.compare_results(version("%a", ""), version("%a", "%k"), inputs=5).compared == ["f"]
    for before, after in (version("%a", ""), version("%k", "%k")), (version("%a", "%k"), version("%a", "")):
        with pytest.raises(lathe.RewriteError):
            lathe.compare_results(before, after, inputs=5)
