"""Which step led to which, and whether the IR has been like this before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from .changes import (
    BlockMade,
    Change,
    ChangeLog,
    Erased,
    Inserted,
    Matched,
    Modified,
    Moved,
    OpState,
    Replaced,
    Rewired,
    Rewrite,
    rewrites,
)
from .records import PatternId, Step

_MOST_CHAINS = 16
_LONGEST_CHAIN = 128


@dataclass(eq=False)
class Link:
    """A pattern or a fold."""

    step: Step
    order: int
    parent: Link | None = None
    """The step that led to it."""
    feeds_on_parent: bool = False
    """Whether that made or updated this step's root."""
    signature: int = 0
    """Equal for steps that do the same thing to ops that look the same."""
    state: int = 0
    """Equal after steps that leave all the IR looking the same."""
    weight: int = 0
    """The sum of the magnitudes of the integers on the ops that it touched."""
    growth: int = 0
    """How many ops the run had added, less those erased, after this step."""
    fresh: bool = False
    """Whether it reached IR that no earlier step had seen or made."""
    in_place: bool = True
    """Whether it neither inserted nor erased anything."""


@dataclass
class _Past:
    name: str
    creator: Link | None = None
    author: Link | None = None
    """The last step that made the op or updated it on purpose."""
    visitor: Link | None = None
    """The last step that had anything to do with it."""


class _StateHash:
    """A hash of all the IR that takes time only for what a step touched.

    It stays the same when an op is replaced by its like. For that, each value has a label: that of the value
    whose place it took, or else a hash of how it was computed, or for an old value its address. The hash is
    the sum, over the ops that were ever touched, of how each looks with labels for values.
    """

    def __init__(self) -> None:
        self._sum = 0
        self._labels: dict[int, int] = {}
        self._terms: dict[int, int] = {}
        self._touched: dict[int, OpState] = {}
        self._new: dict[int, OpState] = {}
        self._unlabelled: set[int] = set()

    def _label(self, address: int) -> int:
        return self._labels.get(address, address)

    def _contents(self, op: OpState) -> int:
        return hash((op.look, *map(self._label, op.operands + op.successors)))

    def _unlabel(self, op: OpState) -> None:
        for address in op.results or (op.address,):
            self._labels.pop(address, None)

    def change(self, change: Change, op: OpState) -> None:
        match change:
            case Inserted():
                self._touched[op.address] = self._new[op.address] = op
                self._terms[op.address] = 0
                self._unlabel(op)  # The driver frees some ops without notice, and it may lie where one did.
                self._unlabelled.update(op.results)
            case Moved() | Modified() | Rewired():
                self._touched[op.address] = op
            case Replaced():
                for result, value in zip(op.results, change.values, strict=False):
                    if value in self._unlabelled:
                        self._labels.setdefault(value, self._label(result))
            case Erased():
                # An op that was never touched is not in the sum, but its loss must show.
                self._sum -= self._terms.pop(op.address, self._label(op.key))
                self._unlabel(op)
                self._touched.pop(op.address, None)
                self._new.pop(op.address, None)

    def make_block(self, block: BlockMade) -> None:
        self._labels |= {address: index for index, address in enumerate((block.address, *block.arguments))}

    def end_step(self) -> int:
        for op in self._new.values():
            contents = self._contents(op)
            for index, address in enumerate(op.results or (op.address,)):
                self._labels.setdefault(address, hash((contents, index)))
        for op in self._touched.values():
            # To move an op is progress too.
            term = hash((self._label(op.key), self._contents(op), self._label(op.place)))
            self._sum += term - self._terms.get(op.address, 0)
            self._terms[op.address] = term
        self._touched, self._new, self._unlabelled = {}, {}, set()
        return self._sum


