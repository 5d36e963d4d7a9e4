"""Makes random rewriter calls, right and wrong. Each run must end in valid IR or an exception.

Usage: python random_calls.py FIRST_SEED COUNT, with test/python on PYTHONPATH.
Each seed is printed before it runs.
"""

import contextlib
import random
import sys
import warnings

from mlir import ir
from mlir.dialects import arith, cf, func, scf

import mlir_lathe as lathe
from rewriting import DRIVERS, number, square, walk

SOURCE = """
func.func private @helper(i32) -> i32
func.func @loops(%a: i32, %b: i32, %n: index, %c: i1, %m: memref<i32>) -> i32 {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %0 = arith.addi %a, %a : i32
  %1 = scf.for %i = %c0 to %n step %n iter_args(%sum = %0) -> i32 {
    %2 = arith.muli %sum, %one : i32
    %3 = scf.if %c -> i32 {
      %two = arith.constant 2 : i32
      %4 = arith.subi %2, %two : i32
      scf.yield %4 : i32
    } else {
      memref.store %b, %m[] : memref<i32>
      scf.yield %b : i32
    }
    scf.yield %3 : i32
  }
  %buffer = memref.alloc() : memref<i32>
  memref.store %b, %buffer[] : memref<i32>
  %5 = call @helper(%1) : (i32) -> i32
  return %5 : i32
}
func.func @branches(%a: i32, %c: i1) -> i32 {
  %0 = arith.addi %a, %a : i32
  cf.cond_br %c, ^left(%0 : i32), ^right
^left(%x: i32):
  %1 = arith.muli %x, %0 : i32
  cf.br ^join(%1 : i32)
^right:
  %2 = arith.xori %a, %0 : i32
  cf.cond_br %c, ^right, ^join(%2 : i32)
^join(%y: i32):
  return %y : i32
}
"""

# What a wrong call may raise. Upstream's own checks raise the built-in ones.
REFUSALS = (lathe.UsageError, ir.MLIRError, RuntimeError, ValueError, IndexError)


