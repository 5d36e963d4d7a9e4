"""Tells apart the cases of a pattern or a folder, by where the operands of its op came from."""

from __future__ import annotations

import re

from mlir import ir

from ..support.walking import Value, ops_under

_NUMBER = re.compile(r"(?:dense<)?(-?)(0x|0\.0+e|1\.0+e\+00|0\b(?!\.)|1\b(?!\.)|true|false|)")


def sites_in(module: ir.Module) -> dict[str, str]:
    """By the location of each op that has operands."""
    return {str(op.location): _site_of(op) for op in ops_under(module.operation) if len(op.operands)}


def _site_of(op: ir.Operation) -> str:
    """Beside a constant or a repeated operand, it seldom matters which ops made the others."""
    operands = list(op.operands)
    producers = [_producer_of(value) for value in operands]
    constants = [_sort_of_constant(each) for each in producers]
    if any(constants) and len(operands) <= 2:
        return ",".join(constants)
    if len(operands) == 2 and operands[0] == operands[1]:
        return "same"
    return ",".join(each.name if each else "" for each in producers[:2])


def _producer_of(value: Value) -> ir.Operation | None:
    return value.owner.operation if isinstance(value, ir.OpResult) else None


def _sort_of_constant(op: ir.Operation | None) -> str:
    """Its sign, and whether it is 0, 1 or not finite. Empty if it is no constant."""
    if op is None or len(op.operands) or "value" not in op.attributes:
        return ""
    found = _NUMBER.match(str(op.attributes["value"]))
    assert found
    return f"constant {found[1]}{found[2]}"
