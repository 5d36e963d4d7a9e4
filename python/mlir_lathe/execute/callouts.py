"""Lets compiled code hand an op that has `evaluate` to Python.

The op becomes a few calls. They pass each operand as a memref, have the op evaluated, ask for the dynamic
sizes, and have each result copied to a new memref. So all memory stays the compiled code's own.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, c_bool, c_int64
from functools import partial
from typing import Any

import numpy as np
from mlir import ir

from .. import _lathe
from ..support.errors import UsageError
from ..support.walking import Value, captured_by, ops_under
from .assertions import index_constant
from .buffers import Buffer, differs
from .building import TEMPORARY, make
from .evaluation import Evaluable, can_evaluate
from .signature import Parameter

CALLOUT = "lathe_evaluate."
"""How the names of the functions begin that are called."""


class Callouts:
    """Replaces each op of a module that has `evaluate`."""

    def __init__(self, module: ir.Operation) -> None:
        self.ops: list[Evaluable] = []
        self.buffers: dict[str, Parameter] = {}
        """The functions that take a memref, with its type."""
        self._module = module
        self._declared: dict[tuple[str, tuple[ir.Type, ...]], str] = {}
        ops = ops_under(module)
        if not (places := _outermost(ops)):
            return
        # `evaluate` may look at the IR around its op, so it gets the op of a copy that stays whole.
        self._whole = _lathe.copy_module(module)
        twins = ops_under(self._whole.operation)
        self.ops = [Evaluable(twins[place]) for place in places]
        for number, place in enumerate(places):
            with module.context, ir.InsertionPoint(ops[place]), ops[place].location:
                self._replace(ops[place], number)

    def _replace(self, op: ir.Operation, number: int) -> None:
        evaluable = self.ops[number]
        temporaries = []
        values = [*op.operands, *captured_by(list(op.regions))]
        for value, parameter in zip(values, evaluable.inputs, strict=True):
            buffer = _to_buffer(value, parameter)
            self._call("operand", [buffer])
            temporaries += [] if parameter.is_buffer else [buffer]
        (succeeded,) = self._call("op", [index_constant(number)], ir.IntegerType.get_signless(1))
        make("cf.assert", None, succeeded, msg=ir.StringAttr.get(f"the evaluate of '{op.name}' returns"))

        for result, parameter in zip(op.results, evaluable.results, strict=True):
            if parameter.shape is None:
                raise UsageError(f"cannot evaluate {evaluable.label}: {parameter.name} has no rank")
            sizes = [
                self._call("size", [index_constant(axis)], ir.IndexType.get())[0]
                for axis, size in enumerate(parameter.shape)
                if size is None
            ]
            buffer = _allocate(result.type, sizes)
            self._call("result", [buffer])
            result.replace_all_uses_with(_from_buffer(buffer, result.type, parameter))
            temporaries += [] if parameter.is_buffer else [buffer]
        for buffer in temporaries:
            make("memref.dealloc", None, buffer)
        op.erase()

    def _call(self, role: str, operands: list[Value], *results: ir.Type) -> list[Value]:
        key = role, tuple(value.type for value in operands)
        if key not in self._declared:
            name = CALLOUT + role
            if not results:
                name += f".{len(self.buffers)}"
                self.buffers[name] = Parameter.of(operands[0].type)
            self._declared[key] = name
            attributes: dict[str, ir.Attribute] = {
                "sym_name": ir.StringAttr.get(name),
                "sym_visibility": ir.StringAttr.get("private"),
                "function_type": ir.TypeAttr.get(ir.FunctionType.get(list(key[1]), list(results))),
            }
            start = ir.InsertionPoint.at_block_begin(self._module.regions[0].blocks[0])
            ir.Operation.create("func.func", attributes=attributes, regions=1, ip=start)
        callee = ir.FlatSymbolRefAttr.get(self._declared[key])
        return list(ir.Operation.create("func.call", list(results), operands, {"callee": callee}).results)


def _outermost(ops: list[ir.Operation]) -> list[int]:
    """The places of the ops that have `evaluate`, without those inside them."""
    places, end = [], 0
    for place, op in enumerate(ops):
        if place >= end and can_evaluate(op):
            places.append(place)
            end = place + len(ops_under(op))
    return places


def _allocate(type: Any, sizes: Sequence[Value] = ()) -> Any:
    """A contiguous memref that can hold a value of a type."""
    shape, element = (type.shape, type.element_type) if isinstance(type, ir.ShapedType) else ([], type)
    space = type.memory_space if isinstance(type, ir.MemRefType) else None
    buffer = ir.MemRefType.get(shape, element, memory_space=space)
    segments = ir.DenseI32ArrayAttr.get([len(sizes), 0])
    allocated: Any = make("memref.alloc", buffer, *sizes, operandSegmentSizes=segments)
    if not isinstance(type, ir.MemRefType):
        op = allocated.owner.operation
        op.location = ir.Location.name(TEMPORARY, op.location)
    return allocated


def _to_buffer(value: Any, parameter: Parameter) -> Any:
    type = value.type
    if parameter.form == "memref":
        return value
    if parameter.form == "tensor":
        if parameter.shape is None:
            buffer: ir.Type = ir.UnrankedMemRefType.get(type.element_type, None)
        else:
            any_stride = ir.ShapedType.get_dynamic_stride_or_offset()
            layout = ir.StridedLayoutAttr.get(any_stride, [any_stride] * type.rank)
            buffer = ir.MemRefType.get(type.shape, type.element_type, layout)
        return make("bufferization.to_buffer", buffer, value, read_only=ir.UnitAttr.get())
    memory = _allocate(type)
    if parameter.form == "scalar":
        make("memref.store", None, value, memory)
    else:
        for position in np.ndindex(*type.shape):
            at = ir.DenseI64ArrayAttr.get(position)
            lane = make("vector.extract", type.element_type, value, static_position=at)
            make("memref.store", None, lane, memory, *map(index_constant, position))
    return memory


def _from_buffer(buffer: Value, type: Any, parameter: Parameter) -> Any:
    if parameter.form == "tensor":
        flag = ir.UnitAttr.get()
        return make("bufferization.to_tensor", type, buffer, restrict=flag, writable=flag)
    if parameter.form == "memref":
        return buffer if buffer.type == type else make("memref.cast", type, buffer)
    if parameter.form == "scalar":
        return make("memref.load", type, buffer)
    lanes = [
        make("memref.load", type.element_type, buffer, *map(index_constant, position))
        for position in np.ndindex(*type.shape)
    ]
    return make("vector.from_elements", type, *lanes)


class _Call(threading.local):
    def __init__(self) -> None:
        self.operands: list[Buffer] = []
        self.results: list[Any] = []
        """Those that have not been fetched yet."""
        self.error: BaseException | None = None


class Evaluator:
    """Answers the calls. A subclass can keep track of more than the values."""

    def __init__(self, callouts: Callouts) -> None:
        self._callouts, self._call = callouts, _Call()
        self._prepared: dict[Any, Any] = {}

    def symbols(self) -> dict[str, Any]:
        """The C functions to link."""
        if not self._callouts.ops:
            return {}
        symbols: dict[str, Any] = {
            f"{CALLOUT}op": CFUNCTYPE(c_bool, c_int64)(self._on_op),
            f"{CALLOUT}size": CFUNCTYPE(c_int64, c_int64)(lambda axis: self._call.results[0].shape[axis]),
        }
        for name, parameter in self._callouts.buffers.items():
            handle = self._on_operand if name.startswith(f"{CALLOUT}operand") else self._on_result
            prototype = CFUNCTYPE(None, *[c_int64] * (parameter.size // 8))
            symbols[name] = prototype(partial(_with_buffer, handle, parameter))
        return symbols

    def take_error(self) -> BaseException | None:
        """What `evaluate` has raised, if that is why this thread's last call failed an assertion."""
        error, self._call.error = self._call.error, None
        return error

    def evaluate(self, op: Evaluable, operands: Sequence[Buffer]) -> list[Any]:
        """Returns something with a `shape` for each result, which `store` is given later."""
        views = [buffer.view(each.element.dtype) for each, buffer in zip(op.inputs, operands, strict=True)]
        arrays = [each.element.loaded(view) for each, view in zip(op.inputs, views, strict=True)]
        before = {at: arrays[at].copy() for at, each in enumerate(op.inputs) if each.form == "memref"}
        results = op(arrays, self._prepared)
        for at, old in before.items():
            np.copyto(views[at], op.inputs[at].element.stored(arrays[at]), where=differs(arrays[at], old))
        return results

    def store(self, result: Any, parameter: Parameter, buffer: Buffer) -> None:
        buffer.view(parameter.element.dtype)[...] = parameter.element.stored(result)

    def _on_operand(self, parameter: Parameter, buffer: Buffer) -> None:
        self._call.operands.append(buffer)

    def _on_op(self, number: int) -> bool:
        operands, self._call.operands = self._call.operands, []
        try:
            self._call.results = self.evaluate(self._callouts.ops[number], operands)
        except BaseException as error:
            self._call.error = error
            return False
        return True

    def _on_result(self, parameter: Parameter, buffer: Buffer) -> None:
        self.store(self._call.results.pop(0), parameter, buffer)


def _with_buffer(handle: Callable[[Parameter, Buffer], None], parameter: Parameter, *fields: int) -> None:
    """A function gets the fields of a descriptor one by one."""
    handle(parameter, Buffer.at(fields[1], fields[0]) if parameter.shape is None else Buffer.of(fields))