class Fuzzer:
    """Keeps every handle that it has seen, so that many of those it uses are stale."""

    def __init__(self, seed, module):
        self.random = random.Random(seed)
        self.module = module
        self.calls_left = self.random.choice([1, 1, 2, 2, 3, 5, 12])
        self.careless = self.random.random() < 0.3
        self.ops, self.values, self.blocks, self.regions = [], [], [], []
        self.types = [ir.Type.parse(name) for name in ("i32", "i32", "i32", "i1", "index", "f32")]
        self.look_around()

    def look_around(self):
        for op in [self.module.operation, *walk(self.module)]:
            self.ops.append(op)
            self.values += op.results
            self.regions += op.regions
            for block in (block for region in op.regions for block in region):
                self.blocks.append(block)
                self.values += block.arguments

    def recent(self, pool):
        return self.random.choice(pool[-30:] if self.random.random() < 0.8 else pool)

    def some(self, make):
        return [make() for _ in range(self.random.choice([0, 1, 1, 1, 2]))]

    def calls(self, root, r):
        choice = self.random.choice

        def op():
            return root if self.random.random() < 0.4 else self.recent(self.ops)

        def value():
            near = [] if self.random.random() < 0.5 else list(root.operands)
            return choice(near) if near else self.recent(self.values)

        def block():
            return self.recent(self.blocks)

        def region():
            return self.recent(self.regions)

        def place():
            return choice([block, region])()

        def build():
            return choice(
                [
                    lambda: arith.AddIOp(value(), value()),
                    lambda: arith.MulIOp(value(), value(), ip=choice([None, None, False])),
                    lambda: arith.ConstantOp(self.types[0], choice([0, 1, 7])),
                    lambda: r.create("arith.subi", self.some(value), self.some(lambda: choice(self.types))),
                    lambda: r.create("scf.execute_region", [], self.some(lambda: self.types[0]), regions=1),
                    lambda: cf.BranchOp(self.some(value), block()),
                    lambda: scf.YieldOp(self.some(value)),
                    lambda: func.ReturnOp(self.some(value)),
                    lambda: r.clone(op()),
                    lambda: op().clone(),
                ]
            )()

        def build_at(point):
            with point:
                self.ops.append(build())

        def change(target):
            choice(
                [
                    lambda: target.operands.__setitem__(0, value()),
                    lambda: target.attributes.__setitem__(choice(["tag", "value", "sym_name"]), number(1)),
                    lambda: target.attributes.__delitem__(target.attributes[0].name),
                    lambda: target.results[0].set_type(choice(self.types)),
                    lambda: target.successors.__setitem__(0, block()),
                    lambda: block().add_argument(choice(self.types), ir.Location.unknown()),
                    lambda: block().erase_argument(0),
                    lambda: value().set_type(choice(self.types)),
                    lambda: value().replace_all_uses_with(value()),
                ]
            )()

        def modify(target):
            with r.modify_in_place(target):
                change(target)

        return [
            lambda: r.replace_op(op(), build()),
            lambda: r.replace_op(root, build()),
            lambda: r.replace_op(op(), self.some(value)),
            lambda: r.erase_op(op()),
            lambda: op().erase(),
            lambda: r.erase_block(block()),
            lambda: r.replace_all_uses_with(value(), value()),
            lambda: r.replace_all_uses_except(value(), value(), op()),
            lambda: r.move_op_before(op(), op()),
            lambda: r.move_op_after(op(), op()),
            lambda: r.move_op_to_end(op(), block()),
            lambda: op().move_after(op()),
            lambda: block().append(op()),
            lambda: op().detach_from_parent(),
            lambda: block().append_to(region()),
            lambda: self.blocks.append(r.create_block(place(), self.some(lambda: choice(self.types)))),
            lambda: self.blocks.append(r.split_block(block(), choice([op(), None]))),
            lambda: self.blocks.append(r.split_block(root.operation.block, root)),
            lambda: r.merge_blocks(block(), block(), self.some(value)),
            lambda: r.inline_block_before(block(), op(), self.some(value)),
            lambda: r.move_block_before(block(), place()),
            lambda: r.inline_region_before(region(), place()),
            lambda: r.clone_region_before(region(), place()),
            lambda: build_at(choice([r.insert_before, r.insert_after])(op())),
            lambda: build_at(choice([r.insert_at_start, r.insert_at_end])(block())),
            lambda: modify(op()),
            lambda: change(op()),
            lambda: (value().type, list(value().uses), list(block()), op().location, value().owner),
            lambda: r.no_match("on a whim"),
            self.look_around,
        ]

    def pattern(self, root, rewriter):
        calls = self.calls(root, rewriter)
        while self.calls_left and self.random.random() < 0.4:
            self.calls_left -= 1
            with contextlib.nullcontext() if self.careless else contextlib.suppress(*REFUSALS):
                self.random.choice(calls)()


def run(seed):
    module = ir.Module.parse(SOURCE)
    before = str(module)
    fuzzer = Fuzzer(seed, module)
    choice = fuzzer.random.choice
    driver, atomic = choice(list(DRIVERS.values())), choice([False, True])
    patterns = [lathe.pattern(ir.OpView, benefit=choice([0, 5]))(fuzzer.pattern), square]
    try:
        driver(
            module,
            patterns,
            checks=choice(["default", "default", "full"]),
            atomic=atomic,
            trace=seed % 4 == 0,
        )
    except (lathe.RewriteError, *REFUSALS):
        assert not atomic or str(module) == before
        return False
    finally:
        for value in fuzzer.values:
            with contextlib.suppress(*REFUSALS):
                list(value.uses)
    assert module.operation.verify()
    return True


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    warnings.simplefilter("ignore", lathe.DeadCodeWarning)
    succeeded = 0
    with ir.Context(), ir.Location.unknown():
        for seed in range(first, first + count):
            print(seed, flush=True)
            succeeded += run(seed)
    print(f"{succeeded} of {count} runs succeeded")
