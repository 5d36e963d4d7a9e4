"""Traces the passes of another program, from the states that it gives when it is cut short."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher

from mlir import ir

from .. import _lathe
from ..bisect.exposing import reproduces
from ..bisect.step import Step
from ..bisect.tool_steps import ToolSteps
from ..external.tool import ToolPasses
from ..support.walking import ops_under
from ..trace.builder import Root, TraceBuilder
from ..trace.trace import Trace

# Each state costs a run of the tool. Once so many were made for a pass, the rest of it is one step.
_MOST_STATES = 200


def trace_passes(module: ir.Module, passes: ToolPasses) -> list[Trace]:
    """One trace for each run of a pass that changed something."""
    live, result = _lathe.copy_module(module), _lathe.copy_module(module)
    passes(result)
    traces = []
    for run in ToolSteps(passes, module, result).by_pass():
        after = run.after()
        if after is None or reproduces(after, live):
            continue
        builder = TraceBuilder(live.operation, pass_name=run.cause.pass_name)
        for step, state in _changes(run.split() if run.split else [], live):
            cause = step.cause
            like = (op for op in ops_under(live.operation) if cause.op == (op.name, op.location))
            root = next(map(builder.identify, like), Root(cause.op.name if cause.op else ""))
            _morph(live, state)
            if cause.pattern:
                builder.step("pattern", root, cause.pattern.name, cause.pattern.source)
            else:
                builder.sync("pass" if cause.kind == "pass" else "driver")
        _morph(live, after)
        builder.sync("pass")
        traces.append(builder.finish())
    return traces


def _changes(steps: list[Step], start: ir.Module) -> Iterator[tuple[Step, ir.Module]]:
    """Most attempts change nothing, so this bisects for those that do."""
    digests: dict[int, int | None] = {-1: _lathe.digest(start, locations=False)[0]}
    ranges = [(-1, len(steps) - 1)] if steps else []
    while ranges and len(digests) < _MOST_STATES:
        low, high = ranges.pop()
        state = steps[high].after()
        digests[high] = None if state is None else _lathe.digest(state, locations=False)[0]
        if digests[high] == digests[low]:
            continue
        if high - low > 1:
            ranges += [((low + high) // 2, high), (low, (low + high) // 2)]
        elif state is not None and digests[low] is not None:
            yield steps[high], state


def _morph(live: ir.Module, target: ir.Module) -> None:
    """Makes `live` read as `target`, which is used up. Ops that both have stay, for a trace to follow."""
    pairs: list[tuple[ir.Operation, ir.Operation]] = []
    scrap = ir.Module.create(live.operation.location)
    _merge(live.body, target.body, pairs, scrap.body)
    for old, new in pairs:
        for kept, dropped in zip(old.results, new.results, strict=True):
            dropped.replace_all_uses_with(kept)
    for old, new in pairs:
        for index, operand in enumerate(new.operands):
            old.operands[index] = operand
    for view in list(target.body):
        scrap.body.append(view.operation)


def _merge(
    old: ir.Block, new: ir.Block, pairs: list[tuple[ir.Operation, ir.Operation]], scrap: ir.Block
) -> None:
    for kept, dropped in zip(old.arguments, new.arguments, strict=True):
        dropped.replace_all_uses_with(kept)
    old_ops, new_ops = ([view.operation for view in block] for block in (old, new))
    runs = SequenceMatcher(None, list(map(_look, old_ops)), list(map(_look, new_ops))).get_matching_blocks()
    partner = {b + offset: old_ops[a + offset] for a, b, size in runs for offset in range(size)}
    for op in set(old_ops) - set(partner.values()):
        scrap.append(op)
    for index, op in enumerate(new_ops):
        old.append(partner.get(index, op))
        if index in partner:
            pairs.append((partner[index], op))
            for ours, theirs in zip(partner[index].regions, op.regions, strict=True):
                for blocks in zip(ours, theirs, strict=True):
                    _merge(*blocks, pairs, scrap)


def _look(op: ir.Operation) -> object:
    """Equal for ops that differ at most in their operands and in the ops that they hold."""
    blocks = [block for region in op.regions for block in region]
    if len(blocks) > len(op.regions):
        return op  # Its branches would have to be pointed at other blocks.
    shape = tuple(
        tuple(tuple(each.type for each in block.arguments) for block in region) for region in op.regions
    )
    types = tuple(result.type for result in op.results)
    return op.name, str(op.location), tuple(op.attributes.items()), len(op.operands), types, shape
