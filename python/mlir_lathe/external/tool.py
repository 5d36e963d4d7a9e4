"""`lathe.OptTool`."""

from __future__ import annotations

import copy
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from mlir import ir

from .. import _lathe
from ..events.records import Op
from ..findings.finding import Finding, source_line
from ..passes.crashes import explain_crash, failure
from ..support.errors import UsageError
from ..support.programs import last_words
from ..support.walking import checked_module
from . import generic
from .explaining import explain_unlegalized
from .flags import is_for_reading, is_for_reporting, is_pipeline, joined, name_of, passes_in_help
from .process import Ending, Limits, run_program
from .watching import watch, whereabouts

AnyModule: TypeAlias = ir.Module | ir.Operation | ir.OpView
Flags: TypeAlias = str | Iterable[str]

_DIAGNOSTIC = re.compile(r"^(?:(.+?):(\d+):(\d+)|<unknown>:0): error: (.*)", re.MULTILINE)
_QUOTED_LINES = 6
_REMEMBERED_RUNS = 32

Observer: TypeAlias = "Callable[[ToolPasses, ir.Operation], AbstractContextManager[object]]"
run_observer: ContextVar[Observer] = ContextVar("run_observer", default=lambda passes, module: nullcontext())
"""Is entered around the change that a tool's passes make to a module. MLIR has no action for that."""

_known_passes: dict[OptTool, frozenset[str]] = {}
_known_pipelines: dict[ToolPasses, str] = {}


