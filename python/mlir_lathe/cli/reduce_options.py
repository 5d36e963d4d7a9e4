"""The command line of `lathe-reduce`, including the flags of `mlir-reduce`."""

import argparse
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..reduce.command import DEFAULT_TIMEOUT, CommandTest
from ..support.errors import UsageError
from .tool_options import add_check_options, check_settings
from .words import split_flags

_USAGE = """\
%(prog)s [options] INPUT --test PROGRAM [--test-arg ARG]...
       %(prog)s [options] INPUT [--crashes | --hangs] [--prints TEXT] -- PROGRAM [ARG]...
       %(prog)s [options] INPUT --tool PROGRAM [--] PASSES...
       %(prog)s [options] INPUT -reduction-tree='traversal-mode=0 test=PROGRAM'"""

# The flags of mlir-reduce that are passes there, and the options of each.
_PASS_OPTIONS = {
    "reduction-tree": ("test", "test-arg", "traversal-mode"),
    "opt-reduction-pass": ("test", "test-arg", "opt-pass"),
}
_CLOSERS = {"{": "}", "(": ")", "[": "]", "'": "'", '"': '"'}


class Stage(NamedTuple):
    """One reduction. Each starts from the result of the last."""

    test: CommandTest
    only_pass: str | None = None
    """A pipeline to try instead of the usual steps."""


def parse_arguments(argv: Sequence[str]) -> tuple[argparse.Namespace, list[Stage]]:
    parser = _parser()
    words, flags = split_flags(argv, parser)
    end = words.index("--") if "--" in words else len(words)
    options, command = parser.parse_args(words[:end]), words[end + 1 :]
    if flags and not options.tool:
        parser.error(f"unrecognized arguments: {' '.join(flags)}")
    if options.jobs < 1:
        raise UsageError(f"--jobs must be 1 or more, not {options.jobs}")
    if options.tool:
        options.flags, command = (
            ([*flags, *command], []) if command[:1] and command[0][:1] == "-" else (flags, command)
        )
        _check_tool_options(options, has_test=bool(command or options.test))
        if not command and not options.test:
            return options, []
    elif options.lowering or check_settings(options):
        raise UsageError("the options for checking results do nothing without --tool")
    if options.stages:
        has_condition = options.crashes or options.hangs or options.prints is not None
        if command or options.test or options.test_arg or has_condition:
            raise UsageError(
                "-reduction-tree and -opt-reduction-pass name their own test, for which a non-zero exit "
                "status means interesting; they cannot be mixed with --test and its options"
            )
        return options, [_stage(flag, text, options.timeout) for flag, text in options.stages]
    if command and options.test:
        raise UsageError("give the test either with --test or after --, not both")
    if not command and not options.test:
        raise UsageError("no test was given; use --test PROGRAM, or see --help for the other forms")
    program, *arguments = command or [options.test]
    test = CommandTest(
        [_locate(program), *arguments, *options.test_arg],
        crashes=options.crashes,
        hangs=options.hangs,
        prints=options.prints,
        timeout=options.timeout,
    )
    return options, [Stage(test)]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lathe-reduce",
        usage=_USAGE,
        description="Shrink an MLIR module for as long as a test finds it interesting.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("input", nargs="?", default="-", metavar="INPUT", help="text or bytecode (default: standard input)")
    add("-o", dest="output", default="-", metavar="FILE", help="always holds the best result so far")
    add("--load", action="append", default=[], metavar="FILE", help="Python dialects, passes and patterns")
    add("-I", action="append", default=[], dest="include_dirs", metavar="DIR", help="for .td includes")
    add("--pass", action="append", default=[], dest="passes", metavar="PIPELINE", help="try this as a step")
    add("--allow-invalid", action="store_true", help="verify nothing, to shrink a verifier error")
    add(*_either("allow-unregistered-dialect"), action="store_true", help="accept ops of unknown dialects")
    add(*_either("mlir-print-debuginfo"), action="store_true", help="keep locations in candidates and result")

    add = parser.add_argument_group("the test, whose last argument is the candidate's path").add_argument
    add("--test", metavar="PROGRAM", help="exit status 0 means interesting")
    add("--test-arg", action="append", default=[], metavar="ARG", help="an argument; may be repeated")
    add("--crashes", action="store_true", help="interesting means that the program aborts or faults")
    add("--hangs", action="store_true", help="interesting means that the program outlasts --timeout")
    add("--prints", metavar="TEXT", help="interesting means that the program prints TEXT")
    add("--timeout", type=float, default=DEFAULT_TIMEOUT, metavar="SECONDS", help="(default: %(default)g)")
    add("-j", "--jobs", type=int, default=1, metavar="N", help="tests to run at once (default: 1)")

    group = parser.add_argument_group("a crash, a hang, an error or a miscompile of an opt tool")
    group.add_argument(
        "--tool", metavar="PROGRAM", help="reads and writes its syntax; other flags are its own"
    )
    add_check_options(group)

    add = parser.add_argument_group("as in mlir-reduce, where non-zero means interesting").add_argument
    for flag, names in _PASS_OPTIONS.items():
        add(
            *_either(flag),
            action="append",
            dest="stages",
            type=partial(_tagged, flag),
            metavar="OPTIONS",
            help=" ".join(f"{name}=..." for name in names),
        )
    return parser


