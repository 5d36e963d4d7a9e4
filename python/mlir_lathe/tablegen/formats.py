"""Rewrites a format of ODS so that it says what ODS takes from the C++ classes of the fields."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..dialect.constraints import ArrayOf
from ..dialect.directives import INDEX_LISTS, Directives
from ..dialect.elements import is_bracketed, own_definition
from ..dialect.fields import Kind
from ..dialect.syntax import ProvenFormat
from .fields import Argument, is_self_type, snake_case

_TOKEN = re.compile(
    r"`[^`]*`|\"[^\"]*\"|type\(\s*\$(?P<typed>\w+)\s*\)|\$(?P<variable>\w+)"
    r"|(?P<opener>(?:custom\s*<\s*\w+\s*>\s*|[\w-]+(?<!attr-dict)(?<!keyword)(?<!prop-dict))?\()|\)"
)
_DIRECTIVES = ("custom", "dimensions", "functional-type", "oilist", "qualified", "ref", "struct", "type")
_INDEX_LIST = re.compile(
    r"custom\s*<\s*DynamicIndexList\s*>\s*\((?P<fields>(?:[^()\"]|\([^()]*\))*?)(?:,\s*\"(?:\{\}|nullptr)\"\s*)*"
    r"(?:,\s*\"[\w:]*Delimiter::(?P<delimiter>Square|Paren)\"\s*)?\)"
)


class NeedsCpp(Exception):
    """Says why a format cannot be followed."""


def translate_format(text: str, arguments: Sequence[Argument], *, is_op: bool) -> ProvenFormat:
    by_name = {argument.ods_name: argument for argument in arguments if argument.ods_name}
    text = re.sub(r"custom\s*<\s*DimensionList\s*>\s*\(", "dimensions(", text)
    text = _INDEX_LIST.sub(_without_strings, text)
    if not is_op:
        variables = [f"${argument.ods_name}" for argument in arguments if not is_self_type(argument)]
        text = re.sub(r"struct\(\s*params\s*\)", f"struct({', '.join(variables)})", text)
        text = re.sub(r"(?<![`$\w])params\b", " `,` ".join(variables), text)
    around: list[str] = []
    """The directives that are open, with "" for a group."""

    def rewrite(token: re.Match[str]) -> str:
        if token["opener"]:
            around.append(next((name for name in _DIRECTIVES if token[0].startswith(name)), ""))
        elif token[0] == ")":
            del around[-1:]
        elif argument := by_name.get(token["typed"] or ""):
            field = argument.field
            strips = field.is_single and is_bracketed(field) and not {"custom", "qualified"} & {*around}
            return f"stripped(type(${field.name}))" if strips else f"type(${field.name})"
        elif argument := by_name.get(token["variable"] or ""):
            if argument.field.kind is not Kind.ATTRIBUTE or {"custom", "dimensions"} & {*around}:
                return f"${argument.field.name}"
            is_first = around[-1:] == [""] and text[: token.start()].rstrip().endswith("(")
            return _attribute(argument, around, is_op, is_first)
        return token[0]

    return ProvenFormat(_TOKEN.sub(rewrite, text))


def _without_strings(index_list: re.Match[str]) -> str:
    """Its strings are C++: an argument that is left out, or the brackets."""
    suffix = "InParens" * (index_list["delimiter"] == "Paren")
    return f"custom<DynamicIndexList{suffix}>({index_list['fields']})"


def _attribute(argument: Argument, around: Sequence[str], is_op: bool, starts_group: bool) -> str:
    field = argument.field
    if not argument.is_writable:
        raise NeedsCpp(f"C++ writes '{argument.ods_name}'")
    text, constraint = f"${field.name}", field.constraint
    is_list = not is_op and isinstance(constraint, ArrayOf)
    if is_list:
        if "struct" in around:
            raise NeedsCpp(f"releases of MLIR differ in how a struct has the list '{argument.ods_name}'")
        text, constraint = f"list({text})", constraint.parts()[0]
    definition = own_definition(constraint)
    if definition and (definition.format or "Text" in definition.traits.names) and "qualified" not in around:
        if starts_group and not is_list and not is_op:
            raise NeedsCpp(f"C++ finds out whether '{argument.ods_name}' is there")
        text = f"stripped({text})"
    if not {"", "oilist", "struct"} & {*around} and field.may_be_omitted:
        if not is_op:
            raise NeedsCpp(f"C++ finds out whether '{argument.ods_name}' is there")
        if not field.is_single and not around:
            return f"({text}^)?"
    return text


def missing_directives(text: str, cls: type) -> list[str]:
    names = dict.fromkeys(re.findall(r"custom\s*<\s*(\w+)\s*>", text))
    return [
        name
        for name in names
        if snake_case(name) not in INDEX_LISTS
        and not any(
            hasattr(owner, f"{verb}_{snake_case(name)}")
            for owner in (cls, Directives)
            for verb in ("parse", "print")
        )
    ]
