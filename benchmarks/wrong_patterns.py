"""Thirty patterns that are right on the test that their author would write, and wrong in a corner."""

from mlir import ir
from mlir.dialects import arith, memref, tensor, vector

import mlir_lathe as lathe
from mlir_lathe import constant, op, rule, var

x, y, z, c, d, i, j = map(var, "xyzcdij")
SLT = arith.CmpIPredicate.slt


def compared(predicate, left, right):
    return op("arith.cmpi", left, right, attributes={"predicate": predicate})


def number(value):
    """That of an integer constant, or None."""
    owner = value.owner
    is_constant = isinstance(owner, ir.OpView) and owner.name == "arith.constant"
    return owner.value.value if is_constant and isinstance(owner.value, ir.IntegerAttr) else None


def producer(value, name):
    return value.owner if isinstance(value.owner, ir.OpView) and value.owner.operation.name == name else None


RULES = [
    # Negative dividends round the other way.
    rule(
        "divide_by_shifting",
        match=op("arith.divsi", x, constant(c)),
        replace=op("arith.shrsi", x, constant(c.log2())),
        where=c.is_power_of_two() & (c > 1),
    ),
    # The sum of the amounts may reach the width.
    rule(
        "join_shifts",
        match=op("arith.shli", op("arith.shli", x, constant(c)), constant(d)),
        replace=op("arith.shli", x, constant(c + d)),
    ),
    # The sum may wrap.
    rule(
        "compare_without_offset",
        match=compared(SLT, op("arith.addi", x, constant(c)), constant(d)),
        replace=compared(SLT, x, constant(d - c)),
    ),
    # The inner sum may wrap.
    rule(
        "join_sums_with_flags",
        match=op("arith.addi", op("arith.addi", x, constant(c)), constant(d), flags="nsw"),
        replace=op("arith.addi", x, constant(c + d), flags="nsw"),
    ),
    # The high bits are lost.
    rule(
        "widen_what_was_narrowed",
        match=op("arith.extui", op("arith.trunci", x), results=[y]),
        replace=x,
        where=x.type_of() == y,
    ),
    # The product may wrap.
    rule("cancel_factor", match=op("arith.divui", op("arith.muli", x, y), y), replace=x),
    # -0.0 + 0.0 is 0.0.
    rule("add_zero", match=op("arith.addf", x, constant(0.0)), replace=x),
    # A NaN on the left gives the right one.
    rule(
        "select_to_maximum",
        match=op(
            "arith.select", op("arith.cmpf", x, y, attributes={"predicate": arith.CmpFPredicate.OGT}), x, y
        ),
        replace=op("arith.maximumf", x, y),
    ),
    # Negative numbers have no root.
    rule("square_of_root", match=op("arith.mulf", op("math.sqrt", x), op("math.sqrt", x)), replace=x),
    # Halves round away from zero.
    rule(
        "round_by_floor",
        match=op("math.round", x),
        replace=op("math.floor", op("arith.addf", x, constant(0.5))),
    ),
    # The product may wrap to the other sign.
    rule(
        "absolute_product",
        match=op("math.absi", op("arith.muli", x, constant(c))),
        replace=op("arith.muli", op("math.absi", x), constant(abs(c))),
    ),
    # A negative remainder is not a mask.
    rule(
        "index_remainder",
        match=op("index.rems", x, constant(c)),
        replace=op("arith.andi", x, constant(c - 1)),
        where=c.is_power_of_two() & (c > 1),
    ),
    # The bits between are lost.
    rule(
        "index_round_trip",
        match=op("index.casts", op("index.casts", x), results=[y]),
        replace=x,
        where=x.type_of() == y,
    ),
    # The imaginary part changes its sign.
    rule(
        "part_of_conjugate",
        match=op(part := lathe.any_of("complex.re", "complex.im"), op("complex.conj", x)),
        replace=op(part, x),
    ),
    # The element may be another one.
    rule(
        "read_what_was_inserted",
        match=op("tensor.extract", op("tensor.insert", x, y, i), j),
        replace=x,
    ),
]


@lathe.pattern("scf.for")
def inline_single_trip(op, rewriter):
    """A loop that never runs is taken for one that runs once."""
    low, high, step = map(number, (op.lowerBound, op.upperBound, op.step))
    if None not in (low, high, step) and high - low <= step and "unsignedCmp" not in op.attributes:
        end = op.body.operations[len(op.body.operations) - 1]
        rewriter.inline_block_before(op.body, op, [op.lowerBound, *op.initArgs])
        results = list(end.operands)
        rewriter.erase_op(end)
        rewriter.replace_op(op, results)


@lathe.pattern("scf.if")
def if_to_select(op, rewriter):
    """The arms may store."""
    ends = [region.blocks[0].operations[-1] for region in op.regions if len(region.blocks)]
    inner = [each for region in op.regions for block in region for each in block]
    if op.results and all(not each.results and not each.regions for each in inner):
        pairs = zip(ends[0].operands, ends[1].operands, strict=True)
        rewriter.replace_op(op, [arith.select(op.condition, then, otherwise) for then, otherwise in pairs])


@lathe.pattern("scf.for")
def result_from_outside(op, rewriter):
    """The loop may not run."""
    inside = {*op.body.arguments, *(result for each in op.body for result in each.results)}
    for result, value in zip(op.results, op.body.operations[-1].operands, strict=True):
        if value not in inside and list(result.uses):
            rewriter.replace_all_uses_with(result, value)
            return


