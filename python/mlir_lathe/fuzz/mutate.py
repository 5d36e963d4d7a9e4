"""Varies a program of any dialect. It knows no op: what does not verify is thrown away."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from ..support.walking import Value, has_body, ops_under
from .choices import Choices
from .generate.literals import Literals
from .generate.types import Type, kind_of
from .running import text_of

_TRIES = 8
_MOST_OPS = 120
_ELEMENTS = {"i": ("i1", "i4", "i8", "i16", "i32", "i33", "i64", "index"), "f": ("f16", "bf16", "f32", "f64")}
_ELEMENT = re.compile(r"(?:(?<=[\dx?]x)|(?<![\w.%#@]))(i\d+|index|b?f\d+)\b(?![:.])")
_SIZE = re.compile(r"(?<=[<x])\d+(?=x)")
_NUMBER = re.compile(r"(?<![\w.])-?\d+(\.\d*(?:e[-+]?\d+)?)?(?![\w.])")
_FLAGS = {
    "#arith.overflow": ("none", "nsw", "nuw", "nsw, nuw"),
    "#arith.fastmath": ("none", "nnan", "ninf", "nsz", "nnan,ninf", "fast"),
}
# These promise that their iterations are independent, which no run can tell from a sequential loop.
_PARALLEL = ("scf.parallel", "scf.forall", "affine.parallel")
_SEGMENTS = ("operandSegmentSizes", "resultSegmentSizes")


class _NoPlace(Exception):
    pass


def mutate(text: str, donors: Sequence[str], rng: random.Random) -> str | None:
    """Returns a program that verifies and differs from `text`, or None if it finds none."""
    wanted, result = rng.choice((1, 1, 2, 2, 3, 4)), None
    for _ in range(_TRIES):
        try:
            mutant = _Mutant(result or text, donors, rng)
            changed = rng.choice(_MUTATIONS)(mutant) or text_of(mutant.module)
            ir.Module.parse(changed)
        except (_NoPlace, ir.MLIRError, ValueError):
            continue
        if changed != mutant.text:
            result, wanted = changed, wanted - 1
        if not wanted:
            break
    return result


def _is_function(op: ir.Operation) -> bool:
    return "function_type" in op.attributes and has_body(op)


def _inner_ops(module: ir.Module) -> list[ir.Operation]:
    """The ops in functions that may be changed."""
    ops = [op for each in ops_under(module.operation) if _is_function(each) for op in ops_under(each)[1:]]
    fixed = {inner for op in ops if op.name in _PARALLEL for inner in ops_under(op)}
    return [op for op in ops if op not in fixed]


def _is_last(op: ir.Operation) -> bool:
    return bool(op.block.operations[len(op.block.operations) - 1].operation == op)


def _values_before(op: ir.Operation) -> list[Value]:
    """Those of its block and of the blocks around it. The latest come last."""
    values: list[Value] = []
    while not _is_function(op):
        own: list[Value] = list(op.block.arguments)
        for view in op.block:
            if view.operation == op:
                break
            own += view.operation.results
        values[:0] = own
        assert op.parent
        op = op.parent
    return values


def _function_of(op: ir.Operation) -> ir.Operation:
    while not _is_function(op):
        assert op.parent
        op = op.parent
    return op


def _is_buffer(value: Value) -> bool:
    """Most ops forbid that theirs overlap, and nothing checks that."""
    return isinstance(value.type, ir.MemRefType | ir.UnrankedMemRefType)


class _Mutant:
    """Each mutation changes `module`, or returns a new text."""

    def __init__(self, text: str, donors: Sequence[str], rng: random.Random) -> None:
        self.module = ir.Module.parse(text)
        self.text = text_of(self.module)
        self._donors, self._rng, self._literals = donors, rng, Literals(Choices(rng))
        self._ops = _inner_ops(self.module)

    def _pick(self, options: Sequence[Any]) -> Any:
        if not options:
            raise _NoPlace
        return self._rng.choice(options)

    def _use(self) -> tuple[ir.Operation, int]:
        uses = [(op, at) for op in self._ops for at, value in enumerate(op.operands) if not _is_buffer(value)]
        return self._pick(uses)  # type: ignore[no-any-return]

    def _donor(self) -> tuple[ir.Module, list[ir.Operation]]:
        """The module keeps its ops alive."""
        module = ir.Module.parse(self._pick([self.text, *self._donors]))
        return module, _inner_ops(module)

    def _argument(self, user: ir.Operation, type: ir.Type) -> Value:
        function = _function_of(user)
        old = ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)
        function.attributes["function_type"] = ir.TypeAttr.get(
            ir.FunctionType.get([*old.inputs, type], old.results)
        )
        if "arg_attrs" in function.attributes:
            given = ir.ArrayAttr(function.attributes["arg_attrs"])
            function.attributes["arg_attrs"] = ir.ArrayAttr.get([*given, ir.DictAttr.get({})])
        return function.regions[0].blocks[0].add_argument(type, user.location)

    def _return(self, op: ir.Operation) -> None:
        """Has the function return the op's results too."""
        function = _function_of(op)
        end = op.block.operations[len(op.block.operations) - 1].operation
        if end.name != "func.return" or end == op or any(map(_is_buffer, op.results)):
            raise _NoPlace
        values = [*end.operands, *op.results]
        ir.Operation.create(end.name, operands=values, loc=end.location, ip=ir.InsertionPoint(end))
        end.erase()
        inputs = ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value).inputs
        function.attributes["function_type"] = ir.TypeAttr.get(
            ir.FunctionType.get(inputs, [v.type for v in values])
        )
        if "res_attrs" in function.attributes:
            del function.attributes["res_attrs"]

    # Operands

    def rewire(self) -> None:
        op, at = self._use()
        op.operands[at] = self._pick(
            [each for each in _values_before(op) if each.type == op.operands[at].type]
        )

    def swap_operands(self) -> None:
        op, at = self._use()
        first = op.operands[at]
        other = self._pick(
            [n for n, each in enumerate(op.operands) if each.type == first.type and each != first]
        )
        op.operands[at], op.operands[other] = op.operands[other], first

    def use_constant(self) -> None:
        op, at = self._use()
        type = Type.read(str(op.operands[at].type))
        if type.kind in ("other", "complex") or (type.element == "index" and "affine." in self.text):
            raise _NoPlace
        literal = self._literals.dense(type) if type.form else self._literals.scalar(type.element)
        value = ir.Attribute.parse(literal if literal in ("true", "false") else f"{literal} : {type}")
        types, place = [op.operands[at].type], ir.InsertionPoint(op)
        op.operands[at] = ir.Operation.create(
            "arith.constant", types, attributes={"value": value}, ip=place
        ).result

    def constant_to_argument(self) -> None:
        op = self._pick(
            [op for op in self._ops if len(op.results) == 1 and not len(op.operands) + len(op.regions)]
        )
        if _is_buffer(op.result):
            raise _NoPlace
        op.result.replace_all_uses_with(self._argument(op, op.result.type))
        op.erase()

    # Ops

    def use_twice(self) -> None:
        self._return(self._pick([op for op in self._ops if len(op.results)]))

    def bypass(self) -> None:
        op = self._pick([op for op in self._ops if len(op.results) <= 1 and not _is_last(op)])
        for result in op.results:
            result.replace_all_uses_with(
                self._pick([each for each in op.operands if each.type == result.type])
            )
        op.erase()

    def move(self) -> None:
        op = self._pick([op for op in self._ops if not _is_last(op)])
        op.move_before(self._pick([view for view in op.block if view.operation != op]))

    def splice(self) -> None:
        """Puts an op of another test, with some of its producers, on a value of this one."""
        user, at = self._use()
        value, (_owner, ops) = user.operands[at], self._donor()
        ops = [
            op for op in ops if len(op.results) and not _is_last(op) and not any(map(_is_buffer, op.operands))
        ]
        fitting = [op for op in ops if any(each.type == value.type for each in (*op.operands, *op.results))]
        if len(self._ops) > _MOST_OPS:
            raise _NoPlace
        made = self._transplant(self._pick(fitting or ops), user, [value], self._rng.randrange(3))
        if made.results[0].type == value.type:
            user.operands[at] = made.results[0]
        else:
            self._return(made)

    def _transplant(
        self, op: ir.Operation, user: ir.Operation, wanted: list[Value], depth: int
    ) -> ir.Operation:
        """Copies `op` to just before `user`. The values in `wanted` are its operands, if they fit."""
        inside = ops_under(op)
        own = {result for each in inside for result in each.results}
        own |= {value for each in inside for region in each.regions for b in region for value in b.arguments}
        copies: dict[Value, Value] = {}
        for value in (value for each in inside for value in each.operands if value not in own):
            producer = value.owner.operation if isinstance(value, ir.OpResult) else None
            if value in copies:
                continue
            if wanted and wanted[0].type == value.type:
                copies[value] = wanted.pop()
            elif producer and (depth or not len(producer.operands)):
                copies[value] = self._transplant(producer, user, wanted, max(depth - 1, 0)).results[
                    value.result_number
                ]
            else:
                known = [each for each in _values_before(user) if each.type == value.type]
                copies[value] = self._pick(known) if known else self._argument(user, value.type)
        made = op.clone(ir.InsertionPoint(user)).operation
        for each in ops_under(made):
            for at, value in enumerate(each.operands):
                if value in copies:
                    each.operands[at] = copies[value]
        return made

    def exchange(self) -> None:
        """Gives an op the name and the attributes of one that has as many operands and results."""
        op, (_owner, ops) = (
            self._pick([op for op in self._ops if len(op.results) and not len(op.regions)]),
            self._donor(),
        )

        def kind(op: ir.Operation) -> object:
            return op.name.partition(".")[0], len(op.operands), len(op.results), len(op.regions)

        other = self._pick([each for each in ops if kind(each) == kind(op)])
        attributes = {name: other.attributes[name] for name in other.attributes}
        types, place = [result.type for result in op.results], ir.InsertionPoint(op)
        made = ir.Operation.create(
            other.name, types, list(op.operands), attributes, loc=op.location, ip=place
        )
        for old, new in zip(op.results, made.results, strict=True):
            old.replace_all_uses_with(new)
        op.erase()

    # Attributes and types

    def vary_attribute(self) -> None:
        op, name = self._pick(
            [(op, name) for op in self._ops for name in op.attributes if name not in _SEGMENTS]
        )
        old = str(op.attributes[name])
        kind = old.partition("<")[0]
        if kind in _FLAGS:
            new = f"{kind}<{self._pick(_FLAGS[kind])}>"
        elif old in ("true", "false"):
            new = str(old == "false").lower()
        else:
            value, colon, type = old.rpartition(" : ") if " : " in old else (old, "", "")
            new = self._renumbered(value, Type.read(type).element) + colon + type
        op.attributes[name] = ir.Attribute.parse(new)

    def _renumbered(self, text: str, element: str) -> str:
        numbers = list(_NUMBER.finditer(text))
        found = self._pick(numbers)
        if found[1]:
            new = self._literals.float(element if kind_of(element) == "float" else "f32")
        elif (
            kind_of(element) in ("integer", "index")
            and "affine." not in self.text
            and self._rng.random() < 0.6
        ):
            new = self._literals.scalar(element)
        else:
            old = int(found[0])
            new = str(self._pick((0, 1, 2, 3, old + 1, old - 1, 2 * old, -old, self._pick(numbers)[0])))
        return text[: found.start()] + new + text[found.end() :]

    def vary_element_type(self) -> str:
        old = self._pick(_ELEMENT.findall(self.text))
        new = self._pick(_ELEMENTS["f" if "f" in old else "i"])
        return self._on_types(
            lambda text: _ELEMENT.sub(lambda found: new if found[0] == old else found[0], text)
        )

    def vary_size(self) -> str:
        old = self._pick(_SIZE.findall(self.text))
        new = self._pick(("?", "?", "1", "1", "2", "3", "5", "0", str(min(2 * int(old), 64))))
        pattern = (
            _SIZE
            if new == "?" or self._rng.random() < 0.5
            else re.compile(r"(?<![%\w.#])\d+\b|" + _SIZE.pattern)
        )
        return self._on_types(
            lambda text: pattern.sub(lambda found: new if found[0] == old else found[0], text)
        )

    def _on_types(self, change: Callable[[str], str]) -> str:
        """Changes the text, but for what only has to be an `i64` or a count."""
        parts = re.split(
            r"((?:predicate|dim\w*|axis|alignment) = \d+ : i\d+|SegmentSizes = array<.*?>)", self.text
        )
        return "".join(part if at % 2 else change(part) for at, part in enumerate(parts))


_MUTATIONS: list[Callable[[_Mutant], str | None]] = [
    *[_Mutant.vary_attribute] * 4,
    *[_Mutant.splice] * 3,
    *[_Mutant.rewire, _Mutant.use_constant, _Mutant.exchange, _Mutant.vary_element_type, _Mutant.vary_size]
    * 2,
    *[_Mutant.swap_operands, _Mutant.constant_to_argument, _Mutant.use_twice, _Mutant.bypass, _Mutant.move],
]
