"""Each step by itself, on a chunk of its sites, and then all of them on random modules."""

import random
import re

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe.reduce import block_steps, detail_steps, op_steps
from mlir_lathe.reduce.rewiring import Prefer

CAST = """
    func.func @f(%a: i8, %b: i32) -> i32 {
      %0 = arith.extsi %a : i8 to i32
      return %0 : i32
    }"""
LOOP = """
    func.func @f(%n: index, %a: i32) -> i32 {
      %0 = scf.for %i = %n to %n step %n iter_args(%x = %a) -> i32 {
        %1 = arith.muli %x, %x : i32
        scf.yield %1 : i32
      }
      return %0 : i32
    }"""
CALL = """
    func.func @g(%a: i8 {x.unused}, %b: i32) -> i32 { return %b : i32 }
    func.func @f(%a: i8, %b: i32) -> i32 {
      %0 = call @g(%a, %b) : (i8, i32) -> i32
      return %0 : i32
    }"""
DIAMOND = """
    func.func @f(%c: i1, %a: i32, %b: i32) -> i32 {
      cf.cond_br %c, ^left(%a : i32), ^join(%b : i32)
    ^left(%x: i32):
      %0 = arith.muli %x, %x : i32
      cf.br ^join(%0 : i32)
    ^join(%y: i32):
      return %y : i32
    }"""

# The step, the input, the chunk of sites, and what the output contains, with white space squeezed.
CASES = {
    "symbol and its calls": (
        op_steps.DROP_SYMBOLS,
        CALL,
        0,
        1,
        "{ func.func @f(%arg0: i8, %arg1: i32) -> i32 { return %arg1",
    ),
    "existing value": (op_steps.drop_ops(Prefer.EXISTING_VALUES), CAST, 1, 2, "{ return %arg1 : i32"),
    "new argument": (op_steps.drop_ops(Prefer.ARGUMENTS), CAST, 1, 2, "%arg2: i32) -> i32 { return %arg2"),
    "constant": (op_steps.drop_ops(Prefer.CONSTANTS), CAST, 1, 2, "constant 1 : i32 return %c1_i32"),
    "opaque stand-in": (
        op_steps.drop_ops(Prefer.ARGUMENTS),
        "%0 = memref.alloc() : memref<f32> memref.dealloc %0 : memref<f32>",
        0,
        1,
        "unrealized_conversion_cast to memref<f32> memref.dealloc",
    ),
    "op that is partly in the chunk": (
        op_steps.drop_ops(Prefer.EXISTING_VALUES),
        LOOP,
        0,
        3,
        "{ scf.yield %arg3",
    ),
    "op with its regions": (op_steps.DROP_WHOLE_OPS, LOOP, 1, 2, "{ return %arg1"),
    "lift": (op_steps.LIFT_OPS, LOOP, 0, 1, "{ %0 = arith.muli %arg1, %arg1 : i32 return %0"),
    "empty region": (op_steps.EMPTY_REGIONS, LOOP, 0, 2, "func.func private @f(index, i32) -> i32 }"),
    "flatten": (block_steps.FLATTEN_REGIONS, DIAMOND, 0, 1, "{ %0 = arith.muli %arg1, %arg1 : i32 return"),
    "block": (block_steps.DROP_BLOCKS, DIAMOND, 0, 1, "cond_br %arg0, ^bb1(%arg1 : i32), ^bb1(%arg2 : i32)"),
    "last block": (block_steps.DROP_BLOCKS, DIAMOND, 1, 2, "arith.muli %0, %0 : i32 return %arg1 : i32 }"),
    "branch": (block_steps.CUT_BRANCHES, DIAMOND, 1, 2, "{ cf.br ^bb2(%arg2 : i32)"),
    "merge": (
        block_steps.MERGE_BLOCKS,
        "func.func @f(%a: i8, %b: i8) -> i8 { cf.br ^next(%b : i8) ^next(%x: i8): return %x : i8 }",
        0,
        1,
        "{ return %arg1 : i8 }",
    ),
    "lift blocks": (
        block_steps.LIFT_BLOCKS,
        "func.func @f() { scf.execute_region { cf.br ^next ^next: scf.yield } return }",
        0,
        1,
        "@f() { cf.br ^bb2 ^bb1: return ^bb2: cf.br ^bb1 }",
    ),
    "function result": (detail_steps.DROP_FUNCTION_RESULTS, CALL, 0, 1, ": (i8, i32) -> () return %arg1"),
    "loop-carried value": (
        detail_steps.DROP_RESULTS,
        LOOP,
        0,
        1,
        "step %arg0 { %0 = arith.muli %arg1, %arg1",
    ),
    "operand in a segment": (
        detail_steps.DROP_OPERANDS,
        "func.func @f(%n: index) { %0 = bufferization.alloc_tensor() size_hint=%n : tensor<f32> return }",
        0,
        1,
        "alloc_tensor() : tensor<f32>",
    ),
    "function argument": (detail_steps.DROP_ARGUMENTS, CALL, 0, 1, "call @g(%arg1) : (i32) -> i32"),
    "block argument": (
        detail_steps.DROP_ARGUMENTS,
        DIAMOND,
        4,
        5,
        "cond_br %arg0, ^bb1(%arg1 : i32), ^bb2 ^bb1",
    ),
    "declared input": (detail_steps.DROP_DECLARED_INPUTS, "func.func private @g(i8, i32)", 0, 1, "@g(i32)"),
    "attribute": (detail_steps.DROP_ATTRIBUTES, "module attributes {x.a, x.b} {}", 0, 1, "attributes {x.b}"),
}


