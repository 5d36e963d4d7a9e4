"""Seeded functions of five kinds, each with right rewrites and with inputs that it is meant for."""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from mlir import ir

import mlir_lathe as lathe


class Kernel(NamedTuple):
    text: str
    """A module with the function @f."""
    rewrites: list
    inputs: Callable[[np.random.Generator], tuple]
    is_large: bool = False


def function(arguments: str, result: str, body: str, start: str = "") -> str:
    indices = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(3) if f"%c{n}" in body)
    end = f"return %r : {result}" if result else "return"
    return f"{start}\nfunc.func @f({arguments}) -> ({result}) {{\n{indices}\n{body}\n{end}\n}}"


def floats(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape).astype(np.float32)


def integers(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.integers(-50, 50, shape, np.int32)


def length(rng: np.random.Generator) -> int:
    return int(rng.choice([rng.integers(3, 12), rng.integers(3, 140)]))


# Scalars

SCALAR_REWRITES = [
    "canonicalize",
    "arith-expand",
    "convert-arith-to-llvm",
    "int-range-optimizations,arith-expand",
]


def integer_expression(choice: random.Random) -> Kernel:
    """It ends in a comparison whose edge lies behind a product and a sum of the first argument."""
    bits = choice.choice([8, 16, 32, 32, 64])
    scale, shift, edge = (
        choice.choice([1, 3, 7]),
        choice.randint(1, 20),
        choice.randrange(1 << min(bits - 4, 24)),
    )
    constants = {"scale": scale, "shift": shift, "limit": edge * scale + shift, "k": choice.randint(2, 7)}
    lines = [f"%{name} = arith.constant {number} : !t" for name, number in constants.items()]
    names = ["%a", "%b"]
    for index in range(5):
        op = choice.choice(["addi", "subi", "muli", "xori", "maxsi", "shrsi", "remsi", "floordivsi", "minui"])
        other = "%k" if op in ("shrsi", "remsi", "floordivsi") else choice.choice(names[:-1])
        lines.append(f"%v{index} = arith.{op} {names[-1]}, {other} : !t")
        names.append(f"%v{index}")
    lines += [
        "%p = arith.muli %a, %scale : !t\n%q = arith.addi %p, %shift : !t",
        f"%is = arith.cmpi {choice.choice(['slt', 'sle', 'sgt', 'uge'])}, %q, %limit : !t",
        "%w = arith.subi %b, %k : !t\n%r = arith.select %is, %v4, %w : !t",
    ]

    def inputs(rng: np.random.Generator) -> tuple:
        top = 1 << int(rng.integers(2, bits))
        a, b = (int(each) for each in rng.integers(-top, top - 1, 2))
        return edge + int(rng.integers(-1, 2)) if rng.random() < 0.3 else a, b

    return Kernel(
        function("%a: !t, %b: !t", "!t", "\n".join(lines), f"!t = i{bits}"), SCALAR_REWRITES, inputs
    )


def activation(choice: random.Random) -> Kernel:
    element, slope = choice.choice(["f32", "f32", "f64", "f16", "bf16"]), choice.choice([0.125, 0.25, 0.5])
    body = f"""%slope = arith.constant {slope} : !t
      %cap = arith.constant {choice.randint(3, 9)}.0 : !t
      %one = arith.constant 1.0 : !t
      %x = arith.mulf %a, %one : !t
      %d = arith.subf %x, %b : !t
      %e = math.{choice.choice(["tanh", "exp", "sin"])} %b : !t
      %low = arith.mulf %d, %slope : !t
      %is = arith.cmpf olt, %d, %cap : !t
      %y = arith.select %is, %low, %e : !t
      %q = arith.divf %y, %cap : !t
      %r = arith.maximumf %q, %b : !t"""

    def inputs(rng: np.random.Generator) -> tuple:
        return tuple(
            float(each) for each in (rng.integers(-12, 12, 2) if rng.random() < 0.5 else floats(rng, 2))
        )

    rewrites = ["canonicalize", "convert-math-to-llvm,convert-arith-to-llvm"]
    return Kernel(function("%a: !t, %b: !t", "!t", body, f"!t = {element}"), rewrites, inputs)


# Memory


def shuffle_cells(choice: random.Random) -> Kernel:
    rows, start = choice.randint(3, 6), choice.randint(0, 1)
    view = f"memref<2x4xi32, strided<[8, 1], offset: {8 * start + 2}>>"
    body = f"""%view = memref.subview %m[{start}, 2] [2, 4] [1, 1] : !m to {view}
      %cell = memref.alloca() : memref<i32>
      %x = memref.load %view[%c1, %i] : {view}
      memref.store %x, %cell[] : memref<i32>
      %g = memref.get_global @total : memref<i32>
      %total = memref.load %g[] : memref<i32>
      %y = memref.load %m[%c2, %i] : !m
      %d = arith.subi %y, %total : i32
      memref.store %d, %view[%c0, %c2] : {view}
      %sum = arith.addi %total, %a : i32
      memref.store %sum, %g[] : memref<i32>
      %kept = memref.load %cell[] : memref<i32>
      %r = arith.maxsi %kept, %a : i32"""
    start = f'!m = memref<{rows}x8xi32>\nmemref.global "private" @total : memref<i32> = dense<0>'
    rewrites = ["fold-memref-alias-ops", "expand-strided-metadata", "mem2reg", "canonicalize,mem2reg"]
    return Kernel(
        function("%m: !m, %i: index, %a: i32", "i32", body, start),
        rewrites,
        lambda rng: (integers(rng, rows, 8), int(rng.integers(4)), int(rng.integers(-50, 50))),
    )


def scratch_copy(choice: random.Random) -> Kernel:
    body = f"""%n = memref.dim %from, %c0 : !m
      %scratch = memref.alloc(%n) : !m
      memref.copy %from, %scratch : !m to !m
      %last = arith.subi %n, %c1 : index
      %k = arith.constant {choice.randint(2, 9)} : i32
      scf.for %i = %c0 to %n step %c1 {{
        %j = arith.subi %last, %i : index
        %x = memref.load %scratch[%j] : !m
        %y = arith.divsi %x, %k : i32
        memref.store %y, %to[%i] : !m
      }}
      memref.dealloc %scratch : !m"""
    return Kernel(
        function("%from: !m, %to: !m", "", body, "!m = memref<?xi32>"),
        ["convert-scf-to-cf", "scf-for-to-while", "canonicalize"],
        lambda rng: tuple(integers(rng, 2, length(rng))),
    )


# Loops


def strided_sum(choice: random.Random) -> Kernel:
    body = f"""%n = memref.dim %m, %c0 : memref<?xf32>
      %step = arith.constant {choice.choice([4, 8, 16, 32, 64])} : index
      %r = scf.for %i = %c0 to %n step %step iter_args(%outer = %start) -> f32 {{
        %size = affine.min affine_map<(i)[n, step] -> (step, n - i)>(%i)[%n, %step]
        %part = scf.for %j = %c0 to %size step %c1 iter_args(%sum = %outer) -> f32 {{
          %at = arith.addi %i, %j : index
          %x = memref.load %m[%at] : memref<?xf32>
          %y = arith.subf %x, %start : f32
          %square = arith.mulf %y, %y : f32
          %next = arith.addf %sum, %square : f32
          scf.yield %next : f32
        }}
        scf.yield %part : f32
      }}"""
    rewrites = [
        "scf-for-loop-peeling",
        "lower-affine,convert-scf-to-cf",
        "scf-for-loop-range-folding",
        "scf-for-to-while",
    ]
    return Kernel(
        function("%m: memref<?xf32>, %start: f32", "f32", body),
        rewrites,
        lambda rng: (floats(rng, length(rng)), float(floats(rng))),
    )


def stencil(choice: random.Random, is_large: bool = False) -> Kernel:
    rows, columns = (choice.randint(*((1000, 1200) if is_large else (6, 20))) for _ in range(2))
    body = f"""%half = arith.constant 0.5 : f32
      affine.for %i = 1 to {rows - 1} {{
        affine.for %j = 0 to {columns - 1} {{
          %up = affine.load %a[%i - 1, %j] : !m
          %down = affine.load %a[%i + 1, %j + 1] : !m
          %d = arith.subf %up, %down : f32
          %y = arith.mulf %d, %half : f32
          affine.store %y, %b[%i, %j] : !m
        }}
      }}"""
    passes = [
        f"affine-loop-tile{{tile-size={choice.choice([4, 5, 32])}}}",
        "affine-loop-unroll",
        "affine-parallelize",
    ]
    return Kernel(
        function("%a: !m, %b: !m", "", body, f"!m = memref<{rows}x{columns}xf32>"),
        ["lower-affine", *(f"func.func({each}),lower-affine" for each in passes)],
        lambda rng: tuple(floats(rng, 2, rows, columns)),
        is_large,
    )


def histogram(choice: random.Random) -> Kernel:
    bins = choice.choice([4, 10, 16])
    body = f"""%n = memref.dim %m, %c0 : memref<?xi32>
      %one = arith.constant 1 : i32
      %floor = arith.constant {choice.randint(-40, -20)} : i32
      %bins = arith.constant {bins} : i32
      scf.for %i = %c0 to %n step %c1 {{
        %x = memref.load %m[%i] : memref<?xi32>
        %y = arith.subi %x, %one : i32
        %counts = arith.cmpi sgt, %y, %floor : i32
        scf.if %counts {{
          %bin = arith.remui %x, %bins : i32
          %at = arith.index_cast %bin : i32 to index
          %old = memref.load %h[%at] : memref<{bins}xi32>
          %new = arith.addi %old, %one : i32
          memref.store %new, %h[%at] : memref<{bins}xi32>
        }}
      }}"""
    return Kernel(
        function(f"%m: memref<?xi32>, %h: memref<{bins}xi32>", "", body),
        ["convert-scf-to-cf", "scf-for-to-while", "canonicalize"],
        lambda rng: (integers(rng, length(rng)), integers(rng, bins)),
    )


# Vectors


def masked_axpy(choice: random.Random) -> Kernel:
    lanes = choice.choice([4, 8, 16])
    body = f"""%n = memref.dim %x, %c0 : !m
      %lanes = arith.constant {lanes} : index
      %zero = arith.constant 0.0 : f32
      %scale = vector.broadcast %a : f32 to !v
      scf.for %i = %c0 to %n step %lanes {{
        %left = arith.subi %n, %i : index
        %mask = vector.create_mask %left : vector<{lanes}xi1>
        %u = vector.transfer_read %x[%i], %zero : !m, !v
        %w = vector.transfer_read %y[%i], %zero, %mask : !m, !v
        %p = arith.mulf %u, %scale : !v
        %d = arith.subf %p, %w : !v
        vector.maskedstore %y[%i], %mask, %d : !m, vector<{lanes}xi1>, !v
      }}"""
    return Kernel(
        function("%a: f32, %x: !m, %y: !m", "", body, f"!m = memref<?xf32>\n!v = vector<{lanes}xf32>"),
        ["convert-scf-to-cf", "scf-for-loop-peeling", "scf-for-to-while"],
        lambda rng: (float(floats(rng)), *floats(rng, 2, length(rng))),
    )


def lanes_and_rows(choice: random.Random) -> Kernel:
    order = ", ".join(map(str, choice.sample(range(8), 4)))
    kind = choice.choice(["add", "maxsi"])
    body = f"""%k = arith.constant dense<{choice.randint(1, 5)}> : vector<4xi32>
      %t = vector.transpose %m, [1, 0] : vector<4x4xi32> to vector<4x4xi32>
      %d = arith.subi %t, %m : vector<4x4xi32>
      %row = vector.extract %d[{choice.randrange(3)}] : vector<4xi32> from vector<4x4xi32>
      %sums = vector.multi_reduction <{kind}>, %m, %v [1] : vector<4x4xi32> to vector<4xi32>
      %mixed = vector.shuffle %row, %sums [{order}] : vector<4xi32>, vector<4xi32>
      %shifted = arith.shrsi %mixed, %k : vector<4xi32>
      %is = arith.cmpi slt, %v, %k : vector<4xi32>
      %r = arith.select %is, %shifted, %row : vector<4xi1>, vector<4xi32>"""
    rewrites = [
        "func.func(lower-vector-multi-reduction)",
        "func.func(lower-vector-multi-reduction),convert-vector-to-llvm",
    ]
    return Kernel(
        function("%m: vector<4x4xi32>, %v: vector<4xi32>", "vector<4xi32>", body),
        rewrites,
        lambda rng: (integers(rng, 4, 4), integers(rng, 4) // 8),
    )


# Linalg

BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}"
)


