"""Each piece of help is earned by a mistake, is followed, and leads to a right result."""

import ast
import sys
import warnings
from pathlib import Path

import pytest
from mlir import ir

import mlir_lathe as lathe
from advice_cases import CASES, Trial, casts, conversions, drivers, loops, mentions, passes  # noqa: F401
from mlir_lathe.findings import advice
from mlir_lathe.findings.advice import Help


def said(case, trial):
    """The text of the findings of a case, and whether it failed."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", lathe.DeadCodeWarning)
            answer = case(trial)
    except lathe.RewriteError as error:
        return str(error), True
    if answer is None or isinstance(answer, str):
        return answer or "", False
    return "\n".join(map(str, answer.findings)), False


@pytest.mark.parametrize(("case", "helps"), CASES, ids=[case.__name__ for case, _ in CASES])
def test_following_the_help_gives_a_right_result(case, helps, run, write):
    def tool(name, *arguments, **options):
        return run(Path(sys.executable).with_name(name), *arguments, **options)

    with ir.Context(), ir.Location.unknown():
        text, _ = said(case, Trial(None, tool, write))
    for help in helps:
        assert mentions(text, help), f"no {help.name} in:\n{text}"
        with ir.Context(), ir.Location.unknown():
            trial = Trial(help, tool, write)
            assert said(case, trial) == ("", False), help.name
            assert trial.module.operation.verify()
            if trial.reference:
                report = lathe.compare_results(
                    trial.reference, trial.module, lowering=trial.lowering, inputs=30
                )
                assert list(report.compared) == ["f"]


def test_each_help_has_a_case():
    assert set(Help) - {help for _, helps in CASES for help in helps} == set()


@pytest.mark.parametrize("name", ["casts", "convergence", "legalization", "passes", "wording"])
def test_all_help_comes_from_the_table(name):
    """`advise` takes only members of the table, as mypy checks, and these are the ways round it."""
    tree = ast.parse(Path(advice.__file__).with_name(f"{name}.py").read_text())
    called = {ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    assert "advise" in called
    assert not called & {"make_finding", "Finding", "Advice"}
    for keyword in (node for node in ast.walk(tree) if isinstance(node, ast.keyword) and node.arg == "help"):
        pieces = getattr(keyword.value, "elts", [keyword.value])
        assert not any(isinstance(piece, ast.Constant | ast.JoinedStr) for piece in pieces)