def _check_tool_options(options: argparse.Namespace, has_test: bool) -> None:
    if options.stages or options.passes or options.allow_invalid:
        raise UsageError("--tool cannot be mixed with --pass, --allow-invalid or the flags of mlir-reduce")
    if has_test and options.flags:
        raise UsageError(f"give either a test or the passes of the tool, not both: {options.flags[0]}")


def _tagged(flag: str, text: str) -> tuple[str, str]:
    return flag, text


def _either(flag: str) -> tuple[str, str]:
    """LLVM's tools take a flag with one dash or two."""
    return f"--{flag}", f"-{flag}"


def _locate(program: str) -> str:
    """A bare name means the file in this folder, if there is one, as it does to mlir-reduce."""
    return f"./{program}" if os.sep not in program and os.path.isfile(program) else program


def _stage(flag: str, text: str, timeout: float) -> Stage:
    values: dict[str, str] = {}
    arguments: list[str] = []
    for option in _split(_unwrap(text), " \t\n"):
        name, _, value = option.partition("=")
        if name not in _PASS_OPTIONS[flag]:
            raise UsageError(f"-{flag} has no option '{name}'; it has {', '.join(_PASS_OPTIONS[flag])}")
        values[name] = _unwrap(value)
        if name == "test-arg":
            arguments += map(_unwrap, _split(_unwrap(value) if value.startswith("{") else value, ","))
    if values.get("traversal-mode", "0") != "0":
        raise UsageError(f"-{flag} has only traversal-mode=0, as in mlir-reduce")
    for name in "test", "opt-pass":
        if name in _PASS_OPTIONS[flag] and not values.get(name):
            raise UsageError(f"-{flag} needs the option {name}=...")
    test = CommandTest([_locate(values["test"]), *arguments], fails=True, timeout=timeout)
    return Stage(test, values.get("opt-pass"))


def _split(text: str, separators: str) -> Iterator[str]:
    """Splits as MLIR splits pass options: not within brackets or quotes."""
    closers: list[str] = []
    start = 0
    for index, character in enumerate(text):
        if closers and character == closers[-1]:
            closers.pop()
        elif character in _CLOSERS and closers[-1:] not in (["'"], ['"']):
            closers.append(_CLOSERS[character])
        elif character in separators and not closers:
            yield from filter(None, [text[start:index]])
            start = index + 1
    if closers:
        raise UsageError(f"a {closers[-1]} is missing in the options `{text}`")
    yield from filter(None, [text[start:]])


def _unwrap(value: str) -> str:
    wrapped = re.fullmatch(r"""'[^']*'|"[^"]*"|\{.*\}""", value)
    return value[1:-1] if wrapped else value
