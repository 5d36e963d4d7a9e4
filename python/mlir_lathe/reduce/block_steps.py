"""Steps that cut blocks and branches."""

from collections.abc import Sequence
from itertools import groupby

from mlir import ir

from ..support.walking import erase_blocks, nested_ops
from .editing import OPERAND_SEGMENTS, create_before, exits, first_op, ops_in, segments, terminator
from .op_steps import erase_ops
from .rewiring import Rewirer
from .step import Step, StepFailed

Edge = tuple[ir.Operation, int]


def passed_operands(branch: ir.Operation, successor: int) -> range | None:
    """Returns the positions of the operands that become a successor's arguments, if that is plain.

    `mlir.ir` has no `BranchOpInterface`. By custom they come last, in the order of the successors.
    """
    wanted = [[argument.type for argument in block.arguments] for block in branch.successors]
    stop = len(branch.operands) - sum(map(len, wanted[successor + 1 :]))
    positions = range(stop - len(wanted[successor]), stop)
    groups = segments(branch, OPERAND_SEGMENTS)
    if positions.start < 0 or (groups and positions and not any(positions[0] in g for g in groups[1:])):
        return None
    return positions if [branch.operands[i].type for i in positions] == wanted[successor] else None


def _reverse_postorder(start: ir.Block) -> list[ir.Block]:
    """Lists the blocks that `start` reaches, each after those that dominate it."""
    order, seen = [], {start}
    stack = [(start, iter(_successors(start)))]
    while stack:
        block, rest = stack[-1]
        following = next((successor for successor in rest if successor not in seen), None)
        if following is None:
            order.append(block)
            stack.pop()
        else:
            seen.add(following)
            stack.append((following, iter(_successors(following))))
    return order[::-1]


def _successors(block: ir.Block) -> list[ir.Block]:
    end = terminator(block)
    return [] if end is None else list(end.successors)


def _jump(branch: ir.Operation, target: ir.Block, rewirer: Rewirer) -> None:
    """Replaces `branch` by an unconditional one."""
    successors = list(branch.successors)
    positions = passed_operands(branch, successors.index(target)) if target in successors else None
    if positions is None:
        operands = [rewirer.value(argument.type, branch) for argument in target.arguments]
    else:
        operands = [branch.operands[index] for index in positions]
    own = branch.name.partition(".")[0] + ".br"
    name = own if branch.context.is_registered_operation(own) else "cf.br"
    jump = create_before(branch, name, operands=operands, successors=[target])
    rewirer.rewire(branch.results, jump)
    branch.erase()


def _discard(blocks: Sequence[ir.Block], anchor: ir.Operation, rewirer: Rewirer) -> None:
    """Erases blocks that no other block branches to. `anchor` dominates the rest of the region."""
    ops = [op for block in blocks for op in ops_in(block)]
    for op in ops:
        op.move_before(anchor)  # Stand-ins are made beside the ops, and must outlive the blocks.
    erase_ops(ops, rewirer)
    for block in blocks:
        rewirer.rewire(block.arguments, first_op(anchor.block))
    erase_blocks(blocks)


def _branching_regions(root: ir.Operation) -> list[ir.Region]:
    regions = (region for op in nested_ops(root) for region in op.regions if len(region.blocks) > 1)
    return [region for region in regions if all(terminator(block) is not None for block in region.blocks)]


def _flatten(root: ir.Operation, regions: Sequence[ir.Region]) -> None:
    """Puts all the ops of each region in its entry block, with no branch between them."""
    rewirer = Rewirer(root)
    for region in reversed(regions):
        if not (ends := exits(region)):
            continue
        entry, *others = dict.fromkeys([*_reverse_postorder(region.blocks[0]), *region.blocks])
        doomed = [end for end in map(terminator, [entry, *others]) if end is not None and end != ends[-1]]
        for block in others:
            for op in ops_in(block):
                entry.append(op)
        entry.append(ends[-1])
        erase_ops(doomed, rewirer)
        for block in others:
            rewirer.rewire(block.arguments, first_op(entry))
        erase_blocks(others)


def _later_blocks(root: ir.Operation) -> list[ir.Block]:
    return [block for region in _branching_regions(root) for block in list(region.blocks)[1:]]


