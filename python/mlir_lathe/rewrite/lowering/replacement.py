"""Lowers a tree to the steps that build it."""

from __future__ import annotations

from collections.abc import Sequence

from ...dialect.fields import Kind
from ...support.errors import UsageError
from ..expressions import ATTRIBUTE, NUMBER, REGION, TYPE, VALUE, Expr, Symbolic
from ..trees import Constant, OpTree, ResultOf, ValueTree, Var, op_name
from .conditions import lower
from .facts import SEGMENTS, Definition, Domains, flag_attributes, segments_attribute
from .match import Match
from .records import (
    Build,
    BuiltConstant,
    Expression,
    HopKind,
    LoweredReplacement,
    Path,
    ResultTypes,
    Source,
    Term,
    TermKind,
    Test,
)


def _root_type(index: int = 0) -> Expression:
    return Expression("root_type", "the root's type", position=index)


def _names_its_types(tree: object) -> bool:
    return isinstance(tree, OpTree) and any(not isinstance(type, Symbolic) for type in tree.results or ())


def lower_replacement(
    tree: ValueTree | Sequence[ValueTree], match: Match, is_for_conversion: bool
) -> LoweredReplacement:
    values = tree if isinstance(tree, Sequence) else [tree]
    may_change_types = is_for_conversion or any(
        _names_its_types(value) and value not in match.subtrees for value in values
    )
    builder = _Builder(match)
    if isinstance(tree, OpTree) and tree not in match.subtrees:
        builder.op(tree, ResultTypes.SAME_AS_ROOT)
        results = None
    else:
        results = [
            builder.value(value, _root_type(index), outermost=True) for index, value in enumerate(values)
        ]

    if match.context is not None:
        root = match.ops[0][0]
        given = (len(values), len(values)) if results is not None else _result_count(values[0], match)
        _check_result_count(given, _result_count(root, match), root)
        domains = Domains(match.context)
        user = domains.visit(root)
        for value in values:
            domains.visit(value, None if may_change_types else user)
    return LoweredReplacement(builder.ops, results, may_change_types)


def _result_count(tree: object, match: Match) -> tuple[int, int | None]:
    assert isinstance(tree, OpTree)
    assert match.context is not None
    if tree.results is not None:
        return len(tree.results), len(tree.results)
    return Definition(tree, match.context).facts.count(Kind.RESULT)


def _check_result_count(given: tuple[int, int | None], wanted: tuple[int, int | None], root: OpTree) -> None:
    (least_given, most_given), (least_wanted, most_wanted) = given, wanted
    if most_wanted is not None and least_given > most_wanted:
        raise UsageError(f"it gives {least_given} values for the {most_wanted} results of '{root.name}'")
    if most_given is not None and most_given < least_wanted:
        raise UsageError(f"it gives {most_given} values for the {least_wanted} results of '{root.name}'")


