"""Thirty patterns that are right on the test that their author would write, and wrong in a corner.

They measure the generator only as long as it is not changed for their sake.
"""

from mlir import ir
from mlir.dialects import affine, arith, index, memref, tensor, vector

import mlir_lathe as lathe
from mlir_lathe import constant, op, rule, var

x, y, t, c, d = map(var, "xytcd")
SLT, OLT, OGE = arith.CmpIPredicate.slt, arith.CmpFPredicate.OLT, arith.CmpFPredicate.OGE


def compared(name, predicate, left, right):
    return op(name, left, right, attributes={"predicate": predicate})


def producer(value, name):
    return value.owner if isinstance(value.owner, ir.OpView) and value.owner.operation.name == name else None


def number(value):
    """That of an integer constant, or None."""
    owner = producer(value, "arith.constant") or producer(value, "index.constant")
    return owner.value.value if owner and isinstance(owner.value, ir.IntegerAttr) else None


def index_of(number):
    return arith.constant(ir.IndexType.get(), number)


def ops_before(op):
    """In its block, the nearest first."""
    ops = list(op.operation.block)
    return ops[: ops.index(op)][::-1]


RULES = [
    # The difference may wrap.
    rule(
        "sign_of_difference",
        match=compared("arith.cmpi", SLT, op("arith.subi", x, y), constant(0)),
        replace=compared("arith.cmpi", SLT, x, y),
    ),
    # Only nsw says that no bits are lost here, and it is the wrong flag.
    rule(
        "shift_there_and_back",
        match=op("arith.shrui", op("arith.shli", x, y, flags="nsw"), y),
        replace=x,
    ),
    # The product of the divisors may wrap.
    rule(
        "join_divisions",
        match=op("arith.divui", op("arith.divui", x, constant(c)), constant(d)),
        replace=op("arith.divui", x, constant(c * d)),
    ),
    # The copies of the sign stop at the middle width.
    rule(
        "join_extensions",
        match=op("arith.extui", op("arith.extsi", x), results=[t]),
        replace=op("arith.extsi", x, results=[t]),
    ),
    # The bounds may cross.
    rule(
        "reorder_clamp",
        match=op("arith.maxsi", op("arith.minsi", x, constant(c)), constant(d)),
        replace=op("arith.minsi", op("arith.maxsi", x, constant(d)), constant(c)),
    ),
    # Infinity and NaN give NaN.
    rule("subtract_itself", match=op("arith.subf", x, x), replace=constant(0.0)),
    # A NaN fails both tests.
    rule(
        "invert_comparison",
        match=op("arith.xori", compared("arith.cmpf", OLT, x, y), constant(-1)),
        replace=compared("arith.cmpf", OGE, x, y),
    ),
    # Equal operands give -0.0.
    rule("negate_difference", match=op("arith.negf", op("arith.subf", x, y)), replace=op("arith.subf", y, x)),
    # The float may have too few bits.
    rule(
        "float_round_trip",
        match=op("arith.fptosi", op("arith.sitofp", x), results=[t]),
        replace=x,
        where=x.type_of() == t,
    ),
    # They differ at -0.0 and at -infinity.
    rule("power_to_root", match=op("math.powf", x, constant(0.5)), replace=op("math.sqrt", x)),
    # The copies of the sign count too.
    rule(
        "count_before_widening",
        match=op("math.ctpop", op("arith.extsi", x), results=[t]),
        replace=op("arith.extui", op("math.ctpop", x), results=[t]),
    ),
]


@lathe.pattern("index.ceildivs")
def ceiling_by_adding(op, rewriter):
    """A negative sum is rounded toward zero."""
    if (divisor := number(op.rhs) or 0) > 1:
        rewriter.replace_op(op, index.divs(index.add(op.lhs, index_of(divisor - 1)), op.rhs))


@lathe.pattern("index.minu")
def signed_minimum(op, rewriter):
    """The other operand may be negative."""
    if (number(op.rhs) or 0) > 0:
        rewriter.replace_op(op, index.mins(op.lhs, op.rhs))


