"""Turns the methods that a class may define into the functions that the extension calls."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from .accessors import make_picker
from .definitions import Hooks
from .effects import MemoryEffectsOpInterface
from .fields import Field, Kind, blame, of_kind
from .folding import cast_maker, constant_maker, folder
from .mixins import is_interface
from .printer import while_printing
from .signatures import ByFields, ResultInference, complaint, type_verifier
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
    "verify_types": None,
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
            found = (find_method(base, name, arguments) for base in _verifying_classes(cls, name))
            hooks[name] = _verifier(name, list(filter(None, found)))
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
        own = [base.verify_invariants for base in _verifying_classes(cls, "verify_invariants")]
        hooks["verify_invariants"] = _verifier("verify_invariants", [*traits.verifiers, *own])
    if "fold" in hooks:
        if traits.constant_value:
            raise UsageError("a ConstantLike op folds to its attribute by itself: remove fold()")
        hooks["fold"] = folder(_with_adaptor(hooks["fold"], fields))
    if entry := hooks.get("get_entry_successor_regions"):
        hooks["get_entry_successor_regions"] = _entry_successors(_with_adaptor(entry, fields))
    hooks |= _signature_hooks(cls, fields, traits, hooks.get("is_compatible_return_types"))
    hooks |= {group.leniency: group.function for group in traits.type_groups if group.function}
    return hooks | {each.transform: each.function for each in traits.relations if " " in each.transform}


def _signature_hooks(
    cls: type, fields: Sequence[Field], traits: TraitSet, is_compatible: Method | None
) -> Hooks:
    hooks: Hooks = {}
    inference = None
    if function := getattr(cls, "infer_return_types", None):
        with blame("infer_return_types"):
            hooks["infer_return_types"] = inference = ResultInference(function, fields, traits.inherent)
        traits.names.append("InferTypeOpInterface")
    elif is_compatible:
        raise UsageError("is_compatible_return_types() needs infer_return_types()")
    with blame("verify_types"):
        verifiers = [
            ByFields(base.verify_types, fields, traits.inherent, Kind.OPERAND, Kind.RESULT, Kind.ATTRIBUTE)
            for base in _verifying_classes(cls, "verify_types")
        ]
    if verifiers or inference:
        hooks["verify_types"] = type_verifier(verifiers, inference, is_compatible)
    return hooks


def _bind_models(cls: type, fields: Sequence[Field], traits: TraitSet) -> None:
    if hasattr(cls, "get_effects") and not any("get_effects" in model.METHODS for model in traits.models):
        traits.models.append(MemoryEffectsOpInterface())
    for model in traits.models:
        with blame(repr(model)):
            methods = model.find_methods(cls)
            model.check_class(methods, fields, traits)
            traits.attachments += model.attachments(cls, methods)


def _verifying_classes(cls: type, name: str) -> list[Any]:
    """Returns each interface with such a verifier, and then the class whose verifier `cls` has otherwise."""
    owners = [base for base in cls.__mro__ if vars(base).get(name) is not None]
    interfaces = [base for base in reversed(owners) if is_interface(base)]
    return interfaces + [base for base in owners if base not in interfaces][:1]


def _verifier(name: str, methods: Sequence[Method]) -> Method:
    def verify(subject: Any, *more: Any) -> str:
        for method in methods:
            if (answer := method(subject, *map(_symbol_lookup, more))) is not None:
                return complaint(name, answer)
        return ""

    return verify


def _symbol_lookup(native: Method) -> Method:
    def lookup(symbol: Any) -> Any:
        reference = ir.FlatSymbolRefAttr.get(symbol) if isinstance(symbol, str) else symbol
        if not (
            isinstance(reference, ir.Attribute) and _lathe.satisfies(reference, ("class", "SymbolRefAttr"))
        ):
            raise UsageError("lookup() takes a symbol's name or a reference to it")
        return native(reference)

    return lookup


def _predicate(method: Method) -> Method:
    return lambda *arguments: bool(method(*arguments))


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

        return while_printing(get_names)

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
    "materialize_call_conversion": cast_maker,
    "materialize_constant": constant_maker,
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
