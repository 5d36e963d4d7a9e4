"""Times examples/stablehlo: loading it from the cache, and parsing with it against `iree-opt`.

It needs $STABLEHLO_ROOT, and `iree-opt` on PATH. Parsing includes verifying. Both tools are run as commands
that write bytecode, and what each takes for an empty input is taken off.
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from measuring import print_table

EXAMPLES = Path(__file__).parents[1] / "examples"
TOOLS = {
    "lathe-opt": [str(Path(sys.executable).with_name("lathe-opt")), f"--load={EXAMPLES / 'stablehlo'}"],
    "iree-opt": ["iree-opt"],
}
LOAD = """
import time, mlir_lathe
from mlir import ir
context = ir.Context()
start = time.process_time()
from stablehlo import StableHLO
StableHLO.load(context)
print(time.process_time() - start)
"""


def layer(name: str, batch: int, inputs: int, outputs: int) -> str:
    """A dense layer with a softmax, as JAX prints it."""
    x, w, y = (f"tensor<{a}x{b}xf32>" for a, b in ((batch, inputs), (inputs, outputs), (batch, outputs)))
    row, column, flipped = f"tensor<{outputs}xf32>", f"tensor<{batch}xf32>", f"tensor<{outputs}x{inputs}xf32>"
    return f"""func.func @{name}(%x: {x}, %w: {flipped}, %b: {row}) -> {y} {{
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %0 = stablehlo.transpose %w, dims = [1, 0] : ({flipped}) -> {w}
      %1 = stablehlo.dot_general %x, %0, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT]
        : ({x}, {w}) -> {y}
      %2 = stablehlo.broadcast_in_dim %b, dims = [1] : ({row}) -> {y}
      %3 = stablehlo.add %1, %2 : {y}
      %4 = stablehlo.broadcast_in_dim %zero, dims = [] : (tensor<f32>) -> {y}
      %5 = stablehlo.maximum %3, %4 : {y}
      %6 = stablehlo.exponential %5 : {y}
      %7 = stablehlo.reduce(%6 init: %zero) applies stablehlo.add across dimensions = [1]
        : ({y}, tensor<f32>) -> {column}
      %8 = stablehlo.broadcast_in_dim %7, dims = [0] : ({column}) -> {y}
      %9 = stablehlo.divide %6, %8 : {y}
      return %9 : {y}
    }}"""


def model(layers: int, shapes: int) -> str:
    chance = random.Random(0)
    sizes = [[chance.randrange(2, 4096) for _ in range(3)] for _ in range(shapes)]
    return "\n".join(layer(f"layer{index}", *sizes[index % shapes]) for index in range(layers))


def cpu_time(command: Sequence[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def parsing_times(path: Path, rounds: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in TOOLS}
    for _ in range(rounds):
        for name, tool in TOOLS.items():
            times[name].append(cpu_time([*tool, str(path), "--emit-bytecode", "--mlir-disable-threading"]))
    return {name: min(each) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    environment = os.environ | {"PYTHONPATH": str(EXAMPLES)}
    loads = [
        float(subprocess.check_output([sys.executable, "-c", LOAD], env=environment))
        for _ in range(options.rounds + 1)
    ]
    print(f"Importing and loading StableHLO from the cache: {statistics.median(loads[1:]):.2f} s of CPU\n")

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        custom, generic = Path(folder, "custom.mlir"), Path(folder, "generic.mlir")
        custom.write_text("")
        empty = parsing_times(custom, options.rounds)
        for shapes in (100, options.layers):
            custom.write_text(model(options.layers, shapes))
            subprocess.run(["iree-opt", custom, "--mlir-print-op-generic", "-o", generic], check=True)
            for form, path in (("generic", generic), ("custom", custom)):
                times = parsing_times(path, options.rounds)
                ours, theirs = (times[name] - empty[name] for name in TOOLS)
                rows.append([str(shapes), form, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}"])
    print_table([f"Different shapes in {options.layers} layers", "Form", *TOOLS, "Ratio"], rows)


if __name__ == "__main__":
    main()
