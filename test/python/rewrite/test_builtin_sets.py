import gc
import weakref

import pytest
from mlir import ir
from mlir.dialects import arith, math
from mlir.dialects.transform import vector
from mlir.passmanager import PassManager

import mlir_lathe as lathe

pytestmark = pytest.mark.usefixtures("context")

CONTRACTION = """
func.func @f(%a: vector<2x3xf32>, %b: vector<3x2xf32>, %c: vector<2x2xf32>) -> vector<2x2xf32> {
  %r = vector.contract {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
    affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]}
    %a, %b, %c : vector<2x3xf32>, vector<3x2xf32> into vector<2x2xf32>
  return %r : vector<2x2xf32>
}"""
ELEMENTWISE = """
func.func @f(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = linalg.exp ins(%a : tensor<4xf32>) outs(%a : tensor<4xf32>) -> tensor<4xf32>
  %1 = linalg.abs ins(%0 : tensor<4xf32>) outs(%a : tensor<4xf32>) -> tensor<4xf32>
  %2 = linalg.negf ins(%1 : tensor<4xf32>) outs(%a : tensor<4xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}"""
MATH = "func.func @f(%a: f32) -> f32 { %0 = math.sinh %a : f32  %1 = math.tanh %0 : f32  return %1 : f32 }"


def rewritten(source, *patterns):
    module = ir.Module.parse(source)
    lathe.apply_patterns_greedily(module, patterns)
    return str(module)


def fuse(control):
    generalize = lathe.rewrite_patterns("linalg.generalize_named_ops")
    return [generalize, lathe.rewrite_patterns("linalg.elementwise_fusion", control=control)]


def test_every_set_runs():
    names = lathe.rewrite_pattern_names()
    assert {"canonicalization", "vector.lower_scan", "math.expand_ops"} <= set(names)
    module = ir.Module.parse("func.func @f() { return }")
    for name in names:
        options = {"m": 16, "n": 16, "k": 16} if name == "gpu.unroll_vectors_subgroup_mma" else {}
        assert lathe.apply_patterns_greedily(module, lathe.rewrite_patterns(name, **options)).converged


@pytest.mark.parametrize(
    ("strategy", "made"),
    [
        (None, "vector.outerproduct"),
        ("outerproduct", "vector.outerproduct"),
        ("dot", "vector.reduction"),
        (vector.VectorContractLowering.Dot, "vector.reduction"),
    ],
)
def test_an_enum_option(strategy, made):
    patterns = lathe.rewrite_patterns("vector.lower_contraction", lowering_strategy=strategy)
    assert made in rewritten(CONTRACTION, patterns)


@pytest.mark.parametrize(("limit", "made"), [(64, False), (65, True)])
def test_an_integer_option_of_a_set_that_needs_the_state_of_an_interpreter(limit, made):
    source = """func.func private @g(memref<16xf32>)
    func.func @f() { %m = memref.alloc() : memref<16xf32>  call @g(%m) : (memref<16xf32>) -> ()
                     memref.dealloc %m : memref<16xf32>  return }"""
    patterns = lathe.rewrite_patterns("memref.alloc_to_alloca", size_limit=limit)
    assert ("alloca" in rewritten(source, patterns)) == made


@pytest.mark.parametrize("on", [False, True])
def test_flags(on):
    twice = """func.func @f() -> (tensor<2xf32>, tensor<4xf32>) { %e = tensor.empty() : tensor<4xf32>
      %s = tensor.extract_slice %e[0][2][1] : tensor<4xf32> to tensor<2xf32>
      return %s, %e : tensor<2xf32>, tensor<4xf32> }"""
    patterns = lathe.rewrite_patterns("tensor.fold_tensor_empty", fold_single_use_only=on)
    assert ("extract_slice" in rewritten(twice, patterns)) == on

    shared = """func.func @f() -> (tensor<3xi8>, tensor<2xi8>) {
      %c = arith.constant dense<[1, 2]> : tensor<2xi8>  %z = arith.constant 0 : i8
      %p = tensor.pad %c low[1] high[0] { ^bb0(%i: index): tensor.yield %z : i8 }
        : tensor<2xi8> to tensor<3xi8>
      return %p, %c : tensor<3xi8>, tensor<2xi8> }"""
    patterns = lathe.rewrite_patterns("tensor.rewrite_as_constant", aggressive=on)
    assert ("dense<[0, 1, 2]>" in rewritten(shared, patterns)) == on


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("vector.lower_contracton", {}, "did you mean 'vector.lower_contraction'"),
        ("lower_contraction", {}, "did you mean 'vector.lower_contraction'"),
        ("zzz", {}, "rewrite_pattern_names"),
        (3, {}, "expected the name"),
        ("vector.lower_contraction", {"strategy": "dot"}, "did you mean 'lowering_strategy'"),
        ("vector.lower_scan", {"x": 1}, "it takes none"),
        ("vector.lower_contraction", {"lowering_strategy": "outer_product"}, "did you mean 'outerproduct'"),
        ("vector.lower_contraction", {"lowering_strategy": 1}, "lowering_strategy"),
        ("vector.lower_transfer", {"max_transfer_rank": "two"}, "cannot be 'two'"),
        ("vector.lower_transfer", {"max_transfer_rank": True}, "max_transfer_rank"),
        ("vector.lower_transfer", {"max_transfer_rank": 2**70}, "cannot be"),
        ("vector.transfer_to_scf", {"full_unroll": 1}, "cannot be 1"),
        ("gpu.unroll_vectors_subgroup_mma", {"m": 16}, "requires attribute"),
        ("gpu.gpu_shuffle_to_amdgpu", {"chipset": "abacus"}, "chipset"),
        ("linalg.elementwise_fusion", {"control": True}, "expected a function"),
        ("linalg.elementwise_fusion", {"control": lambda: True}, "must take one"),
        ("math.expand_ops", {"ops": ["math.tanhh"]}, "did you mean 'math.tanh'"),
        ("math.expand_ops", {"ops": ["math.exp"]}, "no pattern for 'math.exp'"),
        ("math.expand_ops", {"ops": "math.tanh"}, "must be a list"),
    ],
)
def test_a_slip_is_refused_where_it_is_written(name, options, message):
    with pytest.raises(lathe.UsageError, match=message):
        lathe.rewrite_patterns(name, **options)


