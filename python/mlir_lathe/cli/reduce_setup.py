"""The context and the steps of `lathe-reduce`.

Only plug-ins and passes need the rest of this package, MLIR's classes for ops, or dialects that the input
does not name. Loading those takes longer than a small reduction, so it waits until they are asked for.
"""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

from mlir import ir
from mlir._mlir_libs import _mlir

from _lathe_opt.installed import may_have_plugins

from ..reduce.plan import Plan, make_plan
from .reduce_options import Stage


class Setup(NamedTuple):
    context: ir.Context
    plans: Sequence[Plan]
    """One for each stage."""
    plugin_files: Sequence[str] = ()


def set_up(options: argparse.Namespace, stages: list[Stage]) -> Setup:
    if not (options.load or options.passes or any(stage.only_pass for stage in stages) or may_have_plugins()):
        _mlir.globals.dialect_search_modules = []
        context = ir.Context(load_on_create_dialects=[])  # type: ignore[call-arg]
        context.enable_multithreading(False)
        return Setup(context, [make_plan()] * len(stages))

    from ..passes.plugins import import_plugin, load_plugins
    from ..reduce.user_steps import full_plan, run_pipeline
    from ..rewrite.pattern_set import PatternSet

    context = ir.Context()
    context.enable_multithreading(False)
    for dialect in load_plugins(options.load, options.include_dirs):
        dialect.load(context)
    plugins = [import_plugin(spec, options.include_dirs) for spec in options.load]
    patterns = PatternSet(getattr(plugin, "reduction_patterns", ()) for plugin in plugins)
    usual = full_plan(patterns, options.passes, context)
    plans = [usual if s.only_pass is None else [[run_pipeline(s.only_pass, context)]] for s in stages]
    return Setup(context, plans, [plugin.__file__ for plugin in plugins if plugin.__file__])
