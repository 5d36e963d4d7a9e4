"""Turns the methods that a class may define into the functions that the extension calls."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from mlir import ir

from ..support.errors import UsageError
from .accessors import make_picker, read_attribute
from .definitions import Hooks
from .effects import MemoryEffectsOpInterface
from .fields import Field, Kind, blame, count_flexible, find_field, of_kind
from .mixins import is_interface
from .spelling import check_spelling, takes
from .traits import TraitSet

Method = Callable[..., Any]

# The arguments that each hook is called with, once it has been looked up on the class.
DIALECT_HOOKS: dict[str, tuple[str, ...] | None] = {
    "is_legal_to_inline_call": ("call", "callable"),
    "is_legal_to_inline_op": ("op", "destination"),
    "is_legal_to_inline_region": ("destination", "source"),
    "materialize_call_conversion": ("value", "type"),
    "materialize_constant": ("value", "type"),
}
_SHARED_HOOKS: dict[str, tuple[str, ...] | None] = {
    "parse_assembly": ("parser",),
    "print_assembly": ("self", "printer"),
    "verify_invariants": ("self",),
}
PARAMETRIC_HOOKS = _SHARED_HOOKS | {"get_alias": ("self",)}
OP_HOOKS = _SHARED_HOOKS | {
    "are_cast_compatible": ("inputs", "outputs"),
    "fold": ("self", "adaptor"),
    "get_asm_block_argument_names": ("self", "region"),
    "get_asm_result_names": ("self",),
    "get_canonicalization_patterns": (),
    "get_entry_successor_regions": ("self", "adaptor"),
    "infer_return_types": None,
    "is_compatible_return_types": ("inferred", "actual"),
    "is_speculatable": ("self",),
    "verify_regions": ("self",),
    "verify_symbol_uses": ("self", "lookup"),
}
# The interfaces that an op has because of a hook, and those that it must list to have one.
_IMPLIED = {
    "get_asm_block_argument_names": "OpAsmOpInterface",
    "get_asm_result_names": "OpAsmOpInterface",
    "is_speculatable": "ConditionallySpeculatable",
    "verify_symbol_uses": "SymbolUserOpInterface",
}
_REQUIRED = {
    "are_cast_compatible": "CastOpInterface",
    "get_entry_successor_regions": "RegionBranchOpInterface",
}


def find_method(cls: type, name: str, arguments: tuple[str, ...]) -> Method | None:
    method: Method | None = getattr(cls, name, None)
    if method is not None and not takes(method, arguments):
        form = "method" if arguments[:1] == ("self",) else "staticmethod"
        raise UsageError(f"{name} must be a {form} that takes ({', '.join(arguments)})")
    return method


def find_hooks(cls: type, table: Mapping[str, tuple[str, ...] | None]) -> Hooks:
    """Leaves out those whose arguments vary. Those of the syntax are wrapped elsewhere."""
    if "verify" in vars(cls) and "verify_invariants" in table:
        raise UsageError("name the verifier verify_invariants(): verify() is MLIR's, and runs all the checks")
    check_spelling(cls, table)
    hooks: Hooks = {}
    for name, arguments in table.items():
        method = None if arguments is None else find_method(cls, name, arguments)
        if arguments is None or method is None or name.endswith("_assembly"):
            continue
        if name.startswith("verify_"):
            hooks[name] = _verifier(name, _all_verifiers(cls, name, arguments))
        elif name.startswith(("is_", "are_")):
            hooks[name] = _predicate(method)
        else:
            hooks[name] = _ADAPTERS[name](method) if name in _ADAPTERS else method
    return hooks


def op_hooks(cls: type, fields: Sequence[Field], traits: TraitSet) -> Hooks:
    """Also gives `traits` the interfaces that the hooks imply."""
    hooks = find_hooks(cls, OP_HOOKS)
    if "is_speculatable" in hooks and "AlwaysSpeculatable" in traits.names:
        raise UsageError("is_speculatable() contradicts Pure and AlwaysSpeculatable: use NoMemoryEffect")
    for name, interface in _REQUIRED.items():
        if name in hooks and interface not in traits.names:
            raise UsageError(f"{name}() needs the trait {interface}")
    _bind_models(cls, fields, traits)
    traits.names += [interface for name, interface in _IMPLIED.items() if name in hooks]
    if traits.verifiers:
        own = [hooks["verify_invariants"]] if "verify_invariants" in hooks else []
        hooks["verify_invariants"] = _verifier("verify_invariants", [*traits.verifiers, *own])
    if "fold" in hooks:
        if traits.constant_value:
            raise UsageError("a ConstantLike op folds to its attribute by itself: remove fold()")
        hooks["fold"] = _folder(_with_adaptor(hooks["fold"], fields))
    if entry := hooks.get("get_entry_successor_regions"):
        hooks["get_entry_successor_regions"] = _entry_successors(_with_adaptor(entry, fields))
    if function := getattr(cls, "infer_return_types", None):
        with blame("infer_return_types"):
            hooks["infer_return_types"] = ResultInference(function, fields)
        traits.names.append("InferTypeOpInterface")
    elif "is_compatible_return_types" in hooks:
        raise UsageError("is_compatible_return_types() needs infer_return_types()")
    return hooks | {each.transform: each.function for each in traits.relations if " " in each.transform}


def _bind_models(cls: type, fields: Sequence[Field], traits: TraitSet) -> None:
    if hasattr(cls, "get_effects") and not any("get_effects" in model.METHODS for model in traits.models):
        traits.models.append(MemoryEffectsOpInterface())
    for model in traits.models:
        with blame(repr(model)):
            methods = model.find_methods(cls)
            model.check_class(methods, fields, traits)
            traits.attachments += model.attachments(cls, methods)


def _all_verifiers(cls: type, name: str, arguments: tuple[str, ...]) -> list[Method]:
    """Returns the verifier of each interface, and then the one that the class has or inherits otherwise."""
    owners = [base for base in cls.__mro__ if vars(base).get(name) is not None]
    interfaces = [base for base in reversed(owners) if is_interface(base)]
    chosen = interfaces + [base for base in owners if base not in interfaces][:1]
    return [method for base in chosen if (method := find_method(base, name, arguments))]


def _verifier(name: str, methods: Sequence[Method]) -> Method:
    def verify(subject: Any, *more: Any) -> str | None:
        for method in methods:
            message = method(subject, *map(_symbol_lookup, more))
            if message is None:
                continue
            if not isinstance(message, str) or not message:
                raise UsageError(f"{name}() must return None or what is wrong, as a string, not {message!r}")
            return message
        return None

    return verify


def _symbol_lookup(native: Method) -> Method:
    return lambda symbol: native(ir.FlatSymbolRefAttr.get(symbol) if isinstance(symbol, str) else symbol)


def _predicate(method: Method) -> Method:
    return lambda *arguments: bool(method(*arguments))


def _constant_maker(method: Method) -> Method:
    def materialize(value: ir.Attribute, type: ir.Type) -> Any:
        made = method(value, type)
        if isinstance(made, (ir.OpView, ir.Operation)) and len(made.operation.results) == 1:
            return made.operation.results[0]
        if made is not None and not isinstance(made, ir.Value):
            raise UsageError(f"materialize_constant(): expected an ir.Value or an op with one, got {made!r}")
        return made

    return materialize


def _cast_maker(method: Method) -> Method:
    def materialize(value: Any, type: ir.Type) -> Any:
        made = method(value, type)
        if made is not None and not isinstance(made, (ir.OpView, ir.Operation, ir.OpResult)):
            raise UsageError(f"materialize_call_conversion() must return an op or None, not {made!r}")
        return made.owner if isinstance(made, ir.OpResult) else made

    return materialize


def _namer(hook: str) -> Callable[[Method], Method]:
    def adapt(method: Method) -> Method:
        def get_names(op: Any, *region: ir.Region) -> list[str | None] | None:
            answer = method(op, *region)
            names = list(answer) if isinstance(answer, (list, tuple)) else [answer]
            count = len(region[0].blocks[0].arguments if region else op.operation.results)
            if answer is not None and (
                len(names) > count or not all(name is None or isinstance(name, str) for name in names)
            ):
                raise UsageError(f"{hook}() must return at most {count} strings, not {answer!r}")
            return names

        return get_names

    return adapt


def _alias(method: Method) -> Method:
    def get_alias(subject: Any) -> str | None:
        alias: object = method(subject)
        if alias is not None and not (isinstance(alias, str) and alias):
            raise UsageError(f"get_alias() must return None or a name, not {alias!r}")
        return alias

    return get_alias


_ADAPTERS: dict[str, Callable[[Method], Method]] = {
    "get_alias": _alias,
    "get_asm_block_argument_names": _namer("get_asm_block_argument_names"),
    "get_asm_result_names": _namer("get_asm_result_names"),
    "materialize_call_conversion": _cast_maker,
    "materialize_constant": _constant_maker,
}


def _with_adaptor(method: Method, fields: Sequence[Field]) -> Method:
    """Gives `method` the operands' constants under the names of their fields."""
    pickers = {field.name: make_picker(field, fields) for field in of_kind(fields, Kind.OPERAND)}

    def call(op: Any, constants: list[ir.Attribute | None]) -> Any:
        named = {name: pick(constants, op) for name, pick in pickers.items()}
        return method(op, SimpleNamespace(**{"operands": constants, **named}))

    return call


