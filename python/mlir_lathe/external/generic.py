"""MLIR's generic form as text, which is what another tool and this process both understand.

The tool may be built on another MLIR. A function of which ours cannot read all gets a stand-in for a body.
That holds the function's text, so the tool gets it back whole.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

from mlir import ir

from ..support.parsing import parse_unverified
from ..support.walking import ops_under, text_of

# Without the local scope there are aliases, and we could not resolve one inside a type that we do not know.
PRINTING_FLAGS = ("--mlir-print-op-generic", "--mlir-print-debuginfo")
LOCAL_SCOPE = "--mlir-print-local-scope"

STAND_IN = "lathe.unreadable"
_HIDDEN = "lathe_hidden."

_OP = re.compile(r'( *)(?:%[^"]* = )?"([^"]+)"\(')
_STRING = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(rf"{_STRING}|->|>=|[<>()\[\]{{}},]")
_RESOURCES = "\n{-#\n"
# A newer MLIR prints its new properties even where they say nothing.
_IDLE = re.compile(r"false|#[\w.]+<none>|array<i\d+>|\[\]")


class TextOp(NamedTuple):
    name: str
    depth: int
    first: int
    last: int
    """The numbers of its lines."""


class Unreadable(Exception):
    """Not even the module around the functions can be read."""


def scan(lines: list[str]) -> list[TextOp]:
    """Lists the ops in the order that they print. Each begins a line, and is indented by its depth."""
    ops: list[TextOp] = []
    unclosed: list[int] = []
    for number, line in enumerate(lines):
        if found := _OP.match(line):
            if line.endswith("({"):
                unclosed.append(len(ops))
            ops.append(TextOp(found[2], len(found[1]) // 2, number, number))
        elif unclosed and line.lstrip().startswith("})"):
            index = unclosed.pop()
            ops[index] = ops[index]._replace(last=number)
    return ops


def location_in(line: str) -> str:
    """The `loc(...)` with which a line ends, or nothing."""
    starts = [found for found in re.finditer(rf"{_STRING}| loc\(", line) if found[0] == " loc("]
    return line[starts[-1].start() + 1 :] if starts else ""


def needs_resources(text: str) -> bool:
    """In the local scope, MLIR leaves out the section with the contents of resources."""
    return "dense_resource<" in text


def resources_in(text: str) -> str:
    _, mark, section = text.rpartition(_RESOURCES)
    return mark + section if mark else ""


def write(module: ir.Operation, hidden: Collection[int] = ()) -> str:
    """`hidden` are positions in `ops_under`. Those ops, and all in them, get names that no pass knows."""
    text = _print(module, local=True)
    if hidden:
        text = _hide(text, hidden)
    resources = resources_in(_print(module, local=False)) if needs_resources(text) else ""
    if f'"{STAND_IN}"' in text:
        lines = text.split("\n")
        tops = [op for op in scan(lines) if op.depth == 1]
        for place, view in reversed(list(zip(tops, module.regions[0].blocks[0], strict=True))):
            if stand_in := _stand_in_of(view.operation):
                lines[place.first : place.last + 1] = [text_of(stand_in, "text")]
                resources = resources or text_of(stand_in, "resources")
        text = "\n".join(lines)
    return text + resources


def reveal(text: str) -> str:
    """Gives the ops that `write` has hidden their names back."""
    return text.replace(f'"{_HIDDEN}', '"')


def read(text: str, context: ir.Context, writer: str, may_hide: bool = False) -> ir.Module:
    """Reads what the program `writer` printed.

    With `may_hide`, the ops of a function that cannot be read are hidden, if that spares it a stand-in. They
    then mean nothing here, but can be edited.
    """
    context.allow_unregistered_dialects = True
    resources = resources_in(text)
    lines = text.removesuffix(resources).strip().split("\n")
    module = _read_whole(lines, resources, context)
    if isinstance(module, ir.Module):
        return module

    tops = [op for op in scan(lines) if op.depth == 1]
    if not tops:
        raise Unreadable(module)
    head, tail = lines[: tops[0].first], lines[tops[-1].last + 1 :]
    parts = [lines[op.first : op.last + 1] for op in tops]

    def stand_in(part: list[str], error: str) -> list[str]:
        reason = f"{writer} writes IR that this version of MLIR cannot read: {error}"
        return _stand_in(part, reason, resources, context)

    def read_alone(part: list[str]) -> list[str]:
        alone = _read_whole(['"builtin.module"() ({', *part, "}) : () -> ()"], resources, context, alone=True)
        return stand_in(part, alone) if isinstance(alone, str) else part

    if may_hide:
        for index, part in enumerate(parts):
            if read_alone(part) != part:
                inner = {at for at, op in enumerate(scan(part)) if not op.name.startswith("func.")}
                parts[index] = _hide("\n".join(part), inner).split("\n")
    usable = [read_alone(part) for part in parts]
    while isinstance(module := _read_whole([*head, *chain(*usable), *tail], resources, context), str):
        # Whatever refers to a symbol that has lost its type cannot be verified.
        lost = [name for old, new in zip(parts, usable, strict=True) if old != new and (name := _symbol(old))]
        users = [
            index
            for index, part in enumerate(parts)
            if usable[index] == part
            and any(re.search(rf'@"?{re.escape(n)}(?![\w$.])', "".join(part)) for n in lost)
        ]
        if not users:
            raise Unreadable(module)
        for index in users:
            usable[index] = stand_in(parts[index], "it uses a symbol that cannot be read")
    return module


def why_unreadable(op: ir.Operation) -> str:
    """If `op` is or holds a stand-in: the reason for that."""
    return next((text_of(each, "reason") for each in ops_under(op) if each.name == STAND_IN), "")


def _print(module: ir.Operation, local: bool) -> str:
    data = module.get_asm(
        binary=True, enable_debug_info=True, print_generic_op_form=True, use_local_scope=local
    )
    assert isinstance(data, bytes)
    return data.decode(errors="surrogateescape")


def _hide(text: str, positions: Collection[int]) -> str:
    lines, until = text.split("\n"), -1
    for position, op in enumerate(scan(lines)):
        if position in positions or op.first <= until:
            until = max(until, op.last)
            lines[op.first] = lines[op.first].replace('"', f'"{_HIDDEN}', 1)
    return "\n".join(lines)


def _stand_in_of(op: ir.Operation) -> ir.Operation | None:
    return next((each for each in ops_under(op)[:2] if each.name == STAND_IN), None)


def _read_whole(
    lines: list[str], resources: str, context: ir.Context, alone: bool = False
) -> ir.Module | str:
    """Returns the module, or what is wrong. An op that is `alone` may use symbols that are not there."""
    try:
        text = "\n".join(lines) + resources
        module = parse_unverified(text.encode(errors="surrogateescape"), context=context)
        (module.body.operations[0] if alone else module).operation.verify()
    except ir.MLIRError as error:
        messages = [diagnostic.message for diagnostic in error.error_diagnostics]
        return " ".join((messages or [str(error)])[0].split())
    return _lost_property(lines, _print(module.operation, local=True).split("\n")) or module


def _lost_property(theirs: list[str], ours: list[str]) -> str:
    """MLIR's parser drops a property that the op does not have here, which may change what the op means."""
    for old, new in zip(scan(theirs), scan(ours), strict=False):
        if theirs[old.first] != ours[new.first] and "<{" in theirs[old.first]:
            kept = properties_in(ours[new.first])
            for name, value in properties_in(theirs[old.first]).items():
                if name not in kept and not _IDLE.fullmatch(value):
                    return f"'{old.name}' has the unknown property '{name}'"
    return ""


