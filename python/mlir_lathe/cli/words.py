"""Prepares a command line for argparse, if it mixes a command's own flags with those of passes."""

import argparse
import re
from collections.abc import Iterable
from itertools import islice


def split_flags(words: Iterable[str], parser: argparse.ArgumentParser) -> tuple[list[str], list[str]]:
    """Returns the words for `parser`, and the flags that it does not have.

    argparse would take an unknown flag with a space in it for a file, and a value that begins with a dash for
    a flag. So each of its flags is joined to its value.
    """
    own = parser._option_string_actions
    ours, others = [], []
    rest = iter(words)
    for word in rest:
        name = word.partition("=")[0]
        if word == "--":
            ours += [word, *rest]
        elif name in own:
            takes_next = own[name].nargs != 0 and name == word
            ours.append("=".join([word, *islice(rest, int(takes_next))]))
        elif (
            not word.startswith("-")
            or word == "-"
            or (word[:2] in own and re.fullmatch(r"-[a-z]\d+|-[A-Z].+", word))
        ):
            ours.append(word)
        else:
            others.append("=".join([word, *islice(rest, int(word.lstrip("-") in ("p", "pass-pipeline")))]))
    return ours, others
