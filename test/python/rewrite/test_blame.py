"""The same pattern is blamed in small input as in large, although another touches the faulty op later."""

import pytest
from mlir import ir
from mlir.dialects import arith, cf

import mlir_lathe as lathe
from rewriting import find, square

pytestmark = [pytest.mark.usefixtures("context"), pytest.mark.parametrize("size", [6, 1500])]


def blamed(source, guilty):
    with pytest.raises(lathe.RewriteError) as raised:
        lathe.walk_and_apply_patterns(ir.Module.parse(source), [square, guilty])
    (finding,) = raised.value.report.findings
    return finding.code, finding.pattern


def blocks_in_a_row(size):
    """Each value is defined in one block and used in the next."""
    blocks = [f"^b{i}: %v{i + 1} = arith.addi %v{i}, %v{i} : i32 cf.br ^b{i + 1}" for i in range(size)]
    return f"""func.func @f(%v0: i32, %c: i1) -> i32 {{
      cf.assert %c, "" cf.br ^b0 {" ".join(blocks)} ^b{size}: return %v{size} : i32 }}"""


def test_an_operand_that_its_user_does_not_accept(size):
    stores = "affine.store %a, %m[%i] : memref<?xi32>\n" * size
    source = f"""func.func @f(%a: i32, %m: memref<?xi32>, %x: memref<index>) {{
      affine.for %i = 0 to 8 {{
        {stores}
        %j = affine.apply affine_map<(i) -> (i)>(%i)
        %twice = arith.addi %a, %a : i32
        affine.store %twice, %m[%j] : memref<?xi32>
      }} return }}"""

    @lathe.pattern("affine.apply")
    def guilty(op, rewriter):
        memory = op.operation.parent.parent.opview.arguments[2]
        rewriter.replace_op(op, rewriter.create("memref.load", [memory], [op.result.type]))

    assert blamed(source, guilty) == ("invalid-ir", "guilty")


@pytest.mark.parametrize("slip", ["erase", "rename", "call"])
def test_a_symbol_that_does_not_resolve(size, slip):
    calls = [f"%t{i} = arith.addi %a, %a : i32 %r{i} = call @g{i}(%t{i}) : (i32) -> i32" for i in range(size)]
    callees = [f"func.func private @g{i}(i32) -> i32" for i in range(size)]
    source = f"{' '.join(callees)} func.func @f(%a: i32) {{ {' '.join(calls)} return }}"

    @lathe.pattern("func.func")
    def guilty(op, rewriter):
        if op.name.value != f"g{size - 1}":
            return
        if slip == "erase":
            return rewriter.erase_op(op)
        call = list(list(op.operation.block)[-1].entry_block)[-2]
        changed, key = (op, "sym_name") if slip == "rename" else (call, "callee")
        with rewriter.modify_in_place(changed):
            changed.attributes[key] = ir.Attribute.parse('"h"' if slip == "rename" else "@h")

    assert blamed(source, guilty) == ("invalid-ir", "guilty")


def test_a_branch_round_a_definition(size):
    @lathe.pattern(cf.BranchOp)
    def guilty(op, rewriter):
        function = op.operation.parent.opview
        if op.operation.block == function.entry_block:
            with rewriter.modify_in_place(op):
                op.successors[0] = list(function.body.blocks)[-1]

    source = blocks_in_a_row(size)
    assert blamed(source, guilty) == ("dominance", "guilty")


def test_a_use_of_a_value_from_a_later_block(size):
    @lathe.pattern(cf.AssertOp)
    def guilty(op, rewriter):
        late = list(op.operation.parent.opview.body.blocks)[-2].operations[0].result
        rewriter.create("vector.print", [late], [])

    assert blamed(blocks_in_a_row(size), guilty) == ("dominance", "guilty")


def test_splitting_blocks_is_no_fault(size):
    @lathe.pattern(arith.AddIOp)
    def branch(op, rewriter):
        block, value = op.operation.block, op.lhs
        rest = rewriter.split_block(block, op)
        with rewriter.insert_at_end(block):
            cf.BranchOp([], rest)
        rewriter.replace_op(op, value)

    module = ir.Module.parse(blocks_in_a_row(size))
    assert not lathe.apply_patterns_greedily(
        module, [branch], lathe.GreedyConfig(region_simplification_level="disabled")
    ).findings
    assert len(find(module, "func.func").body.blocks) == 2 * size + 2
