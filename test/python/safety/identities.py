"""Hash and equality of handles never change. `test_slips.py` runs this with freed memory poisoned."""

import contextlib

import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from converting import becomes, without
from rewriting import chain, find, loop, on_addi, square, walk, x

pytestmark = pytest.mark.usefixtures("context")


def parts(module):
    """Fresh handles to every op, region, block and value."""
    for op in walk(module):
        yield from [op, *op.results, *op.regions]
        for region in op.regions:
            for block in region:
                yield from [block, *block.arguments]


def numbered(module):
    return {part: number for number, part in enumerate(parts(module))}


def test_erased_handles_stay_equal_to_their_twins_and_to_nothing_else():
    module = loop()
    table, twins = numbered(module), list(parts(module))
    find(module, "func.func").erase()
    assert [table[twin] for twin in twins] == list(range(len(twins)))
    # New IR takes the addresses of the old.
    successors = [loop() for _ in range(20)]
    assert not any(part in table for successor in successors for part in parts(successor))


def test_a_view_is_its_operation_also_after_a_change():
    module = chain(1)
    add = find(module, "arith.addi")
    table = {add: 1}
    add.attributes["note"] = ir.UnitAttr.get()
    assert table[add.operation] == 1
    assert add != add.result


def widen(op, rewriter):
    rewriter.replace_op(op, arith.extsi(ir.IntegerType.get_signless(64), op.lhs))


LATE_FAILURE = lathe.conversion_pattern(arith.AddIOp)(lambda op, adaptor, rewriter: widen(op, rewriter))
UNDONE = {
    "analysis": lambda module: lathe.apply_analysis_conversion(module, without("arith.addi"), [square]),
    "conversion that is rolled back": lambda module: lathe.apply_full_conversion(
        module, without("arith.addi", "func.return"), [becomes(arith.AddIOp, arith.MulIOp)]
    ),
    "conversion that has committed": lambda module: lathe.apply_full_conversion(
        module, without("arith.addi"), [LATE_FAILURE]
    ),
    "atomic run": lambda module: lathe.apply_patterns_greedily(
        module,
        [lathe.rule("back", lathe.op("arith.muli", x, x), lathe.op("arith.addi", x, x)), square],
        lathe.GreedyConfig(max_num_rewrites=50),
        atomic=True,
    ),
}


@pytest.mark.parametrize("run", UNDONE.values(), ids=UNDONE)
def test_side_tables_survive_a_run_that_is_undone(run):
    module = chain(5)
    before, table, symbols = str(module), numbered(module), ir.SymbolTable(module.operation)
    for _ in range(2):
        with contextlib.suppress(lathe.RewriteError):
            run(module)
        assert str(module) == before
        assert [table[part] for part in parts(module)] == list(range(len(table)))
        assert all(str(part) for part in table)
        assert symbols["f"] == find(module, "func.func")


def test_so_do_those_of_a_large_module_with_ops_of_many_results():
    types = ", ".join(["i32"] * 9)
    calls = "\n".join(f"%c{i}:9 = call @many() : () -> ({types})" for i in range(2000))
    module = ir.Module.parse(f"""
        func.func private @many() -> ({types})
        func.func @f() -> i32 {{
          {calls}
          %r = arith.addi %c0#8, %c1999#3 : i32
          return %r : i32
        }}""")
    before, table = str(module), numbered(module)
    with pytest.raises(lathe.RewriteError):
        UNDONE["conversion that has committed"](module)
    assert str(module) == before
    assert [table[part] for part in parts(module)] == list(range(len(table)))


def test_keys_that_a_pattern_made_survive_too_unless_their_ops_were_new():
    old, new = {}, []

    def remember(op, rewriter):
        old[op] = op.location
        if len(old) == 5:
            raise KeyError
        new.append(arith.MulIOp(op.lhs, op.rhs))
        rewriter.replace_op(op, new[-1])

    module = chain(5)
    with pytest.raises(KeyError):
        lathe.walk_and_apply_patterns(module, [on_addi(remember)], atomic=True)
    adds = [op for op in walk(module) if isinstance(op, arith.AddIOp)]
    assert [old[op] for op in adds] == [op.location for op in adds]
    assert len(set(new)) == 4
    assert not set(new) & set(walk(module))