class OptTool:
    """A program that has the flags of `mlir-opt`, such as your project's `foo-opt`.

    Args:
        program: A path, or a name on `PATH`.
        flags: For every run, such as those that load plug-ins.
        time_limit: Seconds of CPU time for each run. A run that takes longer is a `hang`.
        memory_limit: Bytes for each run. A build with AddressSanitizer needs None.
        cwd: The folder in which it runs.
        env: Further variables for its environment.
    """

    def __init__(
        self,
        program: str | os.PathLike[str],
        flags: Flags = (),
        *,
        time_limit: float = 60,
        memory_limit: int | None = 8 << 30,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(time_limit, int | float) or not 0 < time_limit <= 86400:
            raise UsageError(
                f"time_limit must be a number of seconds from above 0 to a day, not {time_limit!r}"
            )
        if memory_limit is not None and not (isinstance(memory_limit, int) and memory_limit > 0):
            raise UsageError(f"memory_limit must be a number of bytes or None, not {memory_limit!r}")
        self.program = _locate(os.fspath(program))
        """The absolute path."""
        self.name = os.path.basename(program)
        self.flags = _words(flags)
        self.limits = Limits(time_limit, memory_limit)
        self.cwd = None if cwd is None else os.path.abspath(cwd)
        self.env = dict(env or {})
        self._run: Callable[[OptTool, str, tuple[str, ...]], Ending] = _run_tool

    def parse(
        self, source: str | os.PathLike[str], *, source_name: str = "-", context: ir.Context | None = None
    ) -> ir.Module:
        """Reads text in the tool's own syntax, or the file at a `Path`, into the current context.

        Ops that only the tool knows become unregistered ops, which the context then allows. `source_name` is
        the file name in the locations of text.
        """
        context = context or ir.Context.current
        if context is None:
            raise UsageError("parse needs a context: call it under `with ir.Context():`, or give `context=`")
        if isinstance(source, os.PathLike):
            source, source_name = (
                Path(source).read_bytes().decode(errors="surrogateescape"),
                os.fspath(source),
            )
        ending = self.run_generic(source, ())
        if ending.status or ending.timed_out:
            said = self.quote(ending).replace("<stdin>:", f"{source_name}:")
            raise UsageError(
                f"{self.name} cannot read {'the text' if source_name == '-' else source_name}: {said}"
            )
        name = ir.StringAttr.get(os.fsencode(source_name).decode(errors="backslashreplace"), context)
        return self.read(ending.output.replace('"<stdin>":', f"{name}:"), context)

    def print(self, module: AnyModule, *, locations: bool = False) -> str:
        """Returns the module in the tool's own syntax."""
        text = generic.write(checked_module(module, "print"))
        ending = self.run(text, ["--mlir-print-debuginfo"] if locations else [])
        if ending.status or ending.timed_out:
            raise UsageError(f"{self.name} cannot print the module: {self.quote(ending)}")
        return ending.output.rstrip() + "\n"

    def passes(self, flags: Flags) -> ToolPasses:
        """Returns a transform that runs the tool with these flags: a list, or text as on its command line."""
        words = [
            word for word in _words(flags) if name_of(word) != "mlir-disable-threading"
        ]  # Each run has it.
        for word in words:
            if not word.startswith("-"):
                raise UsageError(
                    f"'{word}' is no flag; write passes as on {self.name}'s command line, "
                    "as in '--canonicalize --cse' or '--pass-pipeline=builtin.module(cse)'"
                )
            if is_for_reporting(word):
                raise UsageError(
                    f"leave out {word}: what {self.name} reads, prints and logs is chosen for it"
                )
        # A flag such as --load is needed to read the result, too.
        return ToolPasses(
            self.with_flags(filter(is_for_reading, words)), tuple(w for w in words if not is_for_reading(w))
        )

    def with_flags(self, flags: Iterable[str]) -> OptTool:
        """Returns the tool with further flags for every run."""
        return self._but(flags=tuple(dict.fromkeys([*self.flags, *flags])))

    def with_time_limit(self, seconds: float) -> OptTool:
        return self._but(limits=self.limits._replace(seconds=seconds))

    def remembering(self) -> OptTool:
        """Returns the tool for one short job, in which its last few runs are not repeated."""
        return self._but(_run=lru_cache(_REMEMBERED_RUNS)(_run_tool))

    def is_pass(self, flag: str) -> bool:
        """Whether a flag names a pass or a pipeline, and not some other option."""
        if self not in _known_passes:
            _known_passes[self] = passes_in_help(self.run("", ["--help"]).output)
        return is_pipeline(flag) or name_of(flag) in _known_passes[self]

    def run(self, text: str, flags: Sequence[str]) -> Ending:
        """Runs the tool once. On one thread, it does the same each time."""
        writes_log = any(name_of(flag) == "log-actions-to" for flag in flags)
        return (_run_tool if writes_log else self._run)(self, text, tuple(flags))

    def run_generic(self, text: str, flags: Sequence[str]) -> Ending:
        """Like `run`, with an output that `read` takes."""
        ending = self.run(text, [*flags, *generic.PRINTING_FLAGS, generic.LOCAL_SCOPE])
        if ending.status == 0 and generic.needs_resources(ending.output):
            resources = generic.resources_in(self.run(text, [*flags, *generic.PRINTING_FLAGS]).output)
            return ending._replace(output=ending.output + resources)
        return ending

    def read(self, output: str, context: ir.Context, may_hide: bool = False) -> ir.Module:
        # Some passes print their findings before the module.
        start = output.rfind('\n"builtin.module"(') + 1
        if not output.startswith('"builtin.module"(', start):
            shown = f"it printed {output.strip()[:80]!r}" if output.strip() else "it printed nothing"
            raise UsageError(
                f"{self.name} did not print a module in MLIR's generic form, as mlir-opt would; {shown}"
            )
        try:
            return generic.read(output[start:], context, self.name, may_hide)
        except generic.Unreadable as error:
            raise UsageError(
                f"{self.name} writes IR that this version of MLIR cannot read: {error}"
            ) from None

    def quote(self, ending: Ending) -> str:
        """Why a run failed, in a few lines."""
        if ending.timed_out:
            return f"it did not end within {self.limits.seconds:g} s"
        if ending.crashed:
            return " ".join(filter(None, [f"it {ending.how}.", last_words(ending.errors)]))
        lines = [line[:300] for line in ending.errors.strip().splitlines()[:_QUOTED_LINES]]
        return "\n".join(lines) or f"it exited with status {ending.status}"

    def _but(self, **changes: object) -> OptTool:
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OptTool) and vars(self) | {"_run": None} == vars(other) | {"_run": None}

    def __hash__(self) -> int:
        return hash((self.program, self.flags))

    def __repr__(self) -> str:
        return f"<OptTool {shlex.join([self.program, *self.flags])}>"


