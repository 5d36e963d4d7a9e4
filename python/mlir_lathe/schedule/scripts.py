"""Finds the op at which a schedule starts, in a copy of its script."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias

from mlir import ir
from mlir.dialects.transform import interpreter

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import first_error, ops_under, text_of, top_of

Script: TypeAlias = "ir.Module | ir.OpView | ir.Operation | str | os.PathLike[str]"


class Copy(NamedTuple):
    """A copy of all the IR around an op, which lives as long as this does."""

    top: ir.Operation
    op: ir.Operation


def copy_around(op: ir.Operation) -> Copy:
    top = top_of(op)
    copy = top.clone(False).operation
    return Copy(copy, copy if top == op else ops_under(copy)[ops_under(top).index(op)])


def _read(script: Script, context: ir.Context) -> Copy:
    if isinstance(script, ir.Module | ir.OpView | ir.Operation):
        if _lathe.context_of(script) is not context:
            raise UsageError("the script belongs to another context than the payload")
        return copy_around(script.operation)
    if not isinstance(script, str | os.PathLike):
        raise UsageError(f"a script is a module, a transform op, its text or a pathlib.Path, not {script!r}")
    name = "<schedule>" if isinstance(script, str) else os.fspath(script)
    try:
        text = script if isinstance(script, str) else Path(script).read_text("utf-8-sig")
        top = ir.Operation.parse(text, source_name=name, context=context).operation
    except (OSError, UnicodeError) as error:
        raise UsageError(
            f"cannot read the script {name}: {getattr(error, 'strerror', 'it is not text')}"
        ) from None
    except ir.MLIRError as error:
        hint = "; pass a file as a pathlib.Path" * (isinstance(script, str) and script.endswith(".mlir"))
        raise UsageError(f"cannot read the script: {first_error(error)}{hint}") from None
    return Copy(top, top)


def _locate(script: ir.Operation) -> None:
    """Gives the ops that builders have left without a place their line in the printed script."""
    ops = ops_under(script)
    unplaced = [not _lathe.describe_location(op.location) and op.name != "builtin.module" for op in ops]
    if any(unplaced):
        twin = ir.Operation.parse(str(script), source_name="<schedule>", context=script.context)
        for op, is_unplaced, placed in zip(ops, unplaced, ops_under(twin.operation), strict=True):
            if is_unplaced:
                op.location = placed.location


def _sequences(script: ir.Operation) -> dict[str, ir.Operation]:
    found = (op for op in ops_under(script) if op.name == "transform.named_sequence")
    return {text_of(op, "sym_name"): op for op in reversed(list(found))}


def _verified(script: Copy) -> Copy:
    try:
        script.top.verify()
    except ir.MLIRError as error:
        raise UsageError(f"the script is invalid: {first_error(error)}") from None
    _locate(script.top)
    return script


def load_script(
    payload: ir.Operation, script: Script | None, entry_point: str, libraries: Iterable[Script]
) -> Copy:
    """Its `op` is the entry. Without `script` that is in the payload's module or the preloaded library."""
    context = payload.context
    if isinstance(libraries, str | os.PathLike) or not isinstance(libraries, Iterable):
        raise UsageError(f"libraries must be a list of scripts, not {libraries!r}")
    libraries = list(libraries)
    if script is None:
        script, preloaded = top_of(payload), _lathe.transform_library(context)
        if preloaded is not None and entry_point not in _sequences(script):
            script = preloaded
        elif preloaded is not None:
            libraries.append(preloaded)
    top, entry = _verified(_read(script, context))
    if not _lathe.has_interface(entry, "TransformOpInterface"):
        sequences = _sequences(entry)
        if entry_point not in sequences:
            others = f"; it has {', '.join(f'@{name}' for name in sorted(sequences))}" if sequences else ""
            raise UsageError(f"the script has no transform.named_sequence @{entry_point}{others}")
        entry = sequences[entry_point]
    if not entry.regions or not entry.regions[0].blocks or len(entry.regions[0].blocks[0].arguments) != 1:
        raise UsageError(
            f"a schedule starts at an op whose body takes just the payload, unlike '{entry.name}'"
        )
    for library in libraries:
        module = _verified(_read(library, context))
        if entry.parent is None or module.op.name != "builtin.module":
            raise UsageError("to be linked, the script and each library must be a module")
        try:
            interpreter.copy_symbols_and_merge_into(entry.parent, module.op)  # type: ignore[no-untyped-call]
        except ValueError as error:
            raise UsageError(
                f"cannot link a library into the script: {' '.join(str(error).split())}"
            ) from None
    return Copy(top, entry)
