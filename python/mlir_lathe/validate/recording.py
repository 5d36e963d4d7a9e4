"""Takes what compiled code prints, copies, or hands to a function without a body."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from ..execute.buffers import Buffer
from ..execute.runtime import Runtime
from ..execute.signature import Array
from .arena import Arena, OutOfReach, marks_of
from .monitor import MARKS, READABLE, WRITABLE, Monitor
from .outcome import Observed

_STEPS_PER_CALLBACK = 3000


def observe(label: str, values: Array, shadow: Array, is_news: bool = True) -> dict[str, Observed]:
    if values.dtype.kind != "c":
        return {label: Observed(values, marks_of(shadow), is_news)}
    half = values.itemsize // 2
    return {
        f"the real part of {label}": Observed(values.real.copy(), marks_of(shadow[..., :half]), is_news),
        f"the imaginary part of {label}": Observed(values.imag.copy(), marks_of(shadow[..., half:]), is_news),
    }


class Recorder(Runtime):
    """Keeps what is printed as values, so that it is compared in full and not as six digits."""

    def __init__(self, monitor: Monitor, arena: Arena, speed: int) -> None:
        """`speed` is how many times faster than in guarded code the steps go by."""
        self._arena, self._fuel, self._speed = arena, monitor.variable("fuel"), speed
        self._first_argument = ctypes.c_uint8.from_address(monitor.scratch("calls"))
        self.reset()

    def reset(self) -> None:
        self.text: list[str] = []
        self.observed: dict[str, Observed] = {}
        self.problem = ""
        self._printed = self._ticks = self._fuel_left = 0

    def steps_at(self, fuel: int) -> int:
        return fuel - self._fuel_left

    def lookup(self, symbol: str) -> Any:
        if symbol == "puts":  # MLIR's own lowering of an assertion calls it.
            return ctypes.CFUNCTYPE(None, ctypes.c_char_p)(
                lambda text: self.print_text(f"{text.decode(errors='replace')}\n")
            )
        return super().lookup(symbol)

    def charge(self, steps: int) -> None:
        self._fuel.value -= steps * self._speed

    def print_text(self, text: str) -> None:
        self.charge(_STEPS_PER_CALLBACK)
        self.text.append(text)

    def next_label(self) -> str:
        self._printed += 1
        self.print_text("_")
        return f"printed value {self._printed}"

    def print_number(self, value: Array) -> None:
        marks = np.array(self._first_argument.value & MARKS, np.uint8)
        self.observed[self.next_label()] = Observed(value, marks)

    def print_buffer(self, buffer: Buffer, *, dtype: np.dtype[Any], ranked: bool, shape_only: bool) -> None:
        # Its address, offset and strides are the compiler's to choose.
        self.print_text(f"memref{list(buffer.shape)}")
        if not shape_only and (views := self.reach(buffer, dtype, READABLE, "prints")):
            self.observed |= observe(self.next_label(), views[0].copy(), views[1])

    def print_flops(self, flops: float) -> None:
        pass

    def clock(self) -> float:
        self._ticks += 1
        return float(self._ticks)

    def copy(self, size: int, source: Buffer, target: Buffer) -> None:
        dtype, target = np.dtype(f"V{size}"), target._replace(shape=source.shape)
        origin, goal = (
            self.reach(source, dtype, READABLE, "copies"),
            self.reach(target, dtype, WRITABLE, "copies to"),
        )
        if origin and goal:
            goal[0][...], goal[1][...] = origin[0], origin[1] | WRITABLE

    def reach(
        self, buffer: Buffer, dtype: np.dtype[Any], access: int, verb: str
    ) -> tuple[Array, Array] | None:
        """Returns None if the access is bad, and has the run end at its next block."""
        try:
            values, shadow = self._arena.views(buffer, dtype)
            if (shadow & access).all():
                self.charge(5 * _STEPS_PER_CALLBACK + shadow.size)
                return values, shadow
        except OutOfReach:
            pass
        self.fail(f"{verb} memory that is out of bounds, freed or constant")
        return None

    def fail(self, problem: str) -> None:
        if not self.problem:
            self.problem = problem
            self._fuel_left, self._fuel.value = self._fuel.value, -1
