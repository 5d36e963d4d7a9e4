"""Traced runs that the tests of the trace and of its page share."""

import re
from pathlib import Path
from unittest import mock

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe.trace import recording
from mlir_lathe.trace.builder import TraceBuilder
from rewriting import chain, find, on_addi

# Each part would end or escape from the place in a page where it lands.
MARKUP = "</script></pre><img src=x onerror='window.pwned=1'><!--<script> &amp; $style \u2028é"

LOOP = """
func.func @f(%a: i32, %c: i1) -> i32 {
  %zero = arith.constant 0 : i32
  %dead = arith.xori %a, %a : i32
  %0 = arith.addi %a, %zero : i32
  %r = scf.if %c -> i32 {
    %seven = arith.constant 7 : i32
    %1 = arith.addi %0, %0 : i32
    %2 = arith.addi %1, %seven : i32
    scf.yield %2 : i32
  } else {
    scf.yield %a : i32
  }
  return %r : i32
}
"""


MASKED = """
func.func @f(%v: vector<3xf32>, %m: memref<3xf32>, %i: index) {
  %all = vector.constant_mask [3] : vector<3xi1>
  vector.mask %all { vector.transfer_write %v, %m[%i] : vector<3xf32>, memref<3xf32> } : vector<3xi1>
  return
}"""


@on_addi
def double(op, rewriter):
    if op.lhs != op.rhs:
        return rewriter.no_match("operands differ")
    rewriter.replace_op(op, rewriter.create("arith.muli", [op.lhs, op.rhs], [op.result.type]))


def mixed_run():
    """A run with a step of each kind but `constants`."""
    config = lathe.GreedyConfig(use_top_down_traversal=True)
    return lathe.apply_patterns_greedily(ir.Module.parse(LOOP), [double], config, trace=True)


def failed(driver, *arguments, **options):
    with pytest.raises(lathe.RewriteError) as caught:
        driver(*arguments, trace=True, **options)
    return caught.value.report


def picture(module):
    """The IR as a trace shows it before any step."""
    return lathe.walk_and_apply_patterns(module, [], checks="off", trace=True).trace.ir()


def renumber(text):
    names = {}
    return re.sub(r"(%arg|%|\^bb)\d+", lambda name: names.setdefault(name[0], f"{name[1]}{len(names)}"), text)


def parallel_fill(*also_legal):
    """The arguments of a full conversion that fails unless `scf.yield` is legal."""
    module = ir.Module.parseFile(str(Path(__file__).parents[2] / "examples/inputs/parallel-fill.mlir"))
    target = lathe.ConversionTarget()
    target.add_legal_dialect("llvm")
    target.add_legal_op("builtin.module", *also_legal)
    sets = [f"{dialect}-to-llvm" for dialect in ("arith", "memref", "cf", "func", "index")]
    return module, target, lathe.conversion_patterns("scf-to-cf", *sets)


def padding(count=3):
    """Attributes that make the line of an op as long as it gets."""
    return {f"pad{index}": ir.StringAttr.get("x" * 150) for index in range(count)}


def run_beyond_the_cap():
    """A pattern that rebuilds its op for ever, and is only stopped after the trace is full."""
    attributes = padding()

    @on_addi
    def again(op, rewriter):
        rewriter.replace_op(op, rewriter.create("arith.addi", op.operands, [op.result.type], attributes))

    config = lathe.GreedyConfig(max_num_rewrites=600, max_iterations=1)
    with mock.patch.object(recording, "STEP_BUDGET", 256 << 10):
        return failed(lathe.apply_patterns_greedily, chain(1), [again], config)


TWO_FUNCTIONS = """\
func.func @f(%a: i32, %b: i32) -> i32 {
  %twice = arith.addi %a, %a : i32
  %sum = arith.addi %twice, %b {tag = 7} : i32
  return %sum : i32
}
func.func @f2(%a: i32) -> i32 {
  %seven = arith.constant 7 : i32
  %0 = call @f(%a, %seven) : (i32, i32) -> i32
  return %0 : i32
}
"""