@lathe.pattern("complex.eq")
def equal_to_itself(op, rewriter):
    """A part may be NaN."""
    if op.operands[0] == op.operands[1]:
        rewriter.replace_op(op, arith.constant(op.result.type, 1))


@lathe.pattern("complex.im")
def part_of_negation(op, rewriter):
    """0.0 - 0.0 is not -0.0."""
    negation = producer(op.operands[0], "complex.neg")
    if pair := negation and producer(negation.operands[0], "complex.create"):
        rewriter.replace_op(op, arith.subf(arith.constant(op.result.type, 0.0), pair.operands[1]))


@lathe.pattern("scf.for")
def sum_by_multiplying(op, rewriter):
    """The step may not divide the range."""
    low, high, step = map(number, (op.lowerBound, op.upperBound, op.step))
    body = list(op.body)
    if None in (low, high, step) or low >= high or len(op.results) != 1 or len(body) != 2:
        return
    total = producer(body[1].operands[0], "arith.addi")
    is_sum = total == body[0] and total.lhs == op.body.arguments[1]
    if is_sum and total.rhs not in list(op.body.arguments) and not isinstance(total.rhs.type, ir.ShapedType):
        trips = arith.constant(total.rhs.type, (high - low) // step)
        rewriter.replace_op(op, arith.addi(op.initArgs[0], arith.muli(total.rhs, trips)))


@lathe.pattern("scf.if")
def hoist_arithmetic(op, rewriter):
    """The condition may be what keeps a divisor from zero."""
    first = op.regions[0].blocks[0].operations[0]
    if first.operation.name.startswith("arith."):
        rewriter.move_op_before(first, op)


@lathe.pattern("scf.while")
def unchanged_by_loop(op, rewriter):
    """The condition may pass its operands on in another order."""
    before, after = (region.blocks[0] for region in op.regions)
    passed, yielded = list(before.operations[-1].operands)[1:], list(after.operations[-1].operands)
    for at, (start, result) in enumerate(zip(op.operands, op.results, strict=False)):
        if yielded[at] == after.arguments[at] and passed[at] in list(before.arguments) and list(result.uses):
            rewriter.replace_all_uses_with(result, start)
            return


@lathe.pattern("scf.index_switch")
def known_case(op, rewriter):
    """The cases need not be 0, 1, 2."""
    if (chosen := number(op.operands[0])) is not None:
        block = op.regions[chosen + 1 if 0 <= chosen < len(op.regions) - 1 else 0].blocks[0]
        end = block.operations[-1]
        rewriter.inline_block_before(block, op, [])
        results = list(end.operands)
        rewriter.erase_op(end)
        rewriter.replace_op(op, results)


@lathe.pattern("cf.switch")
def switch_to_one_block(op, rewriter):
    """The edges may carry other values."""
    if all(each == op.successors[0] for each in op.successors):
        ir.Operation.create("cf.br", operands=list(op.defaultOperands), successors=[op.successors[0]])
        rewriter.erase_op(op)


@lathe.pattern("affine.max")
def drop_lower_limit(op, rewriter):
    """An index may be negative."""
    map = ir.AffineMapAttr(op.attributes["map"]).value
    rest = [each for each in map.results if str(each) != "0"]
    if len(rest) == 1 < len(map.results):
        rewriter.replace_op(op, affine.apply(ir.AffineMap.get(map.n_dims, map.n_symbols, rest), op.operands))


@lathe.pattern("affine.for")
def repeat_only_once(op, rewriter):
    """The body may read what it wrote."""
    if not op.operands and not list(op.induction_variable.uses):
        maps = (ir.AffineMapAttr(op.attributes[name]).value for name in ("lowerBoundMap", "upperBoundMap"))
        low, high = (int(str(each.results[0])) for each in maps)
        if low < high:
            rewriter.erase_op(op.body.operations[-1])
            rewriter.inline_block_before(op.body, op, [index_of(low)])
            rewriter.erase_op(op)


@lathe.pattern("memref.store")
def overwritten_store(op, rewriter):
    """Something between may read the element through another memref."""
    for earlier in ops_before(op):
        if earlier.name == "memref.store" and list(earlier.operands)[1:] == list(op.operands)[1:]:
            rewriter.erase_op(earlier)
            return
        if op.memref in list(earlier.operands) or len(earlier.regions):
            return


@lathe.pattern("memref.load")
def load_through_collapse(op, rewriter):
    """Only in a square is a row as long as a column."""
    view = producer(op.memref, "memref.collapse_shape")
    if view and len(op.indices) == 1 and view.src.type.rank == 2 and view.src.type.has_static_shape:
        length, (at,) = index_of(view.src.type.shape[0]), op.indices
        rewriter.replace_op(op, memref.load(view.src, [arith.divui(at, length), arith.remui(at, length)]))


@lathe.pattern("tensor.extract")
def element_of_concatenation(op, rewriter):
    """The parts may differ in length."""
    whole = producer(op.tensor, "tensor.concat")
    at = number(op.indices[0]) if len(op.indices) == 1 else None
    if whole and at is not None and op.tensor.type.has_static_shape:
        part, rest = divmod(at, op.tensor.type.shape[0] // len(whole.operands))
        if part < len(whole.operands):
            rewriter.replace_op(op, tensor.extract(whole.operands[part], [index_of(rest)]))


@lathe.pattern("tensor.extract_slice")
def join_slices(op, rewriter):
    """The outer offsets count in the inner strides."""
    inner = producer(op.source, "tensor.extract_slice")
    if (
        inner
        and len(op.operands) == len(inner.operands) == 1
        and inner.source.type.rank == op.source.type.rank
    ):
        offsets = [a + b for a, b in zip(inner.static_offsets, op.static_offsets, strict=True)]
        strides = [a * b for a, b in zip(inner.static_strides, op.static_strides, strict=True)]
        sizes = list(op.static_sizes)
        joined = tensor.extract_slice(op.result.type, inner.source, [], [], [], offsets, sizes, strides)
        rewriter.replace_op(op, joined)


@lathe.pattern("vector.transpose")
def join_transposes(op, rewriter):
    """Only in two dimensions does the order not matter."""
    if inner := producer(op.operands[0], "vector.transpose"):
        order, source = [op.permutation[axis] for axis in inner.permutation], inner.operands[0]
        if [source.type.shape[axis] for axis in order] == op.result.type.shape:
            rewriter.replace_op(op, vector.transpose(op.result.type, source, order))


@lathe.pattern("vector.transfer_read")
def read_what_was_written(op, rewriter):
    """A mask may have kept some lanes from being written."""
    write = producer(op.base, "vector.transfer_write")
    if write and not op.mask and op.parent.name != "vector.mask" and write.operands[0].type == op.result.type:
        is_same = list(write.indices) == list(op.indices) and write.permutation_map == op.permutation_map
        if is_same and all(each.value for each in op.in_bounds):
            rewriter.replace_op(op, write.operands[0])


@lathe.pattern("linalg.fill")
def overwritten_fill(op, rewriter):
    """A generic without a reduction may still read its output."""
    uses = [use for result in op.results for use in result.uses]
    if len(uses) == 1 and (user := uses[0].owner).name == "linalg.generic":
        is_output = uses[0].operand_number >= len(user.inputs)
        if is_output and "reduction" not in str(user.iterator_types):
            rewriter.replace_op(op, op.outputs[0])


@lathe.pattern("func.call")
def repeated_call(op, rewriter):
    """The callee may have effects."""
    for earlier in ops_before(op)[:1]:
        is_same = earlier.name == "func.call" and earlier.callee == op.callee
        if is_same and list(earlier.operands) == list(op.operands):
            rewriter.replace_op(op, list(earlier.results))


PATTERNS = [
    *RULES,
    *(ceiling_by_adding, signed_minimum, equal_to_itself, part_of_negation, sum_by_multiplying),
    *(hoist_arithmetic, unchanged_by_loop, known_case, switch_to_one_block, drop_lower_limit),
    *(repeat_only_once, overwritten_store, load_through_collapse, element_of_concatenation, join_slices),
    *(join_transposes, read_what_was_written, overwritten_fill, repeated_call),
]
