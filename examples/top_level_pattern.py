"""A pattern on the top-level op is never called."""

from mlir import ir
from mlir.dialects import builtin

import mlir_lathe as lathe

SOURCE = """
func.func @f(%x: i32) -> i32 {
  %outer = arith.addi %x, %x : i32
  %result = scf.execute_region -> i32 {
    %first = arith.addi %outer, %outer : i32
    %second = arith.addi %first, %first : i32
    scf.yield %second : i32
  }
  return %result : i32
}
func.func private @unused()
"""

x = lathe.var("x")
add_to_mul = lathe.rule("add_to_mul", lathe.op("arith.addi", x, x), lathe.op("arith.muli", x, x))
mul_to_shift = lathe.rule("mul_to_shift", lathe.op("arith.muli", x, x), lathe.op("arith.shli", x, x))


@lathe.pattern(builtin.ModuleOp)
def finalize(module, rewriter):
    if "demo.final" in module.attributes:
        return rewriter.no_match("already done")
    with rewriter.modify_in_place(module):
        module.attributes["demo.final"] = ir.UnitAttr.get()
    rewriter.erase_op(module.body.operations[-1])


@lathe.pattern(builtin.ModuleOp)
def erase_module(module, rewriter):
    rewriter.erase_op(module)


def parse():
    """Returns the module, the body of its function, and its three additions."""
    module = ir.Module.parse(SOURCE)
    body = module.body.operations[0].body
    outer, nested, _ = body.blocks[0].operations
    return module, body, [outer, *list(nested.region.blocks[0])[:2]]


def rewrite_first_inner(title, scope=False, **settings):
    module, body, (_, first, _) = parse()
    config = lathe.GreedyConfig(scope=body if scope else None, **settings)
    lathe.apply_op_patterns_greedily([first], [add_to_mul, mul_to_shift], config)
    print(f"{title}:", *(word for word in str(module).split() if word.startswith("arith.")))


def main():
    print("== Problem: the greedy driver never calls a pattern on the module")
    report = lathe.apply_patterns_greedily(parse()[0], [finalize])
    print(report.stats["finalize"], report.explain(), sep="\n")

    print("\n== Fix: list the module itself")
    module, _, _ = parse()
    report = lathe.apply_op_patterns_greedily([module.operation], [finalize])
    print(report.stats["finalize"], module, sep="\n")

    print("== The top-level op may only change in place")
    try:
        lathe.apply_op_patterns_greedily([module.operation], [erase_module])
    except lathe.UsageError as error:
        print(f"UsageError: {error}\nthe module still verifies: {module.operation.verify()}")

    print("\n== How far a run spreads from the first inner op")
    rewrite_first_inner("the closest region")
    rewrite_first_inner("the function as scope", scope=True)
    rewrite_first_inner("existing and new ops", strictness=lathe.GreedyRewriteStrictness.EXISTING_AND_NEW_OPS)
    rewrite_first_inner("existing ops", strictness=lathe.GreedyRewriteStrictness.EXISTING_OPS)
    module, _, (outer, first, _) = parse()
    try:
        config = lathe.GreedyConfig(scope=first.operation.block.region)
        lathe.apply_op_patterns_greedily([outer], [add_to_mul], config)
    except lathe.UsageError as error:
        print(f"UsageError: {error}")


if __name__ == "__main__":
    with ir.Context():
        main()
