import pytest
from mlir import ir
from mlir.dialects import arith, cf, func, scf

import mlir_lathe as lathe
from rewriting import chain, find, function, names, on_addi

pytestmark = pytest.mark.usefixtures("context")

KEEP = lathe.GreedyConfig(
    enable_folding=False, enable_constant_cse=False, region_simplification_level="disabled"
)


def rewrite(root, body, before, after, arguments="%a: i32, %b: i32"):
    """Applies `body` once, to the first op of class `root`, with full checks."""
    done = []

    def once(op, rewriter):
        if not done:
            done.append(True)
            body(op, rewriter)

    module = function(before, arguments)
    report = lathe.apply_patterns_greedily(module, [lathe.pattern(root)(once)], KEEP, checks="full")
    assert report.stats["once"].applied == 1
    assert report.findings == []
    assert str(module) == str(function(after, arguments))


def test_each_insertion_point():
    def body(op, rewriter):
        with rewriter.insert_at_start(op.operation.block):
            first = arith.constant(op.result.type, 1)
        with rewriter.insert_before(op.lhs.owner):
            second = arith.ori(first, first)
        with rewriter.insert_after(op):
            third = arith.xori(second, op.result)
            fourth = arith.andi(third, third)
        rewriter.replace_all_uses_except(op.result, fourth, third.owner)

    rewrite(
        arith.AddIOp,
        body,
        "%0 = arith.muli %a, %b : i32\n%r = arith.addi %0, %b : i32",
        """
        %1 = arith.constant 1 : i32
        %2 = arith.ori %1, %1 : i32
        %0 = arith.muli %a, %b : i32
        %s = arith.addi %0, %b : i32
        %3 = arith.xori %2, %s : i32
        %r = arith.andi %3, %3 : i32
        """,
    )


def test_building_goes_on_where_the_root_was():
    def body(op, rewriter):
        value, user = op.lhs, next(op.result.uses).owner
        rewriter.replace_op(op, value)
        with rewriter.modify_in_place(user):
            user.operands[0] = arith.subi(value, rewriter.create(arith.MulIOp, [value, value]))

    after = "%0 = arith.muli %a, %a : i32\n%r = arith.subi %a, %0 : i32"
    rewrite(arith.AddIOp, body, "%r = arith.addi %a, %b : i32", after)


def test_replacing_some_uses():
    def body(op, rewriter):
        rewriter.replace_uses_with_if(op.result, op.lhs, lambda use: use.operand_number == 1)

    before = "%0 = arith.addi %a, %b : i32\n%r = arith.subi %0, %0 : i32"
    rewrite(arith.AddIOp, body, before, "%0 = arith.addi %a, %b : i32\n%r = arith.subi %0, %a : i32")


def test_replacing_the_uses_of_an_op():
    def body(op, rewriter):
        rewriter.replace_all_op_uses_with(op, arith.MulIOp(op.lhs, op.rhs))
        rewriter.erase_op(op)

    rewrite(arith.AddIOp, body, "%r = arith.addi %a, %b : i32", "%r = arith.muli %a, %b : i32")


@pytest.mark.parametrize(
    "move",
    [
        lambda op, other, rewriter: rewriter.move_op_before(op, other),
        lambda op, other, rewriter: rewriter.move_op_after(other, op),
        lambda op, other, rewriter: op.move_before(other),
        lambda op, other, rewriter: ir.InsertionPoint(other).insert(op.detach_from_parent()),
    ],
)
def test_moving_an_op(move):
    product, total, last = (
        "%0 = arith.muli %a, %b : i32",
        "%1 = arith.addi %a, %b : i32",
        "%r = arith.ori %0, %1 : i32",
    )
    rewrite(
        arith.AddIOp,
        lambda op, rewriter: move(op, op.operation.block.operations[0], rewriter),
        f"{product}\n{total}\n{last}",
        f"{total}\n{product}\n{last}",
    )


def test_cloning_with_a_mapping():
    def body(op, rewriter):
        mapping = {op.lhs: op.rhs}
        copy = rewriter.clone(op, mapping)
        assert mapping[op.result] == copy.result
        rewriter.replace_op(op, copy)

    rewrite(arith.AddIOp, body, "%r = arith.addi %a, %b : i32", "%r = arith.addi %b, %b : i32")


REGION = "%r = scf.execute_region -> i32 {\n%0 = arith.addi %a, %b : i32\nscf.yield %0 : i32\n}"


def test_inlining_a_block():
    def body(op, rewriter):
        block = op.region.blocks[0]
        terminator = block.operations[-1]
        rewriter.inline_block_before(block, op)
        rewriter.replace_op(op, terminator.operands)
        rewriter.erase_op(terminator)

    rewrite(scf.ExecuteRegionOp, body, REGION, "%r = arith.addi %a, %b : i32")


