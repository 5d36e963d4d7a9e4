"""Holds back the folders of our own drivers while they run a user's `lowering=`.

A wrong folder would otherwise be applied to the original as well, and the two would agree.
"""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mlir import ir

from .. import _lathe
from ..conversion.config import ConversionConfig
from ..rewrite.config import GreedyConfig

# By context and not by thread, since a pipeline's passes may run on MLIR's threads.
_contexts: list[ir.Context] = []


@contextmanager
def held_back(context: ir.Context) -> Iterator[None]:
    _contexts.append(context)
    try:
        yield
    finally:
        _contexts.remove(context)


def for_conversion(config: ConversionConfig, op: Any) -> ConversionConfig:
    if _contexts and _lathe.context_of(op) in _contexts and config.folding_mode != "never":
        return dataclasses.replace(config, folding_mode="after-patterns")
    return config


def for_greedy(config: GreedyConfig, op: Any) -> GreedyConfig:
    if _contexts and _lathe.context_of(op) in _contexts:
        return dataclasses.replace(config, enable_folding=False)
    return config
