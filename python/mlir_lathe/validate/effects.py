"""Compares what two runs did beside computing the same values."""

from collections.abc import Iterator

from ..findings.finding import plural
from .monitor import POISON
from .outcome import Outcome
from .verdict import Difference

_USUAL_STACK = 8 << 20
"""What Linux gives a thread."""
_HARMLESS_STACK = 128 << 10


def compare_effects(old: Outcome, new: Outcome, may_leak: bool) -> Iterator[Difference]:
    was, now = old.effects, new.effects
    if was == now:
        return
    if now.race is not None and was.race is None:
        yield Difference(f"one round of a parallel loop now touches what another writes{now.race}")

    aliases = dict(now.aliases)
    for result, other in was.aliases:
        # In place of freeing an argument and returning a copy, it may return the argument.
        handed_on = old.observed.get(aliases.get(result, ""))
        if aliases.get(result, other) != other and not (handed_on and (handed_on.marks & POISON).all()):
            before, after = (
                f"the memory of {each}" if each else "memory of its own" for each in (other, aliases[result])
            )
            yield Difference(f"{result} had {before}, and now has {after}")

    if was.is_partial:
        return
    stacks = f"its stack had {plural(was.stack_bytes, 'byte')} at most, and now has {now.stack_bytes:,}"
    if old.is_native and not new.is_native and not was.stack_bytes:
        pass  # Only the guarded run counts what the lowering puts there.
    elif now.stack_bytes >= _USUAL_STACK > 2 * was.stack_bytes:
        yield Difference(f"{stacks}, which overflows the usual {_USUAL_STACK >> 20} MiB")
    elif now.stack_bytes > 2 * was.stack_bytes + _HARMLESS_STACK:
        yield Difference(stacks, "stack-growth", now.stack_bytes)
    elif was.stack_is_bounded and not now.stack_is_bounded and now.stack_bytes > was.stack_bytes:
        yield Difference(f"{stacks}, which grows with the input or with each round of a loop", "stack-growth")

    blocks, size = now.heap_blocks - was.heap_blocks, now.heap_bytes - was.heap_bytes
    # Where the original had a tensor, the buffer that is now returned is no leak.
    if (more := len(now.returned) - len(was.returned)) > 0:
        blocks, size = blocks - more, size - sum(now.returned) + sum(was.returned)
    if not may_leak and blocks > 0 and size > 0:
        yield Difference(
            f"it leaves {plural(blocks, 'more buffer')} allocated, of {plural(size, 'byte')}", "leak"
        )
