"""Lowers trees to the tests and build steps that the extension runs.

`cpp/engine/rewrite/Matcher.h` and `Replacement.h` describe the records.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mlir import ir

from .._lathe import ResultTypes, SourceKind, TermKind
from ..errors import UsageError
from .trees import AttributeTree, Constant, OpTree, ResultOf, TypeTree, ValueTree, Var

Path = tuple[int, ...]


class Term(NamedTuple):
    kind: TermKind
    path: Path
    position: int = 0
    name: str = ""
    number: float = 0.0


class Test(NamedTuple):
    term: Term
    expected: object = None
    twin: Term | None = None


class Source(NamedTuple):
    kind: SourceKind
    position: int = 0
    result: int = 0
    payload: object = None


class Build(NamedTuple):
    name: str
    operands: list[Source]
    attributes: dict[str, Source]
    types: ResultTypes
    result_types: list[Source]


_ROLES = {
    TermKind.OP: "an op",
    TermKind.VALUE: "a value",
    TermKind.TYPE: "a type",
    TermKind.RESULT_TYPE: "a type",
    TermKind.ATTRIBUTE: "an attribute",
    TermKind.CONSTANT: "an attribute",
}


class Match:
    """The tests for a tree. Without a context, only its shape is checked."""

    def __init__(self, tree: OpTree | None, context: ir.Context | None) -> None:
        self.context = context
        self.tests: list[Test] = []
        self.bindings: dict[str, Term] = {}
        self.subtrees: dict[ValueTree, Term] = {}
        self.variables: list[Term] = []
        """The terms that a function or a replacement needs."""
        if tree:
            self._op(tree, ())

    def slot(self, term: Term) -> int:
        if term not in self.variables:
            self.variables.append(term)
        return self.variables.index(term)

    def literal(self, tree: object, role: str) -> object:
        if not isinstance(tree, str) or self.context is None:
            return tree
        try:
            return (ir.Type if role == "a type" else ir.Attribute).parse(tree, self.context)
        except ir.MLIRError as error:  # type: ignore[attr-defined]
            raise UsageError(f"{tree!r} is not {role}: {error.error_diagnostics[0].message}") from None

    def bound(self, variable: Var, role: str) -> Term:
        term = self.bindings.get(variable.name)
        if term is None:
            raise UsageError(f"the match binds no variable '{variable.name}'")
        if _ROLES[term.kind] != role:
            raise UsageError(f"the variable '{variable.name}' is {_ROLES[term.kind]}, but is used as {role}")
        return term

    def _leaf(self, tree: TypeTree | AttributeTree, term: Term) -> None:
        if not isinstance(tree, Var):
            self.tests.append(Test(term, self.literal(tree, _ROLES[term.kind])))
        elif tree.name in self.bindings:
            self.tests.append(Test(term, twin=self.bound(tree, _ROLES[term.kind])))
        else:
            self.bindings[tree.name] = term
            if term.kind in (TermKind.ATTRIBUTE, TermKind.CONSTANT):
                self.tests.append(Test(term))

    def _op(self, tree: OpTree, path: Path) -> None:
        if not tree.more_operands:
            self.tests.append(Test(Term(TermKind.NUM_OPERANDS, path), len(tree.operands)))
        elif tree.operands:
            self.tests.append(Test(Term(TermKind.VALUE, (*path, len(tree.operands) - 1))))
        if tree.bind:
            self._leaf(tree.bind, Term(TermKind.OP, path))
        for name, attribute in tree.attributes.items():
            self._leaf(attribute, Term(TermKind.ATTRIBUTE, path, name=name))
        for index, operand in enumerate(tree.operands):
            self._value(operand, (*path, index))
        if tree.results is not None:
            self.tests.append(Test(Term(TermKind.NUM_RESULTS, path), len(tree.results)))
            for index, result in enumerate(tree.results):
                self._leaf(result, Term(TermKind.RESULT_TYPE, path, index))

    def _constant(self, tree: Constant, path: Path) -> None:
        if isinstance(tree.value, int):
            self.tests.append(Test(Term(TermKind.INTEGER, path), tree.value))
        elif isinstance(tree.value, float):
            self.tests.append(Test(Term(TermKind.FLOAT, path, number=tree.value)))
        elif tree.value is None:
            self.tests.append(Test(Term(TermKind.CONSTANT, path)))
        else:
            self._leaf(tree.value, Term(TermKind.CONSTANT, path))

    def _value(self, tree: ValueTree, path: Path) -> None:
        value = Term(TermKind.VALUE, path)
        if isinstance(tree, OpTree | ResultOf):
            op, index = (tree, 0) if isinstance(tree, OpTree) else (tree.op, tree.index)
            self.tests.append(Test(Term(TermKind.OP_NAME, path), op.name))
            self.tests.append(Test(Term(TermKind.RESULT_NUMBER, path), index))
            self._op(op, path)
        else:
            if isinstance(tree, Var):
                self._leaf(tree, value)
            else:
                self._constant(tree, path)
            if tree.type is not None:
                self._leaf(tree.type, Term(TermKind.TYPE, path))
        self.subtrees.setdefault(tree, value)


class Replacement:
    """The ops to build, in order, and the values that replace the root's results."""

    def __init__(self, tree: ValueTree | Sequence[ValueTree], match: Match) -> None:
        self._match = match
        self._built: dict[OpTree, int] = {}
        self.ops: list[Build] = []
        self.results: list[Source] | None = None
        if isinstance(tree, OpTree) and tree not in match.subtrees:
            self._op(tree, ResultTypes.SAME_AS_ROOT)
        else:
            values = tree if isinstance(tree, Sequence) else [tree]
            self.results = [
                self._value(value, Source(SourceKind.ROOT_TYPE, index), outermost=True)
                for index, value in enumerate(values)
            ]

    def _variable(self, term: Term, kind: SourceKind = SourceKind.VARIABLE) -> Source:
        return Source(kind, self._match.slot(term))

    def _leaf(self, tree: TypeTree | AttributeTree, role: str) -> Source:
        if isinstance(tree, Var):
            return self._variable(self._match.bound(tree, role))
        return Source(SourceKind.LITERAL, payload=self._match.literal(tree, role))

    def _matched_value(self, tree: ValueTree) -> Term | None:
        if not isinstance(tree, Var):
            return self._match.subtrees.get(tree)
        term = self._match.bindings.get(tree.name)
        if term and term.kind == TermKind.OP and term.path:
            return Term(TermKind.VALUE, term.path)
        return self._match.bound(tree, "a value")

    def _add(self, build: Build) -> int:
        self.ops.append(build)
        return len(self.ops) - 1

    def _op(self, tree: OpTree, types: ResultTypes, result_types: Sequence[Source] = ()) -> int:
        if tree in self._built:
            return self._built[tree]
        if tree.bind or (tree.operands and tree.more_operands):
            raise UsageError(f"'{tree.name}' is to be built, so it can have neither `bind` nor `...`")
        matched = [term for term in map(self._matched_value, tree.operands) if term]
        usual = self._variable(matched[-1], SourceKind.TYPE_OF_VARIABLE) if matched else None
        operands = [self._value(operand, usual or Source(SourceKind.ROOT_TYPE)) for operand in tree.operands]
        attributes = {name: self._leaf(value, "an attribute") for name, value in tree.attributes.items()}
        if tree.results is not None:
            types, result_types = ResultTypes.GIVEN, [self._leaf(type, "a type") for type in tree.results]
        self._built[tree] = self._add(Build(tree.name, operands, attributes, types, list(result_types)))
        return self._built[tree]

    def _constant(self, tree: Constant, usual_type: Source) -> int:
        if tree.value is None:
            raise UsageError("a constant that is to be built needs a value")
        if not isinstance(tree.value, int | float):
            value = self._leaf(tree.value, "an attribute")
            return self._add(Build("arith.constant", [], {"value": value}, ResultTypes.INFERRED, []))
        value = Source(SourceKind.NUMBER, payload=tree.value)
        type = usual_type if tree.type is None else self._leaf(tree.type, "a type")
        return self._add(Build("arith.constant", [], {"value": value}, ResultTypes.GIVEN, [type]))

    def _value(self, tree: ValueTree, usual_type: Source, outermost: bool = False) -> Source:
        if term := self._matched_value(tree):
            return self._variable(term)
        if isinstance(tree, Constant):
            return Source(SourceKind.BUILT, self._constant(tree, usual_type))
        if isinstance(tree, ResultOf):
            return Source(SourceKind.BUILT, self._op(tree.op, ResultTypes.INFERRED), tree.index)
        assert isinstance(tree, OpTree)
        if outermost:
            return Source(SourceKind.BUILT, self._op(tree, ResultTypes.GIVEN, [usual_type]))
        return Source(SourceKind.BUILT, self._op(tree, ResultTypes.INFERRED))
