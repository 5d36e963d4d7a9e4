"""Keeps a tree in line with what is heard of the IR, and lists the edits that a reader needs for that."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

Edit: TypeAlias = tuple[Any, ...]
"""docs/traces.md describes each kind."""


class _Node:
    """A reader is only told of a node that is shown: in the tree, and neither retired nor in what is."""

    __slots__ = (
        "first",
        "id",
        "is_lost",
        "is_retired",
        "is_shown",
        "last",
        "next",
        "parent",
        "previous",
        "text",
    )

    def __init__(self, id: int) -> None:
        self.id = id
        self.text: str | None = None
        self.parent: _Node | None = None
        self.previous: _Node | None = None
        self.next: _Node | None = None
        self.first: _Node | None = None
        self.last: _Node | None = None
        self.is_shown = self.is_retired = self.is_lost = False

    def children(self) -> list[_Node]:
        children, child = [], self.first
        while child:
            children.append(child)
            child = child.next
        return children

    def relink(self, parent: _Node | None, before: _Node | None) -> None:
        if self.parent:
            self.parent._join(self.previous, self.next)
        self.parent = parent
        if parent:
            parent._join(before.previous if before else parent.last, self)
            parent._join(self, before)

    def _join(self, left: _Node | None, right: _Node | None) -> None:
        if left:
            left.next = right
        else:
            self.first = right
        if right:
            right.previous = left
        else:
            self.last = left


class _Nodes(dict[int, _Node]):
    def __missing__(self, id: int) -> _Node:
        node = self[id] = _Node(id)
        return node


def _longest_rise(ranks: Sequence[int]) -> list[int]:
    """The indices of a longest increasing subsequence of the `ranks` that are not negative, last first."""
    ends: list[int] = []
    previous = {}
    for index, rank in enumerate(ranks):
        if rank >= 0:
            length = bisect_left(ends, rank, key=ranks.__getitem__)
            previous[index] = ends[length - 1] if length else -1
            ends[length : length + 1] = [index]
    rise = ends[-1:]
    while rise and previous[rise[-1]] >= 0:
        rise.append(previous[rise[-1]])
    return rise


class Mirror:
    """Has a method for each event of `events.lines` that changes the tree. Nothing here recurses, since
    regions may nest deeper than Python can."""

    def __init__(self, survives: Callable[[int], bool] = lambda id: False) -> None:
        """`survives` says whether more will be heard of a node."""
        self._nodes = _Nodes()
        self._nodes[0].is_shown = True
        self._survives = survives
        self._edits: list[Edit] = []
        self._written: dict[int, int] = {}
        """For each node, the one of `_edits` that gave it its text."""
        self._listed: dict[int, Sequence[int]] = {}
        self._lost: list[_Node] = []
        """To be erased at the end of the step, unless they turn up somewhere else."""
        self._dropped: list[_Node] = []
        self._retiring: list[_Node] = []
        self._journal: list[Callable[[], None]] | None = None
        """From the first checkpoint on, what undoes each change."""

    def draw(self, id: int, text: str) -> None:
        node = self._nodes[id]
        if node.text == text:
            return
        if self._journal is not None and node.text is not None:
            self._journal.append(partial(self.draw, id, node.text))
        node.text = text
        if node.is_shown:
            index = self._written.setdefault(id, len(self._edits))
            if index == len(self._edits):
                self._edits.append(("update", id, text))
            else:
                self._edits[index] = (*self._edits[index][:-1], text)

    def list_children(self, id: int, children: Sequence[int]) -> None:
        self._listed[id] = children

    def place(self, id: int, parent: int, before: int) -> None:
        if self._listed:
            self._reconcile_all()
        owner, follower = self._nodes[parent], self._nodes[before]
        self._put(self._nodes[id], owner, follower if follower.parent is owner else None)

    def drop(self, id: int) -> None:
        if self._listed:
            self._reconcile_all()
        node = self._nodes[id]
        node.is_lost = True
        self._lost.append(node)
        if node.first:
            self._dropped.append(node)

    def retire(self, id: int) -> None:
        self._retiring.append(self._nodes[id])

    def replace(self, id: int, values: str) -> None:
        if self._nodes[id].is_shown:
            self._edits.append(("replace", id, values))

    def checkpoint(self) -> int:
        if self._journal is None:
            self._journal = []
        return len(self._journal)

    def roll_back(self, checkpoint: int) -> None:
        journal, self._journal = self._journal or [], None
        while len(journal) > checkpoint:
            journal.pop()()
        self._journal = journal

    def take_edits(self) -> list[Edit]:
        """Ends a step."""
        if self._listed:
            self._reconcile_all()
        while self._dropped:
            self._rescue_from(self._dropped.pop())
        for node in self._lost:
            if node.is_lost:
                self._put(node, None, None)
        for node in self._retiring:
            self._set_retired(node, True)
        edits, self._edits, self._written, self._lost, self._retiring = self._edits, [], {}, [], []
        return edits

    def _put(self, node: _Node, parent: _Node | None, before: _Node | None) -> None:
        node.is_lost = False
        if node.parent is parent and (node.next is before or not parent):
            return
        if self._journal is not None:
            self._journal.append(partial(self._put, node, node.parent, node.next))
        node.relink(parent, before)
        if node.is_shown and parent and parent.is_shown:
            self._edits.append(("move", node.id, parent.id, _next_shown(node)))
        else:
            self._show_or_hide(node)

    def _set_retired(self, node: _Node, is_retired: bool) -> None:
        if self._journal is not None:
            self._journal.append(partial(self._set_retired, node, node.is_retired))
        node.is_retired = is_retired
        self._show_or_hide(node)

    def _show_or_hide(self, top: _Node) -> None:
        if top.is_shown == bool(top.parent and top.parent.is_shown and not top.is_retired):
            return
        edits, work = self._edits, [top]
        if top.is_shown:
            for node in work:
                if node.first:
                    work += [child for child in node.children() if child.is_shown]
            for node in reversed(work):
                node.is_shown = False
                self._written.pop(node.id, None)
                edits.append(("erase", node.id))
            return
        while work:
            node = work.pop()
            if node.parent and not node.is_retired:
                node.is_shown = True
                self._written[node.id] = len(edits)
                before = _next_shown(node) if node is top else 0
                edits.append(("insert", node.id, node.parent.id, before, node.text or ""))
                if node.first:
                    work += reversed(node.children())

    def _reconcile_all(self) -> None:
        for id in list(self._listed):
            work = [self._reconcile(self._nodes[id])]
            while work:
                if child := next(work[-1], None):
                    work.append(self._reconcile(child))
                else:
                    work.pop()

    def _reconcile(self, node: _Node) -> Iterator[_Node]:
        """Gives `node` the children that were listed, moving as few as possible. Yields the new ones that
        have a list too, so that ops are inserted in the order in which they print."""
        if (ids := self._listed.pop(node.id, None)) is None:
            return
        start, end, cursor, following = 0, len(ids), node.first, None
        while cursor and start < end and cursor.id == ids[start]:
            cursor.is_lost, cursor, start = False, cursor.next, start + 1
        last = node.last
        while cursor and last and start < end and last.id == ids[end - 1]:
            last.is_lost, following, end = False, last, end - 1
            cursor, last = (None if last is cursor else cursor), last.previous

        ranks: dict[int, int] = {}
        while cursor and cursor is not following:
            ranks[cursor.id], cursor.is_lost = len(ranks), True
            self._lost.append(cursor)
            cursor = cursor.next
        ids = ids[start:end]
        staying = _longest_rise([ranks.get(id, -1) for id in ids]) if ranks else []
        for index, id in enumerate(ids):
            child = self._nodes[id]
            if staying and staying[-1] == index:
                child.is_lost = False
                staying.pop()
            elif child.text is not None:  # The input may have been cut off.
                is_new = child.parent is None
                self._put(child, node, self._nodes[ids[staying[-1]]] if staying else following)
                if is_new and id in self._listed:
                    yield child

    def _rescue_from(self, block: _Node) -> None:
        """MLIR moves ops without notice, also out of what it then erases. Until the next comparison shows
        where they went, they stand just before that."""
        lineage = [block]
        while lineage[-1].parent:
            lineage.append(lineage[-1].parent)
        # From the top, the kinds go round: a block, an op, a region.
        lost = [index for index, node in enumerate(lineage) if node.is_lost]
        if len(lineage) % 3 != 1 or not block.is_lost or lineage[-1].id:
            return
        outermost, region = lineage[lost[-1]], lineage[lost[-1] + 1]
        for op in block.children():
            if op.is_lost or not self._survives(op.id):
                continue
            if lost[-1] % 3:
                self._put(op, outermost.parent, outermost)
            elif (entry := region.first) and not entry.is_lost:
                self._put(op, entry, entry.first)


def _next_shown(node: _Node) -> int:
    following = node.next
    while following and not following.is_shown:
        following = following.next
    return following.id if following else 0
