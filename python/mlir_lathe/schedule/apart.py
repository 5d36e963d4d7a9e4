"""Lets MLIR's code transform ops for a pattern, on a copy.

That code tells no listener of some changes, and may give up half way. So the ops are copied to a module of
their own, and the pattern's rewriter puts the outcome in their place.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from ..analysis.calls import lookup_symbol
from ..analysis.ops import constant_value, is_trivially_dead
from ..rewrite.rewriter import Rewriter
from ..support.errors import UsageError
from ..support.walking import AnyOp, Value, captured_by, ops_under, place_of


def live_operation(rewriter: Rewriter, op: AnyOp) -> ir.Operation:
    if not isinstance(rewriter, Rewriter):
        raise UsageError(f"expected the pattern's rewriter first, not {type(rewriter).__name__}")
    rewriter.insert_before(op)  # Raises unless both are alive.
    return op.operation


def cannot(verb: str, op: ir.Operation, reason: str) -> UsageError:
    return UsageError(f"cannot {verb} '{op.name}'{place_of(op)}: {reason}")


def inputs_of(ops: Sequence[ir.Operation]) -> list[Value]:
    """The values that these ops and those in them use, and do not define."""
    own = {result for op in ops for result in op.results}
    used = (value for op in ops for value in (*op.operands, *captured_by(list(op.regions))))
    return list(dict.fromkeys(value for value in used if value not in own))


class Apart:
    """`copies` has a copy of each of `ops`, in a function that returns all their results."""

    def __init__(self, ops: Sequence[ir.Operation]) -> None:
        self._ops = ops
        with ops[0].location:
            self._module = ir.Module.create()
            with ir.InsertionPoint(self._module.body):
                self._declare_symbols()
                self.copies = self._copy_into_function()

    def _declare_symbols(self) -> None:
        """The copies must verify, so they need the functions and globals that they name."""
        attributes = (
            each for root in self._ops for op in ops_under(root) for _, each in op.attributes.items()
        )
        for name in sorted({each.value for each in attributes if isinstance(each, ir.FlatSymbolRefAttr)}):
            if (symbol := lookup_symbol(self._ops[0], name)) is not None:
                op = symbol.operation
                private = {**dict(op.attributes.items()), "sym_visibility": ir.StringAttr.get("private")}
                ir.Operation.create(op.name, attributes=private, regions=len(op.regions))

    def _copy_into_function(self) -> list[ir.Operation]:
        captured = inputs_of(self._ops)
        # Constants come along, since MLIR unrolls and peels by the bounds that it can see.
        passed = [value for value in captured if constant_value(value) is None]
        results = [result for op in self._ops for result in op.results]
        type = ir.FunctionType.get([value.type for value in passed], [result.type for result in results])
        attributes = {"sym_name": ir.StringAttr.get("lathe.apart"), "function_type": ir.TypeAttr.get(type)}
        function = ir.Operation.create("func.func", attributes=attributes, regions=1)
        self._body = function.regions[0].blocks.append(*type.inputs)
        self._outer: dict[Value, Value] = dict(zip(self._body.arguments, passed, strict=True))
        inner = {value: argument for argument, value in self._outer.items()}
        with ir.InsertionPoint(self._body):
            inner |= {value: value.owner.clone().result for value in captured if value not in inner}
            copies = [op.clone().operation for op in self._ops]
            inner |= zip(results, (result for copy in copies for result in copy.results), strict=True)
            for op in (op for copy in copies for op in ops_under(copy)):
                for number, value in enumerate(op.operands):
                    op.operands[number] = inner.get(value, value)
            ir.Operation.create("func.return", operands=[inner[result] for result in results])
        return copies

    def take_marked(self, mark: str) -> ir.Operation:
        """Removes the attribute `mark` from the op that has it, and returns that op."""
        (op,) = (op for op in ops_under(self._module.operation) if mark in op.attributes)
        del op.attributes[mark]
        return op

    def put_back(
        self, rewriter: Rewriter, before: ir.Operation, wanted: Sequence[ir.Operation] = ()
    ) -> list[ir.OpView]:
        """Replaces the original ops with what has become of the copies, and returns where `wanted` went."""
        for op in reversed(list(self._body)):
            if op.operation not in wanted and is_trivially_dead(op):
                op.erase()
        *made, end = self._body
        mapping = dict(self._outer)
        twins: dict[ir.Operation, ir.Operation] = {}
        with rewriter.insert_before(before):
            for op in made:
                twins |= dict(
                    zip(
                        ops_under(op.operation), ops_under(rewriter.clone(op, mapping).operation), strict=True
                    )
                )
        values = [mapping[value] for value in end.operation.operands]
        for original in reversed(self._ops):
            first = len(values) - len(original.results)
            values, own = values[:first], values[first:]
            rewriter.replace_op(original, own)
        return [twins[op].opview for op in wanted]