def properties_in(line: str) -> dict[str, str]:
    """The text of each property on the first line of an op. That of a unit attribute is empty."""
    start = re.match(r'[^"]*"[^"]+"\([^)]*\)(?:\[[^\]]*\])? <\{', line)
    entries, depth, begin = [], 0, start.end() if start else len(line)
    for token in _TOKEN.finditer(line, begin):
        if token[0] in ("<", "(", "[", "{"):
            depth += 1
        elif depth and token[0] in (">", ")", "]", "}"):
            depth -= 1
        elif not depth and token[0] in (",", "}"):
            entries.append(line[begin : token.start()].strip().partition(" = "))
            begin = token.end()
            if token[0] == "}":
                break
    return {name: value for name, _, value in entries if name}


def _symbol(part: list[str]) -> str:
    found = re.search(rf"\bsym_name = ({_STRING})", part[0] + part[-1])
    return found[1][1:-1] if found else ""


def _stand_in(part: list[str], reason: str, resources: str, context: ir.Context) -> list[str]:
    fields = {"reason": reason, "resources": resources, "text": "\n".join(part)}
    attributes = ", ".join(f"{name} = {ir.StringAttr.get(value, context)}" for name, value in fields.items())
    location = location_in(part[-1])
    op = f'"{STAND_IN}"() {{{attributes}}} : () -> () {location}'
    properties = properties_in(part[0])
    if "function_type" not in properties or len(part) == 1 or not _symbol(part):
        return [f"  {op}"]
    try:
        signature = ir.FunctionType(ir.Type.parse(properties["function_type"], context))
    except (ir.MLIRError, ValueError):
        signature = ir.FunctionType.get([], [], context)
    arguments = ", ".join(f"%unread{index}: {type}" for index, type in enumerate(signature.inputs))
    visibility = (
        f", sym_visibility = {properties['sym_visibility']}" if "sym_visibility" in properties else ""
    )
    return [
        f'  "func.func"() <{{function_type = {signature}, sym_name = "{_symbol(part)}"{visibility}}}> ({{',
        f"  ^bb0({arguments}):",
        f"    {op}",
        f"  }}) : () -> () {location}",
    ]