def _entry_successors(method: Method) -> Method:
    def get_successors(op: Any, constants: list[ir.Attribute | None]) -> list[ir.Region | None] | None:
        answer = method(op, constants) if len(constants) == len(op.operation.operands) else None
        if answer is None:
            return None
        places = list(answer) if isinstance(answer, (list, tuple)) else [answer]
        regions = [place for place in places if place is not op]
        if not places or not all(isinstance(r, ir.Region) and r.owner == op.operation for r in regions):
            raise UsageError(
                f"get_entry_successor_regions() must return None, its regions or self, not {answer!r}"
            )
        return [None if place is op else place for place in places]

    return get_successors


def _contents(op: Any) -> list[object]:
    """What a folder may change in place."""
    return [*op.operation.operands, *op.operation.attributes.items()]


def _folder(method: Method) -> Method:
    def fold(op: Any, constants: list[ir.Attribute | None]) -> list[Any] | None:
        before = None if op.operation.results else _contents(op)
        answer = method(op, constants)
        if answer is None:
            return None
        is_list = isinstance(answer, (list, tuple, ir.OpOperandList, ir.OpResultList))
        replacements = list(answer) if is_list else [answer]
        for replacement in replacements:
            if not isinstance(replacement, (ir.Value, ir.Attribute)):
                raise UsageError(
                    f"fold() of '{op.OPERATION_NAME}' must return an ir.Attribute or an existing ir.Value "
                    f"for each result, or None, not {type(replacement).__name__}"
                )
        if not replacements and before is not None and before == _contents(op):
            raise UsageError(
                f"fold() of '{op.OPERATION_NAME}' returned no replacements and changed nothing. A folder "
                "cannot erase an op without results: do that in a canonicalization pattern, and return None"
            )
        # In C++ this is how a folder says that it changed the op in place.
        return None if replacements == list(op.operation.results) else replacements

    return fold


