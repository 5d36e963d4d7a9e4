"""Slips with `ir.SymbolTable` on which MLIR asserts."""

import pytest


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ("f.clone(ir.InsertionPoint(module.body)); ir.SymbolTable(module.operation)", "named @f"),
        ("inner.regions[0].blocks.append(); ir.SymbolTable(inner)", "one region with one block"),
        ("ir.SymbolTable(inner).insert(f)", "inside another op"),
    ],
)
def test_a_slip_is_an_exception(script, slip, message):
    source = f"""
        with ir.Context(), ir.Location.unknown():
            module = ir.Module.parse("func.func private @f() module {{}}")
            f, inner = module.body
            try:
                {slip}
            except lathe.UsageError as error:
                print(error)
    """
    assert message in script(source)
