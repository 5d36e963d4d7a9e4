"""A rule at one choice of types, as a function before it and a function after it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from mlir import ir

from ..rewrite.expressions import Symbolic
from ..rewrite.trees import Constant, OpTree, ResultOf, Var
from ..rewrite.variants import Variant
from ..support.walking import verifies
from .element import bits_of, from_bits
from .execution import Inputs, Symbol
from .expressions import Evaluator, Named, setting_value
from .functions import Lowering, check_signatures, lower
from .meanings import MEANINGS
from .operators import Declines, Typed, held_as
from .program import Node, OutOfReach, Program, Sort
from .reader import Reader
from .settings import EXACT, WIDTH, Setting
from .sketch import Matched, Sketch, Slot, Typing, check_readable, element_type, fixed_attributes, parse
from .terms import Term

Settings = dict[Setting, int | str]


def _number_attribute(number: float, type: ir.Type) -> ir.Attribute:
    element = element_type(type)
    sort = Sort.of(element)
    if isinstance(element, ir.FloatType):
        attribute: ir.Attribute = ir.FloatAttr.get(element, held_as(number, element))
    elif (
        isinstance(number, int) and not sort.is_opaque and -(1 << sort.width - 1) <= number < 1 << sort.width
    ):
        attribute = ir.Attribute.parse(f"{number} : {element}")
    else:
        raise Declines
    if isinstance(type, ir.VectorType | ir.RankedTensorType) and type.has_static_shape:
        return ir.DenseElementsAttr.get_splat(type, attribute)
    if isinstance(type, ir.ShapedType):
        raise Declines
    return attribute


class Instance:
    """Raises `Declines` if the rule never applies at these types.

    An op of the table, and a constant that is not known, stands in the functions as a call. So it can have
    open flags and predicates, and a lowering sees only the other ops and cannot fold it.
    """

    def __init__(self, variant: Variant, sketch: Sketch, typing: Typing, lowering: Lowering) -> None:
        self._sketch, self._typing = sketch, typing
        self.inputs = Inputs()
        self._terms = self.inputs.terms
        self._stand_ins: dict[str, Node] = {}
        self._settings: dict[Matched, Settings] = {}
        self._values: dict[Slot, ir.Value[Any]] = {}
        self._built: dict[int, list[ir.Value[Any]]] = {}
        self._module = ir.Module.create()
        self._evaluator = Evaluator(self.inputs)
        self._bind()
        if variant.where is not None:
            self._evaluator.require(variant.where)

        variables = [slot for slot in sketch.slots if not slot.constant and not slot.owner]
        # The replacement goes first, as the match must know which of its ops are reused.
        with self._function("after", variables):
            self._return(self._replacement(variant.replace))
        with self._function("before", variables):
            self._return(self._matched_op(sketch.root, reused=False))
        self.before, self.after = self._read(lowering, variables)

    def _bind(self) -> None:
        """Makes the match's variables known to expressions."""
        sketch, bound = self._sketch, self._evaluator.bound
        bound.update({name: self._typing[slot] for name, slot in sketch.types.items()})
        bound.update({name: Named(slot, self._typing[slot]) for name, slot in sketch.values.items()})
        for index, slot in enumerate(sketch.slots):
            if slot.constant and not isinstance(slot.constant.value, int | float | str | ir.Attribute):
                slot.name = slot.name or f"constant{index}"
                type = self._typing[slot]
                sort = Sort.of(type)
                if sort.is_opaque or None in (sort.shape or ()):
                    raise OutOfReach(f"a constant of {type} has no meaning here")
                number = from_bits(sort, self._terms.unknown(sort.width))
                self.inputs.symbols[slot.name] = Symbol(number, sort, is_free=True)
                self.inputs.poisons[slot.name] = self._terms.unknown()
                self._terms.constants.add(bits_of(number).id)
                bound[slot.name] = Typed(number, type)
        for op in sketch.ops:
            for setting in MEANINGS[op.name].settings if op.name in MEANINGS else ():
                if isinstance(variable := op.tree.attributes.get(setting.attribute), Var):
                    bound[variable.name] = setting_value(setting, self._open(variable.name, setting, op.tree))

    def _open(self, name: str, setting: Setting, tree: OpTree) -> Term:
        symbol = Symbol(self._terms.unknown(WIDTH), setting, is_free=True)
        bits = self.inputs.symbols.setdefault(name, symbol).bits
        # A variable binds only an attribute that is there.
        needed = 1 if setting is EXACT and name.isidentifier() else setting.mask(tree.flags)
        self.inputs.assumption &= bits.ult(setting.count) & (bits & needed).eq(needed)
        return bits

    def _function(self, name: str, variables: list[Slot]) -> ir.InsertionPoint:
        takes, gives = (
            [self._typing[slot] for slot in slots] for slots in (variables, self._sketch.root.results)
        )
        block = self._declare(name, takes, gives, "public").regions[0].blocks.append(*takes)
        self._values = dict(zip(variables, block.arguments, strict=True))
        return ir.InsertionPoint(block)

    def _declare(
        self, name: str, takes: list[ir.Type], gives: list[ir.Type], visibility: str
    ) -> ir.Operation:
        attributes = {
            "sym_name": ir.StringAttr.get(name),
            "sym_visibility": ir.StringAttr.get(visibility),
            "function_type": ir.TypeAttr.get(ir.FunctionType.get(takes, gives)),
        }
        at = ir.InsertionPoint(self._module.body)
        return ir.Operation.create("func.func", attributes=attributes, regions=1, ip=at).operation

    def _return(self, values: list[ir.Value[Any]]) -> None:
        if [value.type for value in values] != [self._typing[slot] for slot in self._sketch.root.results]:
            raise Declines
        ir.Operation.create("func.return", operands=values)

    def _stand_in(
        self, node: Node, operands: list[ir.Value[Any]], types: list[ir.Type]
    ) -> list[ir.Value[Any]]:
        name = f"op{len(self._stand_ins)}"
        self._stand_ins[name] = node
        self._declare(name, [operand.type for operand in operands], types, "private")
        callee = {"callee": ir.FlatSymbolRefAttr.get(name)}
        return list(ir.Operation.create("func.call", types, operands, callee).results)

    def _op(
        self,
        name: str,
        operands: list[ir.Value[Any]],
        types: list[ir.Type] | None,
        attributes: Mapping[str, ir.Attribute],
        settings: Settings | None = None,
    ) -> list[ir.Value[Any]]:
        try:
            op = ir.Operation.create(name, types, operands, dict(attributes), infer_type=types is None)
        except (ValueError, ir.MLIRError):
            raise Declines from None
        if not verifies(op):
            raise Declines
        if name not in MEANINGS:
            return list(op.results)
        types = [result.type for result in op.results]
        op.erase()
        return self._stand_in(Node(name, [], [], settings or {}), operands, types)

    def _literal(self, value: object, type: ir.Type | None) -> ir.Value[Any]:
        if isinstance(value, int | float):
            assert type
            attribute = _number_attribute(value, type)
        else:
            attribute = parse(ir.Attribute, value)
        return self._op("arith.constant", [], None, {"value": attribute})[0]

    def _symbol(self, name: str, type: ir.Type) -> ir.Value[Any]:
        return self._stand_in(Node("arith.constant", [], [], symbol=name), [], [type])[0]

    def _matched(self, slot: Slot, reused: bool) -> ir.Value[Any]:
        if slot in self._values:
            return self._values[slot]
        if slot.owner:
            self._matched_op(slot.owner, reused)
        elif slot.name:
            self._values[slot] = self._symbol(slot.name, self._typing[slot])
        else:
            assert slot.constant
            self._values[slot] = self._literal(slot.constant.value, self._typing[slot])
        return self._values[slot]

    def _matched_op(self, op: Matched, reused: bool) -> list[ir.Value[Any]]:
        operands = [self._matched(slot, reused) for slot in op.operands]
        attributes = fixed_attributes(op.tree)
        if op.name in MEANINGS and op not in self._settings:
            self._settings[op] = {s: self._matched_setting(op, s, reused) for s in MEANINGS[op.name].settings}
        types = [self._typing[slot] for slot in op.results]
        results = self._op(op.name, operands, types, attributes, self._settings.get(op))
        self._values.update(zip(op.results, results, strict=True))
        return results

    def _matched_setting(self, op: Matched, setting: Setting, reused: bool) -> int | str:
        given, needed = op.tree.attributes.get(setting.attribute), setting.mask(op.tree.flags)
        if isinstance(given, Var):
            return given.name
        if setting.attribute in op.tree.attributes:
            number = setting.read(None if given is None else parse(ir.Attribute, given))
            if number & needed != needed or (given is None and setting.required):
                raise Declines
            return number
        if setting.is_flags and not reused:
            # A further flag would only give the old code more that it may do.
            return needed
        name = f"{setting.attribute} {self._sketch.ops.index(op)}"
        self._open(name, setting, op.tree)
        return name

    def _replacement(self, tree: object) -> list[ir.Value[Any]]:
        types = [self._typing[slot] for slot in self._sketch.root.results]
        if isinstance(tree, OpTree) and id(tree) not in self._sketch.parts:
            return self._build(tree, types, replaces_root=True)
        trees = tree if isinstance(tree, Sequence) else [tree]
        if len(trees) != len(types):
            raise OutOfReach(f"it gives {len(trees)} values for {len(types)} results")
        return [self._value(each, type, outermost=True) for each, type in zip(trees, types, strict=True)]

    def _reused(self, tree: object) -> Slot | None:
        return self._sketch.values[tree.name] if isinstance(tree, Var) else self._sketch.parts.get(id(tree))

    def _value(self, tree: object, usual: ir.Type, outermost: bool = False) -> ir.Value[Any]:
        if slot := self._reused(tree):
            return self._matched(slot, reused=True)
        if isinstance(tree, Constant):
            return self._constant(tree, usual)
        if isinstance(tree, OpTree):
            return self._build(tree, [usual] if outermost else None)[0]
        assert isinstance(tree, ResultOf)
        results = self._build(tree.op, None)
        if tree.index >= len(results):
            raise OutOfReach(f"'{tree.op.name}' has no result {tree.index}")
        return results[tree.index]

    def _constant(self, tree: Constant, usual: ir.Type) -> ir.Value[Any]:
        type = usual if tree.type is None else self._evaluator.type(tree.type)
        if isinstance(tree.value, int | float) or (
            tree.type is None and not isinstance(tree.value, Symbolic)
        ):
            return self._literal(tree.value, type)
        if tree.type is None and isinstance(tree.value, Var):
            if tree.value.name not in self._sketch.constants:
                raise OutOfReach(f"it makes a constant of the attribute '{tree.value}'")
            self.inputs.assumption &= ~self.inputs.poisons[tree.value.name]
            return self._matched(self._sketch.constants[tree.value.name], reused=True)
        number, own = self._evaluator.number(tree.value, element_type(type))
        if element_type(own) != element_type(type):
            if tree.type is not None:
                raise Declines
            type = own
        if None in (Sort.of(type).shape or ()):
            raise Declines
        name = self._computed(tree.value, Symbol(number, Sort.of(type), is_free=False))
        return self._symbol(name, type)

    def _computed(self, expression: object, symbol: Symbol) -> str:
        name = f"({expression})"
        while name in self.inputs.symbols:
            name += " "
        self.inputs.symbols[name] = symbol
        return name

    def _build(
        self, tree: OpTree, types: list[ir.Type] | None, replaces_root: bool = False
    ) -> list[ir.Value[Any]]:
        if id(tree) in self._built:
            return self._built[id(tree)]
        check_readable(tree)
        name = str(tree.name)
        if tree.operands and tree.more_operands:
            raise OutOfReach(f"it passes on the further operands of '{name}'")
        fellows = tree.operands[name == "arith.select" and replaces_root :]
        reused = [slot for slot in map(self._reused, fellows) if slot]
        if not reused and not self._sketch.root.results:
            raise OutOfReach(f"'{self._sketch.root.name}' has no result")
        usual = self._typing[reused[-1] if reused else self._sketch.root.results[0]]
        operands = [self._value(operand, usual) for operand in tree.operands]
        if tree.results is not None:
            wanted, types = types, [self._evaluator.type(type) for type in tree.results]
            if wanted not in (None, types) and not all(isinstance(type, Symbolic) for type in tree.results):
                raise OutOfReach("it changes the type of the result")
        settings = {
            s: self._built_setting(tree, s) for s in (MEANINGS[name].settings if name in MEANINGS else ())
        }
        for key, value in tree.attributes.items():
            if isinstance(value, Symbolic) and name not in MEANINGS:
                raise OutOfReach(f"it computes the attribute '{key}' of '{name}'")
        self._built[id(tree)] = self._op(name, operands, types, fixed_attributes(tree), settings)
        return self._built[id(tree)]

    def _built_setting(self, tree: OpTree, setting: Setting) -> int | str:
        given, flags = tree.attributes.get(setting.attribute), setting.mask(tree.flags)
        if not isinstance(given, Symbolic):
            if given is None and setting.required:
                raise Declines
            return setting.read(None if given is None else parse(ir.Attribute, given)) | flags
        bits = self._evaluator.setting(given, setting)
        return self._computed(given, Symbol(bits | flags if flags else bits, setting, is_free=False))

    def _read(self, lowering: Lowering, variables: list[Slot]) -> tuple[Program, Program]:
        functions = ir.SymbolTable(lower(self._module.operation, lowering))
        if "before" not in functions or "after" not in functions:
            raise OutOfReach("the lowering removes the functions that it is given")
        before, after = (
            Reader(self._stand_ins).read(functions[name].operation) for name in ("before", "after")
        )
        check_signatures(before, after)
        inputs = self.inputs
        inputs.add_arguments(before, after)
        for name, symbol in inputs.symbols.items():
            if symbol.is_free and isinstance(symbol.kind, Sort) and symbol.kind.shape in inputs.varied:
                raise OutOfReach(f"the constant '{name}' meets one whose elements differ")
        if len(before.arguments) == len(variables):
            for slot, old, new in zip(variables, before.arguments, after.arguments, strict=True):
                old.name = new.name = f"%{slot.name}"
        values = dict(zip(variables, inputs.arguments.values(), strict=False))
        for pair, same in self._evaluator.identities.items():
            if len(before.arguments) != len(variables) or not pair <= values.keys():
                raise OutOfReach("it asks whether two values are one, and they are not plain variables")
            for a, b in combinations([values[slot] for slot in pair], 2):
                inputs.assumption &= ~same | a.is_identical(b, self._terms)
        return before, after
