"""The solver inside a check, where floats differ."""

import pytest
from mlir import ir

import mlir_lathe as lathe

pytestmark = pytest.mark.usefixtures("context")


def version(*lines):
    return ir.Module.parse(f"func.func @f(%a: f32) -> f32 {{ {' '.join(lines)} return %r : f32 }}")


DIVIDE = "%k = arith.constant 3.0 : f32", "%r = arith.divf %a, %k : f32"
MULTIPLY = "%k = arith.constant 0.333333343 : f32", "%r = arith.mulf %a, %k : f32"


def test_rounding_that_the_solver_finds_is_no_miscompile():
    report = lathe.compare_results(
        version(*DIVIDE), version(*MULTIPLY), prove=True, tolerance=1e-3, inputs=20
    )
    assert (report.compared, report.proved) == (["f"], [])


def test_a_wrong_float_on_an_input_that_only_the_solver_finds():
    hashed = version(
        "%bits = arith.bitcast %a : f32 to i32",
        "%k = arith.constant 0x1357acef : i32",
        "%goal = arith.constant 0x52011ab3 : i32",
        "%mixed = arith.xori %bits, %k : i32",
        "%hit = arith.cmpi eq, %mixed, %goal : i32",
        "%minus = arith.negf %a : f32",
        "%r = arith.select %hit, %minus, %a : f32",
    )
    same = version("%minus = arith.negf %a : f32", "%r = arith.negf %minus : f32")
    with pytest.raises(lathe.RewriteError, match=r"was 13\.4\d+, and is now -13\.4"):
        lathe.compare_results(same, hashed, prove=True, inputs=5)
