"""For each piece of help, a mistake that earns it and the change that it asks for.

A case is a function of a `Trial`. It is called with `trial.fix` None to make the mistake, and then once for
each piece of help that it lists, to do what that one says. `explain/test_advice.py` judges the results.
"""

import re
import string

from mlir import ir

CASES = []


def case(*helps):
    def register(function):
        CASES.append((function, helps))
        return function

    return register


def mentions(text, help):
    literals = [literal for literal, *_ in string.Formatter().parse(help.value)]
    return re.search(".*".join(map(re.escape, literals)), text) is not None


class Trial:
    def __init__(self, fix, tool, write):
        self.fix, self.tool, self.write = fix, tool, write
        self.module = self.reference = self.lowering = None

    def parse(self, text, means=None, runs=True):
        """The module to work on. In the end it must compute what `means` does, or else `text`."""
        self.module = ir.Module.parse(text)
        self.reference = ir.Module.parse(means or text) if runs else None
        return self.module

    def function(self, body, arguments="%a: i32, %b: i32", result="i32", **options):
        return self.parse(function(body, arguments, result), **options)

    def opt(self, *flags, input, means=None):
        """Runs `lathe-opt`, and returns its diagnostics."""
        process = self.tool("lathe-opt", *flags, input=input)
        if self.fix:
            assert process.returncode == 0, process.err
            self.parse(process.out, means or input)
        return process.err


def function(body, arguments="%a: i32, %b: i32", result="i32"):
    return f"func.func @f({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"
