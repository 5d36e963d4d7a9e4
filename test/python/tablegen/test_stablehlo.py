"""examples/stablehlo. It needs StableHLO's own .td files, under $STABLEHLO_ROOT."""

import importlib
import os
import re
from pathlib import Path

import numpy as np
import pytest
from mlir import ir

import mlir_lathe as lathe

pytestmark = pytest.mark.skipif(not os.environ.get("STABLEHLO_ROOT"), reason="needs $STABLEHLO_ROOT")

MODELS = Path(__file__).parent / "inputs/models"


@pytest.fixture(autouse=True)
def StableHLO(context, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "examples")
    dialect = importlib.import_module("stablehlo").StableHLO
    dialect.load()
    return dialect


def function(body, arguments, result=""):
    """`T2x3` stands for `tensor<2x3xi32>`, and `T` for `tensor<i32>`."""
    returned = f"%r : {result}" if result else ""
    text = f"func.func @f({arguments}) -> ({result}) {{\n{body}\nreturn {returned}\n}}"
    return ir.Module.parse(
        re.sub(r"\bT(\d[\dx]*)?\b", lambda m: f"tensor<{m[1] + 'x' if m[1] else ''}i32>", text)
    )


@pytest.mark.parametrize("name", ["mlp", "conv", "attn"])
def test_a_model_gives_what_jax_gave(name):
    module = ir.Module.parse((MODELS / f"jax_{name}.stablehlo.mlir").read_text())
    data = np.load(MODELS / f"jax_{name}.npz")
    np.testing.assert_allclose(lathe.jit(module).call("main", data["x"]), data["y"], rtol=1e-4, atol=1e-5)
    generic = module.operation.get_asm(print_generic_op_form=True)
    assert str(ir.Module.parse(generic)) == str(module) == str(ir.Module.parse(str(module)))


def test_every_op_with_a_syntax_has_it(StableHLO):
    lacking = {each.subject for each in lathe.opaque_pieces(StableHLO) if each.piece.startswith("its syntax")}
    assert lacking <= {"#stablehlo.result_accuracy", "#stablehlo.type_extensions"}


ADD = "({ ^bb0(%a: T, %b: T): %s = stablehlo.add %a, %b : T\n stablehlo.return %s : T })"
MATRIX = [[1, 2, 3], [4, 5, 6]]

