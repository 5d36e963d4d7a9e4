"""Makes the classes for the records of one file, or finds those that an earlier file has made."""

from __future__ import annotations

import functools
import importlib
import inspect
import re
import types
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from mlir import _mlir_libs

from ..dialect import traits
from ..dialect.definitions import MemberDefinition
from ..dialect.dialect import Dialect
from ..dialect.opaque import accept_unknown
from ..dialect.values import scratch_context
from ..support.errors import UsageError
from .fields import Argument, Fields, is_self_type
from .formats import NeedsCpp, translate_format
from .members import define
from .pieces import Source
from .records import Dump, Record
from .traits import flattened, op_traits
from .values import enumeration, identifier

_ELEMENT_TRAITS = {
    "MemRefElementTypeInterface": traits.MemRefElementTypeInterface,
    "VectorElementTypeInterface": traits.VectorElementTypeInterface,
}
_OP_METHODS = {
    "hasVerifier": ("its verifier", "it accepts", "verify_invariants"),
    "hasRegionVerifier": ("its verifier of regions", "it accepts", "verify_regions"),
    "hasFolder": ("its folder", "nothing is folded", "fold"),
    "hasCanonicalizer": ("its canonicalization", "it has no patterns", "get_canonicalization_patterns"),
    "hasCanonicalizeMethod": ("its canonicalization", "it has no patterns", "get_canonicalization_patterns"),
}


@dataclass
class Imported:
    """What is known of one dialect, from all the files that were loaded with it."""

    cls: Any
    homes: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    """The file of each definition that was loaded with it, by the names of its dialect and its record."""
    sources: dict[str, str] = field(default_factory=dict)
    classes: dict[str, Any] = field(default_factory=dict)
    """By the names of their records. An op that cannot be defined has None."""
    enums: dict[str, Any] = field(default_factory=dict)
    complete: set[str] = field(default_factory=set)
    """Those of "Operation", "Type" and "Attribute" of which a file has given all."""
    is_partial: bool = False
    unknown: dict[type, MemberDefinition] = field(default_factory=dict)
    """What stands for the types, and for the attributes, that no file has defined."""


_imported: dict[str, list[Imported]] = defaultdict(list)


@functools.cache
def _is_in_engine(name: str) -> bool:
    context = scratch_context()
    context.append_dialect_registry(_mlir_libs.get_dialect_registry())  # type: ignore[no-untyped-call]
    try:
        context.get_dialect_descriptor(name)
    except ValueError:
        return False
    return True


def definitions_in(dump: Dump) -> list[Record]:
    return [record for cls in ("Dialect", "AttrOrTypeDef", "Op") for record in dump.instances(cls)]


def dialect_of(definition: Record) -> str:
    return str((definition["opDialect"] or definition["dialect"] or definition)["name"])


def _cpp_name(record: Record) -> str:
    """The name of a record's class in C++, with its namespaces."""
    if record.is_a("Op"):
        return f"{record['cppNamespace']}::{record.name.partition('_')[2] or record.name}"
    if record.is_a("Interface"):
        return f"{record['cppNamespace']}::{record['cppInterfaceName']}"
    return str(record["cppType"])