def tiling(name: str, sizes: list[int], parallel: bool = False) -> Callable[[ir.Module], object]:
    @lathe.pattern(name)
    def tile(op, rewriter):
        lathe.tile(rewriter, op, sizes, parallel=parallel)

    return lambda module: lathe.walk_and_apply_patterns(module, [tile])


def vectorizing(sizes: list[int]) -> Callable[[ir.Module], object]:
    script = f"""!h = !transform.any_op
    module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !h {{transform.readonly}}) {{
        %op = transform.structured.match ops{{["linalg.matmul"]}} in %root : (!h) -> !h
        %t, %l:3 = transform.structured.tile_using_for %op tile_sizes {sizes} : (!h) -> (!h, !h, !h, !h)
        transform.structured.vectorize %t vector_sizes {sizes} : !h
        transform.yield
    }} }}"""
    return lambda module: lathe.apply_schedule(module, ir.Module.parse(script))


def matmul(choice: random.Random, is_large: bool = False) -> Kernel:
    m, k, n = (choice.choice([160, 192, 224] if is_large else [6, 8, 12, 20]) for _ in range(3))
    rows = m if is_large or choice.random() < 0.5 else "?"
    types = f"!a = tensor<{rows}x{k}xf32>\n!b = tensor<{k}x{n}xf32>\n!c = tensor<{rows}x{n}xf32>"
    body = "%r = linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c) -> !c"
    tile = choice.choice([16, 32, 48] if is_large else [4, 5, 16])

    def inputs(rng: np.random.Generator) -> tuple:
        batch = length(rng) if rows == "?" else m
        return floats(rng, batch, k), floats(rng, k, n), floats(rng, batch, n)

    rewrites = [
        f"{BUFFERIZE},convert-linalg-to-loops",
        f"{BUFFERIZE},convert-linalg-to-parallel-loops",
        tiling("linalg.matmul", [tile, tile, tile]),
        tiling("linalg.matmul", [tile, tile], parallel=True),
        vectorizing([4, 4, 2]),
    ]
    return Kernel(function("%a: !a, %b: !b, %c: !c", "!c", body, types), rewrites, inputs, is_large)


