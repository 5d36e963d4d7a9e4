"""Lowers a tree to the tests that match it."""

from __future__ import annotations

from typing import NamedTuple

from mlir import ir

from ...support.errors import UsageError
from ..expressions import ATTRIBUTE, OP, REGION, TYPE, VALUE, Expr
from ..trees import BlockTree, Constant, OpTree, ResultOf, Var
from .facts import SEGMENTS, Definition, flag_attributes, segments_attribute
from .records import HopKind, Path, Term, TermKind, Test

ROLES = {
    TermKind.OP: OP,
    TermKind.VALUE: VALUE,
    TermKind.TYPE: TYPE,
    TermKind.RESULT_TYPE: TYPE,
    TermKind.ATTRIBUTE: ATTRIBUTE,
    TermKind.CONSTANT: ATTRIBUTE,
    TermKind.REGION: REGION,
}


class _Place(NamedTuple):
    path: Path
    words: str
    """What a near miss calls it."""

    def hop(self, kind: HopKind, index: int, words: str) -> _Place:
        return _Place((*self.path, (kind, index)), words)


class Match:
    """The tests for a tree. Without a context, only its shape is checked."""

    def __init__(self, tree: OpTree | None, context: ir.Context | None) -> None:
        self.context = context
        self.tests: list[Test] = []
        self.bindings: dict[str, Term] = {}
        self.subtrees: dict[object, Term] = {}
        self.ops: list[tuple[OpTree, Path]] = []
        """The root comes first."""
        self.variables: list[Term] = []
        """The terms that a condition, a function or a replacement needs."""
        self._bound_at: dict[str, str] = {}
        if tree:
            self._op(tree, _Place((), f"'{tree.name}'"))

    def slot(self, term: Term) -> int:
        if term not in self.variables:
            self.variables.append(term)
        return self.variables.index(term)

    def definition(self, tree: OpTree) -> Definition | None:
        return None if self.context is None else Definition(tree, self.context)

    def literal(self, tree: object, role: str) -> object:
        if isinstance(tree, ir.Attribute if role == TYPE else ir.Type):
            raise UsageError(f"{tree} is used as {role}")
        if not isinstance(tree, str) or self.context is None:
            return tree
        try:
            return (ir.Type if role == TYPE else ir.Attribute).parse(tree, self.context)
        except ir.MLIRError as error:
            raise UsageError(f"{tree!r} is not {role}: {error.error_diagnostics[0].message}") from None

    def bound(self, variable: Var, *roles: str) -> Term:
        term = self.bindings.get(variable.name)
        if term is None:
            raise UsageError(f"the match binds no variable '{variable}'")
        if ROLES[term.kind] not in roles:
            raise UsageError(f"the variable '{variable}' is {ROLES[term.kind]}, but is used as {roles[0]}")
        return term

    def _leaf(self, tree: object, term: Term, words: str) -> object:
        """Returns the type or attribute that `tree` stands for, if it is no variable."""
        role = ROLES[term.kind]
        if isinstance(tree, Expr):
            raise UsageError(f"a match cannot compute `{tree}`; bind a variable, and compare it in `where=`")
        if not isinstance(tree, Var):
            literal = self.literal(tree, role)
            self.tests.append(Test(term, f"{words} is {{}}, not {tree}", literal))
            return literal
        if tree.name in self.bindings:
            found = "" if role == VALUE else "{}, "
            complaint = f"{words} is {found}not {tree}, which is {self._bound_at[tree.name]}"
            self.tests.append(Test(term, complaint, twin=self.bound(tree, role)))
            return None
        self.bindings[tree.name], self._bound_at[tree.name] = term, words
        if term.kind == TermKind.ATTRIBUTE:
            self.tests.append(Test(term, f"{words} is missing"))
        elif term.kind == TermKind.CONSTANT:
            self.tests.append(Test(term, f"{words} is {{}}, not a constant"))
        return None

    def _count(self, kind: TermKind, place: _Place, noun: str, count: int) -> None:
        complaint = f"the number of {noun}s of {place.words} is {{}}, not {count}"
        self.tests.append(Test(Term(kind, place.path), complaint, count))

    def _op(self, tree: OpTree, place: _Place) -> None:
        self.ops.append((tree, place.path))
        path, words = place
        definition = self.definition(tree)
        if definition:
            definition.check_count("operand", len(tree.operands), or_more=tree.more_operands)
            for noun, parts in (("result", tree.results), ("region", tree.regions)):
                if parts is not None:
                    definition.check_count(noun, len(parts))

        operands = [
            place.hop(HopKind.OPERAND, index, f"operand {index} of {words}")
            for index in range(len(tree.operands))
        ]
        if not tree.more_operands:
            self._count(TermKind.NUM_OPERANDS, place, "operand", len(operands))
        elif operands:
            self.tests.append(
                Test(Term(TermKind.VALUE, operands[-1].path), f"{operands[-1].words} is missing")
            )
        if tree.bind:
            self._leaf(tree.bind, Term(TermKind.OP, path), words)
        self._attributes(tree, place, definition)
        for operand, at in zip(tree.operands, operands, strict=True):
            self._value(operand, at)
        if tree.results is not None:
            self._count(TermKind.NUM_RESULTS, place, "result", len(tree.results))
            for index, result in enumerate(tree.results):
                term = Term(TermKind.RESULT_TYPE, path, index)
                self._leaf(result, term, f"the type of result {index} of {words}")
        if tree.regions is not None:
            self._count(TermKind.NUM_REGIONS, place, "region", len(tree.regions))
            for index, region in enumerate(tree.regions):
                if isinstance(region, BlockTree):
                    self._block(region, place.hop(HopKind.TERMINATOR, index, f"region {index} of {words}"))
                else:
                    self._leaf(region, Term(TermKind.REGION, path, index), f"region {index} of {words}")
        if tree.one_use:
            self.tests.append(Test(Term(TermKind.ONE_USE, path), f"{words} has {{}} uses, not one"))

    def _attributes(self, tree: OpTree, place: _Place, definition: Definition | None) -> None:
        attributes = dict(tree.attributes)
        if definition:
            definition.check_flags(tree.flags)
            if tree.groups and definition.num_segments:
                definition.check_groups(tree.groups)
                attributes[SEGMENTS] = segments_attribute(tree.groups)
        for name, attribute in attributes.items():
            words = f"the attribute '{name}' of {place.words}"
            if attribute is None:
                term = Term(TermKind.NO_ATTRIBUTE, place.path, name=name)
                self.tests.append(Test(term, f"{words} is {{}}, not absent"))
                continue
            literal = self._leaf(attribute, Term(TermKind.ATTRIBUTE, place.path, name=name), words)
            if definition:
                definition.check_attribute(name, literal)
        for flag in sorted(tree.flags):
            ((name, text),) = flag_attributes(frozenset([flag])).items()
            term = Term(TermKind.ATTRIBUTE if flag == "exact" else TermKind.FLAGS, place.path, name=name)
            literal = self.literal(text, ATTRIBUTE)
            self.tests.append(Test(term, f"{place.words} lacks the flag '{flag}'", literal))
            if definition:
                definition.check_attribute(name, literal)

    def _block(self, tree: BlockTree, place: _Place) -> None:
        path, words = place
        name = tree.terminator.name
        self.tests.append(Test(Term(TermKind.OP, path), f"{words} does not have just one block"))
        self.tests.append(Test(Term(TermKind.OP_NAME, path), f"{words} ends with {{}}, not '{name}'", name))
        self._count(TermKind.NUM_ARGUMENTS, place, "argument", len(tree.arguments))
        for index, argument in enumerate(tree.arguments):
            if argument.name in self.bindings:
                raise UsageError(f"a block's argument needs a variable of its own, but '{argument}' is taken")
            self._value(argument, place.hop(HopKind.ARGUMENT, index, f"argument {index} of {words}"))
        self._op(tree.terminator, _Place(path, f"'{name}' in {words}"))
        self.tests.append(
            Test(Term(TermKind.NO_EFFECTS, path), f"{words} holds {{}}, which may have effects")
        )

    def _constant(self, value: object, place: _Place) -> None:
        path, words = place
        complaint = f"{words} is {{}}, not {'a constant' if value is None else value}"
        if isinstance(value, int):
            kind = TermKind.NEGATIVE if value < 0 else TermKind.NATURAL
            self.tests.append(Test(Term(kind, path), complaint, value))
        elif isinstance(value, float):
            self.tests.append(Test(Term(TermKind.FLOAT, path, number=value), complaint))
        elif value is None:
            self.tests.append(Test(Term(TermKind.CONSTANT, path), complaint))
        else:
            self._leaf(value, Term(TermKind.CONSTANT, path), words)

    def _value(self, tree: object, place: _Place) -> None:
        path, words = place
        value = Term(TermKind.VALUE, path)
        if isinstance(tree, OpTree | ResultOf):
            op, index = (tree, 0) if isinstance(tree, OpTree) else (tree.op, tree.index)
            if definition := self.definition(op):
                definition.check_count("result", index + 1, or_more=True)
            complaint = f"{words} is {{}}, not a result of '{op.name}'"
            self.tests.append(Test(Term(TermKind.OP_NAME, path), complaint, op.name))
            complaint = f"{words} is result {{}} of '{op.name}', not result {index}"
            self.tests.append(Test(Term(TermKind.RESULT_NUMBER, path), complaint, index))
            self._op(op, _Place(path, f"'{op.name}' in {words}"))
        else:
            assert isinstance(tree, Var | Constant)
            if isinstance(tree, Var):
                self._leaf(tree, value, words)
            else:
                self._constant(tree.value, place)
            if tree.type is not None:
                self._leaf(tree.type, Term(TermKind.TYPE, path), f"the type of {words}")
        self.subtrees.setdefault(tree, value)
