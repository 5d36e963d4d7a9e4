"""Makes the fields of an op from its arguments, and those of a type or an attribute from its parameters."""

from __future__ import annotations

import dataclasses
import functools
import keyword
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from mlir import ir

from ..dialect import operation, parametric
from ..dialect.annotations import checked_default
from ..dialect.constraints import (
    AnyOf,
    ArrayOf,
    Constraint,
    DenseList,
    EnumAttribute,
    Enumeration,
    ExactType,
    OfClass,
    PlainValue,
    Refined,
    WithInnerType,
)
from ..dialect.fields import Arity, Field, Kind, of_kind
from ..dialect.values import scratch_context
from ..support.errors import UsageError
from .pieces import Source
from .predicates import ANYTHING, Predicates, builtin_class
from .records import Record
from .values import DENSE_ARRAYS, default_value, enumeration, identifier, is_absence

_ANY_ATTRIBUTE, _ANY_TYPE = OfClass(ir.Attribute), OfClass(ir.Type)
_BOOLEAN = PlainValue(OfClass(ir.BoolAttr), _ANY_TYPE, "a boolean")
_STRING = PlainValue(OfClass(ir.StringAttr), _ANY_TYPE, "a string")
_INTEGER_TYPES = r"(u?)int(8|16|32|64)_t|(u)nsigned(?: int)?|(size_t)|int|long"
_INTERFACES = ("MemRefLayoutAttrInterface", "TypedAttr")


class Classes(Protocol):
    """Gives the classes of a file's types and attributes, which are made when they are first asked for."""

    def class_of(self, record: Record) -> Any: ...

    def find(self, cpp_name: str, dialect: Record | None = None) -> Record | None: ...


@dataclass
class Argument:
    """A field, with what its record says besides."""

    field: Field
    record: Record | None
    ods_name: str
    decorators: list[Record] = dataclasses.field(default_factory=list)
    is_writable: bool = True
    """Whether a format can have it without the help of C++."""


def _number(cls: type, type: str) -> Constraint:
    return PlainValue(
        OfClass(cls), ExactType(type), f"{'an integer' if cls is ir.IntegerAttr else 'a float'}"
    )


def _type_of(inner: Constraint) -> Constraint:
    return PlainValue(OfClass(ir.TypeAttr), inner, str(inner))


def _layers(record: Record | None, link: str) -> Iterator[Record]:
    """Yields `record`, and what it makes optional, confines or gives a default."""
    while record is not None:
        yield record
        record = record[link]


def _is_comma_separated(enum: Record) -> bool:
    return "," in (enum["separator"] or "")


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


