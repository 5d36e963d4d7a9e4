import pytest

import mlir_lathe as lathe
from rewriting import chain, function, square
from tracing import double, failed, parallel_fill, picture, renumber

pytestmark = pytest.mark.usefixtures("context")


def target(*legal):
    made = lathe.ConversionTarget()
    made.add_legal_dialect("builtin", "func")
    for name in legal:
        made.add_legal_op(name)
    return made


def outline(trace):
    return [("  " * row.depth + row.name, row.result, row.step) for row in trace.legalization]


@lathe.pattern("arith.addi", benefit=5)
def astray(op, rewriter):
    rewriter.replace_op(op, rewriter.create("arith.shli", op.operands, [op.result.type]))


def test_a_dead_end_is_rolled_back_and_the_uses_change_at_the_commit():
    module = chain(1)
    trace = lathe.apply_full_conversion(module, target("arith.muli"), [astray, double], trace=True).trace
    assert [
        (step.kind, [op.name for op in step.inserted], [op.name for op in step.erased]) for step in trace
    ] == [
        ("pattern", ["arith.shli"], ["arith.addi"]),
        ("rollback", ["arith.addi"], ["arith.shli"]),
        ("pattern", ["arith.muli"], ["arith.addi"]),
        ("commit", [], []),
    ]
    assert trace.ir(2) == trace.ir(0)
    assert [op.text for op in trace[3].modified] == ["func.return %2"]
    assert outline(trace) == [
        ("arith.addi", "legalized", None),
        ("  astray", "rolled-back", 0),
        ("    arith.shli", "failed", None),
        ("  double", "applied", 2),
        ("    arith.muli", "legal", None),
    ]
    assert lathe.Trace.from_json(trace.to_json()).legalization == trace.legalization


def test_a_decline_is_in_the_tree_with_its_reason():
    module = function("%r = arith.addi %a, %b : i32")
    trace = failed(lathe.apply_full_conversion, module, target(), [double]).trace
    assert [(row.result, row.detail) for row in trace.legalization] == [
        ("failed", "unknown"),
        ("declined", "operands differ"),
    ]
    assert (len(trace), trace.declines[0].reason) == (0, "operands differ")


def test_a_failed_lowering_ends_where_it_began():
    report = failed(lathe.apply_full_conversion, *parallel_fill())
    trace = lathe.Trace.from_json(report.trace.to_json())
    assert "scf.for" in [op.name for op in trace[report.findings[0].step].inserted]
    assert trace[-1].kind == "rollback"
    assert trace.ir() == trace.ir(0)
    assert [row.name for row in trace.legalization if row.result == "failed"] == ["scf.parallel", "scf.yield"]


def test_a_lowering_ends_at_its_result():
    module, *rest = parallel_fill("scf.yield")
    trace = lathe.Trace.from_json(lathe.apply_full_conversion(module, *rest, trace=True).trace.to_json())
    assert renumber(trace.ir()) == renumber(picture(module))
    steps = [row for row in trace.legalization if row.kind == "pattern" and row.result == "applied"]
    assert [row.name for row in steps] == [trace[row.step].pattern for row in steps]
    assert len(steps) == sum(step.kind == "pattern" for step in trace) > 10


def test_an_analysis_takes_everything_back():
    trace = lathe.apply_analysis_conversion(chain(2), target("arith.muli"), [square], trace=True).trace
    assert [step.kind for step in trace] == ["pattern", "pattern", "rollback"]
    assert trace.ir() == trace.ir(0) != trace.ir(2)


def test_a_tree_beyond_the_cap_keeps_the_failure(monkeypatch):
    monkeypatch.setattr("mlir_lathe.trace.outline._MAX_ROWS", 1000)
    body = [f"%v{index} = arith.addi %a, %a : i32" for index in range(350)]
    module = function("\n".join([*body, "%r = arith.subi %a, %b : i32"]))
    trace = failed(lathe.apply_full_conversion, module, target("arith.muli"), [square]).trace
    assert len(trace.legalization) // 3 + trace.cut_off.legalization == 350
    assert trace.cut_off.legalization > 0
    assert trace.legalization[-1][:4] == (0, "op", "arith.subi", "failed")
