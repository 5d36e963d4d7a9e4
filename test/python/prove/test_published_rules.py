"""Every rule in the manual and the examples is proved, or is listed here with the reason why not."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from prove import published_rules

ROOT = Path(__file__).parents[3]
FILES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/**/*.py"))]
SOURCES = [str(path.relative_to(ROOT)) for path in FILES if published_rules.has_rules(path)]

# These must be refuted.
WRONG_ON_PURPOSE = {
    "README.md": ["halve"],  # It shows a miscompile.
    "docs/fuzzing.md": ["halve"],  # The fuzzer is to find it.
    "docs/proofs.md": ["hasty"],  # It shows a counterexample.
    "examples/top_level_pattern.py": [
        "add_to_mul",
        "mul_to_shift",
    ],  # They only mark the ops that are visited.
}

# These must stay unknown.
OUT_OF_REACH = {
    "docs/dialects.md": ["negate-twice"],  # Its op has no lowering.
    "docs/proofs.md": ["lower", "undo"],  # One is the lowering, with which the page itself proves the other.
    # The first needs `contract`, and the others match regions or ops that move the elements of tensors.
    "docs/rules.md": ["fuse", "slice-first", "fold-transpose", "flip", "name-square"],
    # Their ops are lowered to loops.
    "examples/mlp.py": ["fold_transpose"],
    "examples/semiring/dialect.py": ["transpose-twice", "transpose-both-factors"],
    "examples/semiring/transforms.py": ["factor-left", "factor-right"],
}

# Other files are proved for the usual types.
TYPES = {"examples/peepholes.py": ["i1", "i8", "i16", "i32", "i64", "f16", "f32"]}


@pytest.mark.parametrize("source", SOURCES)
def test_the_rules_of_a_file(source, tmp_path):
    command = [published_rules.__file__, ROOT / source, "results.json", *TYPES.get(source, [])]
    # The limits are on the solver's CPU time, so there is none on the clock.
    process = subprocess.run([sys.executable, "-B", *command], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    results = json.loads((tmp_path / "results.json").read_text())

    expected = dict.fromkeys(WRONG_ON_PURPOSE.get(source, ()), "refuted")
    expected |= dict.fromkeys(OUT_OF_REACH.get(source, ()), "unknown")
    surprises = [
        f"'{name}' is {text}" for name, status, text in results if status != expected.get(name, "proved")
    ]
    assert not surprises, "\n".join(surprises)
    assert expected.keys() <= {name for name, _, _ in results}


def test_the_lists_name_only_files_with_rules():
    assert {"README.md", *WRONG_ON_PURPOSE, *OUT_OF_REACH, *TYPES} <= set(SOURCES)
