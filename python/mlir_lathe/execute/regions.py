"""Runs the regions of an op for its `evaluate`.

A block that has ops with `evaluate` is interpreted, so that arrays go from one to the next without a detour.
MLIR's own ops are compiled.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from mlir import ir

from .. import _lathe
from ..analysis.calls import callee, lookup_symbol
from ..support.errors import UsageError
from ..support.parsing import parse_unverified
from ..support.walking import Value, captured_by, has_body, ops_under, place_of
from .building import all_attributes
from .callouts import Callouts
from .evaluation import Evaluable, Scope, can_evaluate, cast
from .program import Program
from .signature import Array, Parameter

_Batch = tuple[int, ...] | None
"""The shape of the arrays that stand for scalars, if any do."""
_Runner = Callable[[list[Array], _Batch], list[Array]]
_ENTRY = "lathe.region"


def run_region(region: ir.Region, arguments: Sequence[object]) -> tuple[Any, ...]:
    scope = Scope.current()
    if not len(region.blocks):
        raise UsageError("evaluate_region was given an empty region")
    body = _prepare(region, scope.prepared)
    where = f"the region of '{region.owner.operation.name}'"
    if len(arguments) != len(body.parameters):
        types = ", ".join(each.name for each in body.parameters)
        raise UsageError(f"{where} takes ({types}), but was given {len(arguments)}")
    if any(value not in scope.values for value in body.captured):
        raise UsageError(f"{where} uses values from above, so it can only be run by its op's evaluate")

    with np.errstate(all="ignore"):
        arrays = [_argument(where, *each) for each in zip(body.parameters, arguments, strict=True)]
    batch = None
    if any(not each.admits(array.shape) for each, array in zip(body.parameters, arrays, strict=True)):
        if any(each.shape != () or each.form == "memref" for each in body.parameters):
            types = ", ".join(each.name for each in body.parameters)
            raise UsageError(f"{where} takes ({types}), not the shapes {[array.shape for array in arrays]}")
        batch = np.broadcast_shapes(*(array.shape for array in arrays))
    results = body.run([*arrays, *(scope.values[value] for value in body.captured)], batch)
    return tuple(
        array[()] if each.form == "scalar" else array
        for each, array in zip(body.results, results, strict=True)
    )


def _argument(where: str, parameter: Parameter, given: Any) -> Array:
    if parameter.form == "memref" and getattr(given, "dtype", None) == parameter.element.dtype:
        return np.asarray(given)
    try:
        return cast(given, parameter.element)
    except UsageError as error:
        raise UsageError(f"{where} was given {error} for {parameter.name}") from None


def _prepare(region: ir.Region, prepared: dict[Any, Any]) -> _Body:
    if region.blocks[0] not in prepared:
        prepared[region.blocks[0]] = _Body(region, prepared)
    body: _Body = prepared[region.blocks[0]]
    return body


class _Body:
    """A region as a function of its arguments and of what it uses from above."""

    def __init__(self, region: ir.Region, prepared: dict[Any, Any]) -> None:
        self._prepared = prepared
        entry = region.blocks[0]
        self.captured = captured_by([region])
        self._inputs = [*entry.arguments, *self.captured]
        exits = [_last(block) for block in region if not len(_last(block).successors)]
        self._outputs = list(exits[0].operands) if exits else []
        self.parameters = [Parameter.of(value.type) for value in entry.arguments]
        self.results = [Parameter.of(value.type) for value in self._outputs]

        ops = [view.operation for view in entry][:-1]
        self.run: _Runner = self._interpret
        if len(region.blocks) > 1 or (ops and not any(can_evaluate(op) or _callee(op) for op in ops)):
            self.run = _Compiled(region.owner.operation, self._inputs, self._outputs, region)
        else:
            self._steps = [self._step(op) for op in ops]

    def _step(self, op: ir.Operation) -> tuple[list[Value], list[Value], _Runner]:
        values, results = [*op.operands, *captured_by(list(op.regions))], list(op.results)
        if can_evaluate(op):
            return (
                values,
                results,
                partial(self._evaluate, Evaluable(op), _is_elementwise(op)),
            )
        if (body := _callee(op)) is not None:
            return values, results, lambda *given: _prepare(body, self._prepared).run(*given)
        distinct = list(dict.fromkeys(values))
        return distinct, results, _Compiled(op, distinct, results)

    def _interpret(self, arrays: list[Array], batch: _Batch) -> list[Array]:
        if batch is not None and not self._is_all_scalar:
            return _map(
                self._interpret,
                [Parameter.of(each.type) for each in self._inputs],
                self.results,
                arrays,
                batch,
            )
        known = dict(zip(self._inputs, arrays, strict=True))
        for values, results, run in self._steps:
            known.update(zip(results, run([known[value] for value in values], batch), strict=True))
        found = [known[value] for value in self._outputs]
        return found if batch is None else [np.broadcast_to(array, batch).copy() for array in found]

    @property
    def _is_all_scalar(self) -> bool:
        return all(
            not isinstance(type := value.type, ir.ShapedType)
            or (isinstance(type, ir.RankedTensorType) and not type.rank)
            for value in (*self._inputs, *(result for _, results, _ in self._steps for result in results))
        )

    def _evaluate(
        self, op: Evaluable, is_elementwise: bool, arrays: list[Array], batch: _Batch
    ) -> list[Array]:
        if batch is not None and not any(array.shape for array in arrays):
            batch = None
        if batch is not None and not is_elementwise:
            return _map(partial(self._evaluate, op, False), op.inputs, op.results, arrays, batch)
        own = [
            array
            if each.form == "memref"
            else np.array(array if batch is None else np.broadcast_to(array, batch))
            for each, array in zip(op.inputs, arrays, strict=True)
        ]
        return op(own, self._prepared, batch)


def _last(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def _is_elementwise(op: ir.Operation) -> bool:
    return getattr(op.opview, "is_elementwise", False) or _lathe.has_trait(op, "Elementwise")


def _callee(op: ir.Operation) -> ir.Region | None:
    function = callee(op) if op.name == "func.call" else None
    return function.regions[0] if function is not None and has_body(function.operation) else None


def _map(
    run: _Runner,
    inputs: Sequence[Parameter],
    outputs: Sequence[Parameter],
    arrays: list[Array],
    batch: tuple[int, ...],
) -> list[Array]:
    """Runs once for each element of the arrays that stand for scalars."""
    if any(each.shape != () for each in outputs):
        raise UsageError("a region that gives more than scalars cannot be run on whole arrays")
    spread = {
        at: np.broadcast_to(arrays[at], batch)
        for at, each in enumerate(inputs)
        if each.shape == () and each.form != "memref"
    }
    results = [np.empty(batch, each.element.dtype) for each in outputs]
    for index in np.ndindex(*batch):
        given = [np.array(spread[at][index]) if at in spread else array for at, array in enumerate(arrays)]
        for whole, part in zip(results, run(given, None), strict=True):
            whole[index] = part
    return results


class _Compiled:
    """An op, or one of its regions, as machine code."""

    def __init__(
        self, op: ir.Operation, inputs: list[Value], outputs: list[Value], region: ir.Region | None = None
    ) -> None:
        self._inputs, self._outputs = (
            [Parameter.of(each.type) for each in side] for side in (inputs, outputs)
        )
        with op.context, op.location:
            module = ir.Module.create()
            _outline(module, op, inputs, outputs, region)
            _add_symbols(module, op)
            callouts = Callouts(module.operation)
        # In a forked child, the op's own context would wait for threads that are gone.
        module.operation.write_bytecode(data := io.BytesIO())
        try:
            copy = parse_unverified(data.getvalue(), context=_threadless_context())
            self._program = Program(copy, copy.operation, 2, (), callouts=callouts)
        except UsageError as error:
            raise UsageError(f"cannot run the region around '{op.name}'{place_of(op)}: {error}") from None

    def __call__(self, arrays: list[Array], batch: _Batch) -> list[Array]:
        if batch is not None and any(array.shape for array in arrays):
            return _map(self, self._inputs, self._outputs, arrays, batch)
        return self._program.run(_ENTRY, arrays)


@cache
def _threadless_context() -> ir.Context:
    context = ir.Context()
    context.enable_multithreading(False)
    context.allow_unregistered_dialects = True
    return context


def _outline(
    module: ir.Module, op: ir.Operation, inputs: list[Value], outputs: list[Value], region: ir.Region | None
) -> None:
    type = ir.FunctionType.get([each.type for each in inputs], [each.type for each in outputs])
    attributes: dict[str, ir.Attribute] = {
        "sym_name": ir.StringAttr.get(_ENTRY),
        "function_type": ir.TypeAttr.get(type),
    }
    function = ir.Operation.create(
        "func.func", attributes=attributes, regions=1, ip=ir.InsertionPoint(module.body)
    )
    entry = function.regions[0].blocks.append(*type.inputs)
    copy = op.clone(ir.InsertionPoint(entry)).operation
    if region is None:
        ir.Operation.create("func.return", operands=list(copy.results), ip=ir.InsertionPoint(entry))
    else:
        blocks = list(copy.regions[[each == region for each in op.regions].index(True)])
        for block in blocks:
            block.append_to(function.regions[0])
            if not len((last := _last(block)).successors):
                ir.Operation.create("func.return", operands=list(last.operands), ip=ir.InsertionPoint(last))
                last.erase()
        copy.erase()
        arguments = list(entry.arguments)[: len(blocks[0].arguments)]
        ir.Operation.create("cf.br", operands=arguments, successors=blocks[:1], ip=ir.InsertionPoint(entry))
    _substitute(function.operation, dict(zip(inputs, entry.arguments, strict=True)))


def _substitute(root: ir.Operation, values: Mapping[Value, Value]) -> None:
    for op in ops_under(root):
        for index, operand in enumerate(op.operands):
            if operand in values:
                op.operands[index] = values[operand]


def _add_symbols(module: ir.Module, origin: ir.Operation) -> None:
    """Copies the functions and globals that the module refers to, as they are seen from `origin`."""
    pending, added = [module.operation], set()
    while pending:
        for op in ops_under(pending.pop()):
            for reference in _lathe.symbols_in(all_attributes(op)):
                if reference not in added and (symbol := lookup_symbol(origin, reference)) is not None:
                    added.add(reference)
                    pending.append(symbol.operation.clone(ir.InsertionPoint(module.body)).operation)