def test_a_set_needs_no_context(script):
    assert "did you mean 'dot'" in script("""
        lathe.rewrite_patterns("vector.lower_contraction", lowering_strategy="dot")
        try:
            lathe.rewrite_patterns("vector.lower_contraction", lowering_strategy="dott")
        except lathe.UsageError as error:
            print(error)""")


def test_control_decides_what_is_fused():
    def spare_exp(operand):
        producer = operand.owner.operands[operand.operand_number].owner
        return "math.exp" not in str(producer)

    counts = [rewritten(ELEMENTWISE, fuse(c)).count("linalg.generic") for c in (None, spare_exp, lambda _: 0)]
    assert counts == [1, 2, 3]


def test_control_may_raise_but_not_change_the_ir():
    with pytest.raises(ZeroDivisionError):
        rewritten(ELEMENTWISE, fuse(lambda operand: 1 / 0))
    with pytest.raises(lathe.UsageError, match="may not change the IR"):
        rewritten(ELEMENTWISE, fuse(lambda operand: operand.owner.erase()))


def test_a_set_holds_its_control_and_then_lets_it_go():
    def control(operand):
        return True

    patterns, watch = lathe.PatternSet(fuse(control)), weakref.ref(control)
    control.cycle = patterns
    del control
    module = ir.Module.parse(ELEMENTWISE)
    lathe.apply_patterns_greedily(module, patterns)
    assert str(module).count("linalg.generic") == 1
    del patterns
    gc.collect()
    assert watch() is None


@pytest.mark.parametrize(
    ("name", "body", "fused"),
    [
        ("linalg.fold_reshape_by_collapsing", "expand_shape %a [[0, 1]] output_shape [2, 2]", "4"),
        ("linalg.fold_reshape_by_expansion", "collapse_shape %a [[0, 1]]", "2x2"),
    ],
)
def test_reshapes_fold_under_control(name, body, fused):
    outer, inner = f"tensor<{fused}xf32>", f"tensor<{'2x2' if fused == '4' else '4'}xf32>"
    source = f"""func.func @f(%a: {outer}, %o: {inner}) -> {inner} {{
      %0 = tensor.{body} : {outer} into {inner}
      %1 = linalg.exp ins(%0 : {inner}) outs(%o : {inner}) -> {inner}
      return %1 : {inner} }}"""
    generalize = lathe.rewrite_patterns("linalg.generalize_named_ops")
    assert f"ins(%arg0 : {outer})" in rewritten(source, generalize, lathe.rewrite_patterns(name))
    assert "ins(%arg0" not in rewritten(source, generalize, lathe.rewrite_patterns(name, control=lambda _: 0))


@pytest.mark.parametrize(
    ("name", "stock"),
    [("math.expand_ops", "math-expand-ops"), ("canonicalization", "canonicalize{top-down=false}")],
)
def test_a_set_does_what_its_pass_does(name, stock):
    module = ir.Module.parse(MATH)
    PassManager.parse(f"builtin.module({stock})").run(module.operation)
    assert rewritten(MATH, lathe.rewrite_patterns(name)) == str(module)


def test_ops_picks_from_a_math_set():
    text = rewritten(MATH, lathe.rewrite_patterns("math.polynomial_approximation", ops=[math.TanhOp]))
    assert ("math.sinh" in text, "math.tanh" in text, "math.fma" in text) == (True, False, True)


def test_ops_narrows_a_pattern_for_an_interface():
    text = rewritten(ELEMENTWISE, lathe.rewrite_patterns("linalg.generalize_named_ops", ops=["linalg.abs"]))
    assert [name in text for name in ("linalg.exp", "linalg.abs", "math.absf")] == [True, False, True]


def test_sets_mix_with_python_patterns_in_counts_traces_and_blame():
    @lathe.pattern(math.ExpOp)
    def undo(op, rewriter):
        rewriter.replace_op(op, arith.addf(math.sinh(op.operand), math.cosh(op.operand)))

    expand = lathe.rewrite_patterns("math.expand_ops", ops=["math.sinh"])
    report = lathe.apply_patterns_greedily(ir.Module.parse(MATH), [expand], trace=True)
    assert report.stats["math.expand_ops(math.sinh)"].applied == 1
    assert "math.expand_ops(math.sinh)" in [step.pattern for step in report.trace]

    with pytest.raises(lathe.RewriteError, match=r"(?s)(?=.*'undo')(?=.*math.expand_ops\(math.sinh\))"):
        lathe.apply_patterns_greedily(
            ir.Module.parse(MATH), [expand, undo], lathe.GreedyConfig(max_num_rewrites=50)
        )
