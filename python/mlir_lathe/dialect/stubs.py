"""Tells editors and type checkers the parameters of builders, which follow from traits as well as fields."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .constraints import Keywords, PlainValue, Refined
from .fields import Arity, Field, Kind
from .operation import Operation
from .values import PLAIN_CLASSES

STUB_IMPORTS = "import typing as _t\nfrom mlir import ir as _ir\n"
"""What the text of `constructor_stub` needs."""

_VALUE = "_ir.Value | _ir.OpView | _ir.Operation"
_ITEMS = {Kind.OPERAND: _VALUE, Kind.RESULT: "_ir.Type", Kind.SUCCESSOR: "_ir.Block"}
_PLAIN = {
    "bool": "bool",
    "int": "_t.SupportsIndex",
    "float": "_t.SupportsFloat",
    "str": "str",
    "Type": "_ir.Type",
}
_EXTRAS = {
    "context": "_ir.Context",
    "ip": "_ir.InsertionPoint | _t.Literal[False]",
    "loc": "_ir.Location",
    "results": "_t.Iterable[_ir.Type]",
}


def constructor_stub(cls: Any) -> str | None:
    """The `__init__` of an op class, or the `get` of a type or attribute class, unless the user wrote it."""
    if issubclass(cls, Operation):
        signature = cls.__signature__ if "_op_definition" in vars(cls) else None
        return signature and f"def __init__(self, {_parameters(signature, cls._fields)}) -> None: ..."
    if "_bind" not in vars(cls) or not cls.get.__module__.startswith(f"{__package__}."):
        return None
    parameters = _parameters(inspect.signature(cls._bind), cls._fields)
    return f"@classmethod\ndef get(cls, {parameters}) -> {cls.__name__}: ..."


def _parameters(signature: inspect.Signature, fields: tuple[Field, ...]) -> str:
    hints = _EXTRAS | {field.name: _hint(field) for field in fields}
    positional, keywords = [], []
    for name, parameter in signature.parameters.items():
        hint = hints.get(name, "int")  # The rest count regions.
        if parameter.kind is parameter.KEYWORD_ONLY:
            keywords.append(f"{name}: {hint} | None = None")
        else:
            positional.append(f"{name}: {hint}")
    return ", ".join([*positional, "*", *keywords])


def _hint(field: Field) -> str:
    constraint = field.constraint.base if isinstance(field.constraint, Refined) else field.constraint
    if item := _ITEMS.get(field.kind):
        if field.group_sizes:
            return f"_t.Iterable[_t.Iterable[{item}]]"
        if field.arity is not Arity.VARIADIC:
            return item
        return f"_t.Iterable[{item}]" + " | _ir.OpView | _ir.Operation" * (field.kind is Kind.OPERAND)
    if isinstance(constraint, Keywords):
        return "str | _ir.Attribute"
    if isinstance(constraint, PlainValue):
        for plain, attribute in PLAIN_CLASSES.items():
            if constraint.outer.only_class is attribute:
                return f"{_PLAIN[plain.__name__]} | _ir.Attribute"
    return "_t.Any"  # Many Python values are converted to attributes.


def module_stub(module: ModuleType, expand: Callable[[str, Any], str | None]) -> str:
    """The text of a `.pyi` file for a module that defines ops, types or attributes.

    `expand` may give the statements that stand for a variable, from its name and its value.
    """
    tree = ast.parse(inspect.getsource(module))
    _to_stub(tree, module)
    for index, node in reversed(list(enumerate(tree.body))):
        name = getattr(node.targets[0], "id", "") if isinstance(node, ast.Assign) else ""
        if text := name and expand(name, getattr(module, name, None)):
            tree.body[index : index + 1] = ast.parse(text).body
    tree.body = [node for node in tree.body if getattr(node, "module", None) != "__future__"]
    start = ast.get_docstring(tree) is not None
    tree.body[start:start] = ast.parse(STUB_IMPORTS).body
    return f"{ast.unparse(tree)}\n"


def _to_stub(node: ast.Module | ast.ClassDef, owner: object) -> None:
    """Empties the functions, and gives each class its constructor."""
    for child in node.body:
        # The body of `__init__` declares attributes.
        if isinstance(child, ast.FunctionDef) and child.name != "__init__":
            child.body = child.body[:1] if ast.get_docstring(child) else ast.parse("...").body
        elif isinstance(child, ast.ClassDef) and isinstance(cls := getattr(owner, child.name, None), type):
            _to_stub(child, cls)
            if constructor := constructor_stub(cls):
                child.body = [each for each in child.body if ast.unparse(each) not in ("...", "pass")]
                child.body += ast.parse(constructor).body
