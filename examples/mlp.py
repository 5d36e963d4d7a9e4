"""Optimizes a perceptron of two layers in linalg, checks that its results stay the same, and runs it.

The weights are as a framework would export them: transposed, and with a scale that is yet to be applied.
"""

from pathlib import Path

import numpy as np
from mlir import ir
from mlir.dialects import arith, linalg

import mlir_lathe as lathe
from mlir_lathe import analysis

INPUT = Path(__file__).parent / "inputs" / "mlp.mlir"
SHAPES = {"w1": (48, 32), "scale": (48,), "b1": (48,), "w2": (10, 48), "b2": (10,)}
TILE_BYTES = 2048

x, w, out = map(lathe.var, ["x", "w", "out"])


def maps(*indices: str) -> str:
    return "[" + ", ".join(f"affine_map<(m, n, k) -> ({each})>" for each in indices) + "]"


fold_transpose = lathe.rule(
    "fold_transpose",
    match=lathe.op(
        linalg.MatmulOp,
        x,
        lathe.op(linalg.TransposeOp, w, ..., attributes={"permutation": "array<i64: 1, 0>"}),
        out,
        attributes={"indexing_maps": maps("m, k", "k, n", "m, n"), "cast": None},
    ),
    replace=lathe.op(linalg.MatmulOp, x, w, out, attributes={"indexing_maps": maps("m, k", "n, k", "m, n")}),
)

matrix, vector = lathe.var("matrix"), lathe.var("vector")
along_rows = lathe.op(
    linalg.BroadcastOp, lathe.constant(vector), ..., attributes={"dimensions": "array<i64: 1>"}
)


@lathe.pattern(lathe.op(linalg.MulOp, lathe.constant(matrix), along_rows, ...))
def fold_scale(
    op: linalg.MulOp, rewriter: lathe.Rewriter, matrix: ir.Attribute, vector: ir.Attribute
) -> None:
    scaled = lathe.to_numpy(matrix) * np.expand_dims(lathe.to_numpy(vector), 1)
    weights = lathe.from_numpy(scaled, op.result.type, resource="scaled")
    rewriter.replace_op(op, rewriter.create(arith.ConstantOp, attributes={"value": weights}))


def is_computed_once(operand: ir.OpOperand) -> bool:
    """Fusion repeats the producer for each of its users, which only pays if it merely moves data."""
    value = operand.owner.operands[operand.operand_number]
    if not isinstance(value.owner, linalg.GenericOp):
        return False
    return len(list(value.uses)) == 1 or len(value.owner.regions[0].blocks[0].operations) == 1


ELEMENTWISE = [linalg.AddOp, linalg.BroadcastOp, linalg.MaxOp, linalg.TanhOp]
fuse_elementwise = [
    lathe.rewrite_patterns("linalg.generalize_named_ops", ops=ELEMENTWISE),
    lathe.rewrite_patterns("linalg.elementwise_fusion", control=is_computed_once),
]


@lathe.pattern(linalg.MatmulOp)
def tile_matmul(op: linalg.MatmulOp, rewriter: lathe.Rewriter) -> None:
    """Makes square tiles, whose rows of the two inputs together take at most `TILE_BYTES`."""
    depth = lathe.iteration_domain(op)[2].size or 64
    side = max(1, TILE_BYTES // (2 * 4 * depth))
    lathe.tile(rewriter, op, [side, side], fuse=lambda producer: isinstance(producer, linalg.FillOp))


def optimize(module: ir.Module) -> list[lathe.Report]:
    return [
        lathe.apply_patterns_greedily(module, [fold_transpose, fold_scale]),
        lathe.apply_patterns_greedily(module, fuse_elementwise),
        lathe.walk_and_apply_patterns(module, [tile_matmul]),
        lathe.canonicalize(module),
    ]


def load(parameters: dict[str, np.ndarray]) -> ir.Module:
    """Puts `parameters` in the places of the constants that are marked with their names."""
    module = ir.Module.parseFile(str(INPUT))
    for op in analysis.lookup_symbol(module, "mlp").entry_block:
        if "mlp.name" in op.attributes:
            name = op.attributes["mlp.name"].value
            op.attributes["value"] = lathe.from_numpy(parameters[name], resource=name)
            del op.attributes["mlp.name"]
    return module


def main() -> None:
    random = np.random.default_rng(0)
    p = {name: random.standard_normal(shape, np.float32) / 4 for name, shape in SHAPES.items()}
    module = load(p)
    print("compared:", *lathe.check_results(module, optimize).compared)

    for report in optimize(module)[:3]:
        for name, stats in report.stats.items():
            if stats.applied:
                print(f"{name}: applied {stats.applied}")
    print(module.operation.get_asm(large_resource_limit=0))

    batch = random.standard_normal((16, 32), np.float32)
    hidden = np.maximum(batch @ (p["w1"] * p["scale"][:, None]).T + p["b1"], 0)
    expected = np.tanh(hidden @ p["w2"].T + p["b2"])
    print("agrees with NumPy:", np.allclose(lathe.jit(module).call("mlp", batch), expected, atol=1e-5))


if __name__ == "__main__":
    with ir.Context():
        main()
