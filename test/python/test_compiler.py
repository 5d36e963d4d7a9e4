"""The worked compiler in `examples/semiring`, against NumPy. Its own lit suite tests each pass."""

import importlib
import re
import shutil
import sys
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "semiring"

# Written apart from the compiler's own table, so that a mistake there shows.
ADD = {"plus_times": np.add, "min_plus": np.minimum, "max_min": np.maximum}
ZERO = {"plus_times": 0.0, "min_plus": np.inf, "max_min": -np.inf}
MATMUL = {
    "plus_times": np.matmul,
    "min_plus": lambda a, b: np.array([[min(row + column) for column in b.T] for row in a]),
    "max_min": lambda a, b: np.array([[max(np.minimum(row, column)) for column in b.T] for row in a]),
}


@pytest.fixture(scope="module")
def Program():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLE.parent)
        return importlib.import_module("semiring").Program


class Value(NamedTuple):
    name: str
    type: str
    array: np.ndarray


class RandomFunction:
    """Writes the text of `@main`, and works out its results with NumPy on the way."""

    def __init__(self, seed, over):
        self.random, self.over = np.random.default_rng(seed), over
        self.values, self.arguments, self.lines, self.callees = [], [], [], []
        self.results = [self.any(self.size(), self.size(), depth=3) for _ in range(3)]

    def __str__(self):
        parameters = ", ".join(f"{value.name}: {value.type}" for value in self.arguments)
        names, types, _ = zip(*self.results, strict=True)
        header = f"func.func @main({parameters}) -> ({', '.join(types)}) {{"
        end = f"return {', '.join(names)} : {', '.join(types)} }}"
        return "\n".join([*self.callees, header, *self.lines, end])

    def size(self):
        return self.random.integers(1, 5)

    def data(self, rows, columns):
        """Nothing is negative, so no sum cancels, and regrouping keeps the relative error small."""
        array = self.random.uniform(0, 2, (rows, columns))
        return np.where(
            self.random.random(array.shape) < self.random.choice([0, 0.3]), ZERO[self.over], array
        )

    def define(self, array, text=None):
        """`text` may have `{type}` for the type of the result. Without it, this makes an argument."""
        type = f"!semi.matrix<{array.shape[0]} x {array.shape[1]}, {self.over}>"
        value = Value(f"%v{len(self.values)}", type, array)
        self.values.append(value)
        if text:
            self.lines.append(f"{value.name} = {text.format(type=type)}")
        else:
            self.arguments.append(value)
        return value

    def constant(self, array):
        elements = f'dense<"0x{array.astype("<f8").tobytes().hex()}">'
        tensor = f"tensor<{array.shape[0]}x{array.shape[1]}xf64>"
        return self.define(array, f"semi.constant {elements} : {tensor} as {{type}}")

    def add(self, a, b):
        return self.define(ADD[self.over](a.array, b.array), f"semi.add {a.name}, {b.name} : {a.type}")

    def matmul(self, a, b):
        text = f"semi.matmul {a.name}, {b.name} : {a.type}, {b.type}"
        return self.define(MATMUL[self.over](a.array, b.array), text)

    def transpose(self, a):
        return self.define(a.array.T, f"semi.transpose {a.name} : {a.type}")

    def power(self, a, exponent):
        text = f"semi.power {a.name}, {exponent} : {a.type}"
        return self.define(reduce(MATMUL[self.over], [a.array] * exponent), text)

    def call_transpose(self, a):
        callee = f"@f{len(self.callees)}"
        result = self.define(a.array.T, f"call {callee}({a.name}) : ({a.type}) -> {{type}}")
        body = f"%t = semi.transpose %a : {a.type} return %t : {result.type}"
        self.callees.append(f"func.func private {callee}(%a: {a.type}) -> {result.type} {{ {body} }}")
        return result

    def any(self, m, n, depth):
        """Returns an m by n matrix. Some of the choices are the shapes that the rewrites look for."""
        if depth == 0:
            earlier = [value for value in self.values if value.array.shape == (m, n)]
            choice = self.random.random()
            if earlier and choice < 0.3:
                return earlier[self.random.integers(len(earlier))]
            return (self.define if choice < 0.65 else self.constant)(self.data(m, n))

        def sub(rows, columns):
            return self.any(rows, columns, self.random.integers(depth))

        add, matmul, t, k, p = self.add, self.matmul, self.transpose, self.size(), self.size()
        choices = [
            lambda: add(sub(m, n), sub(m, n)),
            lambda: add(self.constant(np.full((m, n), ZERO[self.over])), sub(m, n)),
            lambda: add(matmul(a := sub(m, k), sub(k, n)), matmul(a, sub(k, n))),
            lambda: add(matmul(sub(m, k), c := sub(k, n)), matmul(sub(m, k), c)),
            lambda: matmul(sub(m, k), sub(k, n)),
            lambda: matmul(matmul(sub(m, k), sub(k, p)), sub(p, n)),
            lambda: matmul(t(sub(k, m)), t(sub(n, k))),
            lambda: matmul(self.power(sub(m, m), self.random.integers(1, 7)), sub(m, n)),
            lambda: t(sub(n, m)),
            lambda: t(self.call_transpose(sub(m, n))),
        ]
        return choices[self.random.integers(len(choices))]()