class Lineage:
    """Of those steps in `log` that were recorded with the states of their ops."""

    def __init__(self, log: ChangeLog) -> None:
        self._links: list[Link] = []
        self._pasts: dict[int, _Past] = {}
        self._seen_values: set[int] = set()
        self._state, self._growth = _StateHash(), 0
        for rewrite in rewrites(log):
            if rewrite.step and rewrite.changes and isinstance(rewrite.changes[0], Matched):
                self._take(rewrite.step, rewrite)

    def chains(self) -> Iterator[list[Link]]:
        """How the latest step of each pattern and of each kind of fold came about, oldest link first."""
        latest: dict[PatternId | str, Link] = {}
        for link in reversed(self._links):
            latest.setdefault(link.step.pattern or link.step.root.name, link)
        for last in list(latest.values())[:_MOST_CHAINS]:
            chain = [last]
            while chain[-1].parent and len(chain) < _LONGEST_CHAIN:
                chain.append(chain[-1].parent)
            yield chain[::-1]

    def piled_up(self, pattern: PatternId | None) -> list[str]:
        """The names of the ops that `pattern` has left behind more than once."""
        made = Counter(
            past.name
            for past in self._pasts.values()
            if past.creator and past.creator.step.pattern == pattern
        )
        return [name for name, count in made.items() if count > 1]

    def _take(self, step: Step, rewrite: Rewrite) -> None:
        link = Link(step, len(self._links)) if step.kind in ("pattern", "fold") else None
        touched: dict[int, OpState] = {}
        for index, change in enumerate(rewrite.changes):
            if isinstance(change, BlockMade):
                self._state.make_block(change)
            elif op := rewrite.states.get(index):
                self._state.change(change, op)
                self._growth += isinstance(change, Inserted) - isinstance(change, Erased)
                if link:
                    self._follow(link, change, op)
                elif isinstance(change, Replaced):
                    # The constant that stands in for an equal one is no news to the next step.
                    self._seen_values.update(change.values)
                if isinstance(change, Erased):
                    touched.pop(op.address, None)
                    self._pasts.pop(op.address, None)
                elif isinstance(change, Inserted | Moved | Modified | Rewired):
                    touched[op.address] = op
        state = self._state.end_step()
        if link:
            looks = (op.look for op in touched.values())
            link.signature = hash((link.signature, step.kind, step.pattern, *looks))
            link.weight = sum(op.weight for op in touched.values())
            link.state, link.growth = state, self._growth
            self._links.append(link)

    def _follow(self, link: Link, change: Change, op: OpState) -> None:
        # A fold's first change may be to a constant that it makes.
        if isinstance(change, Matched if link.step.pattern else Replaced | Modified):
            self._set_root(link, op)
        match change:
            case Inserted() | Moved():
                link.in_place = False
                if isinstance(change, Inserted):
                    self._pasts[op.address] = _Past(op.op.name, creator=link)
                past = self._reach(link, op)
                past.author = past.visitor = link
            case Modified():
                past = self._reach(link, op)
                past.author = past.visitor = link
            case Rewired():
                self._reach(link, op).visitor = link
            case Erased():
                link.in_place = False
                author = self._reach(link, op).author
                is_later = (
                    author and author is not link and (not link.parent or author.order > link.parent.order)
                )
                if is_later and not link.feeds_on_parent:
                    link.parent = author

    def _reach(self, link: Link, op: OpState) -> _Past:
        link.fresh |= op.address not in self._pasts or not self._seen_values.issuperset(op.operands)
        self._seen_values.update(op.operands, op.results)
        return self._pasts.setdefault(op.address, _Past(op.op.name))

    def _set_root(self, link: Link, op: OpState) -> None:
        past = self._reach(link, op)
        # If the root has had a step of its own since it was made, then that is where its story continues, and
        # `visitor` is the latest word on it.
        if link not in (past.author, past.visitor):
            link.parent, link.feeds_on_parent = past.author or past.visitor, past.author is not None
        past.author, past.visitor = None, link
        link.signature = hash((link.signature, op.look))
