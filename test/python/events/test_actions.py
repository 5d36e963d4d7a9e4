"""Actions as events, whether they come from this process or from a log."""

import pytest
from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from mlir_lathe.events import actions as events
from mlir_lathe.events.causes import attempts
from mlir_lathe.events.records import Op, PatternId
from mlir_lathe.report.actions import listening
from mlir_lathe.report.activity import Activity
from rewriting import function, loop, names, square, swap

pytestmark = pytest.mark.usefixtures("context")

SUMS = """
    %c = arith.constant 1 : i32
    %0 = arith.ori %a, %a : i32
    %1 = arith.addi %0, %c : i32
    %r = arith.addi %1, %c : i32
"""


def watch(module, transform, skipped=()):
    activity = Activity(module, skipped)
    with listening(module.context, activity):
        transform(module)
    return activity, [cause.pattern.name if cause.pattern else cause.op.name for cause in activity.applied]


def pipeline(text):
    return lambda module: PassManager.parse(f"builtin.module({text})").run(module.operation)


@pytest.mark.parametrize("transform", [pipeline("canonicalize"), lathe.canonicalize], ids=["pass", "driver"])
def test_the_patterns_and_folds_that_applied(transform):
    activity, applied = watch(function(SUMS), transform)
    assert applied[:2] == ["arith.ori", "AddIAddConstant"]
    assert "AddIMulNegativeOneRhs" in activity.tried - set(applied)
    assert watch(function(SUMS), transform, {"AddIAddConstant"})[1] == ["arith.ori"]


def test_one_of_the_patterns_that_share_a_matcher_is_skipped():
    module, patterns = function("%r = arith.addi %a, %a : i32"), [square, swap("addi", "subi", "other")]
    activity, applied = watch(module, lambda op: lathe.walk_and_apply_patterns(op, patterns), {"square"})
    assert (applied, names(module), activity.given) == (["other"], ["arith.subi"], patterns)


def test_the_patterns_of_a_conversion():
    activity, applied = watch(loop(), pipeline("convert-scf-to-cf"))
    assert (applied, activity.applied[0].pass_name) == (["ForLowering"], "convert-scf-to-cf")


def test_the_attempts_of_a_log_get_the_innermost_pass():
    op, pattern = Op("arith.addi", ir.Location.unknown()), PatternId("P", "")
    attempt = [events.AttemptBegan(pattern, op), events.AttemptEnded()]
    inner = [events.PassBegan("canonicalize", "", op), *attempt, events.PassEnded()]
    log = [events.PassBegan("inline", "", op), *inner, *attempt, events.PassEnded()]
    assert [cause.pass_name for cause in attempts(log)] == ["canonicalize", "inline"]