def _drop_blocks(root: ir.Operation, blocks: Sequence[ir.Block]) -> None:
    rewirer = Rewirer(root)
    for _, group in groupby(reversed(blocks), key=lambda block: block.region):
        chosen = list(group)[::-1]
        doomed, region = set(chosen), chosen[0].region
        staying = [block for block in region.blocks if block not in doomed]
        for block in staying:
            _avoid(block, doomed, staying[1:], rewirer)
        _discard(chosen, ops_in(staying[0])[-1], rewirer)


def _avoid(block: ir.Block, doomed: set[ir.Block], targets: list[ir.Block], rewirer: Rewirer) -> None:
    """Makes `block` branch to none of `doomed`."""
    branch = ops_in(block)[-1]
    for index, successor in enumerate(list(branch.successors)):
        if successor not in doomed:
            continue
        beyond = [other for other in _reverse_postorder(successor) if other not in doomed]
        for target in [*beyond, *targets]:
            # A conditional branch may be what the test looks for, so it stays if it can.
            if len(branch.successors) > 1 and list(target.arguments.types) == list(successor.arguments.types):
                branch.successors[index] = target
                break
        else:
            if onward := [other for other in [*beyond, *branch.successors] if other not in doomed]:
                _jump(branch, onward[0], rewirer)
            else:
                _leave(branch, rewirer)
            return


def _leave(branch: ir.Operation, rewirer: Rewirer) -> None:
    """Replaces `branch` by a copy of a terminator that leaves the region."""
    if not (ends := exits(branch.block.region)):
        raise StepFailed
    end = ends[-1].clone(ir.InsertionPoint(branch)).operation
    for index, operand in enumerate(list(end.operands)):
        end.operands[index] = rewirer.value(operand.type, end)
    rewirer.rewire(branch.results, end)
    branch.erase()


def _conditional_edges(root: ir.Operation) -> list[Edge]:
    branches = (op for op in nested_ops(root) if len(op.successors) > 1)
    return [(branch, index) for branch in branches for index in range(len(branch.successors))]


def _take_edges(root: ir.Operation, edges: Sequence[Edge]) -> None:
    """Makes each branch unconditional. What it no longer reaches is left to the other steps."""
    rewirer = Rewirer(root)
    for branch, index in reversed(dict(edges).items()):
        _jump(branch, branch.successors[index], rewirer)


def _merge_blocks(root: ir.Operation, blocks: Sequence[ir.Block]) -> None:
    """Appends each block to its predecessor, if it has just one and that leads nowhere else."""
    rewirer = Rewirer(root)
    for block in reversed(blocks):
        if len(block.predecessors) != 1 or (previous := block.predecessors[0]) == block:
            continue
        branch = ops_in(previous)[-1]
        if len(branch.successors) != 1:
            continue
        for argument, index in zip(block.arguments, passed_operands(branch, 0) or (), strict=False):
            argument.replace_all_uses_with(branch.operands[index])
        rewirer.rewire(block.arguments, branch)
        erase_ops([branch], rewirer)
        for op in ops_in(block):
            previous.append(op)
        erase_blocks([block])


def _lift_blocks(root: ir.Operation, regions: Sequence[ir.Region]) -> None:
    """Replaces each op whose only region branches by the blocks of that region."""
    rewirer = Rewirer(root)
    for region in reversed(regions):
        holder = region.owner.operation
        ops = ops_in(holder.block)
        if len(holder.regions) != 1 or "function_type" in holder.attributes or holder == ops[-1]:
            continue
        entry, *others = region.blocks
        rewirer.rewire(entry.arguments, holder, hints=holder.operands)
        rewirer.rewire(holder.results, holder)
        rest = holder.block.create_after()
        for end in exits(region):
            _jump(end, rest, rewirer)
        for op in ops[ops.index(holder) + 1 :]:
            rest.append(op)
        for op in ops_in(entry):
            op.move_before(holder)
        for block in others:
            block.append_to(rest.region)
        holder.erase()


LIFT_BLOCKS = Step("lift blocks out of regions", _branching_regions, _lift_blocks)
FLATTEN_REGIONS = Step("flatten control flow", _branching_regions, _flatten)
DROP_BLOCKS = Step("drop blocks", _later_blocks, _drop_blocks)
CUT_BRANCHES = Step("cut branches", _conditional_edges, _take_edges)
MERGE_BLOCKS = Step("merge blocks", _later_blocks, _merge_blocks)
