"""Steps that remove symbols, ops and regions. None folds or removes dead code."""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from mlir import ir

from ..support.walking import Value, erase_blocks, nested_ops
from .editing import ancestors, blocks_of, is_used, ops_in, referenced_symbols, symbol_name, terminator
from .rewiring import Prefer, Rewirer
from .step import Step

OpAndNext = tuple[ir.Operation, ir.Operation | None]


def erase_ops(ops: Sequence[ir.Operation], rewirer: Rewirer) -> None:
    """Erases ops, none of which holds another, and rewires what used them."""
    # Users go first, so only the uses that stay need a stand-in.
    for op in reversed(ops):
        rewirer.rewire(op.results, op, hints=op.operands)
        op.erase()


def _outermost(ops: Sequence[ir.Operation]) -> list[ir.Operation]:
    holders = {op for op in ops if len(op.regions)}
    return [op for op in ops if holders.isdisjoint(ancestors(op))] if holders else list(ops)


def _without_terminators(ops: Sequence[ir.Operation]) -> list[ir.Operation]:
    ends = {end for end in map(terminator, {op.block for op in ops}) if end is not None}
    return [op for op in ops if op not in ends]


def _symbols(root: ir.Operation) -> list[ir.Operation]:
    return [op for op in nested_ops(root) if symbol_name(op) is not None]


def _drop_symbols(root: ir.Operation, symbols: Sequence[ir.Operation]) -> None:
    """Erases the symbols together with the ops that refer to them."""
    chosen = set(symbols)
    names = {symbol_name(symbol) for symbol in symbols}
    doomed = [op for op in nested_ops(root) if op in chosen or not names.isdisjoint(referenced_symbols(op))]
    erase_ops(_outermost(doomed), Rewirer(root))


def _ops_and_next(root: ir.Operation, prefer: Prefer) -> list[OpAndNext]:
    ops = nested_ops(root)
    # Where nothing needs a stand-in, each choice of one gives the same candidates.
    if prefer is not Prefer.EXISTING_VALUES and not any(is_used(v) for op in ops for v in op.results):
        return []
    return list(zip_longest(ops, ops[1:]))


def _drop_ops(root: ir.Operation, sites: Sequence[OpAndNext], prefer: Prefer) -> None:
    """Erases the ops that lie wholly in the chunk, so that one bisection serves every depth."""
    _, following = sites[-1]
    spared = set() if following is None else set(ancestors(following))
    doomed = _without_terminators([op for op, _ in sites if op not in spared])
    erase_ops(_outermost(doomed), Rewirer(root, prefer))


def _holders_and_terminators(root: ir.Operation) -> list[ir.Operation]:
    ops = nested_ops(root)
    inner = set(_without_terminators(ops))
    return [op for op in ops if len(op.regions) or op not in inner]


def _drop_whole_ops(root: ir.Operation, ops: Sequence[ir.Operation]) -> None:
    erase_ops(_outermost(ops), Rewirer(root))


def _liftable(root: ir.Operation) -> list[ir.Operation]:
    def is_liftable(op: ir.Operation) -> bool:
        blocks = blocks_of(op)
        # Outside a function its arguments would become constants, which says less about the bug.
        if "function_type" in op.attributes and any(is_used(a) for b in blocks for a in b.arguments):
            return False
        return bool(blocks) and all(len(region.blocks) <= 1 for region in op.regions)

    return [op for op in nested_ops(root) if len(op.regions) and is_liftable(op)]


def _lift(root: ir.Operation, holders: Sequence[ir.Operation]) -> None:
    """Replaces each op by the contents of its regions."""
    rewirer = Rewirer(root)
    for holder in reversed(_without_terminators(holders)):
        yielded: list[Value] = []
        for block in blocks_of(holder):
            rewirer.rewire(block.arguments, holder, hints=holder.operands)
            body = ops_in(block)
            if (end := terminator(block)) is not None:
                yielded = list(end.operands)
                if root.context.is_registered_operation(end.name):  # Otherwise it may be the op to keep.
                    body.pop()
            for op in body:
                op.move_before(holder)
        for result, value in zip(reversed(holder.results), reversed(yielded), strict=False):
            if result.type == value.type:
                result.replace_all_uses_with(value)
        erase_ops([holder], rewirer)


def _filled_regions(root: ir.Operation) -> list[ir.Region]:
    return [region for op in nested_ops(root) for region in op.regions if len(region.blocks)]


def _empty_regions(root: ir.Operation, regions: Sequence[ir.Region]) -> None:
    for region in reversed(regions):
        erase_blocks(list(region.blocks))
        owner = region.owner.operation
        if "function_type" in owner.attributes:
            # It is a declaration now, and those cannot be public.
            owner.attributes["sym_visibility"] = ir.StringAttr.get("private")


def drop_ops(prefer: Prefer) -> Step:
    sites, apply = partial(_ops_and_next, prefer=prefer), partial(_drop_ops, prefer=prefer)
    return Step(f"drop ops, using {prefer.value}", sites, apply)


DROP_SYMBOLS = Step("drop symbols", _symbols, _drop_symbols)
DROP_WHOLE_OPS = Step("drop ops with their regions", _holders_and_terminators, _drop_whole_ops)
LIFT_OPS = Step("lift ops out of regions", _liftable, _lift)
EMPTY_REGIONS = Step("empty regions", _filled_regions, _empty_regions)
