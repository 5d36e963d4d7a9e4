"""With their default settings, type checkers accept a user's dialect and passes, and see a wrong call."""

import re
import shutil
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
BIN = Path(sys.executable).parent

SHAPES = """
from collections.abc import Sequence

class Shapes(lathe.Dialect, name="shapes"): ...

class Box(Shapes.Type, name="box"):
    size: int

class Pack(Shapes.Operation, name="pack", traits=[lathe.Pure]):
    operands: Sequence[lathe.Operand[ir.IntegerType]]
    name: str
    result: lathe.Result[Box]

    def verify_invariants(self) -> str | None:
        return None if len(self.operands) == self.result.type.size else f"{self.name} does not fit"
"""
PASSES = """
from mlir.dialects import arith
from modular import Add, Sub
from shapes import Box, Pack

@lathe.pattern(Sub)
def to_add(op: Sub, rewriter: lathe.Rewriter) -> None:
    zero = arith.constant(ir.IntegerType.get_signless(8), 0)
    Pack(Box.get(2), [zero, op.lhs], "pair", loc=op.location)
    rewriter.replace_op(op, Add(op.lhs, rhs=op.rhs))
    Add(op.lhs)  # wrong
    Add(op.lhs, op.rhs, lock=None)  # wrong
    Add(op.lhs, 3)  # wrong
    Box.get("large")  # wrong

@lathe.register_pass("simplify")
def simplify(op: ir.OpView, rounds: int = 1) -> None:
    try:
        report: lathe.Report = lathe.apply_patterns_greedily(op, [to_add])
        PassManager.parse("any(cse)").run(op.operation)
        print(report.changed, report.chagned)  # wrong
    except ir.MLIRError as error:
        print(error.message)
"""


@pytest.mark.parametrize(
    "checker", [["mypy"], ["pyright", "--pythonpath", sys.executable]], ids=lambda c: c[0]
)
def test_only_the_wrong_lines_are_reported(run, write, tmp_path, checker):
    write("shapes.py", SHAPES)
    lines = write("passes.py", PASSES).read_text().splitlines()
    for name in "modular.py", "twins.py":
        shutil.copy(EXAMPLES / name, tmp_path)
    for name in "shapes.py", "modular.py":
        assert run(BIN / "lathe-stubs", name).returncode == 0
    shutil.copy(tmp_path / "shapes.py", tmp_path / "shapes_without_a_stub.py")

    printed = run(sys.executable, "-m", *checker, ".", env={"MALLOC_PERTURB_": "0"}).out
    reported = set(re.findall(r"(\w+\.pyi?):(\d+)\S* (?:- )?(?:error|warning):", printed))
    wrong = {("passes.py", str(number)) for number, line in enumerate(lines, 1) if line.endswith("# wrong")}
    assert reported == wrong, printed


def test_a_stub_replaces_only_an_earlier_stub(run, write):
    write("shapes.py", SHAPES)
    assert [run(BIN / "lathe-stubs", "shapes.py").returncode for _ in range(2)] == [0, 0]
    own = write("shapes.pyi", "x: int")
    assert "was not written by lathe-stubs" in run(BIN / "lathe-stubs", "shapes.py").err
    assert own.read_text() == "x: int"
