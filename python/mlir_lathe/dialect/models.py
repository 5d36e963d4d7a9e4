"""Interfaces that ask Python, and so can be given to any op, whoever defines it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from mlir import ir

from .. import _lathe
from ..report.observe import driver_listener
from ..support.errors import UsageError
from ..support.lending import LentClass
from .definitions import require_idle
from .fields import Field, blame
from .spelling import check_spelling, takes
from .traits import Trait, TraitSet, op_names

Method = Callable[..., Any]


@dataclass(frozen=True)
class Attachment:
    """One interface of one op, as the extension takes it. It belongs to no context."""

    interface: str
    cls: type
    """Where the user's methods are."""
    hooks: Mapping[str, Method]
    """Under the names that the model in cpp/engine/interfaces asks for."""
    dialects: Sequence[str] = ()
    """Those whose ops the hooks build. A pass is too late to load them."""

    def load(self, op_name: str, context: ir.Context) -> None:
        require_idle(context, "attach an interface: do that")
        for dialect in self.dialects:
            context.get_dialect_descriptor(dialect)
        _lathe.attach_interface(context, op_name, self.interface, LentClass(self.cls, self.hooks))
        _lathe.keep_single_threaded(context, op_name)


class _OnClassOrInstance:
    """A method that makes an instance without arguments if it is called on the class."""

    def __init__(self, method: Method) -> None:
        self._method = method

    def __get__(self, instance: object, owner: type) -> Callable[..., None]:
        return functools.wraps(self._method)(functools.partial(self._method, instance or owner()))


class Model(Trait):
    """An interface whose methods are those of the op's class, or static ones of a subclass of this."""

    METHODS: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The arguments of each, after the op."""
    DIALECTS: ClassVar[Sequence[str]] = ()

    def add_to(self, traits: TraitSet, fields: Sequence[Field]) -> None:
        traits.models.append(self)

    @classmethod
    def is_on(cls, op: ir.OpView | ir.Operation, names: Sequence[str]) -> bool:
        return _lathe.has_interface(op, names[0])

    def hooks(self, methods: Mapping[str, Method]) -> Mapping[str, Method]:
        """Makes what the extension calls of the methods that the user has defined."""
        raise NotImplementedError

    def check_class(self, methods: Mapping[str, Method], fields: Sequence[Field], traits: TraitSet) -> None:
        """Refuses the class of an op that lists the interface among its traits and does not suit it."""

    def attachments(self, op_class: type | None, methods: Mapping[str, Method]) -> list[Attachment]:
        name, cls = self.native_names[0], op_class or type(self)
        return [Attachment(name, cls, self.hooks(methods), self.DIALECTS)]

    def find_methods(self, op_class: type | None) -> dict[str, Method]:
        """Each takes the op first. The extension's own classes have no such methods."""
        table = {name: ("op", *arguments) for name, arguments in self.METHODS.items()}
        owners = [owner for owner in (op_class, type(self)) if owner is not None]
        methods = {name: found for owner in owners for name in table if (found := getattr(owner, name, None))}
        for name, method in methods.items():
            if not takes(method, table[name]):
                raise UsageError(f"{name}() must take ({', '.join(('self', *self.METHODS[name]))})")
        for owner in owners:
            if not owner.__module__.startswith("mlir_lathe."):
                check_spelling(owner, table)
        return methods

    def required(self, methods: Mapping[str, Method], name: str) -> Method:
        if name not in methods:
            raise UsageError(f"define {name}({', '.join(('self', *self.METHODS[name]))})")
        return methods[name]

    @_OnClassOrInstance
    def attach(self, op: type | str, context: ir.Context | type | None = None) -> None:
        """Gives the interface to an op of any dialect, given by class or by name.

        `context` may be a class of a Python dialect, which stands for each context that it is loaded into.
        By default it is the dialect of `op` if that is such a class, and else the current context.
        """
        (name,) = op_names([op])
        definition = getattr(op, "_op_definition", None)
        op_class = op if definition and isinstance(op, type) else None
        with blame(repr(self)):
            methods = self.find_methods(op_class)
            self.hooks(methods)  # What is missing is refused now, and not when a dialect is loaded.

        def extend(context: ir.Context) -> None:
            for attachment in self.attachments(_lathe.loaded_op(context, name), methods):
                attachment.load(name, context)

        if context is None and definition is None:
            context = ir.Context.current
        if isinstance(context, ir.Context):
            return extend(context)
        dialect = (
            definition.dialect if context is None and definition else getattr(context, "_definition", None)
        )
        if dialect is None:
            raise UsageError(f"to attach to '{name}', pass a context or a dialect's class, not {context!r}")
        dialect.extensions.append(extend)
        current = ir.Context.current
        if current is not None and _lathe.loaded_dialect(current, dialect.name) is dialect.cls:
            dialect.load(current)
            extend(current)


def claiming(interface: str, hook: Method, describe: Callable[..., str | None]) -> Method:
    """Tells whoever looks for a culprit of each answer of `hook` that MLIR takes on trust.

    `describe` gets the answer and the arguments, and words it as what the op does, or returns None.
    """

    def ask(*arguments: Any) -> Any:
        answer = hook(*arguments)
        listener = driver_listener.get()
        if listener and (claim := describe(answer, *arguments)):
            op = next(each for each in arguments if isinstance(each, ir.OpView))
            listener.interface_claims(f"the {interface} of '{op.operation.name}' {claim}")
        return answer

    return ask


def as_list(answer: Any) -> list[Any]:
    """What a method has returned as one thing or several."""
    is_several = isinstance(answer, (list, tuple, range, ir.OpOperandList, ir.OpResultList))
    return list(answer) if is_several else [answer]