@pytest.mark.parametrize("how", ["inline_region_before", "clone_region_before"])
def test_lowering_a_region_to_branches(how):
    def body(op, rewriter):
        head = op.operation.block
        tail = rewriter.split_block(head, op)
        getattr(rewriter, how)(op.region, tail)
        inlined = head.region.blocks[1]
        with rewriter.insert_at_end(head):
            cf.br([], inlined)
        join = rewriter.create_block(tail, [op.results[0].type])
        with rewriter.insert_before(terminator := inlined.operations[-1]):
            rewriter.replace_op(terminator, rewriter.create("cf.br", terminator.operands, successors=[join]))
        rewriter.merge_blocks(tail, join)
        rewriter.replace_op(op, join.arguments)

    after = "cf.br ^body\n^body:\n%0 = arith.addi %a, %b : i32\ncf.br ^join(%0 : i32)\n^join(%r: i32):"
    rewrite(scf.ExecuteRegionOp, body, REGION, after)


def test_a_body_moves_to_a_new_op_and_its_handles_follow():
    def body(op, rewriter):
        block, argument = op.body, op.induction_variable
        new = rewriter.create("scf.for", op.operands, op.results.types, {"new": ir.UnitAttr.get()}, regions=1)
        rewriter.move_block_before(block, new.region)
        rewriter.replace_op(op, new)
        assert block.owner == argument.owner.owner == new
        assert len(block.operations) == 1

    loop = "%r = scf.for %i = %n to %n step %n iter_args(%s = %a) -> i32 {\nscf.yield %s : i32\n}"
    rewrite(scf.ForOp, body, loop, loop + " {new}", "%a: i32, %n: index")


def test_erasing_a_block():
    def body(op, rewriter):
        unwanted = op.successors[1]
        rewriter.replace_op(op, cf.BranchOp([], op.successors[0]))
        rewriter.erase_block(unwanted)

    end = "^end:\n%r = arith.addi %a, %a : i32"
    before = f"cf.cond_br %c, ^end, ^other\n^other:\nreturn %a : i32\n{end}"
    rewrite(cf.CondBranchOp, body, before, f"cf.br ^end\n{end}", "%a: i32, %c: i1")


def test_upstreams_builders_fill_new_regions_through_the_rewriter():
    @lathe.pattern(arith.SubIOp)
    def guard(op, rewriter):
        branch = scf.IfOp(
            arith.cmpi(arith.CmpIPredicate.ult, op.lhs, op.rhs), [op.result.type], has_else=True
        )
        for block, value in [(branch.then_block, op.lhs), (branch.else_block, op.rhs)]:
            with ir.InsertionPoint(block):
                scf.yield_([arith.addi(value, value)])
        rewriter.replace_op(op, branch)

    seen = []
    spy = on_addi(lambda op, rewriter: seen.append(op))
    module = function("%r = arith.subi %a, %b : i32")
    lathe.apply_op_patterns_greedily([find(module, "arith.subi")], [guard, spy])
    assert len(seen) == names(module).count("arith.addi") == 2


def test_an_op_with_effects_may_be_all_that_a_pattern_adds():
    @lathe.pattern(func.ReturnOp)
    def log(op, rewriter):
        if op.operation.block.operations[-2].name != "vector.print":
            rewriter.create("vector.print", op.operands)

    module = chain(1)
    assert lathe.apply_patterns_greedily(module, [log]).stats["log"].applied == 1
    assert names(module) == ["arith.addi", "vector.print"]


def test_the_type_of_a_value_is_current_and_of_its_own_class_and_context(context):
    with ir.Context() as other:
        foreign = ir.Operation.parse("%0 = arith.constant 1 : i32")
    seen = []

    @lathe.pattern("arith.constant")
    def retype(op, rewriter):
        seen.extend([op.result.type, foreign.result.type])
        with rewriter.modify_in_place(op):
            op.result.set_type(ir.IndexType.get())
            op.attributes["value"] = ir.IntegerAttr.get(op.result.type, 1)
        seen.append(op.result.type)

    lathe.walk_and_apply_patterns(ir.Module.parse("%0 = arith.constant 1 : i32"), [retype])
    assert [(type(each), each.context) for each in seen] == [
        (ir.IntegerType, context),
        (ir.IntegerType, other),
        (ir.IndexType, context),
    ]


def test_operands_read_in_a_pattern_as_they_do_outside():
    module = function("%c = arith.constant true\n%r = arith.select %c, %a, %b : i32")

    def read(op):
        operands = op.operands
        with pytest.raises(IndexError):
            operands[3]
        found = [operands[0], operands[2], operands[-2], operands[True], operands[1:][1], operands[::2][1]]
        return [(type(each), each, each.owner) for each in found]

    seen = []
    lathe.walk_and_apply_patterns(
        module, [lathe.pattern(arith.SelectOp)(lambda op, _: seen.append(read(op)))]
    )
    assert seen == [read(find(module, "arith.select"))]
