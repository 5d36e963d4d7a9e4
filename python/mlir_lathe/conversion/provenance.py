"""A conversion's faults only show once it has committed, and then in the user of a value. This finds the
pattern behind that value."""

from __future__ import annotations

from functools import cached_property

from mlir import ir

from .. import _lathe
from ..analysis.order import dominates, properly_dominates
from ..events.changes import Bridge, Inserted, Moved, Replaced, Rewrite
from ..events.notes import CastRemains
from ..events.records import Step
from ..findings.casts import LeftoverCast
from ..findings.wording import Placement
from ..report.actions import sketch
from ..rewrite.diagnosis import Diagnosis
from ..rewrite.placement import Heir, find_placement, owner_of, producer_of
from ..support.walking import Value, text_of


def _address(op: ir.Operation | None) -> int:
    return 0 if op is None else _lathe.address_of(op)


def _replaced_by(rewrite: Rewrite) -> list[Replaced]:
    return [change for change in rewrite.changes if isinstance(change, Replaced)]


def _types(cast: ir.Operation) -> tuple[list[str], list[str]]:
    return [str(value.type) for value in cast.operands], [str(value.type) for value in cast.results]


def _spell(types: list[str]) -> str:
    return types[0] if len(types) == 1 else f"({', '.join(types)})"


class Provenance(Diagnosis):
    converting = True

    @cached_property
    def _patterns(self) -> list[Rewrite]:
        return [rewrite for rewrite in self.rewrites if rewrite.step and rewrite.step.pattern]

    @cached_property
    def _makers(self) -> dict[int, Rewrite]:
        return {address: rewrite for rewrite in self._patterns for address in rewrite.addresses(Inserted)}

    @cached_property
    def _replacements(self) -> set[tuple[int, int]]:
        """Each op that the commit replaced, with each value that took its place."""
        commit = _replaced_by(self.rewrites[-1])
        return {(change.address, value) for change in commit for value in change.values}

    @cached_property
    def _bridges(self) -> dict[int, bool]:
        changes = self.rewrites[-1].changes
        return {change.address: change.is_cast for change in changes if isinstance(change, Bridge)}

    def _maker_of(self, op: ir.Operation) -> Step | None:
        return self._makers.get(_address(op), Rewrite()).step

    def _replacer_of(self, value: Value) -> Step | None:
        """The step that replaced or erased the op for which `value` now stands."""
        address = _lathe.address_of(value)
        for rewrite in self._patterns:
            if any((change.address, address) in self._replacements for change in _replaced_by(rewrite)):
                return rewrite.step
        return None

    def _place(self, step: Step | None, user: ir.Operation, value: Value) -> tuple[Step | None, Placement]:
        rewrite, heir = self._misplacer(user, value)
        return rewrite.step, find_placement(user, value, {*rewrite.addresses(Inserted, Moved)}, heir)

    def _misplacer(self, user: ir.Operation, value: Value) -> tuple[Rewrite, Heir | None]:
        heirs = self.heirs(self.rewrites[-1])
        sources = [value]
        for source in sources:
            if _address(producer_of(source)) in self._bridges:
                sources += [operand for operand in owner_of(source).operands if operand not in sources]
        origins = [
            (each, _lathe.address_of(each), self._makers.get(_address(producer_of(each)))) for each in sources
        ]

        # The user is innocent if the value stands for one that did dominate it.
        for rewrite in self._patterns:
            for change in _replaced_by(rewrite):
                heir = heirs.get(change.address)
                for source, address, maker in origins:
                    if (
                        heir is not None
                        and (maker is rewrite or (change.address, address) in self._replacements)
                        and dominates(heir, user)
                        and not properly_dominates(source, heir)
                    ):
                        return rewrite, (change.op, heir)

        for rewrite in reversed(self._patterns):
            is_users = rewrite.step and rewrite.step.pattern and rewrite.step.pattern.source
            if is_users and {_address(user), _address(producer_of(value))} & {*rewrite.addresses(Moved)}:
                return rewrite, None

        makers = [self._makers.get(_address(user)), *(maker for *_, maker in origins)]
        rewrite = next(filter(None, makers), Rewrite())
        replaced = [change for change in _replaced_by(rewrite) if change.address in heirs]
        return rewrite, (replaced[-1].op, heirs[replaced[-1].address]) if replaced else None

    def leftover_cast(self, error: CastRemains) -> LeftoverCast:
        """The driver's cast that `error` says nothing could materialize."""
        casts = [self.live[address] for address, is_cast in self._bridges.items() if is_cast]
        casts = [cast for cast in casts if any(True for result in cast.results for _ in result.uses)]
        if not casts:
            root = sketch(self._roots[0])
            return LeftoverCast(root, root, "?", "?", "nothing", "", None, "", 1)

        def is_named(cast: ir.Operation) -> bool:
            # All the casts of one op have its location.
            sides = (", ".join(f"'{type}'" for type in types) for types in _types(cast))
            return cast.location == error.location and "({}) to ({})".format(*sides) in error.message

        cast = user = next(filter(is_named, casts), casts[0])
        # Casts may come in chains, and a graph region lets those be circles.
        unvisited = set(casts)
        while user in unvisited:
            unvisited.remove(user)
            user = next(use.owner.operation for result in user.results for use in result.uses)
        side = text_of(cast, "__kind__") if "__kind__" in cast.attributes else ""

        if not len(cast.operands):
            producer, origin, role, step = cast, "nothing", "value", self._replacer_of(cast.results[0])
        else:
            producer, block = owner_of(cast.operands[0]), cast.operands[0].owner
            origin = "result"
            if isinstance(block, ir.Block):
                origin = "argument" if block == block.region.blocks[0] else "inner-argument"
            # An op that asks for the new type is never at fault.
            step = self._maker_of(user) if side == "source" else None
            role, step = ("user", step) if step else ("value", self._maker_of(producer))
        source, result = types = _types(cast)
        times = sum(_types(each) == types for each in casts)
        return LeftoverCast(
            sketch(user),
            sketch(producer),
            _spell(source),
            _spell(result),
            origin,
            side,
            step,
            role * bool(step),
            times,
        )
