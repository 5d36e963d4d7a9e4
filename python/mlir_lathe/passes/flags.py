"""Passes that are named by flags, as on the command line of `mlir-opt`."""

from collections.abc import Iterable

from mlir import ir

from ..report.actions import ActionListener, Around, listening
from ..support.errors import UsageError
from ..support.pipelines import parse_pipeline


class _Skipping(ActionListener):
    def around_pass(self, name: str, text: str, op: ir.Operation) -> Around:
        yield False


def pipeline_of_flags(flags: Iterable[str], context: ir.Context) -> str:
    """The pass of each flag, such as `--my-pass=size=4`, runs on the module, or else on the ops in it."""
    return f"builtin.module({','.join(_step_of(flag, context) for flag in flags)})"


def _step_of(flag: str, context: ir.Context) -> str:
    name, _, options = flag.lstrip("-").partition("=")
    text = f"{name}{{{options}}}" if options else name
    # Python cannot ask a pass which ops it takes, but the pass manager checks that before it runs one.
    empty = ir.Module.create(ir.Location.unknown(context))
    try:
        with listening(context, _Skipping()):
            parse_pipeline(text, context).run(empty.operation)
    except (UsageError, ir.MLIRError):
        parse_pipeline(f"builtin.module(any({text}))", context)  # Raises for a pass that does not exist.
        return f"any({text})"
    return text
