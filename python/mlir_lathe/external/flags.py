"""The command line that all programs built on `MlirOptMain` share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

# Flags whose value may be the next word.
_WITH_VALUE = re.compile(
    r"o|p|I|load|pass-pipeline|load-(dialect|pass)-plugin|irdl-file|lowering-pipeline|trace-html|debug-only"
    r"|log-actions-to|profile-actions-to|mlir-debug-counter|mlir-generate-reproducer|remarks-output-file"
    r"|mlir-elide-\w+(-strings)?-if-larger|mlir-pass-pipeline-crash-reproducer|mlir-print-ir-(before|after|tree-dir)"
    r"|check-results-(reduce|inputs|seed|tolerance|shared-libs)|output-split-marker"
)
# Flags that choose what is printed or written, or that watch the passes. We need those for ourselves.
_REPORTING = re.compile(
    r"o|emit-bytecode.*|elide-resource-data-from-bytecode|mlir-(print|elide|pretty|timing|output|use-nameloc).*"
    r"|mlir-pass-(statistics.*|pipeline-.*-reproducer)|mlir-generate-reproducer|mlir-diagnostic-verbosity-level"
    r"|mlir-(disable-threading|debug-counter.*|enable-debugger-hook|disable-diagnostic-notes)"
    r"|(log|profile)-actions-to|log-mlir-actions-filter|dump-pass-pipeline|debug(-only)?|remarks?-.*"
    r"|split-input-file|output-split-marker|verify-(diagnostics|roundtrip)"
    r"|explain|trace-html|check-results.*|lowering-pipeline"
)
# Flags without which the tool may not be able to read the IR.
_READING = re.compile(r"I.*|load|load-(dialect|pass)-plugin|irdl-file|allow-unregistered-dialect")


def name_of(flag: str) -> str:
    """LLVM's tools take a flag with one dash or two."""
    return flag.lstrip("-").partition("=")[0] if flag.startswith("-") else ""


def value_of(flag: str) -> str:
    return flag.partition("=")[2]


def joined(words: Iterable[str]) -> Iterator[str]:
    """Makes one word of each flag and its value, as in `-o=file`."""
    rest = iter(words)
    for word in rest:
        if "=" not in word and _WITH_VALUE.fullmatch(name_of(word)):
            yield f"{word}={next(rest, '')}"
        else:
            yield word


def is_for_reporting(flag: str) -> bool:
    return bool(_REPORTING.fullmatch(name_of(flag)))


def is_for_reading(flag: str) -> bool:
    return bool(_READING.fullmatch(name_of(flag)))


def is_pipeline(flag: str) -> bool:
    return name_of(flag) in ("pass-pipeline", "p")


def passes_in_help(text: str) -> frozenset[str]:
    """The names of the passes and pipelines that `--help` lists."""
    sections = re.findall(r"^ +Pass(?:es| Pipelines):\n((?: {4}.*\n|[^ \n].*\n|\n)*)", text, re.MULTILINE)
    return frozenset(re.findall(r"^ {6}--([\w.-]+)", "".join(sections), re.MULTILINE))
