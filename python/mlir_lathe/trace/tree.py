"""Replays the edits of a trace. page_tree.js does the same in the browser."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

# The children of each kind of node are of the next kind. The node around the roots counts as a block.
OP, REGION, BLOCK = range(3)


class Node:
    """Siblings form a ring, whose ends meet in their parent's `end`."""

    __slots__ = ("end", "kind", "next", "parent", "previous", "text")

    def __init__(self, kind: int, text: str) -> None:
        self.kind, self.text = kind, text
        self.parent: Node | None = None
        self.previous = self.next = self
        self.end: Node | None = None

    def children(self) -> Iterator[Node]:
        child = self.end and self.end.next
        while child and child is not self.end:
            yield child
            child = child.next

    def is_in(self, other: Node) -> bool:
        node: Node | None = self
        while node and node is not other:
            node = node.parent
        return node is other

    def unlink(self) -> None:
        self.previous.next, self.next.previous = self.next, self.previous

    def link(self, parent: Node, before: Node | None) -> None:
        parent.end = parent.end or Node(self.kind, "")
        self.parent, self.next = parent, before or parent.end
        self.previous = self.next.previous
        self.previous.next = self.next.previous = self


class Tree:
    def __init__(self, edits: Iterable[Sequence[Any]]) -> None:
        self.nodes = {0: Node(BLOCK, "")}
        for edit in edits:
            self.apply(edit)

    def apply(self, edit: Sequence[Any]) -> None:
        """Raises `ValueError` for an edit that the extension cannot have made."""
        try:
            fits = self._apply(edit)
        except KeyError:
            fits = False
        if not fits:
            raise ValueError(f"the edit {list(edit)!r:.100} does not fit the IR before it")

    def _apply(self, edit: Sequence[Any]) -> bool:
        nodes = self.nodes
        match edit:
            case ["insert", int(id), int(parent), int(before), str(text)] if id > 0 and id not in nodes:
                node = nodes[id] = Node((nodes[parent].kind + 1) % 3, text)
                return id != before and self._place(node, parent, before)
            case ["move", int(id), int(parent), int(before)] if not nodes[parent].is_in(nodes[id]):
                nodes[id].unlink()
                return id != before and self._place(nodes[id], parent, before)
            case ["update", int(id), str(text)]:
                nodes[id].text = text
            case ["erase", int(id)] if id and not any(nodes[id].children()):
                nodes.pop(id).unlink()
            case ["replace", int(id), str()]:
                return id in nodes
            case _:
                return False
        return True

    def _place(self, node: Node, parent: int, before: int) -> bool:
        owner, follower = self.nodes[parent], self.nodes[before] if before else None
        node.link(owner, follower)
        return node.kind == (owner.kind + 1) % 3 and (not follower or follower.parent is owner)

    def lines(self) -> Iterator[str]:
        """The IR as text. This does not recurse, since regions may nest deeper than Python can."""
        pending: list[tuple[Node | str, int]] = [(op, 0) for op in self.nodes[0].children()]
        pending.reverse()
        while pending:
            node, depth = pending.pop()
            if isinstance(node, str):
                yield "  " * depth + node
                continue
            yield "  " * depth + node.text + (" {" if any(node.children()) else "")
            inside: list[tuple[Node | str, int]] = []
            for region in node.children():
                for index, block in enumerate(region.children()):
                    if index or "(" in block.text:
                        inside.append((block.text, depth))
                    inside += [(op, depth + 1) for op in block.children()]
                inside.append(("}" if region.next is node.end else "} {", depth))
            pending += inside[::-1]
