"""Reads which passes the RUN lines of a lit test run, and on what. Nothing is executed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from lit import ShCommands, ShUtil, TestRunner
from lit.BooleanExpression import BooleanExpression
from mlir import ir

from ..support.errors import UsageError
from .flags import is_for_reporting, joined, name_of, value_of
from .tool import OptTool, ToolPasses

_OPT_TOOL = re.compile(r".+[-_]opt(-[\d.]+)?")
_SPLIT_MARKER = "// -----"
_PART = re.compile(r"^(?://|#|;)--- (.*\S)\s*$")
# Nothing is written there: what a RUN line would put in such a file is followed in memory.
_TEMPORARY = "/nonexistent/lit"
# lit does not quote paths, so this stands for a space in one until the line has been split into words.
_SPACE = "\ue000"


@dataclass(frozen=True)
class Case:
    """One run of an opt tool on one module of a test."""

    path: Path
    run_line: int
    line: int
    """Where the module begins in `path`."""
    text: str = field(default="", repr=False)
    """The module, after as many empty lines as keep its own at their numbers."""
    passes: ToolPasses | None = None
    earlier: tuple[ToolPasses, ...] = ()
    """What the module goes through first, if the tool is not the first in a pipe."""
    lowering: str | None = None
    """The pipeline that the RUN line itself names for checking."""
    passed_over: str = ""
    """Why there is nothing to check, as in "it expects errors"."""
    problem: str = ""
    """What is wrong with the RUN line or its tool."""
    is_foreign: bool = False
    """Whether the module comes from a program that is no opt tool, and that is therefore not run."""
    requires: str = ""
    """The features that the test needs, if the suite is not known to have them."""

    @property
    def files(self) -> list[Path]:
        """Those that the flags of the tool name, such as plug-ins."""
        if self.passes is None:
            return []
        values = (value_of(flag) for flag in (*self.passes.tool.flags, *self.passes.flags))
        paths = (os.path.join(self.passes.tool.cwd or "", value) for value in values)
        return [Path(path) for path in paths if os.path.isfile(path)]

    def load(self, context: ir.Context | None = None) -> ir.Module:
        """Returns what `passes` are given."""
        assert self.passes is not None
        tool = (self.earlier or [self.passes])[0].tool
        module = tool.parse(self.text, source_name=str(self.path), context=context)
        place: Any = module.operation.location
        if place.is_a_file() and not place.start_line:  # The text has no `module` of its own.
            module.operation.location = ir.Location.file(place.filename, self.line, 1, module.context)
        for passes in self.earlier:
            passes(module)
        return module


@dataclass(frozen=True)
class Suite:
    """What lit would learn from a `lit.cfg.py`, which is not run."""

    tools: Mapping[str, str] = field(default_factory=dict)
    """For a name in RUN lines: the program to run. Others that end in `-opt` are looked for on PATH."""
    substitutions: Mapping[str, str] = field(default_factory=dict)
    """Such as `{"%shlibext": ".so"}`."""
    features: frozenset[str] = frozenset()
    """Those that hold for `%if`, `REQUIRES` and `UNSUPPORTED`."""
    time_limit: float = 60
    memory_limit: int | None = 8 << 30

    def read(self, path: str | os.PathLike[str]) -> list[Case]:
        """Lists the cases of one test. Each that has no `passes` says why not."""
        return _Reader(self, Path(path)).cases()


def find_tests(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The files among `paths`, and the `.mlir` files under the folders, but for those in `Inputs`."""
    found: list[Path] = []
    for path in map(Path, paths):
        if path.is_dir():
            files = sorted(path.rglob("*.mlir"))
            found += [
                file for file in files if "Inputs" not in file.relative_to(path).parts and file.is_file()
            ]
        elif path.exists():
            found.append(path)
        else:
            raise UsageError(f"there is no file or folder {path}")
    return list(dict.fromkeys(found))


class _Stream(NamedTuple):
    """What a file or a pipe holds: the text of a test from some line on, after some passes."""

    path: Path
    line: int
    text: str
    passes: tuple[ToolPasses, ...] = ()
    marker: str = ""
    """What splits it into modules."""


