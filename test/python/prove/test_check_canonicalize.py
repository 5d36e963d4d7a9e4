"""The example that turns the prover on MLIR."""

import re
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[3] / "examples" / "check_canonicalize.py"


def test_it_finds_mlirs_faults_and_survives_its_crash(run):
    process = run(sys.executable, EXAMPLE, "100", "690")
    assert process.returncode == 0, process.err
    assert process.out.startswith("96 proved, 3 refuted, 0 unknown, 1 crashed\n")
    assert re.findall(r"pattern '(\w+)'", process.out) == ["IndexCastOfIndexCast", "AddIAddConstant"]
    assert "the result is -128 before, and poison after" in process.out
