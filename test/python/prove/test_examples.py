"""The examples that use the prover."""

import re
import sys
from pathlib import Path

from mlir import ir

import mlir_lathe as lathe

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_mlirs_faults_are_found_and_its_crash_is_survived(run):
    process = run(sys.executable, EXAMPLES / "check_canonicalize.py", "100", "690")
    assert process.returncode == 0, process.err
    assert process.out.startswith("96 proved, 3 refuted, 0 unknown, 1 crashed\n")
    assert re.findall(r"pattern '(\w+)'", process.out) == ["IndexCastOfIndexCast", "AddIAddConstant"]
    assert "the result is -128 before, and poison after" in process.out


def test_what_the_proved_peepholes_do_to_functions_is_proved_too(context, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    from check_canonicalize import Function
    from peepholes import RULES

    assert len(RULES) == 40
    rules, applied = lathe.PatternSet(RULES), set()
    for seed in range(600):
        before, after = (ir.Module.parse(str(Function(seed))) for _ in range(2))
        report = lathe.apply_patterns_greedily(after, rules, lathe.GreedyConfig(enable_folding=False))
        if names := {name for name, stats in report.stats.items() if stats.applied}:
            applied |= names
            assert lathe.prove_refinement(before, after, time_limit=60)
    assert len(applied) >= 10
