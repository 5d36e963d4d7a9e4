"""`lathe-reduce --tool`."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from mlir import ir

from ..audit.checking import with_lowering
from ..audit.faults import find_fault
from ..audit.shrinking import Shrunk, read_for_editing, shrink, shrink_for_test
from ..external.flags import is_for_reporting, joined, value_of
from ..external.tool import OptTool
from ..reduce.sandbox import count_ops
from ..support.errors import UsageError
from ..support.files import write_file
from .reduce_options import Stage
from .tool_options import check_settings, load_shared_dialects, memory_limit


class ToolReduction:
    def __init__(self, options: argparse.Namespace, stages: list[Stage], say: Callable[[str], None]) -> None:
        self._options, self._stages, self._say = options, stages, say
        # Flags are often pasted from a RUN line.
        flags = [flag for flag in joined(options.flags) if not is_for_reporting(flag)]
        flags += [f"--load={spec}" for spec in options.load] + [f"-I={each}" for each in options.include_dirs]
        flags += ["--allow-unregistered-dialect"] * options.allow_unregistered_dialect
        tool = OptTool(options.tool, time_limit=options.timeout, memory_limit=memory_limit(options))
        self._passes = tool.passes(flags)
        self.files = [
            ("the tool", tool.program),
            *(("a file that the tool is given", value_of(f)) for f in flags),
        ]

    def run(self, output: Path) -> None:
        options, tool = self._options, self._passes.tool
        data = sys.stdin.buffer.read() if options.input == "-" else Path(options.input).read_bytes()
        with (context := ir.Context()), ir.Location.unknown():
            load_shared_dialects(context, tool)
            module = read_for_editing(tool, data.decode(errors="surrogateescape"), options.input, context)
            if self._stages:
                small = shrink_for_test(module, tool, self._stages[0].test, output=output, jobs=options.jobs)
            else:
                small = self._shrink_fault(module, output)
            write_file(output, small.text.encode(errors="surrogateescape"))
            self._say(f"reduced {count_ops(module)} ops to {count_ops(small.module)}")
            if not self._stages:
                self._say(f"this shows the fault: {small.passes.command(options.output)}")

    def _shrink_fault(self, module: ir.Module, output: Path) -> Shrunk:
        options = self._options
        settings = with_lowering(check_settings(options), self._passes.tool, options.lowering)
        fault = find_fault(module, self._passes, options.prints, settings)
        for is_wanted, kind in (options.crashes, "crash"), (options.hangs, "hang"):
            if is_wanted and fault.kind != kind:
                raise UsageError(f"there is no {kind}, but this {fault.kind}: {fault.summary}")
        self._say(f"{fault.kind}: {fault.summary}")
        return shrink(module, self._passes, fault, settings, output=output, jobs=options.jobs)
