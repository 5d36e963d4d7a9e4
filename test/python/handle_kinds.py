"""Each kind of handle, and what must raise once its IR is gone."""

import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe

STALE = pytest.raises((lathe.UsageError, RuntimeError), match=r"erased or replaced|invalidated")


def inner(op):
    return op.body.operations[0]


OP_USES = [str, lambda h: h.name, lambda h: h.results[0], lambda h: h.clone(), lambda h: h.erase()]
VALUE_USES = [
    str,
    lambda h: h.type,
    lambda h: h.owner,
    lambda h: h.location,
    lambda h: h.get_name(),
    lambda h: list(h.uses),
    lambda h: h.set_type(ir.IndexType.get()),
    lambda h: h.replace_all_uses_with(h),
    lambda h: ir.Operation.create("vector.print", operands=[h], ip=False),
]
BLOCK_USES = [
    str,
    list,
    lambda h: h.arguments[0],
    lambda h: h.region,
    lambda h: len(h.predecessors),
    lambda h: h.add_argument(ir.IndexType.get(), ir.Location.unknown()),
    lambda h: h.create_after(),
    lambda h: ir.InsertionPoint.at_block_begin(h),
    lambda h: arith.constant(ir.IndexType.get(), 0, ip=ir.InsertionPoint(h)),
]
LIST_USES = [lambda h: h[0], list]

# How to get each kind of handle from a loop, and what must raise once the loop is gone.
HANDLES = {
    "op": (lambda op: op, OP_USES),
    "operation": (lambda op: op.results[0].owner.operation, OP_USES),
    "nested op": (inner, OP_USES),
    "result": (lambda op: op.results[0], VALUE_USES),
    "nested result": (lambda op: op.body.operations[1].lhs, VALUE_USES),
    "plain value": (lambda op: ir.Value(op.results[0]), VALUE_USES),
    "block argument": (lambda op: op.induction_variable, VALUE_USES),
    "block": (lambda op: op.body, BLOCK_USES),
    "region": (lambda op: op.region, [list, lambda h: h.blocks[0], ir.Block.create_at_start]),
    "operands": (lambda op: op.operands, LIST_USES),
    "results": (lambda op: op.results, LIST_USES),
    "regions": (lambda op: op.regions, LIST_USES),
    "blocks": (lambda op: op.region.blocks, LIST_USES),
    "arguments": (lambda op: op.body.arguments, LIST_USES),
    "operations": (lambda op: op.body.operations, LIST_USES),
    "attributes": (lambda op: op.attributes, [len]),
    "use": (lambda op: next(op.lowerBound.uses), [lambda h: h.owner, lambda h: h.operand_number]),
    "uses": (lambda op: op.lowerBound.uses, [next]),
    "op iterator": (lambda op: iter(op.body), [next]),
    "insertion point": (
        lambda op: ir.InsertionPoint(op.body),
        [lambda h: arith.constant(ir.IndexType.get(), 0, ip=h)],
    ),
}
every_handle = pytest.mark.parametrize(("get", "uses"), HANDLES.values(), ids=HANDLES)


def assert_stale(handle, uses):
    for use in uses:
        with STALE:
            use(handle)
