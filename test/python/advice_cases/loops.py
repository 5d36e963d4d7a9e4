"""Runs that do not converge."""

from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from advice_cases import case, function
from converting import without
from mlir_lathe.findings.advice import Help
from rewriting import find, number, on_addi, x, y

greedily, walk, op = lathe.apply_patterns_greedily, lathe.walk_and_apply_patterns, lathe.op
ADD, DOUBLE = "%r = arith.addi %a, %b : i32", "%r = arith.addi %a, %a : i32"


def small(**options):
    return lathe.GreedyConfig(max_num_rewrites=20, **options)


@case(Help.RETURN_EARLY)
def a_tag_is_set_again_and_again(t):
    def tag(op, rewriter):
        if t.fix and "tag" in op.attributes:
            return
        with rewriter.modify_in_place(op):
            op.attributes["tag"] = number(1)

    return greedily(t.function(ADD), [on_addi(tag)], small())


@case(Help.DECLINE_THE_UPDATED)
def operands_are_swapped_again_and_again(t):
    def swap(op, rewriter):
        if t.fix and op.lhs.arg_number > op.rhs.arg_number:
            return
        with rewriter.modify_in_place(op):
            op.operands[0], op.operands[1] = op.rhs, op.lhs

    return greedily(t.function(ADD), [on_addi(swap)], small())


@case(Help.DECLINE_ITS_RESULT)
def a_clamp_is_clamped(t):
    def clamp(op, rewriter):
        if not (t.fix and isinstance(op.lhs.owner, arith.MinUIOp)):
            rewriter.replace_op(op, arith.addi(arith.minui(op.lhs, op.lhs), op.rhs))

    return greedily(t.function(ADD), [on_addi(clamp)], small(enable_folding=False))


@case(Help.DECLINE_WHAT_IT_MAKES, Help.OR_WALK)
def an_op_is_rebuilt_again_and_again(t):
    def swap(op, rewriter):
        if not (t.fix is Help.DECLINE_WHAT_IT_MAKES and op.lhs.arg_number > op.rhs.arg_number):
            rewriter.replace_op(op, arith.addi(op.rhs, op.lhs))

    module, patterns = t.function(ADD), [on_addi(swap)]
    return walk(module, patterns) if t.fix is Help.OR_WALK else greedily(module, patterns, small())


@case(Help.CHOOSE_ONE_FORM, Help.OR_SEPARATE_RUNS)
def two_patterns_undo_each_other(t):
    double = lathe.rule("double", op("arith.addi", x, x), op("arith.muli", x, lathe.constant(2)))

    @lathe.pattern(op("arith.muli", x, lathe.constant(2)))
    def undo(op, rewriter, x):
        if t.fix is not Help.CHOOSE_ONE_FORM:
            rewriter.replace_op(op, arith.addi(x, x))

    module = t.function(DOUBLE)
    if t.fix is Help.OR_SEPARATE_RUNS:
        greedily(module, [double], small())
        return greedily(module, [undo], small())
    return greedily(module, [double, undo], small())


@case(Help.YIELD_TO_THE_FOLDER, Help.OR_NO_GREEDY_FOLDING)
def a_pattern_fights_a_folder(t):
    def constant_first(op, rewriter):
        if isinstance(op.rhs.owner, arith.ConstantOp) and t.fix is not Help.YIELD_TO_THE_FOLDER:
            rewriter.replace_op(op, arith.addi(op.rhs, op.lhs))

    module = t.function("%c = arith.constant 3 : i32\n%r = arith.addi %a, %c : i32")
    config = small(enable_folding=t.fix is not Help.OR_NO_GREEDY_FOLDING)
    return greedily(module, [on_addi(constant_first)], config)


def restless(t):
    """Parses a sum whose folder swaps its operands, and returns the pattern that lowers it."""

    class Restless(lathe.Dialect, name="restless"): ...

    class Sum(Restless.Operation, name="sum", traits=[lathe.Pure]):
        lhs: lathe.Operand[ir.Type]
        rhs: lathe.Operand[ir.Type]
        result: lathe.Result[ir.Type]

        def fold(self, adaptor):
            if not (t.fix is Help.MEND_THE_FOLDER and self.lhs.arg_number > self.rhs.arg_number):
                self.operands[0], self.operands[1] = self.rhs, self.lhs

    Restless.load()
    t.function('%r = "restless.sum"(%a, %b) : (i32, i32) -> i32', means=function(ADD))
    lower = lathe.rule("lower", op("restless.sum", x, y), op("arith.addi", x, y))
    t.lowering = lambda module: walk(module, [lower])
    return lower


