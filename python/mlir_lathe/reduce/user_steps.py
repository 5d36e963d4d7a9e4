"""Steps that are made of the user's passes and patterns."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from mlir import ir

from ..report.report import RewriteError
from ..rewrite.config import GreedyConfig
from ..rewrite.drivers import apply_op_patterns_greedily, walk_and_apply_patterns
from ..rewrite.pattern_set import Patterns, PatternSet
from ..support.errors import DeadCodeWarning
from ..support.pipelines import parse_pipeline
from ..support.walking import nested_ops
from .plan import Plan, make_plan
from .step import Step, StepFailed

_LISTED_OPS_ONLY = GreedyConfig(enable_folding=False, enable_constant_cse=False, strictness="EXISTING_OPS")


def full_plan(patterns: PatternSet, pipelines: Iterable[str], context: ir.Context) -> Plan:
    passes = [run_pipeline(pipeline, context) for pipeline in pipelines]
    return make_plan([*passes, apply_each(patterns)], [apply_to_ops(patterns)] if len(patterns) else [])


def run_pipeline(pipeline: str, context: ir.Context) -> Step:
    """Runs a pipeline, such as `cse` or `func.func(cse)`, on the whole module."""
    parse_pipeline(pipeline, context)

    def run(root: ir.Operation, _: object) -> None:
        with _may_fail(ir.MLIRError):
            parse_pipeline(pipeline, root.context).run(root)

    return Step(f"run {pipeline}", lambda root: [root], run)


def apply_each(patterns: PatternSet) -> Step:
    """Applies some of the patterns to every op. The walk driver lets them see dead ops too."""

    def walk(root: ir.Operation, chosen: Sequence[Patterns]) -> None:
        with _may_fail(RewriteError):
            walk_and_apply_patterns(root, chosen, checks="off")

    return Step("apply patterns", lambda root: list(patterns), walk)


def apply_to_ops(patterns: PatternSet) -> Step:
    """Applies all of the patterns to some ops."""

    def rewrite(root: ir.Operation, ops: Sequence[ir.Operation]) -> None:
        with _may_fail(RewriteError):
            apply_op_patterns_greedily(ops, patterns, _LISTED_OPS_ONLY, checks="off")

    return Step("apply patterns to some ops", nested_ops, rewrite)


@contextmanager
def _may_fail(failure: type[Exception]) -> Iterator[None]:
    """Neither a failure nor lost code is news here: the candidate is just not kept."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeadCodeWarning)
        try:
            yield
        except failure as error:
            raise StepFailed from error
