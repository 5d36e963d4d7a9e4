"""Reads what `--log-actions-to` and `--mlir-print-ir-before-all` write, in the generic form."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .generic import location_in

PASS, ATTEMPT, ITERATION, CONVERSION = (
    "pass-execution",
    "apply-pattern",
    "GreedyPatternRewriteIteration",
    "apply-conversion",
)
USER_PATTERN = "user-pattern"

_LINE = re.compile(r"\[thread [^\]]*\] (?:completed |(begins|skipping) \([^)]*\) Action `?([\w-]+)(.*))")
_OP = re.compile(r' \((?:Region #\d+ for op |Block #\d+ .*?)?(?:%[^"]* = )?"([^"]+)"\(')
# From LLVM 23 on, the pass's name follows a colon and has its options.
_DUMP = re.compile(
    r"^// -----// IR Dump Before .*?(?: \(([\w.-]*)\)|: ([\w.-]+)(?:\{.*\})?)(?: \('.*)? //----- //\n",
    re.MULTILINE,
)


@dataclass
class Action:
    tag: str
    name: str
    """Of the pass or pattern. It is empty for what runs nested pipelines."""
    number: int
    """How many actions with this tag began before it, which is what a debug counter counts."""
    op: str
    location: str
    symbol: str
    """The op's own name, if it has one."""
    inner: list[Action] = field(default_factory=list)
    is_complete: bool = False

    def walk(self) -> Iterator[Action]:
        yield self
        for action in self.inner:
            yield from action.walk()

    def unfinished(self) -> list[Action]:
        """The actions in this one that were under way when the log ended, outermost first."""
        last = self.inner[-1] if self.inner else None
        return [last, *last.unfinished()] if last and not last.is_complete else []


class Dump(NamedTuple):
    pass_name: str
    text: str
    """The IR before the pass."""


def read_dumps(errors: str) -> list[Dump]:
    parts = _DUMP.split(errors)
    return [
        Dump(old or new or "", text.partition("\n\n")[0])
        for old, new, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
    ]


def read_log(log: str, dumps: list[Dump]) -> Action:
    """Returns an action that holds all others. The log knows passes by their classes, and `dumps` by name."""
    stack = [Action("", "", 0, "", "", "")]
    counts: dict[str, int] = {}
    pass_names = (dump.pass_name for dump in dumps)
    for line in log.splitlines():
        if not (found := _LINE.match(line)):
            continue
        if not found[1]:
            if len(stack) > 1:
                stack.pop().is_complete = True
            continue
        tag, rest = found[2], found[3]
        op = _OP.search(rest)
        name = rest[: op.start()] if op else rest
        if tag == PASS:
            classes = re.findall(r"running `(.*?)`", name) or [""]
            name = "" if classes[0].endswith("OpToOpPassAdaptor") else next(pass_names, "") or classes[0]
        else:
            name = name.strip("` ").removeprefix("pattern:").strip()
        symbol = re.search(r'\bsym_name = "([^"]*)"', rest)
        location = location_in(rest.removesuffix("`").removesuffix(")")) if op else ""
        action = Action(
            tag, name, counts.get(tag, 0), op[1] if op else "", location, symbol[1] if symbol else ""
        )
        counts[tag] = action.number + 1
        stack[-1].inner.append(action)
        if found[1] == "begins":
            stack.append(action)
    return stack[0]
