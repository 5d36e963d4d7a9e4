import enum
from collections.abc import Sequence
from typing import Annotated, Literal

import pytest
from mlir import ir
from mlir.dialects import arith


class Color(enum.IntEnum):
    red = 0
    green = 5
    last = 2**32 - 1


class Access(enum.IntFlag):
    none = 0
    read = 1
    write = 2
    run = 8
    all = 11


@pytest.fixture
def Paint(D):
    class Mode(D.Attribute, name="mode", assembly_format="`<` $access `[` list($colors) `]` `>`"):
        access: Access
        colors: Sequence[Color]

    class Paint(D.Operation, name="paint", assembly_format="$color $access (`if` $predicate^)? attr-dict"):
        color: Color
        access: Access
        predicate: Annotated[arith.CmpIPredicate, Literal["i64"]] | None

    D.load()
    return Paint


@pytest.mark.parametrize(
    ("text", "color", "access"),
    [
        ("red none", Color.red, Access.none),
        ("green write", Color.green, Access.write),
        ('last "read|run"', Color.last, Access.read | Access.run),
        ("red all", Color.red, Access.all),
    ],
)
def test_an_op_reads_and_prints_the_names(Paint, text, color, access):
    module = ir.Module.parse(f"d.paint {text}")
    op = module.body.operations[0]
    assert op.color is color
    assert op.access == access
    assert str(op) == str(Paint(color, access)).strip() == f"d.paint {text}"


def test_they_are_stored_as_in_ods(Paint):
    op = Paint("green", 3, predicate=arith.CmpIPredicate.slt)
    assert "{access = 3 : i32, color = 5 : i32, predicate = 2 : i64}" in op.get_asm(
        print_generic_op_form=True
    )
    op.color = Color.red
    assert str(op).strip() == 'd.paint red "read|write" if slt'


@pytest.mark.usefixtures("Paint")
def test_a_parameter_has_its_flags_bare():
    mode = ir.Attribute.parse("#d.mode<write | read [green, red]>")
    assert (mode.access, mode.colors) == (3, [Color.green, Color.red])
    assert str(mode) == "#d.mode<read|write[green, red]>"


@pytest.mark.usefixtures("Paint")
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("d.paint blue none", "expected attribute 'color', which is one of red, green, last"),
        ('d.paint red "read|jump"', "but got 'jump'"),
        ('"d.paint"() {color = 1 : i32, access = 0 : i32} : () -> ()', "'color' must be one of"),
        ('"d.paint"() {color = 0 : i64, access = 0 : i32} : () -> ()', "(an i32), but got 0 : i64"),
        ('"d.paint"() {color = 0 : i32, access = 4 : i32} : () -> ()', "'access' must be any of"),
    ],
)
def test_wrong_values_in_text(invalid, source, message):
    with invalid(message):
        ir.Module.parse(source)


@pytest.mark.parametrize(("color", "access"), [(1, 0), ("blue", 0), (Access.none, 0), (0, 4), (0, -1)])
def test_wrong_values_in_python(Paint, refused, color, access):
    with refused("of "):
        Paint(color, access)


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (enum.Enum("Plain", "a b"), "must be an enum.IntEnum or an enum.IntFlag"),
        (enum.IntEnum("Negative", {"a": -1}), "needs members, with values that"),
        (Annotated[Color, Literal["i8"]], "that 8 bits can hold"),
        (Annotated[Color, ir.F32Type], "an enum is stored as"),
    ],
)
def test_wrong_enums(D, refused, annotation, message):
    with refused(message):
        type(D.Type)("T", (D.Type,), {"__annotations__": {"x": annotation}}, name="t")
