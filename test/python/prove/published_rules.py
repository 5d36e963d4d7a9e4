"""Finds the rules of a page of the manual or of an example, and proves them.

    python published_rules.py SOURCE RESULTS.json [TYPE ...]

It runs the code with `lathe.rule` wrapped, and fails if some call of it is never reached.
"""

import ast
import contextlib
import importlib
import json
import re
import sys
import types
from pathlib import Path

from mlir import ir

import mlir_lathe as lathe

EXAMPLES = Path(__file__).parents[3] / "examples"
BLOCK = re.compile(r'^```python(?: title="(?P<title>[^"]+)")?\n(?P<text>.*?)^```$', re.M | re.S)


def pieces(source):
    """The Python code of a file, as (title, text). Each text has the line numbers of the file.

    What a page quotes from an example is left out, as it is proved there.
    """
    text = source.read_text()
    if source.suffix == ".py":
        return [(None, text)]
    examples = "".join(path.read_text() for path in EXAMPLES.rglob("*.py"))
    return [
        (block["title"], "\n" * text.count("\n", 0, block.start("text")) + block["text"])
        for block in BLOCK.finditer(text)
        if not (block["title"] and block["text"] in examples)
    ]


def calls(code):
    """The lines that each call of `rule` spans."""
    nodes = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
    named = [node for node in nodes if ast.unparse(node.func).rpartition(".")[2] == "rule"]
    return [range(node.lineno, node.end_lineno + 1) for node in named]


def has_rules(source):
    return any(calls(code) for _, code in pieces(source))


def run_page(page):
    for block in re.finditer(r'^```\w+ title="([^"]+)"\n(.*?)^```$', page.read_text(), re.M | re.S):
        Path(block[1]).parent.mkdir(parents=True, exist_ok=True)
        Path(block[1]).write_text(block[2])
    script = sys.modules["page"] = types.ModuleType("page")
    blocks = pieces(page)
    last = max(index for index, (_, code) in enumerate(blocks) if calls(code))
    for title, code in blocks[: last + 1]:
        if not title:
            exec(compile(code, str(page), "exec"), vars(script))
        elif calls(code):
            module = sys.modules[Path(title).stem] = types.ModuleType(Path(title).stem)
            exec(compile(code, str(page), "exec"), vars(module))


def main(source, results, *given_types):
    source = Path(source)
    rules, lines, make_rule = {}, set(), lathe.rule

    def rule(name, *arguments, **keywords):
        caller = sys._getframe(1)
        if Path(caller.f_code.co_filename) != source:
            return make_rule(name, *arguments, **keywords)
        lines.add(caller.f_lineno)  # A page may show that a rule is refused.
        rules[name, caller.f_lineno] = make_rule(name, *arguments, **keywords)
        return rules[name, caller.f_lineno]

    lathe.rule = rule
    sys.path[:0] = [".", str(EXAMPLES)]
    if source.suffix == ".py":
        importlib.import_module(".".join(source.relative_to(EXAMPLES).with_suffix("").parts))
    else:
        run_page(source)

    with ir.Context():
        for dialect in reversed(lathe.Dialect.__subclasses__()):
            # A page may define a dialect again, and then the last one counts.
            with contextlib.suppress(lathe.UsageError):
                dialect.load()
        lathe.canonicalize(ir.Module.parse(""))  # This makes the rules that ops bring with them.
        proofs = [
            (name, lathe.prove_rule(made, types=given_types or None, time_limit=60))
            for (name, _), made in rules.items()
        ]

    spans = [span for _, code in pieces(source) for span in calls(code)]
    if missed := [span[0] for span in spans if lines.isdisjoint(span)]:
        raise SystemExit(f"{source.name}: the rules in lines {missed} were never made")
    Path(results).write_text(json.dumps([(name, proof.status, str(proof)) for name, proof in proofs]))


if __name__ == "__main__":
    main(*sys.argv[1:])