def convolution(choice: random.Random, is_large: bool = False) -> Kernel:
    size, channels = (
        (choice.choice([28, 32]), 32) if is_large else (choice.randint(4, 7), choice.randint(2, 3))
    )
    shapes = [(1, size + 2, size + 2, channels), (3, 3, channels, channels), (1, size, size, channels)]
    types = "\n".join(
        f"!{name} = tensor<{'x'.join(map(str, shape))}xf32>"
        for name, shape in zip("abc", shapes, strict=True)
    )
    body = "%r = linalg.conv_2d_nhwc_hwcf ins(%a, %b : !a, !b) outs(%c : !c) -> !c"
    rewrites = [
        "linalg-generalize-named-ops",
        f"{BUFFERIZE},convert-linalg-to-loops",
        tiling("linalg.conv_2d_nhwc_hwcf", [0, 3, 4, 2]),
    ]
    return Kernel(
        function("%a: !a, %b: !b, %c: !c", "!c", body, types),
        rewrites,
        lambda rng: tuple(floats(rng, *shape) for shape in shapes),
        is_large,
    )


def softmax(choice: random.Random, is_large: bool = False) -> Kernel:
    rows, columns = (512, 1000) if is_large else (choice.randint(2, 6), choice.randint(3, 33))
    maps = "#all = affine_map<(i, j) -> (i, j)>\n#row = affine_map<(i, j) -> (i)>"
    types = f"{maps}\n!m = tensor<{rows}x{columns}xf32>\n!r = tensor<{rows}xf32>"
    each = 'linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}'
    body = f"""%lowest = arith.constant 0xFF800000 : f32
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : !r
      %lows = linalg.fill ins(%lowest : f32) outs(%empty : !r) -> !r
      %max = linalg.reduce {{ arith.maximumf }} ins(%x : !m) outs(%lows : !r) dimensions = [1]
      %e = {each} ins(%x, %max : !m, !r) outs(%x : !m) {{
      ^bb0(%a: f32, %b: f32, %out: f32):
        %d = arith.subf %a, %b : f32
        %y = math.exp %d : f32
        linalg.yield %y : f32
      }} -> !m
      %zeros = linalg.fill ins(%zero : f32) outs(%empty : !r) -> !r
      %sum = linalg.reduce {{ arith.addf }} ins(%e : !m) outs(%zeros : !r) dimensions = [1]
      %r = {each} ins(%e, %sum : !m, !r) outs(%x : !m) {{
      ^bb0(%a: f32, %b: f32, %out: f32):
        %y = arith.divf %a, %b : f32
        linalg.yield %y : f32
      }} -> !m"""
    x, y = lathe.var("x"), lathe.var("y")
    reciprocal = lathe.op("arith.mulf", x, lathe.op("arith.divf", lathe.constant(1.0), y))
    rule = lathe.rule("by-reciprocal", lathe.op("arith.divf", x, y), reciprocal)
    rewrites = [
        "linalg-generalize-named-ops,linalg-fuse-elementwise-ops",
        f"{BUFFERIZE},convert-linalg-to-loops",
        tiling("linalg.generic", [2, 8]),
        lambda module: lathe.walk_and_apply_patterns(module, [rule]),
    ]
    return Kernel(
        function("%x: !m", "!m", body, types),
        rewrites,
        lambda rng: (floats(rng, rows, columns) * np.float32(rng.choice([1, 60])),),
        is_large,
    )


def large(choice: random.Random) -> Kernel:
    return choice.choice([matmul, convolution, softmax, stencil])(choice, is_large=True)


KINDS = {
    "scalar": [integer_expression, integer_expression, activation],
    "memory": [shuffle_cells, scratch_copy],
    "loop": [strided_sum, stencil, histogram],
    "vector": [masked_axpy, lanes_and_rows],
    "linalg": [matmul, convolution, softmax],
    "large": [large],
}
