"""Gives a lowered function an entry that takes one pointer, to a *frame*.

The frame holds the arguments and then the results, without padding: a number as NumPy stores it, a vector as
a row-major array, and a buffer as its descriptor. So Python need know nothing of the C calling convention.
"""

from collections.abc import Iterator, Sequence
from itertools import count

from mlir import ir
from mlir.dialects import llvm

from ..support.errors import UsageError
from ..support.parsing import parse_unverified
from ..support.walking import symbols_of, text_of
from .escape import JUMP_BYTES
from .signature import Signature, parse_llvm_type, types_of

Path = tuple[int, ...]

ENTRY = "lathe.entry."
"""How the name of an entry begins."""

_NUMBERS = count()
_LEAVES = (ir.IntegerType, ir.FloatType, ir.VectorType, llvm.PointerType)  # type: ignore[attr-defined]
_CATCH = f"""
%jump = llvm.getelementptr %frame[{-JUMP_BYTES}] : (!llvm.ptr) -> !llvm.ptr, i8
%jumped = llvm.call @_setjmp(%jump) : (!llvm.ptr) -> i32
%failed = llvm.trunc %jumped : i32 to i1
llvm.cond_br %failed, ^failed, ^begin
^failed: llvm.return
^begin:"""


def leaves_of(type: ir.Type) -> tuple[tuple[Path, ir.Type], ...]:
    """The numbers, pointers and vectors in a type of the `llvm` dialect, each with its position."""
    if isinstance(type, _LEAVES):  # To print a type is slow.
        return (((), type),)
    if isinstance(type, llvm.StructType):  # type: ignore[attr-defined]
        members = list(type.body)
    elif (text := str(type)).startswith("!llvm.array<"):
        size, _, element = text.removeprefix("!llvm.array<")[:-1].partition(" x ")
        members = [parse_llvm_type(element, type.context)] * int(size)
    else:
        return (((), type),)
    return tuple(
        ((index, *path), leaf) for index, member in enumerate(members) for path, leaf in leaves_of(member)
    )


def lanes_of(type: ir.Type) -> tuple[int | None, ir.Type]:
    """The length of a vector, or None for a scalar, and the type of each."""
    return (type.shape[0], type.element_type) if isinstance(type, ir.VectorType) else (None, type)


def bytes_of(scalar: ir.Type) -> int:
    bits = scalar.width if isinstance(scalar, ir.IntegerType | ir.FloatType) else 64
    return 1 << (max(bits - 1, 0) // 8).bit_length()


def add_entry(function: ir.Operation, signature: Signature, catches: bool = False) -> str:
    """Adds the entry of an `llvm.func` to its module, and returns the entry's name.

    If it `catches`, a jump to the `jmp_buf` before the frame returns from it.
    """
    name, writer = text_of(function, "sym_name"), _Writer()
    writer.lines += [_CATCH] if catches else []
    arguments, results = types_of(function)
    values = ", ".join([writer.read(type) for type in arguments])
    after_arguments = writer.offset
    hint = "{no_inline}" if catches else ""  # LLVM keeps less in registers in a function that calls `setjmp`.
    call = f"llvm.call {ir.FlatSymbolRefAttr.get(name)}({values}) {hint} : ({', '.join(map(str, arguments))})"
    if results:
        writer.write(writer.define(f"{call} -> {results[0]}"), results[0])
    else:
        writer.lines.append(f"{call} -> ()")
    _check_frame(name, signature, after_arguments, writer.offset)

    entry = f"{ENTRY}{next(_NUMBERS)}"
    text = "\n".join([f"llvm.func @{entry}(%frame: !llvm.ptr) {{", *writer.lines, "llvm.return }"])
    parsed = parse_unverified(text, context=function.context)
    parsed.body.operations[0].move_after(function)
    return entry


def add_exit(
    module: ir.Operation,
    name: str,
    types: tuple[Sequence[ir.Type], Sequence[ir.Type]],
    signature: Signature,
    hook: str,
    number: int,
) -> None:
    """Adds the reverse of an entry: a function that hands its arguments to `hook(number, frame)`."""
    (arguments, results), writer = types, _Writer()
    for index, type in enumerate(arguments):
        writer.write(f"%argument{index}", type)
    after_arguments = writer.offset
    writer.lines.append(f"llvm.call @{hook}(%number, %frame) : (i64, !llvm.ptr) -> ()")
    returned = f"{writer.read(results[0])} : {results[0]}" if results else ""
    _check_frame(name, signature, after_arguments, writer.offset)
    listed = ", ".join(f"%argument{index}: {type}" for index, type in enumerate(arguments))
    lines = [
        f"llvm.func {ir.FlatSymbolRefAttr.get(name)}({listed}) {f'-> {results[0]}' if results else ''} {{",
        f"%number = llvm.mlir.constant({number} : i64) : i64",
        f"%size = llvm.mlir.constant({writer.offset} : i64) : i64",
        "%frame = llvm.alloca %size x !llvm.array<1 x i8> : (i64) -> !llvm.ptr",
        *writer.lines,
        f"llvm.return {returned} }}",
        *([] if hook in dict(symbols_of(module)) else [f"llvm.func @{hook}(i64, !llvm.ptr)"]),
    ]
    parsed = parse_unverified("\n".join(lines), context=module.context)
    for op in list(parsed.body):
        module.regions[0].blocks[0].append(op)


def _check_frame(name: str, signature: Signature, after_arguments: int, end: int) -> None:
    sizes = [sum(parameter.size for parameter in parameters) for parameters in signature]
    if sizes != [after_arguments, end - after_arguments]:
        raise UsageError(
            f"cannot call @{name}: it was lowered with another calling convention than the default"
        )


class _Writer:
    """Writes the ops that move values between the frame and the function."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.offset = 0

    def define(self, op: str) -> str:
        self.lines.append(f"%{len(self.lines)} = {op}")
        return f"%{len(self.lines) - 1}"

    def read(self, type: ir.Type) -> str:
        whole = ""
        for position, leaf, stored, address in self._slots(type):
            value = self.define(f"llvm.load {address} {{alignment = 1}} : !llvm.ptr -> {stored}")
            if stored != leaf:
                value = self.define(f"llvm.trunc {value} : {stored} to {leaf}")
            if not position:
                return value
            whole = whole or self.define(f"llvm.mlir.zero : {type}")
            whole = self.define(f"llvm.insertvalue {value}, {whole}{position} : {type}")
        return whole

    def write(self, whole: str, type: ir.Type) -> None:
        for position, leaf, stored, address in self._slots(type):
            value = self.define(f"llvm.extractvalue {whole}{position} : {type}") if position else whole
            if stored != leaf:
                value = self.define(f"llvm.zext {value} : {leaf} to {stored}")
            self.lines.append(f"llvm.store {value}, {address} {{alignment = 1}} : {stored}, !llvm.ptr")

    def _slots(self, type: ir.Type) -> Iterator[tuple[list[int], str, str, str]]:
        for path, leaf in leaves_of(type):
            lanes, scalar = lanes_of(leaf)
            size = bytes_of(scalar)
            stored = f"i{size * 8}" if isinstance(scalar, ir.IntegerType) else str(scalar)
            address = self.define(f"llvm.getelementptr %frame[{self.offset}] : (!llvm.ptr) -> !llvm.ptr, i8")
            self.offset += size * (lanes or 1)
            yield list(path), str(leaf), f"vector<{lanes}x{stored}>" if lanes else stored, address
