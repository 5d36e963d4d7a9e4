"""Has the monitor check each access to memory, and keep the marks of what is stored."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from ..execute.entry import Path, bytes_of, lanes_of, leaves_of
from ..support.walking import Value
from .emitter import Emitter, Marks, integer, lane_count
from .monitor import Monitor

Shadow = dict[Path, Value]
"""The marks of a value, by the position of each part of it that may have any."""

# The positions of the pointer, the mask, and the value that is stored or passed through.
_MASKED = {
    "intr.masked.load": (0, 1, 2),
    "intr.masked.gather": (0, 1, 2),
    "intr.masked.expandload": (0, 1, 2),
    "intr.masked.store": (1, 2, 0),
    "intr.masked.scatter": (1, 2, 0),
    "intr.masked.compressstore": (1, 2, 0),
}


class Accesses:
    """Its checks are built before the op that they guard."""

    def __init__(
        self, emit: Emitter, monitor: Monitor, shadow_of: Callable[[Value], Shadow] | None = None
    ) -> None:
        """Without `shadow_of` no value has marks, and so a vector is accessed as a whole."""
        self._emit, self._monitor, self._shadow_of = emit, monitor, shadow_of or (lambda value: {})
        self._has_marks = shadow_of is not None
        self.smallest = 8
        """The bytes of the smallest number that has been loaded or stored."""

    def instrument(self, name: str, op: ir.Operation) -> Shadow | None:
        """Returns the shadow of the op's result, or None if the op is no access."""
        emit, operands = self._emit, list(op.operands)
        if name == "load":
            return self._load(operands[0], op.results[0].type)
        if name == "store":
            self._store(operands[1], operands[0].type, self._shadow_of(operands[0]))
            return {}
        if name in ("atomicrmw", "cmpxchg"):
            emit.call("atomically", 1)
            old = self._load(operands[0], operands[1].type)[()]
            new = emit.explicit(emit.join(old, *map(self._marks_of, operands[1:])), lane_count(old))
            self._store(operands[0], operands[1].type, {(): new})
            emit.call("atomically", 0)
            return {(): old} if name == "atomicrmw" else {(0,): old, (1,): new}
        if name in ("intr.memcpy", "intr.memmove"):
            target, source = map(self.address, operands[:2])
            emit.call("copy", target, source, self.size(operands[2]), emit.site())
            return {}
        if name == "intr.memset":
            marks = emit.explicit(self._marks_of(operands[1]), None)
            emit.call("store", self.address(operands[0]), self.size(operands[2]), marks, emit.site())
            return {}
        if name in _MASKED:
            return self._masked(name, op, operands)
        return None

    def address(self, pointer: Value) -> Value:
        self._emit.steer(self._marks_of(pointer))
        return self._emit.make("ptrtoint", integer(64), pointer)

    def size(self, count: Value) -> Value:
        self._emit.steer(self._marks_of(count))
        return count if count.type == integer(64) else self._emit.make("zext", integer(64), count)

    def offset(self, type: ir.Type, index: Value | Path) -> Value:
        """Where that element of an array of `type` is, or that position in `type`."""
        emit = self._emit
        indices, operands = ([0, *index], []) if isinstance(index, tuple) else ([-(2**31)], [index])
        null = emit.pointer(0)
        attributes = {
            "elem_type": ir.TypeAttr.get(type),
            "rawConstantIndices": ir.DenseI32ArrayAttr.get(indices),
        }
        return emit.make(
            "ptrtoint", integer(64), emit.make("getelementptr", null.type, null, *operands, **attributes)
        )

    def _marks_of(self, value: Value) -> Marks:
        return self._shadow_of(value).get(())

    def _parts(self, pointer: Value, type: ir.Type) -> list[tuple[Path, ir.Type, Value]]:
        base = self.address(pointer)
        return [
            (path, leaf, self._emit.same("add", base, self.offset(type, path)) if path else base)
            for path, leaf in leaves_of(type)
        ]

    def _load(self, pointer: Value, type: ir.Type) -> Shadow:
        emit, shadow = self._emit, {}
        for path, leaf, address in self._parts(pointer, type):
            if (size := self._size_as_a_whole(leaf)) is None:
                shadow[path] = self._lanes(False, address, leaf, None, None)
            else:
                marks, lanes = (
                    emit.call("load", address, size, emit.site(), result=integer(8)),
                    lanes_of(leaf)[0],
                )
                shadow[path] = emit.explicit(emit.spread(marks, lanes), lanes)
        return shadow

    def _store(self, pointer: Value, type: ir.Type, shadow: Shadow) -> None:
        emit = self._emit
        for path, leaf, address in self._parts(pointer, type):
            if (size := self._size_as_a_whole(leaf)) is None:
                self._lanes(True, address, leaf, None, shadow.get(path))
            else:
                emit.call(
                    "store",
                    address,
                    size,
                    emit.explicit(emit.spread(shadow.get(path), None), None),
                    emit.site(),
                )

    def _masked(self, name: str, op: ir.Operation, operands: list[Value]) -> Shadow:
        emit = self._emit
        pointer, mask, value = (operands[index] if index < len(operands) else None for index in _MASKED[name])
        assert pointer is not None
        assert mask is not None
        is_store = not len(op.results)
        type = operands[0].type if is_store else op.results[0].type
        emit.steer(self._marks_of(mask))
        marks = emit.constant(integer(8, lane_count(mask)), 1) if value is None else self._marks_of(value)
        if (lanes := lane_count(pointer)) is None:
            address = self.address(pointer)
        else:
            if (open := self._marks_of(pointer)) is not None:
                emit.steer(emit.same("select", mask, open, emit.explicit(None, lanes)))
            address = emit.make("ptrtoint", integer(64, lanes), pointer)
        packed = name.endswith(("expandload", "compressstore"))
        found = self._lanes(is_store, address, type, mask, marks, packed)
        return {} if is_store else {(): found}

    def _lanes(
        self,
        is_store: bool,
        address: Value,
        type: ir.Type,
        mask: Value | None,
        marks: Marks,
        packed: bool = False,
    ) -> Value:
        """`address` is that of the first lane, or a vector with one for each. Returns their marks."""
        emit, (lanes, scalar) = self._emit, lanes_of(type)
        assert lanes is not None
        self.smallest = min(self.smallest, bytes_of(scalar))
        areas = {area: self._monitor.scratch(area, size=8 * lanes) for area in ("addresses", "mask", "marks")}
        bytes = integer(8, lanes)
        emit.write(areas["mask"], emit.constant(bytes, 1) if mask is None else emit.make("zext", bytes, mask))
        emit.write(areas["marks"], emit.explicit(marks, lanes))
        if scattered := lane_count(address) is not None:
            emit.write(areas["addresses"], address)
        emit.call(
            "lanes",
            emit.constant(integer(1), int(is_store)),
            emit.constant(integer(1), int(packed)),
            0 if scattered else address,
            emit.pointer(areas["addresses"] if scattered else 0),
            emit.pointer(areas["mask"]),
            emit.pointer(areas["marks"]),
            lanes,
            bytes_of(scalar),
            emit.site(),
        )
        return emit.read(areas["marks"], bytes)

    def _size_as_a_whole(self, leaf: ir.Type) -> int | None:
        """The bytes of a scalar or of a vector of packed bits. None if each lane has marks and an address."""
        lanes, scalar = lanes_of(leaf)
        bits = scalar.width if isinstance(scalar, ir.IntegerType | ir.FloatType) else 64
        if self._has_marks and lanes is not None and bits == 8 * bytes_of(scalar):
            return None
        self.smallest = min(self.smallest, -(-bits // 8))
        return -(-bits * (lanes or 1) // 8)
