"""The options of a pass, which are the parameters of its function."""

import enum
import inspect
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from ..support.errors import UsageError

_REQUIRED = inspect.Parameter.empty
_SUPPORTED = "bool, int, float, str, a Literal, an Enum, a list of one of those, or one of those | None"


@dataclass(frozen=True)
class _Scalar:
    """A type that an option, or an element of one, can have."""

    name: str
    parse: Callable[[str], object]
    """Raises `ValueError` or `KeyError` if the text is wrong."""
    format: Callable[[Any], str] = str


def _parse_int(text: str) -> int:
    return int(text) if text.isdecimal() else int(text, 0)


def _choice(values: Mapping[str, object]) -> _Scalar:
    return _Scalar("|".join(values), values.__getitem__, {v: k for k, v in values.items()}.__getitem__)


# A name without a value means true, as for MLIR's own passes.
_TRUTH = {"": True, "true": True, "1": True, "false": False, "0": False}
_SCALARS: dict[object, _Scalar] = {
    bool: _Scalar("bool", lambda text: _TRUTH[text.lower()], lambda value: str(value).lower()),
    int: _Scalar("int", _parse_int),
    float: _Scalar("float", float),
    str: _Scalar("string", str),
}


@dataclass(frozen=True)
class PassOption:
    parameter: str
    scalar: _Scalar
    container: type | None
    """What holds the elements of a list option."""
    default: object
    description: str

    @property
    def name(self) -> str:
        return _dashed(self.parameter)

    def default_texts(self) -> list[str]:
        """Returns the default as MLIR holds it. No text stands for no value."""
        if self.default is None or self.default is _REQUIRED:
            return [] if self.container else [""]
        elements: Any = self.default if self.container else [self.default]
        return [self.scalar.format(element) for element in elements]

    def parse(self, texts: Sequence[str]) -> object:
        if not any(texts) and self.default is _REQUIRED:
            raise UsageError(f"option '{self.name}' needs a value: {self.name}=<{self.scalar.name}>")
        if not any(texts) and self.default is None:
            return None
        values = [self._parse_element(text) for text in texts]
        return self.container(values) if self.container else values[0]

    def _parse_element(self, text: str) -> object:
        try:
            return self.scalar.parse(text)
        except (KeyError, ValueError):
            raise UsageError(f"option '{self.name}' takes <{self.scalar.name}>, not '{text}'") from None


def options_of(function: Callable[..., object]) -> list[PassOption]:
    """Returns an option for each parameter after the first, which takes the op."""
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters or parameters[0].kind in (
        inspect.Parameter.KEYWORD_ONLY,
        inspect.Parameter.VAR_KEYWORD,
    ):
        raise UsageError("its function must take the op as the first argument")
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    return [_option_for(parameter, scope) for parameter in parameters[1:]]


def _option_for(parameter: inspect.Parameter, scope: dict[str, Any]) -> PassOption:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise UsageError(f"'{parameter}' cannot be an option, which is passed by keyword")
    hint, description = _hint_of(parameter, scope), ""
    if typing.get_origin(hint) is Annotated:
        hint, *extras = typing.get_args(hint)
        description = next((extra for extra in extras if isinstance(extra, str)), "")
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        members = [member for member in typing.get_args(hint) if member is not types.NoneType]
        hint = members[0] if len(members) == 1 else hint

    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    container = None
    if origin in (list, Sequence) or (origin is tuple and arguments[1:] == (...,)):
        container, hint = tuple if origin is tuple else list, arguments[0]
    scalar = _scalar_for(hint)
    if scalar is None:
        raise UsageError(f"option '{parameter.name}' must be annotated as {_SUPPORTED}")
    if hint is bool and not container and not isinstance(parameter.default, bool):
        raise UsageError(f"option '{parameter.name}' needs True or False as its default")

    option = PassOption(parameter.name, scalar, container, parameter.default, description)
    _check_default(option)
    return option


def _hint_of(parameter: inspect.Parameter, scope: dict[str, Any]) -> Any:
    if parameter.annotation is parameter.empty:
        return type(parameter.default)
    if not isinstance(parameter.annotation, str):
        return parameter.annotation
    # One at a time, because the op's annotation may name what is imported only for a type checker.
    try:
        return eval(parameter.annotation, scope)
    except NameError as error:
        raise UsageError(f"cannot resolve the type of option '{parameter.name}': {error}") from None


def _scalar_for(hint: Any) -> _Scalar | None:
    if typing.get_origin(hint) is Literal:
        return _choice({str(value): value for value in typing.get_args(hint)})
    if isinstance(hint, enum.EnumMeta):
        members: Mapping[str, object] = hint.__members__
        return _choice({_dashed(name.lower()): value for name, value in members.items()})
    return _SCALARS.get(hint)


def _check_default(option: PassOption) -> None:
    if option.default is _REQUIRED:
        return
    try:
        option.parse(option.default_texts())
        fits = not (option.container and isinstance(option.default, str))
    except (KeyError, TypeError, UsageError):
        fits = False
    if not fits:
        raise UsageError(
            f"the default of option '{option.parameter}', {option.default!r}, is not of its type"
        )


def _dashed(name: str) -> str:
    return name.strip("_").replace("_", "-")