class Fields:
    def __init__(self, classes: Classes, own_shaped_types: Callable[[], list[type]]) -> None:
        self._classes, self._own_shaped_types = classes, own_shaped_types
        self._predicates = Predicates(self._find_class)
        self._of_types: dict[Record, Constraint] = {}

    def _find_class(self, cpp_name: str) -> type | None:
        record = self._classes.find(cpp_name)
        cls: type | None = self._classes.class_of(record) if record and record.is_a("AttrOrTypeDef") else None
        return cls

    @functools.cached_property
    def _scratch(self) -> ir.Context:
        return scratch_context()

    # Ops

    def of_op(self, op: Record, source: Source) -> list[Argument]:
        arguments: list[Argument] = []
        for key in ("arguments", "results", "regions", "successors"):
            for record, name in op[key] or ():
                decorators = (record["decorators"] or []) if record.is_a("OpVariable") else []
                record = record["constraint"] if record.is_a("OpVariable") else record
                if record.is_a("DerivedAttr"):
                    source.lack(f"the derived attribute '{name}'", "it has no accessor", name)
                    continue
                argument = self._argument(key, record, name or "", source)
                argument.decorators = decorators
                arguments.append(argument)
        _name_fields(arguments)
        return arguments

    def _argument(self, key: str, record: Record, name: str, source: Source) -> Argument:
        if key in ("regions", "successors"):
            is_variadic = record.is_a("VariadicRegion", "VariadicSuccessor")
            kind = Kind.REGION if key == "regions" else Kind.SUCCESSOR
            return Argument(
                Field(name, kind, Arity.VARIADIC if is_variadic else Arity.SINGLE, _ANY_TYPE), record, name
            )
        if record.is_a("Property"):
            return self._property(record, name, source)
        condition, is_exact = self._predicates.translate(record["predicate"])
        if not is_exact:
            source.lack(f"a constraint on '{name or 'a result'}'", "it accepts more")
        if record.is_a("AttrConstraint"):
            return self._attribute(record, name, source)
        arity = Arity.VARIADIC if record.is_a("Variadic") else Arity.SINGLE
        arity = Arity.OPTIONAL if record.is_a("Optional") else arity
        # MLIR does not know here that an imported type is shaped, nor what its elements are.
        if not (condition.exact_type or isinstance(condition, OfClass)) and (
            shaped := self._own_shaped_types()
        ):
            condition = AnyOf((condition, *map(OfClass, shaped)))
        summary = (record["baseType"] if arity is Arity.VARIADIC else record)["summary"]
        refined = Refined(_ANY_TYPE if condition == ANYTHING else condition, summary or str(condition))
        constraint = self._of_types.setdefault(record, refined)
        return Argument(
            Field(name, Kind.RESULT if key == "results" else Kind.OPERAND, arity, constraint), record, name
        )

    def _attribute(self, record: Record, name: str, source: Source) -> Argument:
        constraint = self._attribute_constraint(record)
        field = Field(
            name, Kind.ATTRIBUTE, Arity.OPTIONAL if record["isOptional"] else Arity.SINGLE, constraint
        )
        if field.is_flag:
            field = dataclasses.replace(field, arity=Arity.OPTIONAL)
        elif record["defaultValue"]:
            field = self._with_default(field, record["defaultValue"], source)
        # ODS leaves out the name of every dense array, and we can do so only for two of them.
        cls = constraint.only_class
        is_writable = cls not in DENSE_ARRAYS or cls in (ir.DenseI32ArrayAttr, ir.DenseI64ArrayAttr)
        for layer in _layers(record, "baseAttr"):
            if layer.is_a("EnumInfo") and (
                _is_comma_separated(layer) or not isinstance(constraint, Enumeration)
            ):
                is_writable = False
        return Argument(field, record, name, is_writable=is_writable)

    def _attribute_constraint(self, record: Record) -> Constraint:
        *_, core = _layers(record, "baseAttr")
        base = self._conversion(core)
        if isinstance(base, (Enumeration, EnumAttribute)):
            return base
        condition = self._predicates.translate(record["predicate"]).constraint
        return Refined(
            base, record["summary"] or str(base), None if condition in (base, ANYTHING) else condition
        )

    def _conversion(self, record: Record) -> Constraint:
        """Returns a constraint for how the accessor gives the attribute, and how the builder makes it."""
        if record.is_a("EnumInfo") and (members := enumeration(record)):
            return members
        if record.is_a("AttrDef") and (cls := self._classes.class_of(record)):
            is_enum = record.is_a("EnumAttr") and isinstance(cls._fields[0].constraint, Enumeration)
            return EnumAttribute(cls) if is_enum else OfClass(cls)
        if record.is_a("TypedArrayAttrBase"):
            return ArrayOf(self._attribute_constraint(record["elementAttr"]))
        if record.is_a("AnyAttrOf"):
            return AnyOf(tuple(map(self._attribute_constraint, record["allowedAttributes"])))
        stored = builtin_class(record["storageType"] or "") or _ANY_ATTRIBUTE
        cls = stored.only_class
        if cls in (ir.IntegerAttr, ir.FloatAttr) and record["valueType"]:
            exact = self._predicates.translate(record["valueType"]["predicate"]).constraint.exact_type
            return _number(cls, exact) if exact else stored
        if cls is ir.TypeAttr and builtin_class(record["returnType"]) == OfClass(ir.FunctionType):
            return WithInnerType(stored, OfClass(ir.FunctionType))
        plain: dict[object, Constraint] = {ir.BoolAttr: _BOOLEAN, ir.StringAttr: _STRING}
        return DenseList(cls) if cls in DENSE_ARRAYS else plain.get(cls, stored)

    def _with_default(self, field: Field, code: str, source: Source) -> Field:
        """MLIR writes the default of an attribute into the op, unless the attribute is also optional."""
        value = default_value(code, field.constraint)
        try:
            if not any(hasattr(cls, "_dialect") for cls in field.constraint.classes()):
                checked_default(dataclasses.replace(field, default=value), self._scratch)
        except UsageError:
            value = None
        if value is None:
            if not is_absence(code):
                source.lack(f"the default of '{field.name}'", "the accessor gives None in its place")
            return dataclasses.replace(field, arity=Arity.OPTIONAL)
        return dataclasses.replace(field, **{"default" if field.is_single else "fallback": value})

    def _property(self, record: Record, name: str, source: Source) -> Argument:
        """A native property becomes the attribute that stands for it in the generic form."""
        *_, core = _layers(record, "baseProperty")
        if core.is_a("_cls_UnitProp") and "optional" not in record["storageType"]:
            either = AnyOf((OfClass(ir.UnitAttr), OfClass(ir.BoolAttr)))
            flag = Field(name, Kind.ATTRIBUTE, Arity.OPTIONAL, _Flag(either, "a flag"), default=_unset)
            return Argument(flag, record, name)
        constraint = _property_constraint(record["storageType"], is_dense=core.is_a("IntArrayProp"))
        if core.is_a("EnumProp") and not (core["storeInCustomAttribute"] or core["mnemonic"]):
            constraint = None if _is_comma_separated(core["enum"]) else enumeration(core["enum"])
        if any(layer.is_a("OptionalProp") for layer in _layers(record, "baseProperty")) or constraint is None:
            source.lack(f"the property '{name}'", "it is any attribute")
            field = Field(name, Kind.ATTRIBUTE, Arity.OPTIONAL, _ANY_ATTRIBUTE)
            return Argument(field, record, name, is_writable=False)
        if self._predicates.translate(record["predicate"]) != (ANYTHING, True):
            source.lack(f"a constraint on '{name}'", "it accepts more")
        field = Field(name, Kind.ATTRIBUTE, Arity.SINGLE, constraint)
        code = record["defaultValue"]
        return Argument(self._with_default(field, code, source) if code else field, record, name)

    # Types and attributes

    def of_parametric(self, definition: Record, cls: type, source: Source) -> list[Argument]:
        arguments = [
            self._parameter(definition, each, name, source) for each, name in definition["parameters"] or ()
        ]
        arguments.sort(key=is_self_type)
        for index, argument in enumerate(arguments):
            name = "type" if is_self_type(argument) else identifier(snake_case(argument.ods_name))
            while parametric.is_reserved(name, cls) or name in (
                each.field.name for each in arguments[:index]
            ):
                name += "_"
            argument.field = dataclasses.replace(
                argument.field, name=name, ir_name=argument.ods_name, index=index
            )
        return arguments

    def _parameter(self, owner: Record, parameter: Record | str, name: str, source: Source) -> Argument:
        record = parameter if isinstance(parameter, Record) else None
        cpp_type = str((record["cppType"] or record["storageType"]) if record else parameter)
        optional = re.fullmatch(r"\s*(?:::)?std::optional<(.*)>\s*", cpp_type)
        constraint = self._of_cpp_type(optional[1] if optional else cpp_type, owner["dialect"])
        is_writable = constraint is not None
        if record and (record["parser"] or record["printer"]):
            is_writable &= record.is_a("EnumParameter") or (
                record.is_a("StringRefParameter") and not record["parser"]
            )
        field = Field(name, Kind.ATTRIBUTE, Arity.SINGLE, constraint or _ANY_ATTRIBUTE)
        if record and record.is_a("AttributeSelfTypeParameter"):
            field = dataclasses.replace(field, constraint=_type_of(_ANY_TYPE), default=ir.NoneType.get)
        elif record and record.is_a("AttrOrTypeParameter") and record["defaultValue"]:
            is_optional = optional and is_absence(record["defaultValue"])
            field = self._with_default(
                field, "std::nullopt" if is_optional else record["defaultValue"], source
            )
        return Argument(field, record, name, is_writable=is_writable)

    def _of_cpp_type(self, cpp_type: str, dialect: Record) -> Constraint | None:
        name = re.sub(
            r"^(::)?(llvm|std|mlir)::(?=ArrayRef|SmallVector|String|string|u?int)", "", cpp_type.strip()
        )
        if array := re.fullmatch(r"(?:ArrayRef|SmallVector)<(.*)>", name):
            element = self._of_cpp_type(array[1], dialect)
            return None if element is None or isinstance(element, ArrayOf) else ArrayOf(element)
        if integer := re.fullmatch(_INTEGER_TYPES, name):
            return _number(ir.IntegerAttr, "ui64" if integer[1] or integer[3] or integer[4] else "i64")
        if name in ("float", "double"):
            return _number(ir.FloatAttr, "f32" if name == "float" else "f64")
        if name in ("bool", "StringRef", "string"):
            return _BOOLEAN if name == "bool" else _STRING
        record = self._classes.find(name, dialect)
        if record and record.is_a("EnumInfo"):
            return None if _is_comma_separated(record) else enumeration(record)
        if record and record.is_a("Interface"):
            return _type_of(_ANY_TYPE) if record.is_a("TypeInterface") else _ANY_ATTRIBUTE
        cls = self._classes.class_of(record) if record else None
        constraint = OfClass(cls) if cls else builtin_class(name)
        if constraint is None:
            return _ANY_ATTRIBUTE if name.rpartition("::")[2] in _INTERFACES else None
        if constraint.only_class in DENSE_ARRAYS:
            has_syntax = constraint.only_class in (ir.DenseI32ArrayAttr, ir.DenseI64ArrayAttr)
            return DenseList(constraint.only_class) if has_syntax else None
        return _type_of(constraint) if name.endswith("Type") else constraint


