"""Steps that remove results, operands, arguments and attributes."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from mlir import ir

from ..support.walking import Value, nested_ops
from . import functions
from .block_steps import passed_operands
from .editing import (
    OPERAND_SEGMENTS,
    RESULT_SEGMENTS,
    blocks_of,
    exits,
    first_op,
    is_used,
    ops_in,
    remove_from,
)
from .rewiring import Rewirer, visible_values
from .step import Step

Owner = TypeVar("Owner", bound=Hashable)
OpPart = tuple[ir.Operation, int]


def _by_owner(sites: Sequence[tuple[Owner, int]]) -> Iterator[tuple[Owner, list[int]]]:
    """Groups positions by their owner, last owner first."""
    groups: dict[Owner, list[int]] = {}
    for owner, position in sites:
        groups.setdefault(owner, []).append(position)
    return reversed(groups.items())


def _from_end(values: Sequence[Value], types: list[ir.Type], positions: list[int]) -> list[int]:
    """Translates positions in `types` to positions in `values`, if `values` ends with those types."""
    offset = len(values) - len(types)
    if offset < 0 or [value.type for value in list(values)[offset:]] != types:
        return []
    return [offset + position for position in positions]


def _stop_yielding(op: ir.Operation, types: list[ir.Type], positions: list[int]) -> None:
    for region in op.regions:
        for end in exits(region):
            if yielded := _from_end(end.operands, types, positions):
                remove_from(end, operands=yielded)


def _outputs(root: ir.Operation) -> list[OpPart]:
    typed = ((op, functions.signature(op)) for op in nested_ops(root))
    return [(op, index) for op, type in typed if type is not None for index in range(len(type.results))]


def _drop_outputs(root: ir.Operation, sites: Sequence[OpPart]) -> None:
    """Removes results from functions, their returns and their calls."""
    rewirer = Rewirer(root)
    for function, positions in _by_owner(sites):
        signature = functions.signature(function)
        assert signature is not None
        types = list(signature.results)
        functions.remove_outputs(function, positions)
        _stop_yielding(function, types, positions)
        for call in reversed(functions.calls(function)):
            if list(call.results.types) == types:
                rewirer.rewire([call.results[index] for index in positions], call)
                remove_from(call, results=positions)


def _results(root: ir.Operation) -> list[OpPart]:
    return [(op, index) for op in nested_ops(root) for index in range(len(op.results))]


def _drop_results(root: ir.Operation, sites: Sequence[OpPart]) -> None:
    """Removes results, with the operands and arguments that carry them around a loop."""
    rewirer = Rewirer(root)
    for op, positions in _by_owner(sites):
        types = list(op.results.types)
        rewirer.rewire([op.results[index] for index in positions], op, hints=op.operands)
        _stop_yielding(op, types, positions)
        initial: list[int] = []
        for entry in [region.blocks[0] for region in op.regions if len(region.blocks)]:
            carried = _from_end(entry.arguments, types, positions)
            if carried and (initial := _from_end(op.operands, types, positions)):
                for argument, operand in reversed(list(zip(carried, initial, strict=True))):
                    entry.arguments[argument].replace_all_uses_with(op.operands[operand])
                    entry.erase_argument(argument)
        remove_from(op, operands=initial, results=positions)


def _operands(root: ir.Operation) -> list[OpPart]:
    return [(op, index) for op in nested_ops(root) for index in range(len(op.operands))]


def _drop_operands(root: ir.Operation, sites: Sequence[OpPart]) -> None:
    for op, positions in _by_owner(sites):
        remove_from(op, operands=positions)


def _arguments(root: ir.Operation) -> list[tuple[ir.Block, int]]:
    blocks = (block for op in nested_ops(root) for block in blocks_of(op))
    return [(block, index) for block in blocks for index in range(len(block.arguments))]


def _drop_arguments(root: ir.Operation, sites: Sequence[tuple[ir.Block, int]]) -> None:
    """Removes arguments for which another value can stand in, and what is passed for them."""
    for block, chosen in _by_owner(sites):
        positions: list[int] = []
        for index in reversed(chosen):
            if _free(block, index, positions):
                positions.append(index)
        if not positions:
            continue
        for previous in dict.fromkeys(block.predecessors):
            branch = ops_in(previous)[-1]
            edges = [passed_operands(branch, i) for i, to in enumerate(branch.successors) if to == block]
            remove_from(branch, operands=[edge[index] for edge in edges if edge for index in positions])
        owner = block.owner.operation
        if functions.signature(owner) is not None and block == blocks_of(owner)[0]:
            functions.remove_inputs(owner, positions)
        for index in positions:
            block.erase_argument(index)


def _free(block: ir.Block, index: int, doomed: list[int]) -> bool:
    """Moves the uses of an argument to a value that is there already. Returns whether none is left."""
    argument = block.arguments[index]
    if not is_used(argument):
        return True
    avoid = {block.arguments[other] for other in [index, *doomed]}
    for value in visible_values(first_op(block)):
        if value.type == argument.type and value not in avoid:
            argument.replace_all_uses_with(value)
            return True
    return False


def _declared_inputs(root: ir.Operation) -> list[OpPart]:
    typed = ((op, functions.signature(op)) for op in nested_ops(root) if not blocks_of(op))
    return [(op, index) for op, type in typed if type is not None for index in range(len(type.inputs))]


def _drop_declared_inputs(root: ir.Operation, sites: Sequence[OpPart]) -> None:
    for function, positions in _by_owner(sites):
        functions.remove_inputs(function, positions)


def _attributes(root: ir.Operation) -> list[tuple[ir.Operation, str]]:
    layout = (OPERAND_SEGMENTS, RESULT_SEGMENTS, "function_type")
    return [(op, name) for op in [root, *nested_ops(root)] for name in op.attributes if name not in layout]


def _drop_attributes(root: ir.Operation, sites: Sequence[tuple[ir.Operation, str]]) -> None:
    for op, name in sites:
        # Upstream reports a failure for a property that is not stored as an attribute.
        with suppress(KeyError):
            del op.attributes[name]


DROP_FUNCTION_RESULTS = Step("drop function results", _outputs, _drop_outputs)
DROP_RESULTS = Step("drop results", _results, _drop_results)
DROP_OPERANDS = Step("drop operands", _operands, _drop_operands)
DROP_ARGUMENTS = Step("drop arguments", _arguments, _drop_arguments)
DROP_DECLARED_INPUTS = Step("drop inputs of declarations", _declared_inputs, _drop_declared_inputs)
DROP_ATTRIBUTES = Step("drop attributes", _attributes, _drop_attributes)