class _Builder:
    """Lists the ops to build, in order."""

    def __init__(self, match: Match) -> None:
        self._match = match
        self._built: dict[OpTree, int] = {}
        self.ops: list[Build] = []

    def _add(self, build: Build) -> int:
        self.ops.append(build)
        return len(self.ops) - 1

    def _matched_value(self, tree: object) -> Term | None:
        if not isinstance(tree, Var):
            return self._match.subtrees.get(tree)
        term = self._match.bindings.get(tree.name)
        if term and term.kind == TermKind.OP and term.path and term.path[-1][0] == HopKind.OPERAND:
            return Term(TermKind.VALUE, term.path)
        return self._match.bound(tree, VALUE)

    def _reuse(self, tree: object, term: Term) -> Source:
        subject = f"'{tree}'" if isinstance(tree, Var) else "a value that the replacement reuses"
        if term.path[-1][0] == HopKind.ARGUMENT:
            raise UsageError(f"{subject} is an argument of a matched block, and cannot be used outside it")
        if term.is_in_a_body:
            complaint = f"{subject} is defined in a matched region, and cannot be used outside it"
            self._match.tests.append(Test(Term(TermKind.VISIBLE, term.path), complaint))
        return Source(self._match.slot(term))

    def value(self, tree: object, usual_type: Expression, outermost: bool = False) -> Source:
        if term := self._matched_value(tree):
            return self._reuse(tree, term)
        if isinstance(tree, Constant):
            return Source(self._add(Build("arith.constant", self._constant(tree, usual_type))), 0)
        op, index = (tree.op, tree.index) if isinstance(tree, ResultOf) else (tree, 0)
        assert isinstance(op, OpTree)
        if definition := self._match.definition(op):
            definition.check_count("result", index + 1, or_more=True)
        if outermost and op is tree:
            return Source(self.op(op, ResultTypes.GIVEN, [usual_type]), 0)
        return Source(self.op(op, ResultTypes.INFERRED), index)

    def _constant(self, tree: Constant, usual_type: Expression) -> BuiltConstant:
        if tree.value is None:
            raise UsageError("a constant that is to be built needs a value")
        is_number = isinstance(tree.value, int | float | Expr)
        given = int(tree.value) if isinstance(tree.value, bool) else tree.value
        value = lower(given, NUMBER if is_number else ATTRIBUTE, self._match)
        if tree.type is not None:
            return BuiltConstant(value, lower(tree.type, TYPE, self._match), insists_on_type=True)
        root = self._match.definition(self._match.ops[0][0])
        if (
            isinstance(tree.value, int | float)
            and usual_type == _root_type()
            and root
            and root.facts.count(Kind.RESULT)[1] == 0
        ):
            raise UsageError("a constant needs a `type`, since the root has no result")
        return BuiltConstant(value, usual_type if is_number else None, insists_on_type=False)

    def _usual_type(self, tree: OpTree, types: ResultTypes) -> Expression:
        """The type for the numbers among the operands of `tree`."""
        # The condition of a select says nothing about what it selects.
        fellows = tree.operands[tree.name == "arith.select" and types == ResultTypes.SAME_AS_ROOT :]
        matched = [term for term in map(self._matched_value, fellows) if term]
        if not matched:
            return _root_type()
        return Expression("bound_value", "its fellow operand", position=self._match.slot(matched[-1]))

    def op(self, tree: OpTree, types: ResultTypes, result_types: Sequence[Expression] = ()) -> int:
        if tree in self._built:
            return self._built[tree]
        if tree.bind or tree.one_use or tree.commutative:
            raise UsageError(
                f"'{tree.name}' is to be built, so it can have no `bind`, `one_use` or `commutative`"
            )
        rest = self._rest(tree)
        has_numbers = any(isinstance(operand, Constant) for operand in tree.operands)
        usual = self._usual_type(tree, types) if has_numbers else _root_type()
        operands = [self.value(operand, usual) for operand in tree.operands]
        if tree.results is not None:
            types, result_types = ResultTypes.GIVEN, [lower(type, TYPE, self._match) for type in tree.results]
        regions = [self._region(region) for region in tree.regions or ()]
        attributes = self._attributes(tree)
        if definition := self._match.definition(tree):
            self._check(tree, definition, types, attributes)
            if definition.num_segments and SEGMENTS not in attributes:
                attributes[SEGMENTS] = self._segments(tree, definition)
        build = Build(
            op_name(tree.name), None, operands, rest, list(attributes.items()), types, result_types, regions
        )
        self._built[tree] = self._add(build)
        return self._built[tree]

    def _rest(self, tree: OpTree) -> tuple[int, int] | None:
        if not (tree.operands and tree.more_operands):
            return None
        donors = [(op, path) for op, path in self._match.ops if op.operands and op.more_operands]
        donors = [(op, path) for op, path in donors if op.name == tree.name] or donors
        if len(donors) != 1 or Term(TermKind.OP, donors[0][1]).is_in_a_body:
            raise UsageError(
                f"'{tree.name}' is to be built, so it can have neither `bind` nor `...`, unless that repeats "
                "the `...` of just one op of the match"
            )
        ((donor, path),) = donors
        return self._match.slot(Term(TermKind.OP, path)), len(donor.operands)

    def _region(self, tree: object) -> int:
        if not isinstance(tree, Var):
            raise UsageError(
                "a rule cannot build a block, but it can carry over a region that a variable binds"
            )
        term = self._match.bound(tree, REGION)
        if term.is_in_a_body:
            raise UsageError(f"the region '{tree}' is inside a matched block, and cannot be used outside it")
        return self._match.slot(term)

    def _attributes(self, tree: OpTree) -> dict[str, Expression]:
        flags = flag_attributes(tree.flags)
        for name in flags.keys() & tree.attributes.keys():
            raise UsageError(f"'{tree.name}' is given '{name}' both in `attributes` and by `flags`")
        given = {**tree.attributes, **flags}
        return {
            name: lower(value, ATTRIBUTE, self._match) for name, value in given.items() if value is not None
        }

    def _check(
        self, tree: OpTree, definition: Definition, types: ResultTypes, attributes: dict[str, Expression]
    ) -> None:
        facts = definition.registered
        definition.check_count(
            "operand", len(tree.operands), or_more=bool(tree.operands) and tree.more_operands
        )
        definition.check_count("successor", 0)
        if tree.regions is not None or not facts.has_implicit_body:
            definition.check_count("region", len(tree.regions or ()))
        if tree.results is not None:
            definition.check_count("result", len(tree.results))
        definition.check_flags(tree.flags)
        for name, value in attributes.items():
            definition.check_attribute(name, value.literal)
        definition.check_required_attributes(list(attributes))
        if definition.facts.count_segments(Kind.RESULT) and "resultSegmentSizes" not in attributes:
            raise UsageError(f"'{tree.name}' cannot be built without the attribute 'resultSegmentSizes'")
        if types == ResultTypes.INFERRED and not facts.infers_types:
            raise UsageError(f"cannot infer the result types of '{tree.name}'; give them as `results`")

    def _segments(self, tree: OpTree, definition: Definition) -> Expression:
        is_open = bool(tree.operands) and tree.more_operands
        sizes = tree.groups or (None if is_open else definition.only_groups(len(tree.operands)))
        if sizes:
            if tree.groups:
                definition.check_groups(sizes)
            return lower(segments_attribute(sizes), ATTRIBUTE, self._match)
        shape = (tree.name, len(tree.operands), is_open)
        models: list[Path] = [
            path for op, path in self._match.ops if (op.name, len(op.operands), op.more_operands) == shape
        ]
        if len(models) != 1:
            example = ", ".join(["[...]"] * definition.num_segments)
            raise UsageError(
                f"the operands of '{tree.name}' could fill its segments in several ways or in none; "
                f"give a list for each: {example}"
            )
        term = Term(TermKind.ATTRIBUTE, models[0], name=SEGMENTS)
        return Expression("bound_attribute", SEGMENTS, position=self._match.slot(term))
