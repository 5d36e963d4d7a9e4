"""What the tests of schedules share."""

import runpy
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

import mlir_lathe as lathe


@cache
def example(name):
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py")))


def script(*steps, **handles):
    """Each keyword is a handle to the ops of that name. The first step is on line 4 plus their number."""
    matches = [
        f'%{handle} = transform.structured.match ops{{["{name}"]}} in %root : (!h) -> !h'
        for handle, name in handles.items()
    ]
    lines = "\n".join([*matches, *steps])
    return f"""!h = !transform.any_op
    module attributes {{transform.with_named_sequence}} {{
    transform.named_sequence @__transform_main(%root: !h) {{
    {lines}
    transform.yield
    }} }}"""


def tile(handle, sizes, loop="for"):
    """Defines `%tile` and `%loop`, the outermost."""
    count = sum(map(bool, sizes)) if loop == "for" else 1
    loops = ", ".join(["%loop", *(f"%loop{i}" for i in range(1, count))])
    types = ", ".join(["!h"] * (count + 1))
    op = f"transform.structured.tile_using_{loop}"
    return f"%tile, {loops} = {op} %{handle} tile_sizes {sizes} : (!h) -> ({types})"


def failure(call, *arguments, **keywords):
    """The first finding of a call that must fail."""
    with pytest.raises(lathe.RewriteError) as raised:
        call(*arguments, **keywords)
    return raised.value.report.findings[0]
