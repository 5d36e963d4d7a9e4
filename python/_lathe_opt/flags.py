"""Reads the command line, and refuses one that would destroy a file that it reads."""

import os
import sys

from .overwriting import find_overwrite

# What `mlir-opt` lacks: each name, what `--help` calls its value unless it is a switch, and its description.
_FLAGS = [
    ("load", "file or module", "Import dialects and passes, from Python or TableGen"),
    ("I", "directory", "Where the .td files of --load find what they include"),
    ("list-opaque", "", "List what the .td files of --load leave to C++, and exit"),
    ("explain", "", "Report what is surprising in any pass, and why one failed"),
    ("trace-html", "filename", "Write the rewrite steps of all passes as a web page"),
    ("prove-rules", "", "Prove the rules of the plug-ins, and exit"),
    (
        "lowering-pipeline",
        "pipeline",
        "For --check-results and --prove-rules: takes your dialects down to MLIR's",
    ),
    ("check-results", "", "Run the code before and after the passes, and compare"),
    ("check-results-prove", "", "Let --check-results prove what it can, and run the rest"),
    ("check-results-inputs", "int", "For --check-results: how many inputs each function gets"),
    ("check-results-seed", "int", "For --check-results: the seed of the inputs"),
    ("check-results-tolerance", "number", "For --check-results: how far floats may differ"),
    ("check-results-reduce", "filename", "For --check-results: write a small case of each miscompile"),
    (
        "check-results-allow-unchecked",
        "",
        "For --check-results: accept changed functions that were not compared",
    ),
    ("check-results-finite-inputs", "", "For --check-results: no NaN or infinity among the inputs"),
    (
        "check-results-shared-libs",
        "files",
        "For --check-results: libraries that define what the module declares",
    ),
]

NATIVE_EXTENSIONS = (b"load-dialect-plugin", b"load-pass-plugin", b"irdl-file")

_OTHER_OUTPUTS = (
    b"trace-html",
    b"check-results-reduce",
    b"log-actions-to",
    b"profile-actions-to",
    b"remarks-output-file",
    b"mlir-generate-reproducer",
    b"mlir-pass-pipeline-crash-reproducer",
)


def values_of(flag: bytes, args: list[bytes]) -> list[str]:
    """Finds the values of a flag as LLVM will, which cannot parse until the plug-ins have added theirs."""
    values = []
    rest = iter(args[1:])
    for arg in rest:
        if arg == b"--":
            break
        name, equals, value = arg.partition(b"=")
        if name in (b"-" + flag, b"--" + flag):
            values.append(value if equals else next(rest, b""))
    return [os.fsdecode(value) for value in values]


def include_dirs_in(args: list[bytes]) -> list[str]:
    """Finds `-I DIR` and `-IDIR`."""
    spaced = [b"-I=" + arg[2:] if arg[:2] == b"-I" and arg[2:3] not in b"=" else arg for arg in args]
    return values_of(b"I", spaced)


def mentions_lowering(args: list[bytes]) -> bool:
    """Whether the default lowering, which is a Python pass, has to be run or listed."""
    return any(
        b"lathe-lower-to-llvm" in arg or arg.lstrip(b"-") in (b"h", b"help", b"help-hidden", b"list-passes")
        for arg in args[1:]
    )


def needs_python(args: list[bytes]) -> bool:
    ours = (b"list-opaque", b"prove-rules", b"check-results", b"lowering-pipeline")
    return mentions_lowering(args) or any(
        arg[:1] == b"-" and arg.lstrip(b"-").startswith(ours) for arg in args
    )


def parse(args: list[bytes], dialects: list[str]) -> dict[str, str] | None:
    """Returns the fields of `OptFlags` in `cpp/engine/tools/OptMain.h`, or None after printing an error."""
    from . import _main

    given = _main.parse_command_line(args, dialects, _FLAGS)
    flags = {name: os.fsdecode(value) for name, value in given.items()}
    sources: list[tuple[str, str | int]] = [("a plug-in", path) for path in values_of(b"load", args)]
    sources.append(("the input", 0 if flags["input"] == "-" else flags["input"]))
    outputs = [("-o", flags["output"])]
    outputs += [
        (f"--{flag.decode()}", path) for flag in _OTHER_OUTPUTS for path in values_of(flag, args)[-1:]
    ]
    if error := find_overwrite([(flag, path) for flag, path in outputs if path not in ("", "-")], sources):
        print_error(error)
        return None
    return flags


def print_error(error: object) -> None:
    print(f"lathe-opt: error: {error}", file=sys.stderr)