@dataclass(frozen=True)
class ToolPasses:
    """Passes of another program. Calling this changes a module in place, and returns it.

    A call raises `RewriteError` if the passes fail, crash or hang, and then changes nothing.
    """

    tool: OptTool
    flags: tuple[str, ...]

    def __call__(self, module: AnyModule) -> AnyModule:
        root = checked_module(module, self.tool.name)
        text = generic.write(root)
        ending = self.tool.run_generic(text, self.flags)
        if ending.status or ending.timed_out:
            raise failure(self._explain(ending, text, root))
        result = self.tool.read(ending.output, root.context)
        with run_observer.get()(self, root):
            _replace_contents(root, result.operation)
        return module

    def on(self, tool: OptTool) -> ToolPasses:
        """The same passes in another program, such as a newer build."""
        return ToolPasses(tool.with_flags(self.tool.flags), self.flags)

    def remembering(self) -> ToolPasses:
        return ToolPasses(self.tool.remembering(), self.flags)

    def command(self, file: str) -> str:
        """The line for a shell that runs these passes on `file`."""
        on_path = shutil.which(self.tool.name)
        program = (
            self.tool.name if on_path and os.path.abspath(on_path) == self.tool.program else self.tool.program
        )
        variables = [f"{name}={value}" for name, value in self.tool.env.items()]
        return shlex.join(
            [*(variables and ["env", *variables]), program, file, *self.tool.flags, *self.flags]
        )

    def pipeline(self) -> str:
        """The passes with their options and nesting, as the tool reads the flags. Empty if it does not say.

        Raises:
            UsageError: The tool does not take the flags.
        """
        if self not in _known_pipelines:
            # It prints its pipeline once it has accepted it. The passes may then fail on the empty module.
            trial = self.tool.run("", [*self.flags, "--dump-pass-pipeline"])
            found = re.search(
                r"Pass Manager with \d+ passes:\n(.*?\))\n(?:\n|\Z|(?=\S))", trial.errors, re.DOTALL
            )
            if trial.status and not found:
                raise UsageError(
                    f"{self.tool.name} does not take {shlex.join(self.flags)}: {self.tool.quote(trial)}"
                )
            _known_pipelines[self] = re.sub(r"\n *", "", found[1]) if found else ""
        return _known_pipelines[self]

    def __str__(self) -> str:
        return shlex.join([self.tool.name, *self.flags])

    def _explain(self, ending: Ending, text: str, root: ir.Operation) -> Finding:
        if ending.timed_out or ending.crashed:
            seconds = self.tool.limits.seconds
            return explain_crash(
                whereabouts(self.tool.run, self.tool.name, self.flags, text, root),
                f"did not end within {seconds:g} s" if ending.timed_out else ending.how,
                is_hang=ending.timed_out,
                assertion=last_words(ending.errors),
                fallback=root.location,
                help=f"lathe-reduce --tool {self.tool.name} makes a small case of it",
            )
        self.pipeline()
        found = _DIAGNOSTIC.search(ending.errors)
        location = root.location
        if found and found[1] and found[1] != "<stdin>":
            location = ir.Location.file(found[1], int(found[2]), int(found[3]), root.context)
        if illegal := re.match(r"failed to legalize operation '([^']*)'", found[4] if found else ""):
            log = watch(self.tool.run, self.flags, text).log
            if finding := explain_unlegalized(log, self.tool.name, Op(illegal[1], location)):
                return finding
        place = _lathe.describe_location(location)
        return Finding(
            code="pass-failed",
            severity="error",
            summary=f"`{self}` fails: {found[4] if found else self.tool.quote(ending).splitlines()[0]}",
            pattern=None,
            location=location,
            excerpt=place and f"{place}  {source_line(location)}".rstrip(),
            notes=(),
            help=f"lathe-reduce --tool {self.tool.name} makes a small case of it",
            step=None,
        )


def _run_tool(tool: OptTool, text: str, flags: tuple[str, ...]) -> Ending:
    command = [tool.program, *tool.flags, *flags, "--mlir-disable-threading"]
    try:
        return run_program(command, text, tool.limits, folder=tool.cwd, environment=tool.env)
    except KeyboardInterrupt:
        chosen = [flag for flag in flags if not is_for_reporting(flag)]
        raise KeyboardInterrupt(f"`{shlex.join([tool.name, *chosen])}` was running") from None


def _locate(program: str) -> str:
    if found := shutil.which(program):
        return os.path.abspath(found)
    if os.sep not in program:
        hint = f"; write ./{program} for the file in this folder" if os.path.isfile(program) else ""
        raise UsageError(f"there is no program '{program}' on PATH{hint}")
    why = "it is not an executable file" if os.path.exists(program) else "there is no such file"
    raise UsageError(f"cannot run '{program}': {why}")


def _words(flags: Flags) -> tuple[str, ...]:
    try:
        return tuple(joined(shlex.split(flags) if isinstance(flags, str) else map(os.fspath, flags)))
    except (TypeError, ValueError) as error:
        raise UsageError(f"cannot read the flags {flags!r}: {error}") from None


def _replace_contents(module: ir.Operation, source: ir.Operation) -> None:
    body = module.regions[0].blocks[0]
    for view in reversed(list(body)):
        view.operation.erase()
    for view in list(source.regions[0].blocks[0]):
        body.append(view.operation)
    for name in list(module.attributes):
        del module.attributes[name]
    for name in source.attributes:
        module.attributes[name] = source.attributes[name]
