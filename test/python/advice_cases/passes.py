"""MLIR's own passes under `lathe-opt --explain`."""

import re

from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from advice_cases import case, function
from advice_cases.conversions import IF_IN_AFFINE
from advice_cases.drivers import IF, TWINS
from mlir_lathe.findings.advice import Help

# With an option that our driver has not, MLIR's pass runs itself.
CANONICALIZE = "--canonicalize=disable-patterns=None"
PLUG_IN = """
    class Toy(lathe.Dialect, name="toy"): ...

    @lathe.pattern("toy.neg")
    def canonical(op, rewriter):
        n = op.attributes["n"].value
        again = lambda value, n: rewriter.create("toy.neg", [value], [op.output.type], {{"n": number(n)}})
        {body}

    class Neg(Toy.Operation, name="neg", traits=[lathe.Pure]):
        input: lathe.Operand[ir.Type]
        output: lathe.Result[ir.Type]

        @staticmethod
        def get_canonicalization_patterns():
            return [canonical]

    def number(n):
        return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), n)

    @lathe.register_pass("lower-toy")
    def lower(op):
        x = lathe.var("x")
        neg = lathe.rule("neg", lathe.op("toy.neg", x), lathe.op("arith.negf", x))
        lathe.walk_and_apply_patterns(op, [neg])
"""


def toy(t, body, *flags, passes=(CANONICALIZE,), explain=True):
    """Canonicalizes a negation that has a number `n`, with a pattern of one line."""
    plug_in = t.write("toy.py", PLUG_IN.format(body=body))
    source = function('%r = "toy.neg"(%a) {n = 0} : (f32) -> f32', "%a: f32", "f32")
    means = function("%r = arith.negf %a : f32", "%a: f32", "f32")
    flags = ["--load", plug_in, *flags, *passes, "--lower-toy", *["--explain"] * explain]
    return t.opt(*flags, input=source, means=means)


SAME = "rewriter.create('math.copysign', [op.input] * 2, [op.output.type])"
GROW = f"rewriter.replace_op(op, again({SAME}, n + 1))"


@case(Help.DECLINE_WHAT_THEY_MADE, Help.OR_RUN_UNWATCHED)
def the_ir_explodes(t):
    t.write(
        "impatient.py",
        "from mlir_lathe.watch.loops import Loops\nLoops._MOST_GROWTH = Loops._OPS_READ_AWAKE = 0",
    )
    rounds = 1 if t.fix is Help.DECLINE_WHAT_THEY_MADE else 3_000
    count_down = f"if n != 1: rewriter.replace_op(op, again({SAME}, (n or {rounds} + 1) - 1))"
    return toy(t, count_down, "--load=impatient.py", explain=t.fix is not Help.OR_RUN_UNWATCHED)


@case(Help.RUN_THE_PASS_AGAIN, Help.RAISE_THE_OPTION)
def a_pass_runs_out_of_iterations(t):
    iterations = 20 if t.fix is Help.RAISE_THE_OPTION else 10
    passes = [f"{CANONICALIZE} max-num-rewrites=1 max-iterations={iterations}"]
    if t.fix is not Help.RUN_THE_PASS_AGAIN:
        return toy(t, f"if n < 15: {GROW}", passes=passes)
    diagnostics = toy(t, f"if n < 15: {GROW}", passes=passes * 2)
    assert diagnostics.count("[no-convergence]") == 1


@case(Help.FOR_LATHE_OPT)
def our_driver_stands_in_for_a_pass(t):
    level = "normal" if t.fix else "aggressive"
    diagnostics = t.opt(f"--canonicalize=region-simplify={level}", "--explain", input=TWINS)
    assert t.fix or "(for lathe-opt: the pass's option region-simplify=normal)" in diagnostics
    return diagnostics


@case(Help.IN_A_PYTHON_PASS)
def the_pass_has_no_such_option(t):
    tidy = "lambda op: lathe.canonicalize(op, config=lathe.GreedyConfig(enable_constant_cse=False))"
    flags = ["--load", t.write("tidy.py", f"lathe.register_pass('tidy')({tidy})"), "--tidy"]
    return t.opt(*(flags if t.fix else ["--canonicalize"]), "--explain", input=function(IF))


@case(Help.REPORT_THE_PASS)
def a_pass_of_mlir_leaves_invalid_ir(t):
    if not t.fix:
        return t.opt("--convert-scf-to-cf", "--explain", input=IF_IN_AFFINE)

    def still_fails(module):
        try:
            PassManager.parse("builtin.module(convert-scf-to-cf)").run(module.operation)
        except ir.MLIRError:
            return True
        return False

    small = lathe.reduce(ir.Module.parse(IF_IN_AFFINE), still_fails)
    assert small.ops_after < small.ops_before
    assert (
        "[invalid-ir]" in t.tool("lathe-opt", "--convert-scf-to-cf", "--explain", input=str(small.module)).err
    )
    t.parse(str(small.module), runs=False)


TOSA = "--pass-pipeline=builtin.module(func.func({}tosa-to-linalg))"


@case(Help.LOWER_IT_EARLIER)
def a_pass_has_no_pattern(t):
    row, column = "tensor<1x2xi32>", "tensor<2x1xi32>"
    transpose = f"%r = tosa.transpose %a {{perms = array<i32: 1, 0>}} : ({row}) -> {column}"
    reshape = f"""%0 = tensor.collapse_shape %a [[0, 1]] : {row} into tensor<2xi32>
        %r = tensor.expand_shape %0 [[0, 1]] output_shape [2, 1] : tensor<2xi32> into {column}"""
    source, means = (function(body, f"%a: {row}", column) for body in (transpose, reshape))
    return t.opt(TOSA.format("tosa-to-linalg-named," * bool(t.fix)), "--explain", input=source, means=means)


@case(Help.READ_THE_LOG)
def the_patterns_of_a_pass_decline(t):
    type = "tensor<*xf32>"
    source = function(f"%r = tosa.abs %a : ({type}) -> {type}", f"%a: {type}", type)
    if not t.fix:
        return t.opt(TOSA.format(""), "--explain", input=source)
    log = t.tool("lathe-opt", TOSA.format(""), "--debug-only=dialect-conversion", input=source).err
    assert re.search(r"\*\* Failure.*[uU]nranked", log), log
    t.parse(source, runs=False)