@pytest.mark.usefixtures("context")
@pytest.mark.parametrize(("step", "source", "start", "stop", "expected"), CASES.values(), ids=CASES)
def test_step(step, source, start, stop, expected):
    module = step.run(ir.Module.parse(source), start, stop)
    assert module.operation.verify()
    assert expected in " ".join(re.sub("//.*", "", str(module)).split())


@pytest.mark.usefixtures("context")
def test_blocks_are_cut_from_an_endless_loop():
    module = ir.Module.parse("""
        func.func @f(%c: i1) {
          cf.br ^head
        ^head: cf.cond_br %c, ^left, ^right
        ^left: cf.br ^head
        ^right: cf.br ^head
        ^unreachable: cf.br ^head
        }""")
    assert lathe.reduce(module, lambda candidate: "cond_br" in str(candidate)).ops_after == 4


def random_module(chance):
    """Functions of unregistered ops, with calls, nested regions and branches."""
    numbers = iter(range(10**6))

    def body(values, depth):
        values, lines = list(values), []
        for _ in range(chance.randint(2, 5)):
            number, (a, b) = next(numbers), chance.choices(values, k=2)
            kind = chance.choice(["op", "op", "call", "if"] if depth else ["op"])
            if kind == "op":
                lines.append(f'%v{number} = "x.op{number}"({a}, {b}) : (i32, i32) -> i32')
            elif kind == "call":
                lines.append(f"%v{number} = func.call @outside({a}) : (i32) -> i32")
            else:
                lines.append(f"%v{number} = scf.if %c -> i32 {{ {body(values, depth - 1)}")
                lines.append(f"scf.yield {a} : i32 }} else {{ scf.yield {b} : i32 }}")
            values.append(f"%v{number}")
        return "\n".join(lines)

    def function(name):
        lines = [f"func.func @{name}(%c: i1, %a: i32) -> i32 {{", "cf.br ^b0(%a : i32)"]
        for block in range(3):
            lines += [f"^b{block}(%p{block}: i32):", body(["%a", f"%p{block}"], depth=2)]
            lines.append(f"cf.cond_br %c, ^b{block + 1}(%p{block} : i32), ^b{chance.randint(0, 3)}(%a : i32)")
        return "\n".join([*lines, "^b3(%r: i32): return %r : i32 }"])

    return "\n".join(["func.func private @outside(i32) -> i32", function("f"), function("g")])


@pytest.mark.parametrize("seed", range(4))
def test_any_op_of_a_random_module_ends_up_alone(context, seed):
    context.allow_unregistered_dialects = True
    chance = random.Random(seed)
    source = random_module(chance)
    kept = chance.choice(re.findall(r'"x\.op\d+"', source))
    result = lathe.reduce(ir.Module.parse(source), lambda module: kept in str(module))
    assert str(result.module).split() == ["module", "{", f"{kept}()", ":", "()", "->", "()", "}"]