def is_self_type(argument: Argument) -> bool:
    return argument.record is not None and argument.record.is_a("AttributeSelfTypeParameter")


class _Flag(Refined):
    """A `UnitProp`, which is `false` where a unit attribute would be absent."""

    @property
    def only_class(self) -> type:
        return ir.UnitAttr

    def _convert(self, value: Any, context: ir.Context, type: ir.Type | None) -> ir.Attribute:
        return ir.UnitAttr.get(context)


def _unset() -> ir.Attribute:
    return ir.BoolAttr.get(False)


def _property_constraint(storage: str, *, is_dense: bool = False) -> Constraint | None:
    if array := re.fullmatch(r"::llvm::SmallVector<(.*)>", storage):
        if is_dense:
            dense = {"int32_t": ir.DenseI32ArrayAttr, "int64_t": ir.DenseI64ArrayAttr}.get(array[1])
            return DenseList(dense) if dense else None
        # In a format, the elements of another array would be written with their types.
        element = _property_constraint(array[1]) if array[1] in ("int64_t", "bool", "std::string") else None
        return ArrayOf(element) if element else None
    if integer := re.fullmatch(r"u?int(8|16|32|64)_t", storage):
        return _number(ir.IntegerAttr, f"i{integer[1]}")
    return {"bool": _BOOLEAN, "std::string": _STRING}.get(storage)


def _name_fields(arguments: list[Argument]) -> None:
    """Numbers the fields, and gives each a name that Python allows and that an op does not use already."""
    fields = [argument.field for argument in arguments]
    taken = {"loc", "ip", "self", *(f"num_{field.name}" for field in of_kind(fields, Kind.REGION))}
    for position, argument in enumerate(arguments):
        field, peers = argument.field, of_kind(fields, argument.field.kind)
        index = len(of_kind(fields[:position], field.kind))
        if not field.name and len(peers) == 1:
            name = f"{field.kind}{'s' * (field.arity is Arity.VARIADIC)}"
        else:
            name = identifier(field.name) if field.name else f"{field.kind}{index}"
        others = taken | {each.name for each in fields if each is not field}
        fields[position] = dataclasses.replace(field, name=name, ir_name=field.name or None, index=index)
        while name in others or keyword.iskeyword(name) or operation.is_reserved(fields[position], fields):
            name += "_"
            fields[position] = dataclasses.replace(fields[position], name=name)
        argument.field = fields[position]
