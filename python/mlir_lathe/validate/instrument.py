"""Makes poison and undefined behaviour visible in a module of the `llvm` dialect.

Machine code shows neither. So each value gets a *shadow*: a byte of marks for each lane, computed and
stored beside it. What would be undefined calls the monitor first, which ends the run.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from mlir import ir

from ..execute.engine import used_symbols
from ..execute.entry import ENTRY, lanes_of, leaves_of
from ..support.errors import UsageError
from ..support.walking import Value, has_body, ops_under, place_of, reachable_from, symbols_of, text_of
from .accesses import Accesses, Shadow
from .arithmetic import DIVISIONS, SHIFTS, check_division, confine_signs, new_marks, opens_signs
from .emitter import Emitter, Marks, Site, callee_of, integer, is_constant, lane_count
from .monitor import ANY_SIGN, POISON, PREFIX, Monitor

_MATH = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor fma fmod"
)
_MATH += " hypot log log10 log1p log2 pow round roundeven sin sinh sqrt tan tanh trunc"
LIBM = frozenset(name + suffix for name in _MATH.split() for suffix in ("", "f"))

_OPERATORS = "add sub mul and or xor fadd fsub fmul fdiv frem fneg icmp fcmp getelementptr"
_CASTS = "trunc zext sext fpext fptrunc sitofp uitofp fptosi fptoui ptrtoint inttoptr addrspacecast"
_LANEWISE = {*_OPERATORS.split(), *_CASTS.split(), *DIVISIONS, *SHIFTS}
_IGNORED = (
    "mlir.constant",
    "mlir.zero",
    "mlir.addressof",
    "fence",
    "intr.prefetch",
    "intr.lifetime",
    "intr.dbg",
)
_READING_FRAME = ("getelementptr", "load")


class Instrumenter:
    def __init__(self, module: ir.Operation, monitor: Monitor, sites: list[Site]) -> None:
        self.monitor, self.sites = monitor, sites
        symbols = dict(symbols_of(module))
        self.functions = {name: op for name, op in symbols.items() if op.name == "llvm.func" and has_body(op)}
        self.blocks = 0
        self.opens_signs = any(map(opens_signs, ops_under(module)))
        inner = [op for name, op in symbols.items() if not name.startswith(ENTRY)]
        self.called = set[str]().union(*map(used_symbols, inner))
        """The functions whose arguments may have marks. What an entry takes from its frame has none."""

    def run(self) -> None:
        for function in self.functions.values():
            _Function(self, function).instrument()


class _Function:
    def __init__(self, whole: Instrumenter, function: ir.Operation) -> None:
        self._whole, self._monitor = whole, whole.monitor
        self._entry = function.regions[0].blocks[0]
        self._name = text_of(function, "sym_name")
        self._shadows: dict[Value, Shadow] = {}
        self._slots: dict[ir.Block, int] = {}
        self._slots_end = 0
        self._emit = Emitter(self._entry, whole.sites)
        self._accesses = Accesses(self._emit, self._monitor, self._shadow_of)

    def instrument(self) -> None:
        emit, ignored = self._emit, _IGNORED + (_READING_FRAME if self._name.startswith(ENTRY) else ())
        for block, ops in [
            (block, [view.operation for view in block]) for block in reachable_from(self._entry)
        ]:
            emit.move_before(ops[0])
            area, start = ("calls", 0) if block == self._entry else ("blocks", self._slot_of(block))
            if block != self._entry or self._name in self._whole.called:
                self._receive(list(block.arguments), area, start)
            if block == self._entry:
                self._stack = emit.call("enter", emit.site(), result=integer(64))
            emit.call(
                "begin_block", self._monitor.scratch("reached", self._whole.blocks, 1), len(ops), emit.site()
            )
            self._whole.blocks += 1
            for op, following in zip(ops, [*ops[1:], ops[-1]], strict=True):
                if not (name := op.name.removeprefix("llvm.")).startswith(ignored):
                    emit.move_before(op)
                    self._visit(name, op, following)

    def _shadow_of(self, value: Value) -> Shadow:
        return self._shadows.get(value, {})

    def _marks_of(self, value: Value) -> Marks:
        return self._shadow_of(value).get(())

    def _set(self, value: Value, marks: Marks) -> None:
        if marks is not None:
            self._shadows[value] = {(): marks}

    def _visit(self, name: str, op: ir.Operation, following: ir.Operation) -> None:
        emit, operands = self._emit, list(op.operands)
        if name == "call" and (callee := callee_of(op)) in LIBM and callee not in self._whole.functions:
            self._compute(name, op, operands, following)
        elif handler := getattr(self, f"_visit_{name.replace('.', '_')}", None):
            handler(op, operands, following)
        elif (shadow := self._accesses.instrument(name, op)) is not None:
            if shadow:
                self._shadows[op.results[0]] = shadow
        elif is_computation(name, op):
            if name in DIVISIONS:
                emit.steer(self._marks_of(operands[1]))
                check_division(emit, name, operands[0], operands[1], self._marks_of(operands[0]))
            self._compute(name, op, operands, following)
        else:
            raise UsageError(f"the meaning of '{op.name}'{place_of(op)} is not known to the check")

    def _compute(self, name: str, op: ir.Operation, operands: list[Value], following: ir.Operation) -> None:
        """An op each of whose lanes depends on the same lane of like operands, and on all of any other."""
        emit, result = self._emit, op.results[0]
        emit.point = ir.InsertionPoint(following)
        if name in (*SHIFTS, "fptosi", "fptoui"):
            result = self._frozen(result)
        marks = [self._marks_of(operand) for operand in operands]
        if name.startswith("intr.vp.") and not name.endswith(("select", "merge")):
            marks = self._under_vector_predicate(name, operands, marks)
        elif self._whole.opens_signs:
            marks = confine_signs(emit, op, marks)
        marks += new_marks(emit, op)
        shadow = {}
        for path, leaf in leaves_of(result.type):
            if (joined := emit.join(*(emit.spread(each, lanes_of(leaf)[0]) for each in marks))) is not None:
                shadow[path] = joined
        self._shadows[result] = shadow

    def _under_vector_predicate(self, name: str, operands: list[Value], marks: list[Marks]) -> list[Marks]:
        emit, (mask, length) = self._emit, operands[-2:]
        lanes = lane_count(mask)
        enabled = emit.make("intr.get.active.lane.mask", mask.type, emit.constant(length.type, 0), length)
        enabled = emit.same("and", enabled, mask)
        if ".reduce." in name:
            counted = emit.same("select", enabled, emit.explicit(marks[1], lanes), emit.explicit(None, lanes))
            return [marks[0], counted, *marks[2:]]
        return [*marks, emit.mark_if(emit.compare("eq", enabled, 0), POISON)]

    def _frozen(self, value: Value) -> Value:
        """Keeps LLVM from acting on a value that it knows to be poison, which would spoil the shadows too."""
        frozen = self._emit.same("freeze", value)
        value.replace_all_uses_except(frozen, frozen.owner.operation)
        return frozen

    def _replace(self, op: ir.Operation, value: Value | None = None) -> None:
        if value is not None:
            op.results[0].replace_all_uses_with(value)
        op.erase()

    # Values

    def _visit_mlir_poison(self, op: ir.Operation, *_: object) -> None:
        emit, type = self._emit, op.results[0].type
        zero = emit.make("mlir.zero", type)
        self._shadows[zero] = {
            path: emit.constant(integer(8, lanes_of(leaf)[0]), POISON) for path, leaf in leaves_of(type)
        }
        self._replace(op, zero)

    _visit_mlir_undef = _visit_mlir_poison

    def _visit_insertvalue(self, op: ir.Operation, operands: list[Value], _: object) -> None:
        at = tuple(ir.DenseI64ArrayAttr(op.attributes["position"]))
        kept = {path: marks for path, marks in self._shadow_of(operands[0]).items() if path[: len(at)] != at}
        added = {at + path: marks for path, marks in self._shadow_of(operands[1]).items()}
        self._shadows[op.results[0]] = kept | added

    def _visit_extractvalue(self, op: ir.Operation, operands: list[Value], _: object) -> None:
        at = tuple(ir.DenseI64ArrayAttr(op.attributes["position"]))
        parts = self._shadow_of(operands[0]).items()
        self._shadows[op.results[0]] = {
            path[len(at) :]: marks for path, marks in parts if path[: len(at)] == at
        }

    def _visit_extractelement(self, op: ir.Operation, operands: list[Value], _: object) -> None:
        emit, marks = self._emit, self._marks_of(operands[0])
        index, missed = self._lane_index(op, operands)
        found = None if marks is None else emit.make("extractelement", integer(8), marks, index)
        self._set(op.results[0], emit.join(found, missed))

    def _visit_insertelement(self, op: ir.Operation, operands: list[Value], _: object) -> None:
        emit, lanes = self._emit, lane_count(operands[0])
        index, missed = self._lane_index(op, operands)
        old, new = (
            emit.explicit(self._marks_of(operands[0]), lanes),
            emit.explicit(self._marks_of(operands[1]), None),
        )
        self._set(
            op.results[0],
            emit.join(emit.make("insertelement", old.type, old, new, index), emit.spread(missed, lanes)),
        )

    def _lane_index(self, op: ir.Operation, operands: list[Value]) -> tuple[Value, Marks]:
        """Keeps the last operand within the vector. Returns it, and the marks that it gives the result."""
        emit, index, lanes = self._emit, operands[-1], lane_count(operands[0]) or 0
        maker: Any = index.owner
        if is_constant(index) and 0 <= maker.attributes["value"].value < lanes:
            return index, None
        wide = index if index.type == integer(64) else emit.make("zext", integer(64), index)
        outside = emit.compare("uge", wide, lanes)
        op.operands[len(operands) - 1] = inside = emit.same(
            "select", outside, emit.constant(wide.type, 0), wide
        )
        return inside, emit.join(self._marks_of(index), emit.mark_if(outside, POISON))

    def _visit_shufflevector(self, op: ir.Operation, operands: list[Value], _: object) -> None:
        emit, mask = self._emit, list(ir.DenseI32ArrayAttr(op.attributes["mask"]))
        left, right = (emit.explicit(self._marks_of(each), lane_count(each)) for each in operands)
        chosen = [max(lane, 0) for lane in mask]
        marks = emit.shuffle(left, chosen, right)
        if chosen != mask:
            op.attributes["mask"] = ir.DenseI32ArrayAttr.get(chosen)
            lanes = [index if lane >= 0 else len(mask) for index, lane in enumerate(mask)]
            marks = emit.shuffle(marks, lanes, emit.constant(marks.type, POISON))
        self._set(op.results[0], marks)

    def _visit_select(self, op: ir.Operation, operands: list[Value], following: ir.Operation) -> None:
        emit, (condition, first, second), shadow = self._emit, operands, {}
        emit.point = ir.InsertionPoint(following)
        own = emit.join(*new_marks(emit, op))
        for path, leaf in leaves_of(first.type):
            lanes, arms = lanes_of(leaf)[0], [self._shadow_of(arm).get(path) for arm in (first, second)]
            chosen = None
            if any(arm is not None for arm in arms):
                chosen = emit.same("select", condition, *(emit.explicit(arm, lanes) for arm in arms))
            if (marks := emit.join(chosen, own, emit.spread(self._marks_of(condition), lanes))) is not None:
                shadow[path] = marks
        self._shadows[op.results[0]] = shadow

    def _visit_bitcast(self, op: ir.Operation, operands: list[Value], _: object) -> None:
        emit, value, marks = self._emit, operands[0], self._marks_of(operands[0])
        (old, scalar), new = lanes_of(value.type), lane_count(op.results[0])
        if isinstance(scalar, ir.FloatType):
            marks = emit.join(marks, emit.mark_if(emit.compare("uno", value, value), ANY_SIGN))
        if marks is not None and old and new and old != new:
            # Each new lane takes the marks of the old ones that it overlaps.
            spans = [range(lane * old // new, -(-(lane + 1) * old // new)) for lane in range(new)]
            picks = ([span[min(nth, len(span) - 1)] for span in spans] for nth in range(max(map(len, spans))))
            marks = emit.join(*[emit.shuffle(marks, lanes) for lanes in picks])
        self._set(op.results[0], emit.spread(marks, new))

    # Control. Shadows cross edges and calls through scratch memory, which the other side reads at once.

    def _parts(
        self, values: Iterable[Value], area: str, offset: int
    ) -> Iterator[tuple[Value, tuple[int, ...], int | None, int]]:
        for value in values:
            for path, leaf in leaves_of(value.type):
                lanes = lanes_of(leaf)[0]
                yield value, path, lanes, self._monitor.scratch(area, offset, lanes or 1)
                offset += lanes or 1

    def _send(self, values: Sequence[Value], area: str, start: int = 0) -> None:
        for value, path, lanes, address in self._parts(values, area, start):
            self._emit.write(address, self._emit.explicit(self._shadow_of(value).get(path), lanes))

    def _receive(self, values: Sequence[Value], area: str, start: int = 0) -> None:
        for value, path, lanes, address in self._parts(values, area, start):
            self._shadows.setdefault(value, {})[path] = self._emit.read(address, integer(8, lanes))

    def _slot_of(self, block: ir.Block) -> int:
        if block not in self._slots:
            self._slots[block] = self._slots_end
            self._slots_end += sum(lanes or 1 for _, _, lanes, _ in self._parts(block.arguments, "blocks", 0))
        return self._slots[block]

    def _visit_br(self, op: ir.Operation, operands: list[Value], _: object) -> None:
        if op.name != "llvm.br":
            self._emit.steer(self._marks_of(operands.pop(0)))
        for successor in op.successors:
            count = len(successor.arguments)
            self._send(operands[:count], "blocks", self._slot_of(successor))
            del operands[:count]

    _visit_cond_br = _visit_switch = _visit_br

    def _visit_return(self, op: ir.Operation, operands: list[Value], _: object) -> None:
        self._emit.call("leave", self._stack)
        self._send(operands, "calls")

    def _visit_unreachable(self, *_: object) -> None:
        pass  # A call of the monitor before it has ended the run.

    def _visit_call(self, op: ir.Operation, operands: list[Value], following: ir.Operation) -> None:
        emit, callee = self._emit, text_of(op, "callee") if "callee" in op.attributes else None
        if callee is None:
            emit.steer(self._marks_of(operands.pop(0)))
        elif callee.startswith(PREFIX):
            emit.steer(self._marks_of(operands[0]) if operands else None)
            return
        if callee is None or callee in self._whole.called:
            self._send(operands, "calls")
        if callee is None or callee in self._whole.functions:
            emit.point = ir.InsertionPoint(following)
            self._receive(list(op.results), "calls")


def is_computation(name: str, op: ir.Operation) -> bool:
    """Whether an op computes one result from numbers, and does nothing else."""
    if name == "call":
        return callee_of(op) in LIBM
    return name in _LANEWISE or name == "select" or (name.startswith("intr.") and _is_arithmetic(op))


def _is_arithmetic(op: ir.Operation) -> bool:
    """Whether an intrinsic only computes a result from numbers."""
    return len(op.results) == 1 and not any("ptr" in str(value.type) for value in (*op.operands, *op.results))
