"""Runs the examples of each page of the manual, in an empty folder.

- The `python` blocks of a page run in order as one script. A `text` block right after one is its output.
- A block with `title="name"` is written to that file.
- A `console` block holds `$ command` lines, each followed by its output.
- In an output, `...` stands for any text, and blank lines and indentation are ignored.
"""

import os
import re
import sys
from pathlib import Path

import pytest

import mlir_lathe as lathe

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r'^```(?P<language>\w+)(?: title="(?P<title>[^"]+)")?\n(?P<text>.*?)^```$', re.M | re.S)
MARK = "-- end of block --"

ENVIRONMENT = {
    "EXAMPLES": str(ROOT / "examples"),
    "PYTHONPATH": str(ROOT / "examples"),
    "PYTHONDONTWRITEBYTECODE": "1",
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
}


def assert_matches(actual, expected):
    def squeeze(text):
        return "\n".join(line.strip() for line in text.splitlines() if line.strip())

    pattern = r"(?s)" + r".*?".join(re.escape(part.strip("\n")) for part in squeeze(expected).split("..."))
    assert re.fullmatch(pattern, squeeze(actual)), f"expected:\n{expected}\ngot:\n{actual}"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(python|console)", page.read_text())],
    ids=lambda p: p.name,
)
def test_the_examples_of_a_page(page, tmp_path, run):
    text = page.read_text()
    if "from stablehlo import" in text and not os.environ.get("STABLEHLO_ROOT"):
        pytest.skip("needs StableHLO's .td files under $STABLEHLO_ROOT")
    blocks = list(FENCE.finditer(text))
    script, outputs = [], []
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        if block["title"]:
            (tmp_path / block["title"]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / block["title"]).write_text(block["text"])
        elif block["language"] == "python":
            script.append(f"{block['text']}\nprint({MARK!r})\n")
            shown = following and following["language"] == "text" and not following["title"]
            outputs.append(
                following["text"] if shown and not text[block.end() : following.start()].strip() else "..."
            )

    if script:
        (tmp_path / "example.py").write_text("".join(script))
        process = run(sys.executable, "example.py", env=ENVIRONMENT)
        assert process.returncode == 0, process.err
        for actual, expected in zip(process.out.split(MARK)[:-1], outputs, strict=True):
            assert_matches(actual, expected)

    for block in blocks:
        if block["language"] == "console":
            for command, expected in re.findall(
                r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block["text"]
            ):
                assert_matches(run("bash", "-c", f"exec 2>&1; {command}", env=ENVIRONMENT).out, expected)


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in lathe.__all__ if not re.search(rf"`{name}\b", reference)] == []