# Each has the op on %x and %y, their types and values, and the result's.
CASES = {
    "divide": (
        "stablehlo.divide %x, %y : T3",
        "T3",
        [-7, 7, -(2**31)],
        "T3",
        [2, 0, -1],
        "T3",
        [-3, -1, -(2**31)],
    ),
    "shift": ("stablehlo.shift_right_logical %x, %y : T2", "T2", [-1, -1], "T2", [28, 32], "T2", [15, 0]),
    "pad": (
        "stablehlo.pad %x, %y, low = [-1], high = [1], interior = [1] : (T3, T) -> T5",
        *("T3", [1, 2, 3], "T", 9, "T5", [9, 2, 9, 3, 9]),
    ),
    "dynamic_slice": (
        "stablehlo.dynamic_slice %x, %y, %y, sizes = [1, 2] : (T2x3, T, T) -> T1x2",
        *("T2x3", MATRIX, "T", 5, "T1x2", [[5, 6]]),
    ),
    "gather": (
        """"stablehlo.gather"(%x, %y) <{slice_sizes = array<i64: 2, 1>, dimension_numbers = #stablehlo.gather<
          offset_dims = [0], collapsed_slice_dims = [1], start_index_map = [1], index_vector_dim = 1>}>
          : (T2x3, T2) -> T2x2""",
        *("T2x3", MATRIX, "T2", [9, 0], "T2x2", [[3, 1], [6, 4]]),
    ),
    "scatter": (
        f""""stablehlo.scatter"(%x, %y, %y) <{{scatter_dimension_numbers = #stablehlo.scatter<
          inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}> {ADD}
          : (T3, T4, T4) -> T3""",
        *("T3", [0, 0, 0], "T4", [2, 7, 2, 1], "T3", [0, 1, 4]),
    ),
    "reduce": (
        "stablehlo.reduce(%x init: %y) applies stablehlo.add across dimensions = [1] : (T2x3, T) -> T2",
        *("T2x3", MATRIX, "T", 100, "T2", [106, 115]),
    ),
    "reduce_window": (
        f""""stablehlo.reduce_window"(%x, %y) <{{window_dimensions = array<i64: 2>,
          padding = dense<[[1, 0]]> : tensor<1x2xi64>}}> {ADD} : (T3, T) -> T3""",
        *("T3", [1, 2, 3], "T", 0, "T3", [1, 3, 5]),
    ),
    "convolution": (
        """stablehlo.convolution(%x, %y) dim_numbers = [b, f, 0]x[o, i, 0]->[0, b, f],
          window = {reverse = [true]}
          {batch_group_count = 1, feature_group_count = 1} : (T1x1x3, T1x1x2) -> T2x1x1""",
        *("T1x1x3", [[[1, 2, 3]]], "T1x1x2", [[[1, 10]]], "T2x1x1", [[[12]], [[23]]]),
    ),
    "while": (
        """stablehlo.while(%v = %x) : T cond {
          %c = stablehlo.compare LT, %v, %y : (T, T) -> tensor<i1>
          stablehlo.return %c : tensor<i1>
        } do {
          %w = stablehlo.add %v, %v : T
          stablehlo.return %w : T
        }""",
        *("T", 3, "T", 20, "T", 24),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_an_op_computes_what_the_specification_says(name):
    text, x_type, x, y_type, y, type, expected = CASES[name]
    module = function(f"%r = {text}", f"%x: {x_type}, %y: {y_type}", type)
    assert str(ir.Module.parse(str(module))) == str(module)
    assert np.asarray(lathe.jit(module).call("f", x, y)).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stablehlo.exponential %x : T2x3", "must be ranked tensor of"),
        ("stablehlo.negate %x : (T2x3) -> T2x4", "requires the same"),
        ("stablehlo.add %x, %x : (T2x3, T2x3) -> tensor<2x3xi8>", "requires the same type"),
        ("stablehlo.reshape %x : (T2x3) -> T5", "cannot give the elements"),
        ("stablehlo.transpose %x, dims = [1, 0] : (T2x3) -> T2x3", "are inferred"),
        ("stablehlo.transpose %x, dims = [1, 1] : (T2x3) -> T3x3", "needs each dimension once"),
        ("stablehlo.broadcast_in_dim %x, dims = [1, 0] : (T2x3) -> T2x3", "cannot broadcast"),
        ("stablehlo.slice %x [0:1, 2:4] : (T2x3) -> T1x2", "needs a range within each dimension"),
        (
            "stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (T2x3, T2x3) -> T2x3",
            "the same sizes",
        ),
    ],
)
def test_a_wrong_op_is_refused(text, message):
    with pytest.raises(ir.MLIRError, match=message):
        function(f"%r = {text}", "%x: T2x3")


def test_a_size_may_be_known_in_only_some_types():
    text = "stablehlo.add %arg0, %arg0 : (tensor<2xi32>, tensor<2xi32>) -> tensor<?xi32>"
    assert text in str(function(f"%r = {text}", "%arg0: T2"))


def test_a_rule_builds_ops_without_being_told_their_types(StableHLO):
    x, order = lathe.var("x"), lathe.var("order")

    def transposed(value):
        return lathe.op(StableHLO.TransposeOp, value, attributes={"permutation": order})

    sink = lathe.rule(
        "sink",
        match=lathe.op(StableHLO.NegOp, transposed(x)),
        replace=transposed(lathe.op(StableHLO.NegOp, x)),
    )
    body = "%t = stablehlo.transpose %x, dims = [1, 0] : (T2x3) -> T3x2\n%r = stablehlo.negate %t : T3x2"
    module = function(body, "%x: T2x3", "T3x2")
    lathe.check_results(module, lambda copy: lathe.apply_patterns_greedily(copy, [sink]))
    lathe.apply_patterns_greedily(module, [sink])
    assert "stablehlo.negate %arg0 : tensor<2x3xi32>" in str(module)


def test_what_a_recent_jax_prints_runs():
    body = """%0 = stablehlo.exp2 %x : F
      %1 = stablehlo.fma %0, %0, %x : F
      %2 = stablehlo.log2 %0 : F
      %r = chlo.next_after %1, %2 : F, F -> F"""
    module = function(*(text.replace("F", "tensor<2xf32>") for text in (body, "%x: F", "F")))
    assert lathe.jit(module).call("f", [0, 1]).tolist() == [1 - 2**-24, 5 - 2**-21]
