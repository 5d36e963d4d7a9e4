import enum
import re
from collections.abc import Sequence
from typing import Annotated, Literal

import pytest
from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe


class Order(enum.Enum):
    TOP_DOWN = 1
    BOTTOM_UP = 2


DEFAULTS = {
    "factor": 4,
    "scale": 0.5,
    "fast": False,
    "label": "two words",
    "mode": "a",
    "order": Order.TOP_DOWN,
    "tile_sizes": (8, 8),
    "names": [],
    "limit": None,
}


@pytest.fixture
def seen(name, context):
    seen = {}

    @lathe.register_pass(name)
    def record(
        op: "NotImported",  # noqa: F821
        factor: Annotated[int, "How often"] = 4,
        scale=0.5,
        *,
        fast: "bool" = False,
        label: str = "two words",
        mode: Literal["a", "b"] = "a",
        order: Order = Order.TOP_DOWN,
        tile_sizes: tuple[int, ...] = (8, 8),
        names: Sequence[str] = (),
        limit: int | None = None,
    ):
        seen.update({key: value for key, value in locals().items() if key in DEFAULTS})

    return seen


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", {}),
        ("factor=-0x10 scale=1e3", {"factor": -16, "scale": 1000.0}),
        ("fast", {"fast": True}),
        ("fast=false limit=0", {"limit": 0}),
        ("label='größe, b'", {"label": "größe, b"}),
        ("label=", {"label": ""}),
        ("mode=b order=bottom-up", {"mode": "b", "order": Order.BOTTOM_UP}),
        ("tile-sizes=1,2,3 names={x,y}", {"tile_sizes": (1, 2, 3), "names": ["x", "y"]}),
        ("tile-sizes={}", {"tile_sizes": ()}),
    ],
)
def test_values_survive_printing_and_cloning(name, seen, text, expected):
    printed = str(PassManager.parse(f"builtin.module(func.func({name}{{{text}}}))"))
    PassManager.parse(printed).run(ir.Module.parse("func.func @f() { return }").operation)
    assert seen == DEFAULTS | expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("factor=many", "option 'factor' takes <int>, not 'many'"),
        ("fast=maybe", "option 'fast' takes <bool>, not 'maybe'"),
        ("mode=c", "option 'mode' takes <a|b>, not 'c'"),
        ("tile-sizes=1,x", "option 'tile-sizes' takes <int>, not 'x'"),
        ("facter=2", "no such option facter"),
    ],
)
def test_a_wrong_value_fails_when_the_pipeline_is_parsed(name, seen, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        PassManager.parse(f"any({name}{{{text}}})")


def test_an_option_without_a_default_is_required(name, context):
    @lathe.register_pass(name)
    def needy(op, width: int): ...

    with pytest.raises(ValueError, match="option 'width' needs a value"):
        PassManager.parse(f"any({name})")


def untyped(op, size): ...
def mapping(op, sizes: dict[str, int]): ...
def mistyped(op, size: int = "big"): ...
def undecided(op, fast: bool | None = None): ...
def unresolved(op, size: "Missing" = 1): ...  # noqa: F821
def generator(op):
    yield


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: None, "must take the op"),
        (lambda op, **options: None, "cannot be an option"),
        (untyped, "'size' must be annotated"),
        (mapping, "'sizes' must be annotated"),
        (mistyped, "'big', is not of its type"),
        (undecided, "needs True or False"),
        (unresolved, "'Missing' is not defined"),
        (generator, "would not run its body"),
        (Order, "expected a function"),
    ],
)
def test_a_wrong_signature_is_refused(name, function, message):
    with pytest.raises(lathe.UsageError, match=message):
        lathe.register_pass(name)(function)