class Importer:
    def __init__(self, dump: Dump) -> None:
        self._dump = dump
        own = (each for each in definitions_in(dump) if not _is_in_engine(dialect_of(each)))
        self._homes = {(dialect_of(each), each.name): dump.paths_of(each) for each in own}
        records = [record for record in dump.instances("Dialect") if not _is_in_engine(record["name"])]
        self.dialects = {record["name"]: self._dialect(record) for record in records}
        self._fields = Fields(self, self._shaped_types)
        self._under_way: set[Record] = set()
        self._by_cpp_name: dict[str, list[Record]] = defaultdict(list)
        for kind in ("AttrOrTypeDef", "EnumInfo", "AttrInterface", "TypeInterface", "Op"):
            for record in dump.instances(kind):
                if not record.is_a("DeclareInterfaceMethods"):
                    self._by_cpp_name[_cpp_name(record).rpartition("::")[2]].append(record)

    def _dialect(self, record: Record) -> Imported:
        """Files share a dialect's class unless a source has changed, or a definition is now in another."""
        sources = self._dump.sources
        for known in _imported[record["name"]]:
            is_unchanged = all(known.sources.get(path, new) == new for path, new in sources.items())
            has_record = (record["name"], record.name) in known.homes
            if (
                is_unchanged
                and has_record
                and all(known.homes.get(k, new) & new for k, new in self._homes.items())
            ):
                break
        else:
            name = re.sub(r"_?Dialect$|_", "", record.name) or record.name
            cls: Any = types.new_class(
                identifier(name), (Dialect,), {"name": record["name"]}, _describe(record)
            )
            cls._source = Source(record["name"], record.location)
            if record["hasConstantMaterializer"]:
                cls._source.lack(
                    "its constants", "a ConstantLike op that fits is used", "materialize_constant"
                )
            known = cls._imported = Imported(cls)
            _imported[record["name"]].append(known)
        known.sources |= sources
        known.homes |= self._homes
        return known

    def run(self) -> None:
        for record in self._dump.instances("AttrOrTypeDef"):
            self.class_of(record)
        for record in self._dump.instances("Op"):
            dialect = self.dialects.get(record["opDialect"]["name"])
            if dialect and record.name not in dialect.classes:
                self._add_op(record, dialect)
        for record in self._dump.instances("Dialect"):
            if dialect := self.dialects.get(record["name"]):
                self._finish(record, dialect)

    def _finish(self, record: Record, dialect: Imported) -> None:
        definition = dialect.cls._definition
        others = (each.cls._definition for each in self.dialects.values() if each is not dialect)
        definition.companions += [other for other in others if other not in definition.companions]
        for each in self._dump.instances("EnumInfo"):
            if each["cppNamespace"] == record["cppNamespace"] and (members := enumeration(each)):
                dialect.enums[each["className"]] = members.cls
                _publish(dialect, each["className"], members.cls)

        # C++ may define more, and so may a file that this one does not include.
        own = [each for each in self._dump.instances("AttrOrTypeDef") if each["dialect"] is record]
        if any(each["opDialect"] is record for each in self._dump.instances("Op")):
            dialect.complete.add("Operation")
        for kind, cls in (("Type", "TypeDef"), ("Attribute", "AttrDef")):
            defined = [each for each in own if each.is_a(cls) and not each.is_a("EnumAttr")]
            if (
                record[f"useDefault{kind}PrinterParser"]
                and defined
                and all(each["mnemonic"] for each in defined)
            ):
                dialect.complete.add(kind)
        settle_unknown(dialect)

    def find(self, cpp_name: str, dialect: Record | None = None) -> Record | None:
        """Returns the record of the class that `cpp_name` means in the namespace of `dialect`."""
        name = "::" + cpp_name.strip().removeprefix("::")
        known = self._by_cpp_name.get(name.rpartition("::")[2], ())
        fitting = [record for record in known if f"::{_cpp_name(record)}".endswith(name)]
        namespace = dialect["cppNamespace"] if dialect else "?"
        near = [record for record in fitting if _cpp_name(record).rpartition("::")[0] == namespace]
        builtin = [record for record in fitting if _cpp_name(record).removeprefix("::") == f"mlir{name}"]
        return next(iter(near or builtin or (fitting if len(fitting) == 1 else ())), None)

    def _find_op(self, cpp_name: str, dialect: Record) -> str | None:
        if (record := self.find(cpp_name, dialect)) and record.is_a("Op"):
            return f"{record['opDialect']['name']}.{record['opName']}"
        namespace, _, name = re.sub(r"^(::)?mlir::", "", cpp_name).rpartition("::")
        if namespace and not (namespace.isidentifier() and _is_in_engine(namespace)):
            return None
        try:
            module = importlib.import_module(f"mlir.dialects.{namespace or 'builtin'}")
        except ImportError:
            return None
        return getattr(getattr(module, name, None), "OPERATION_NAME", None)

    @functools.cache  # noqa: B019
    def _shaped_types(self) -> list[type]:
        shaped = [each for each in self._dump.instances("TypeDef") if "ShapedType" in _interfaces(each)]
        return [cls for cls in map(self.class_of, shaped) if cls]

    def class_of(self, record: Record) -> Any:
        """Returns None for a type or an attribute of MLIR's own, without a name, or that contains itself."""
        dialect = self.dialects.get(record["dialect"]["name"])
        if dialect is None or not record["mnemonic"] or record in self._under_way:
            return None
        if record.name not in dialect.classes:
            self._under_way.add(record)
            self._add_parametric(record, dialect)
            self._under_way.remove(record)
        return dialect.classes[record.name]

    def _add_parametric(self, record: Record, dialect: Imported) -> None:
        base = dialect.cls.Type if record.is_a("TypeDef") else dialect.cls.Attribute
        cls = _new_class(record["cppClassName"], base, record, dialect, record["mnemonic"])
        source = cls._source
        arguments = self._fields.of_parametric(record, cls, source)
        is_typed = any(map(is_self_type, arguments))
        cls._traits = (traits.TypedAttr,) * is_typed
        _read_syntax(record, arguments, source)
        for name in _interfaces(record):
            if name in _ELEMENT_TRAITS:
                cls._traits += (_ELEMENT_TRAITS[name],)
            elif name == "TypedAttr" and not is_typed:
                source.obstacle = "C++ computes its type"
            elif name != "TypedAttr":
                source.lack(name, "it does not have it", "get_alias" if name.startswith("OpAsm") else "")
        if source.format is None and source.obstacle is None and len(arguments) > is_typed:
            source.obstacle = "it has no format"
        if record["genVerifyDecl"]:
            source.lack(*_OP_METHODS["hasVerifier"])
        if record["genMnemonicAlias"]:
            cls.get_alias = lambda self, alias=record["mnemonic"]: alias
        define(cls)
        dialect.classes[record.name] = cls
        _publish(dialect, cls.__name__, cls)

    def _add_op(self, record: Record, dialect: Imported) -> None:
        name = _cpp_name(record).rpartition("::")[2]
        cls = _new_class(name, dialect.cls.Operation, record, dialect, record["opName"])
        source = cls._source
        arguments = self._fields.of_op(record, source)
        find_op = functools.partial(self._find_op, dialect=record["opDialect"])
        cls._traits = tuple(op_traits(record, arguments, source, find_op))
        for flag, lack in _OP_METHODS.items():
            if record[flag] and not (flag == "hasFolder" and traits.ConstantLike in cls._traits):
                source.lack(*lack)
        _read_syntax(record, arguments, source)
        try:
            define(cls)
        except UsageError as error:
            dialect.cls._source.lack(f"the op '{source.name}' ({error})", "the dialect accepts unknown ops")
            dialect.classes[record.name] = None
        else:
            dialect.classes[record.name] = cls
            _publish(dialect, cls.__name__, cls)


