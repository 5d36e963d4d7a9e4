"""Lets MLIR's one-shot bufferization turn an op on tensors into one on memrefs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from mlir import ir

from .. import _lathe
from ..dialect.fields import Field, Kind, blame, of_kind
from ..dialect.models import Method, Model, as_list, claiming
from ..dialect.traits import TraitSet
from ..rewrite.patterns import source_of
from ..rewrite.rewriter import Rewriter
from ..support.errors import UsageError
from ..support.walking import Value

_TENSORS = ir.RankedTensorType | ir.UnrankedTensorType
_MEMREFS = ir.MemRefType | ir.UnrankedMemRefType


def _tied_results(op: ir.OpView) -> dict[int, Value]:
    """The result of each destination that is a tensor, by the number of that operand."""
    operands = op.operation.operands
    tensors = [i for i in _lathe.destination_numbers(op) if isinstance(operands[i].type, _TENSORS)]
    return dict(zip(tensors, op.operation.results, strict=False))


def _on_buffers(rewriter: Rewriter, op: ir.OpView, buffers: list[Value]) -> list[Value]:
    """Builds the same op without results, and returns its destinations."""
    old, tied = op.operation, _tied_results(op)
    if not _lathe.destination_numbers(op) or len(tied) != len(old.results):
        raise UsageError("it is not in destination style, so it needs bufferize(self, operands)")
    attributes = dict(old.attributes.items())
    if "resultSegmentSizes" in attributes:
        count = len(attributes["resultSegmentSizes"])
        attributes["resultSegmentSizes"] = ir.DenseI32ArrayAttr.get([0] * count)
    new = rewriter.create(old.name, buffers, [], attributes, regions=len(old.regions))
    for source, region in zip(old.regions, new.operation.regions, strict=True):
        rewriter.inline_region_before(source, region)
    return [buffers[number] for number in tied]


class BufferizableOpInterface(Model):
    """An op in destination style becomes the same op on memrefs, without results.

    It reads its operands and writes its destinations. With `reads_destinations=False` it promises to write
    all of each destination and to read none, which spares a copy. The methods say otherwise.
    """

    native_names = ("BufferizableOpInterface",)
    DIALECTS = ("arith", "bufferization", "memref")
    METHODS = {  # noqa: RUF012
        "bufferizes_to_memory_read": ("operand_number",),
        "bufferizes_to_memory_write": ("operand_number",),
        "bufferizes_to_allocation": ("result_number",),
        "get_aliasing_values": ("operand_number",),
        "bufferize": ("operands",),
    }

    def __init__(self, *, reads_destinations: bool = True) -> None:
        self._reads_destinations = reads_destinations
        self._source = source_of(None)

    def check_class(self, methods: Mapping[str, Method], fields: Sequence[Field], traits: TraitSet) -> None:
        if "bufferize" in methods:
            return
        if "DestinationStyleOpInterface" not in traits.names:
            raise UsageError("add DestinationStyleOpInterface, or define bufferize(self, operands)")
        for result in of_kind(fields, Kind.RESULT):
            if result.is_single:
                raise UsageError(
                    f"on memrefs the op has no result: make it '{result.name}: Result | None', "
                    "or define bufferize(self, operands)"
                )

    def hooks(self, methods: Mapping[str, Method]) -> Mapping[str, Method]:
        def answer(name: str, op: ir.OpView, number: int, default: bool) -> bool:
            said = methods[name](op, number) if name in methods else default
            if said not in (True, False):
                raise UsageError(f"{name}() must return True or False, not {said!r}")
            return bool(said)

        def reads(op: ir.OpView, number: int) -> bool:
            default = self._reads_destinations or number not in _lathe.destination_numbers(op)
            return answer("bufferizes_to_memory_read", op, number, default)

        def writes(op: ir.OpView, number: int) -> bool:
            return answer("bufferizes_to_memory_write", op, number, number in _lathe.destination_numbers(op))

        def aliases(op: ir.OpView, number: int) -> list[tuple[Value, bool]]:
            tied, method = _tied_results(op).get(number), methods.get("get_aliasing_values")
            values: list[Any] = as_list(method(op, number)) if method else [tied] * (tied is not None)
            if not all(isinstance(each, ir.Value) and each in list(op.operation.results) for each in values):
                raise UsageError(f"get_aliasing_values() must return a list of its results, not {values!r}")
            return [(value, tied is not None and value == tied) for value in values]

        def bufferize(rewriter: Rewriter, op: ir.OpView, buffers: list[Value]) -> list[Value]:
            with blame(f"the BufferizableOpInterface of '{op.operation.name}'"):
                if "bufferize" not in methods:
                    return _on_buffers(rewriter, op, buffers)
                values = _replacements(op, methods["bufferize"](op, buffers))
                for result, value in zip(op.operation.results, values, strict=True):
                    sources = [i for i, buffer in enumerate(buffers) if buffer == value]
                    declared = [alias for i in sources for alias, _ in aliases(op, i)]
                    if sources and isinstance(result.type, _TENSORS) and result not in declared:
                        raise UsageError(
                            f"bufferize() returned the buffer of operand {sources[0]}, so "
                            "get_aliasing_values() must return that result for it"
                        )
                return values

        def place(name: str) -> str:
            return source_of(methods[name]) if name in methods else self._source

        def unread(is_read: bool, op: ir.OpView, number: int) -> str | None:
            where = place("bufferizes_to_memory_read")
            return None if is_read else f"says that it does not read operand {number} ({where})"

        def unwritten(is_written: bool, op: ir.OpView, number: int) -> str | None:
            if is_written or not methods.keys() & {"bufferizes_to_memory_write", "bufferize"}:
                return None
            return f"says that it does not write operand {number} ({place('bufferizes_to_memory_write')})"

        def replaced(*_: object) -> str | None:
            return f"replaces it, in bufferize() ({place('bufferize')})" if "bufferize" in methods else None

        name = self.native_names[0]
        return {
            "bufferizes_to_memory_read": claiming(name, reads, unread),
            "bufferizes_to_memory_write": claiming(name, writes, unwritten),
            "bufferizes_to_allocation": lambda op, i: answer("bufferizes_to_allocation", op, i, False),
            "get_aliasing_values": aliases,
            "bufferize": claiming(name, bufferize, replaced),
        }


def _replacements(op: ir.OpView, answer: Any) -> list[Value]:
    is_op = isinstance(answer, ir.OpView | ir.Operation)
    values = [] if answer is None else as_list(answer.operation.results if is_op else answer)
    values = [each.result if isinstance(each, ir.OpView | ir.Operation) else each for each in values]
    results = list(op.operation.results)
    if len(values) != len(results) or not all(isinstance(value, ir.Value) for value in values):
        raise UsageError(f"bufferize() must return a value for each of its results, not {answer!r}")
    for result, value in zip(results, values, strict=True):
        old, new = result.type, value.type
        if isinstance(old, _TENSORS):
            fits = isinstance(new, _MEMREFS) and old.element_type == new.element_type
            fits = fits and old.has_rank == new.has_rank and (not old.has_rank or old.shape == new.shape)
        else:
            fits = old == new and value != result
        if not fits:
            raise UsageError(f"bufferize() cannot replace a result of type {old} with this {new}")
    return values