# The lines of the ops that each query finds. The op that the run makes comes last, and is at line 2.
QUERIES = {
    "arith.addi": [2, 3],
    "MULI": [2],
    "addi tag": [3],
    "tag = 7": [3],
    "value = 7": [7],
    "%twice": [2, 2],
    "%twi": [],
    "%4": [3, 2],
    "%0": [2, 3, 8],
    "@f": [1, 2, 3, 4, 8, 2],
    "@f2 return": [9],
    "two.mlir:3": [3],
    '"my files/two.mlir":3:10': [3],
    "two.mlir:3:1": [],
    "wo.mlir:3": [],
    ":7": [7],
    "(": [1, 6],
}


def two_functions(folder):
    path = folder / "my files" / "two.mlir"
    path.parent.mkdir(exist_ok=True)
    path.write_text(TWO_FUNCTIONS)
    return lathe.walk_and_apply_patterns(ir.Module.parseFile(str(path)), [double], trace=True).trace


def skeleton(text):
    """For each op, its depth, its name and the values that it defines and uses."""
    ops = [line for line in text.splitlines() if not line.lstrip().startswith(("}", "^"))]
    heads = [re.match(r"( *)(?:%\S+ = )?(\S+)", line) for line in ops]
    values = [" ".join(re.findall(r"%\w+(?:#\d+)?", line)) for line in ops]
    return renumber("\n".join(f"{head[1]}{head[2]} {used}" for head, used in zip(heads, values, strict=True)))


def true_skeleton(module):
    """The same from upstream's bindings, so that it owes nothing to the trace."""
    numbers = {}

    def name(value):
        if isinstance(value.owner, ir.Block):
            return f"%arg{numbers.setdefault(value, len(numbers))}"
        results = list(value.owner.results)
        first = f"%{numbers.setdefault(results[0], len(numbers))}"
        return f"{first}#{results.index(value)}" if len(results) > 1 else first

    def lines(op, depth):
        defined = [name(result).split("#")[0] for result in list(op.results)[:1]]
        yield f"{'  ' * depth}{op.operation.name} {' '.join([*defined, *map(name, op.operands)])}"
        for child in (child for region in op.regions for block in region for child in block):
            yield from lines(child, depth + 1)

    return renumber("\n".join(lines(module.operation, 0)))


def random_module(rng):
    """Arithmetic, constants and branches, with plenty to fold, hoist, merge and erase."""
    names = (f"%v{index}" for index in range(10_000))

    def body(values, depth):
        lines = []
        for _ in range(rng.randint(1, 6)):
            name, a, b, roll = next(names), rng.choice(values), rng.choice(values), rng.random()
            if roll < 0.25:
                lines.append(f"{name} = arith.constant {rng.randint(0, 2)} : i32")
            elif roll < 0.8 or depth == 2:
                lines.append(f"{name} = arith.{rng.choice(['addi', 'addi', 'muli', 'subi'])} {a}, {b} : i32")
            else:
                (then, x), (otherwise, y) = body([*values], depth + 1), body([*values], depth + 1)
                lines.append(
                    f"{name} = scf.if {rng.choice(['%c', '%true'])} -> i32 {{ {then} scf.yield {x} : i32 }}"
                    f" else {{ {otherwise} scf.yield {y} : i32 }}"
                )
            values.append(name)
        return "\n".join(lines) + "\n", values[-1]

    values = ["%a", "%b"]
    entry, last = body(values, 0)
    blocks = [f"%true = arith.constant true\n{entry} cf.cond_br %c, ^b0({last} : i32), ^b1(%a : i32)"]
    for index in range(4):
        text, result = body([*values, f"%x{index}"], 1) if rng.random() < 0.5 else ("", "%b")
        onward = f"cf.br ^b{rng.randint(2, 3)}({result} : i32)" if index < 2 else f"return {result} : i32"
        blocks.append(f"^b{index}(%x{index}: i32):\n{text}{onward}")
    return ir.Module.parse("func.func @f(%a: i32, %b: i32, %c: i1) -> i32 {\n" + "\n".join(blocks) + "}")


def committed_later():
    """A conversion as it looks from outside: the root of a pattern stays until the end."""
    module = chain(1)
    builder, op = TraceBuilder(module.operation), find(module, "arith.addi")
    new = ir.Operation.create("arith.muli", [op.result.type], list(op.operands), ip=ir.InsertionPoint(op))
    builder.step("pattern", builder.identify(op), pattern="Lower")
    op.result.replace_all_uses_with(new.result)
    op.erase()
    builder.sync("commit")
    return builder.finish()