def settle_unknown(dialect: Imported) -> None:
    """Has the dialect accept what it does not define, of each kind of which it may have more."""
    definition = dialect.cls._definition
    closed = set() if dialect.is_partial else dialect.complete
    definition.allows_unknown_ops = "Operation" not in closed or None in dialect.classes.values()
    for base in (dialect.cls.Type, dialect.cls.Attribute):
        if base not in dialect.unknown:
            dialect.unknown[base] = accept_unknown(base)._definition
        definition.members = [member for member in definition.members if member is not dialect.unknown[base]]
        if base.__name__ not in closed:
            definition.members.append(dialect.unknown[base])


def _interfaces(record: Record) -> list[str]:
    return [each["cppInterfaceName"] or each["trait"] or each.name for each in flattened(record["traits"])]


def _describe(record: Record) -> Any:
    parts = (inspect.cleandoc(record[key] or "") for key in ("summary", "description"))
    return lambda namespace: namespace.update(
        __doc__="\n\n".join(filter(None, parts)), __module__=__package__
    )


def _new_class(name: str, base: type, record: Record, dialect: Imported, mnemonic: str) -> Any:
    cls: Any = types.new_class(identifier(name), (base,), {}, _describe(record))
    cls.__qualname__ = f"{dialect.cls.__name__}.{cls.__name__}"
    cls._source = Source(f"{dialect.cls.DIALECT_NAMESPACE}.{mnemonic}", record.location)
    return cls


def _publish(dialect: Imported, name: str, member: type) -> None:
    while getattr(dialect.cls, name, member) is not member:
        name += "_"
    setattr(dialect.cls, name, member)


def _read_syntax(record: Record, arguments: list[Argument], source: Source) -> None:
    source.fields = tuple(argument.field for argument in arguments)
    if record["hasCustomAssemblyFormat"]:
        source.obstacle = "C++ parses and prints it"
    elif record["assemblyFormat"] is not None:
        try:
            source.format = translate_format(record["assemblyFormat"], arguments, is_op=record.is_a("Op"))
        except NeedsCpp as reason:
            source.obstacle = str(reason)