@lathe.pattern("cf.cond_br")
def branch_to_one_block(op, rewriter):
    """The two edges may carry other values."""
    if op.successors[0] == op.successors[1]:
        ir.Operation.create("cf.br", operands=list(op.trueDestOperands), successors=[op.successors[0]])
        rewriter.erase_op(op)


@lathe.pattern("affine.apply")
def modulo_to_remainder(op, rewriter):
    """`mod` is never negative."""
    expression = ir.AffineMapAttr(op.attributes["map"]).value.results[0]
    if (
        isinstance(expression, ir.AffineModExpr)
        and str(expression.lhs) in ("d0", "s0")
        and len(op.operands) == 1
    ):
        divisor = arith.constant(ir.IndexType.get(), int(str(expression.rhs)))
        rewriter.replace_op(op, arith.remsi(op.operands[0], divisor))


@lathe.pattern("affine.for")
def drop_short_loop(op, rewriter):
    """The number of trips is rounded down."""
    if not op.operands:
        maps = (ir.AffineMapAttr(op.attributes[name]).value for name in ("lowerBoundMap", "upperBoundMap"))
        low, high = (int(str(each.results[0])) for each in maps)
        if (high - low) // op.attributes["step"].value <= 0:
            rewriter.erase_op(op)


@lathe.pattern("memref.load")
def forward_store(op, rewriter):
    """Another memref may be a view of the same buffer."""
    for earlier in reversed(list(op.operation.block)[: list(op.operation.block).index(op)]):
        if earlier.name == "memref.store" and earlier.memref == op.memref:
            if list(earlier.indices) == list(op.indices):
                rewriter.replace_op(op, earlier.value)
            return
        if earlier.name != "memref.store" and not lathe.analysis.is_pure(earlier):
            return


@lathe.pattern("memref.load")
def load_through_subview(op, rewriter):
    """The strides are forgotten."""
    view = producer(op.memref, "memref.subview")
    if view and not view.offsets and view.source.type.rank == len(op.indices):
        offsets = (arith.constant(ir.IndexType.get(), each) for each in view.static_offsets)
        indices = [arith.addi(index, offset) for index, offset in zip(op.indices, offsets, strict=True)]
        rewriter.replace_op(op, memref.load(view.source, indices))


@lathe.pattern("memref.load")
def load_initial_value(op, rewriter):
    """The global may not be constant."""
    if address := producer(op.memref, "memref.get_global"):
        module = op.operation
        while module.parent:
            module = module.parent
        value = ir.SymbolTable(module)[address.attributes["name"].value].attributes["initial_value"]
        if (
            value.is_splat
            and "sym_visibility" in ir.SymbolTable(module)[address.attributes["name"].value].attributes
        ):
            rewriter.replace_op(op, arith.ConstantOp(op.result.type, value.get_splat_value()).result)


@lathe.pattern("tensor.extract_slice")
def slice_of_insertion(op, rewriter):
    """The offsets may differ."""
    insertion = producer(op.source, "tensor.insert_slice")
    if insertion and insertion.source.type == op.result.type and op.result.type.has_static_shape:
        rewriter.replace_op(op, insertion.source)


@lathe.pattern("tensor.extract")
def read_through_padding(op, rewriter):
    """The element may be in the padding at the end."""
    pad = producer(op.tensor, "tensor.pad")
    if pad and not any(pad.static_low):
        rewriter.replace_op(op, tensor.extract(pad.source, op.indices))


@lathe.pattern("vector.extract")
def lane_of_shuffle(op, rewriter):
    """The two operands may differ in length."""
    shuffle = producer(op.operands[0], "vector.shuffle")
    if shuffle and len(op.operands) == 1 and len(op.static_position) == 1 and shuffle.v1.type.rank == 1:
        lane, length = shuffle.mask[op.static_position[0]], shuffle.v2.type.shape[0]
        source, lane = (shuffle.v1, lane) if lane < length else (shuffle.v2, lane - length)
        if 0 <= lane < source.type.shape[0]:
            rewriter.replace_op(op, vector.extract(source, [], [lane]))


@lathe.pattern("vector.reduction")
def reduce_broadcast(op, rewriter):
    """The accumulator is forgotten."""
    splat = producer(op.vector, "vector.broadcast")
    is_idempotent = any(word in str(op.kind) for word in ("min", "max", "and", "<or"))
    if splat and is_idempotent and splat.source.type == op.result.type and op.parent.name != "vector.mask":
        rewriter.replace_op(op, splat.source)


@lathe.pattern("linalg.transpose")
def transpose_of_same_shape(op, rewriter):
    """A square is not its own transpose."""
    if op.results and op.input.type == op.results[0].type:
        rewriter.replace_op(op, op.input)


@lathe.pattern("linalg.generic")
def generic_copy(op, rewriter):
    """The maps may differ."""
    body = op.regions[0].blocks[0]
    is_copy = len(body.operations) == 1 and body.operations[0].operands[0] == body.arguments[0]
    if is_copy and op.results and op.inputs[0].type == op.results[0].type:
        rewriter.replace_op(op, op.inputs[0])


PATTERNS = [
    *RULES,
    *(inline_single_trip, if_to_select, result_from_outside, branch_to_one_block, modulo_to_remainder),
    *(drop_short_loop, forward_store, load_through_subview, load_initial_value, slice_of_insertion),
    *(read_through_padding, lane_of_shuffle, reduce_broadcast, transpose_of_same_shape, generic_copy),
]