@case(Help.MEND_THE_FOLDER, Help.OR_NO_GREEDY_FOLDING)
def a_folder_never_rests(t):
    restless(t)
    config = lathe.GreedyConfig(enable_folding=t.fix is not Help.OR_NO_GREEDY_FOLDING)
    return greedily(t.module, [], config, checks="full")


@case(Help.NO_FOLDING)
def a_folder_never_rests_in_a_conversion(t):
    lower = restless(t)
    config = lathe.ConversionConfig(folding_mode="never") if t.fix else None
    return lathe.apply_full_conversion(t.module, without("restless.sum"), [lower], config)


@case(Help.BREAK_THE_CYCLE)
def an_unreachable_op_depends_on_itself(t):
    source = f"""func.func @f(%a: i8, %v: vector<2xi8>) -> i8 {{
          return %a : i8
        ^dead:
          %p = vector.insert %a, {"%v" if t.fix else "%p"}[0] : i8 into vector<2xi8>
          %e = vector.extract %p[1] : i8 from vector<2xi8>
          return %e : i8
        }}"""
    module = t.parse(source, runs=False)
    report = lathe.apply_op_patterns_greedily(list(module.body.operations[0].body.blocks[1]), [])
    assert module.body.operations[0].entry_block.operations[0].operands[0].arg_number == 0
    return report


def count_down(start):
    def count(op, rewriter):
        if left := op.attributes["left"].value if "left" in op.attributes else start:
            with rewriter.modify_in_place(op):
                op.attributes["left"] = number(left - 1)

    return on_addi(count)


@case(Help.RAISE_THE_LIMIT, Help.TRACE_IT)
def a_long_run(t):
    config = lathe.GreedyConfig(max_num_rewrites=100 if t.fix else 3)
    report = greedily(t.function(ADD), [count_down(50)], config, trace=t.fix is Help.TRACE_IT)
    assert t.fix is not Help.TRACE_IT or [step.pattern for step in report.trace] == ["count"] * 50
    return report


@case(Help.RAISE_THE_LIMIT)
def too_few_iterations(t):
    return greedily(t.function(ADD), [count_down(5)], lathe.GreedyConfig(max_iterations=2 if t.fix else 1))


@case(Help.RAISE_THE_LIMIT)
def a_sum_is_turned_round_one_rotation_at_a_time(t):
    z = lathe.var("z")
    left = lathe.rule(
        "left", op("arith.addi", x, op("arith.addi", y, z)), op("arith.addi", op("arith.addi", x, y), z)
    )
    lines = [f"%v{i + 1} = arith.addi %{'ab'[i % 2]}, %v{i} : i32" for i in range(90)]
    body = "\n".join(["%v0 = arith.muli %a, %b : i32", *lines, "%r = arith.muli %v90, %b : i32"])
    config = lathe.GreedyConfig(use_top_down_traversal=True, max_num_rewrites=10_000 if t.fix else 100)
    return greedily(t.function(body), [left], config)


@case(Help.LEAVE_THE_WALK)
def a_long_walk(t):
    def postpone(op, rewriter):
        if left := op.attributes["left"].value:
            with rewriter.insert_before(end):
                new = arith.AddIOp(op.lhs, op.rhs)
            new.attributes["left"] = number(left - 1)
            rewriter.replace_op(op, new)

    add = "arith.addi %a, %b {left = 1200} : i32"
    module = t.function(f"%0 = {add}\n%1 = {add}\n%r = arith.muli %0, %1 : i32")
    end, patterns = find(module, "arith.muli"), [on_addi(postpone)]
    if t.fix:
        return greedily(module, patterns, lathe.GreedyConfig(max_num_rewrites=10_000), checks="full")
    return walk(module, patterns, checks="full")
