import re
from collections.abc import Sequence
from typing import Annotated, Literal

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result


@pytest.fixture
def Ring(D):
    class Ring(D.Type, name="ring"):
        size: int
        element: ir.IntegerType | ir.FloatType

        def verify_invariants(self):
            return None if self.size > 0 else f"needs a positive size, unlike {self}"

    D.load()
    return Ring


def test_a_type_is_built_parsed_and_viewed_by_its_class(Ring):
    f32 = ir.F32Type.get()
    ring = Ring.get(4, element=f32)
    assert (str(ring), repr(ring), Ring.type_name) == ("!d.ring<4, f32>", "Ring(!d.ring<4, f32>)", "d.ring")
    nested = ir.Type.parse("tuple<!d.ring<4, f32>>").get_type(0)
    assert type(nested) is Ring
    assert (nested, nested.size, nested.element) == (ring, 4, f32)
    assert len({ring, nested, Ring.get(5, f32)}) == 2
    assert Ring(ir.Type(ring)).size == 4
    with pytest.raises(ValueError, match="Cannot cast"):
        Ring(f32)


@pytest.mark.parametrize(
    ("size", "element", "message"),
    [
        (0, "f32", "'d.ring' needs a positive size, unlike !d.ring<0, f32>"),
        (1, "index", "'d.ring' parameter 'element' must be IntegerType or FloatType, but got index"),
    ],
)
def test_parameters_are_checked_by_get_and_by_the_parser(Ring, size, element, message):
    with pytest.raises(lathe.UsageError, match=re.escape(message)):
        Ring.get(size, ir.Type.parse(element))
    with pytest.raises(ir.MLIRError, match=re.escape(message)):
        ir.Type.parse(f"!d.ring<{size}, {element}>")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("!d.rung", "dialect 'd' has no type 'rung'"),
        ("!d.ring<4>", "expected ','"),
        ("!d.ring", "expected '<'"),
    ],
)
@pytest.mark.usefixtures("Ring")
def test_syntax_errors(text, message):
    with pytest.raises(ir.MLIRError, match=re.escape(message)):
        ir.Type.parse(text)


def test_an_exception_in_a_verifier(D):
    class Broken(D.Attribute, name="broken"):
        def verify_invariants(self):
            raise KeyError("oops")

    D.load()
    with pytest.raises(KeyError, match="oops"):
        Broken.get()
    with pytest.raises(ir.MLIRError, match="KeyError: 'oops'"):
        ir.Attribute.parse("#d.broken")


def test_optional_default_and_variadic_parameters(D):
    class Record(D.Type, name="record"):
        fields: Sequence[ir.Type]
        name: str | None
        align: int = 1
        packed: ir.UnitAttr

    D.load()
    i1 = ir.IntegerType.get_signless(1)
    for text, parameters in [
        ("!d.record<[]>", {"fields": [], "name": None, "align": 1, "packed": False}),
        (
            '!d.record<[i1, i1] name = "r" align = 8 packed>',
            {"fields": [i1, i1], "name": "r", "align": 8, "packed": True},
        ),
    ]:
        record = Record.get(**parameters)
        assert (str(record), record) == (text, ir.Type.parse(text))
        assert {name: getattr(record, name) for name in parameters} == parameters
    assert ir.Type.parse("!d.record<[] packed align = 2>") == Record.get([], align=2, packed=True)


def test_ops_use_types_and_attributes_in_text_and_bytecode(D, tmp_path):
    class Token(D.Type, name="token"): ...

    class Rounding(D.Attribute, name="rounding"):
        mode: Literal["up", "down"]

    class Fixed(D.Type, name="fixed", assembly_format="`<` $whole `/` $fraction (`,` $rounding^)? `>`"):
        whole: int
        fraction: Annotated[ir.IntegerAttr, Literal["i8"]]
        rounding: Rounding | None

    class Round(D.Operation, name="round", assembly_format="$mode $x attr-dict `:` type($x)"):
        x: Operand[Fixed]
        mode: Rounding = lambda: Rounding.get("up")
        done: Result[Token]

    D.load()
    module = ir.Module.parse(
        "func.func @f(%x: !d.fixed<8 / 4, <up>>) {d.round #d.rounding<down> %x : !d.fixed<8/4, <up>> return }"
    )
    assert "%0 = d.round <down> %arg0 : !d.fixed<8 / 4, <up>>" in str(module)
    op = module.body.operations[0].entry_block.operations[0]
    assert (op.mode.mode, op.x.type.rounding.mode, op.done.type) == ("down", "up", Token.get())
    assert Round(op.x).mode == Rounding.get("up")

    with open(tmp_path / "m.mlirbc", "wb") as file:
        module.operation.write_bytecode(file)
    with ir.Context():
        D.load()
        assert str(ir.Module.parseFile(str(tmp_path / "m.mlirbc"))) == str(module)


def test_a_field_loads_the_dialect_of_its_class(D):
    class Other(lathe.Dialect, name="other"): ...

    class Handle(Other.Type, name="handle"): ...

    class Box(D.Type, name="box"):
        content: Handle

    class Open(Other.Operation, name="open"):
        box: Result[Box]

    D.load()
    assert str(Open(Box.get(Handle.get())).box.type) == "!d.box<!other.handle>"


def test_a_type_may_be_an_element(D):
    class Plain(D.Type, name="plain"): ...

    class Cell(D.Type, name="cell", traits=[lathe.MemRefElementTypeInterface]): ...

    class Lane(Cell, name="lane", traits=[lathe.VectorElementTypeInterface]): ...

    D.load()
    assert isinstance(ir.Type.parse("memref<4xvector<2x!d.lane>>").element_type.element_type, Lane)
    assert isinstance(ir.Type.parse("memref<4x!d.cell>").element_type, Cell)
    for text in ("memref<4x!d.plain>", "vector<4x!d.cell>"):
        with pytest.raises(ir.MLIRError, match="element"):
            ir.Type.parse(text)


def test_mlir_finds_and_renames_the_symbols_in_parameters(D, run_passes):
    class Handle(D.Type, name="handle"):
        label: str | None
        target: ir.FlatSymbolRefAttr

    class Holder(D.Attribute, name="holder"):
        held: Handle

    D.load()
    source = """
      func.func private @used()
      func.func private @unused()
      func.func @f() attributes {d.held = #d.holder<!d.handle<@used>>} { return }
    """
    module = run_passes(source, "symbol-dce")
    assert [op.sym_name.value for op in module.body] == ["used", "f"]
    ir.SymbolTable.replace_all_symbol_uses("used", "renamed", module.operation)
    assert "#d.holder<!d.handle<@renamed>>" in str(module)