class ResultInference:
    """Calls `infer_return_types` with the operand types and the attributes that its parameters name."""

    def __init__(self, function: Callable[..., Any], fields: Sequence[Field]) -> None:
        if count_flexible(fields, Kind.RESULT) > 1:
            raise UsageError("the op can have only one result that is optional or variadic")
        names = inspect.signature(function).parameters
        if "self" in names:
            raise UsageError("it is called before there is an op: make it a staticmethod")
        self._function = function
        self._results = of_kind(fields, Kind.RESULT)
        self.fields = [find_field(fields, name, Kind.OPERAND, Kind.ATTRIBUTE) for name in names]
        self._pickers = {field: make_picker(field, fields) for field in of_kind(self.fields, Kind.OPERAND)}

    def __call__(self, operand_types: Sequence[ir.Type], attributes: ir.DictAttr) -> list[ir.Type]:
        op = SimpleNamespace(attributes=attributes)
        named = {field: pick(operand_types, op) for field, pick in self._pickers.items()}
        return self.infer(named, attributes, attributes.context)

    def infer(
        self, operand_types: Mapping[Field, Any], attributes: Any, context: ir.Context
    ) -> list[ir.Type]:
        answer = self._function(
            **{
                field.name: operand_types[field]
                if field.kind is Kind.OPERAND
                else read_attribute(field, attributes)
                for field in self.fields
            }
        )
        types = list(answer) if isinstance(answer, (list, tuple)) else [answer]
        if not all(isinstance(type, ir.Type) and type.context is context for type in types):
            raise UsageError(f"infer_return_types() must return types of the op's context, not {answer!r}")
        if len(types) != len(self._results) and all(result.is_single for result in self._results):
            raise UsageError(
                f"infer_return_types() returned {len(types)} types for {len(self._results)} results"
            )
        return types