@pytest.mark.parametrize("seed", range(24))
def test_a_random_program_matches_numpy(Program, seed):
    function = RandomFunction(seed, list(ADD)[seed % len(ADD)])
    results = Program(str(function)).call("main", *(value.array for value in function.arguments))
    for actual, expected in zip(results, function.results, strict=True):
        np.testing.assert_allclose(actual, expected.array, rtol=1e-10, err_msg=str(function), strict=True)


def test_distances_by_powers_and_by_a_loop_match_floyd_warshall(Program):
    program = Program("""
        !graph = !semi.matrix<30 x 30, min_plus>
        func.func @by_powers(%edges: !graph) -> !graph {
          %0 = semi.power %edges, 29 : !graph
          return %0 : !graph
        }
        func.func @by_a_loop(%edges: !graph) -> !graph {
          %one = arith.constant 1 : index
          %end = arith.constant 29 : index
          %0 = scf.for %i = %one to %end step %one iter_args(%known = %edges) -> !graph {
            %next = semi.matmul %known, %edges : !graph, !graph
            scf.yield %next : !graph
          }
          return %0 : !graph
        }
    """)
    random = np.random.default_rng(0)
    for density in (0.03, 0.1, 0.5):
        edges = np.where(random.random((30, 30)) < density, random.integers(1, 100, (30, 30)), np.inf)
        np.fill_diagonal(edges, 0)
        expected = edges
        for via in range(30):
            expected = np.minimum(expected, expected[:, [via]] + expected[[via]])
        for name in ("by_powers", "by_a_loop"):
            np.testing.assert_array_equal(program.call(name, edges)[0], expected)


def test_arguments_are_converted_and_checked(Program):
    program = Program("""
        !m = !semi.matrix<2 x 3, plus_times>
        func.func public @same(%a: !m) -> !m { return %a : !m }
        func.func private @other(%a: !m) -> !m { return %a : !m }
    """)
    strided = np.arange(6).reshape(3, 2).T
    np.testing.assert_array_equal(program.call("same", strided)[0], strided)
    with pytest.raises(ValueError, match=re.escape("takes the shapes [(2, 3)], not [(3, 2)]")):
        program.call("same", strided.T)
    with pytest.raises(ValueError, match="no public function @other"):
        program.call("other")


def test_the_lit_suite_passes_in_a_copy(run, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "semiring")
    process = run(Path(sys.executable).with_name("lit"), "-v", "semiring/test")
    assert process.returncode == 0, process.out + process.err
    assert process.out.count("PASS: ") == len(list(EXAMPLE.glob("test/*.mlir"))) > 0


def test_the_tutorial_quotes_the_example_exactly():
    tutorial = (ROOT / "docs" / "tutorial.md").read_text()
    excerpts = re.findall(r'(?ms)^```python title="(.+?)"\n(.*?)^```$', tutorial)
    assert excerpts
    for name, excerpt in excerpts:
        for part in excerpt.split("\n\n\n"):
            assert part in (EXAMPLE / name).read_text(), name