class _Reader:
    def __init__(self, suite: Suite, path: Path) -> None:
        self._suite, self._path = suite, path
        self._folder = os.path.dirname(os.path.abspath(path))
        self._files: dict[str, _Stream | None] = {}
        self._cases: list[Case] = []
        self._run_line = 0

    def cases(self) -> list[Case]:
        requires = ""
        try:
            keywords = TestRunner._parseKeywords(str(self._path), require_script=False)
            if "*" in (keywords["XFAIL:"] or ()):
                return [Case(self._path, 0, 1, passed_over="it is expected to fail")]
            features = self._suite.features
            if any(BooleanExpression.evaluate(each, features) for each in keywords["UNSUPPORTED:"] or ()):
                return [Case(self._path, 0, 1, passed_over="it is marked as unsupported")]
            needs = keywords["REQUIRES:"] or ()
            requires = ", ".join(each for each in needs if not BooleanExpression.evaluate(each, features))
            for line in self._expanded(keywords["RUN:"] or []):
                number, command = re.fullmatch(r"%dbg\(\D*(\d+)\)(.*)", line, re.DOTALL).groups()  # type: ignore[union-attr]
                self._run_line = int(number)
                self._read_line(command)
        except (OSError, ValueError) as error:
            self._note(problem=f"its RUN lines cannot be read: {error}")
        return [replace(case, requires=requires) for case in self._cases] or [
            Case(self._path, 0, 1, passed_over="it runs no opt tool")
        ]

    def _expanded(self, script: list[Any]) -> list[str]:
        own = [(re.escape(name), value) for name, value in self._suite.substitutions.items()]
        source = os.path.join(self._folder, self._path.name).replace(" ", _SPACE)
        test = SimpleNamespace(getSourcePath=lambda: source, config=SimpleNamespace(substitutions=own))
        substitutions = TestRunner.getDefaultSubstitutions(
            test, _TEMPORARY, f"{_TEMPORARY}/{self._path.name}"
        )
        features = dict.fromkeys(self._suite.features, True)
        return list(TestRunner.applySubstitutions(script, substitutions, features, recursion_limit=10))

    def _read_line(self, command: str) -> None:
        try:
            parsed = ShUtil.ShParser(command).parse() if command.strip() else None
        except (AssertionError, NotImplementedError, ValueError) as error:
            if any(map(self._is_tool, command.split())):
                self._note(problem=f"its RUN line cannot be read: {error}")
            return
        for pipeline in _pipelines(parsed):
            piped = None
            for each in pipeline.commands:
                piped = self._read_command(each, piped, pipeline.negate)

    def _read_command(self, command: Any, piped: _Stream | None, expects_failure: bool) -> _Stream | None:
        """Returns what the command gives to the next in its pipe."""
        words = [str(getattr(word, "pattern", word)).replace(_SPACE, " ") for word in command.args]
        redirects = {kind: str(file).replace(_SPACE, " ") for kind, file in command.redirects}
        environment = {}
        while len(words) > 1 and (words[0] in ("not", "--crash", "env") or re.match(r"\w+=", words[0])):
            name, equals, value = words.pop(0).partition("=")
            expects_failure |= name == "not"
            if equals:
                environment[name] = value
        program, *arguments = words
        if ("<",) in redirects:
            piped = self._open(redirects["<",])

        result = None
        if self._is_tool(program):
            if expects_failure:
                self._note(passed_over="it expects errors")
            else:
                result = self._read_tool(program, list(joined(arguments)), piped, environment)
        elif program == "cat" and len(arguments) <= 1:
            result = self._open(arguments[0]) if arguments else piped
        elif program == "split-file":
            self._split([word for word in arguments if not word.startswith("-")])
        if (">",) in redirects:
            self._files[self._key(redirects[">",])] = result
            return None
        return result

    def _read_tool(
        self, program: str, words: list[str], piped: _Stream | None, environment: dict[str, str]
    ) -> _Stream | None:
        # A word without a dash is the input, or else the value of a flag that only this tool has.
        inputs = [word for word in words if not word.startswith("-") and self._is_file(word)]
        inputs.sort(key=lambda word: self._key(word) != self._key(self._path.name))
        source = self._open(inputs[0]) if inputs else piped
        flags: list[str] = []
        for word in words:
            if word.startswith("-") and word != "-":
                flags.append(word)
            elif word not in ("-", *inputs[:1]) and flags and "=" not in flags[-1]:
                flags[-1] += f"={word}"
        values = {name_of(flag): value_of(flag) for flag in flags}
        try:
            passes = self._tool(program, environment).passes([f for f in flags if not is_for_reporting(f)])
        except UsageError as error:
            self._note(problem=str(error))
            return None

        if source is not None and "split-input-file" in values:
            source = source._replace(marker=values["split-input-file"] or _SPLIT_MARKER)
        if not passes.flags:
            self._note(passed_over="it runs no pass")
        elif source is None:
            self._cases.append(Case(self._path, self._run_line, 1, is_foreign=True))
        else:
            for line, text in _chunks(source):
                case = Case(source.path, self._run_line, line)
                if "verify-diagnostics" in values and re.search(r"expected-error\b", text):
                    self._cases.append(replace(case, passed_over="it expects errors"))
                else:
                    padded, lowering = "\n" * (line - 1) + text, values.get("lowering-pipeline")
                    self._cases.append(
                        replace(case, text=padded, passes=passes, earlier=source.passes, lowering=lowering)
                    )
        result = source and source._replace(
            passes=(*source.passes, passes) if passes.flags else source.passes
        )
        if values.get("o", "-") != "-":
            self._files[self._key(values["o"])] = result
            return None
        return result

    def _is_tool(self, program: str) -> bool:
        return program in self._suite.tools or bool(_OPT_TOOL.fullmatch(os.path.basename(program)))

    def _tool(self, program: str, environment: dict[str, str]) -> OptTool:
        suite = self._suite
        path = suite.tools.get(program) or (
            os.path.join(self._folder, program) if os.sep in program else program
        )
        return OptTool(
            path,
            time_limit=suite.time_limit,
            memory_limit=suite.memory_limit,
            cwd=self._folder,
            env=environment,
        )

    def _key(self, file: str) -> str:
        return os.path.normpath(os.path.join(self._folder, file))

    def _is_file(self, word: str) -> bool:
        key = self._key(word)
        return key.startswith(_TEMPORARY) or key in self._files or os.path.isfile(key)

    def _open(self, file: str) -> _Stream | None:
        key = self._key(file)
        if key in self._files or not os.path.isfile(key):
            return self._files.get(key)
        path = self._path.parent / os.path.relpath(key, self._folder)
        return _Stream(path, 1, path.read_bytes().decode(errors="surrogateescape"))

    def _split(self, arguments: list[str]) -> None:
        """Does in memory what LLVM's `split-file` does."""
        if len(arguments) != 2 or not (source := self._open(arguments[0])):
            return
        lines = source.text.split("\n")
        starts = [(index, found[1]) for index, line in enumerate(lines) if (found := _PART.match(line))]
        for (start, name), (end, _) in zip(starts, [*starts[1:], (len(lines), "")], strict=False):
            part = _Stream(source.path, source.line + start + 1, "\n".join(lines[start + 1 : end]))
            self._files[self._key(os.path.join(arguments[1], name))] = part

    def _note(self, *, passed_over: str = "", problem: str = "") -> None:
        self._cases.append(Case(self._path, self._run_line, 1, passed_over=passed_over, problem=problem))


def _pipelines(node: Any) -> Iterator[Any]:
    if isinstance(node, ShCommands.Seq):
        yield from _pipelines(node.lhs)
        yield from _pipelines(node.rhs)
    elif node is not None:
        yield node


def _chunks(source: _Stream) -> Iterator[tuple[int, str]]:
    """Each module that has more than comments, with the number of its first line."""
    line = source.line
    for text in source.text.split(source.marker) if source.marker else [source.text]:
        if re.search(r"^\s*(?!//)\S", text, re.MULTILINE):
            yield line, text
        line += text.count("\n")
