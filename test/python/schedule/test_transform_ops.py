"""Transform ops and pattern descriptors in Python."""

import pytest
from mlir import ir
from mlir.dialects import arith, transform

import mlir_lathe as lathe
from mlir_lathe import DiagnosedSilenceableFailure, Operand, Result
from scheduling import failure, script

ADD = """func.func @f(%a: i32) -> i32 {
  %r = arith.addi %a, %a : i32
  return %r : i32
}"""
STEP = '%new = "my.step"(%op) : (!h) -> !h'
USE_OLD = 'transform.annotate %op "old" : !h'


@pytest.fixture
def My(context):
    class My(lathe.Dialect, name="my"): ...

    return My


def define(My, apply=None, trait=lathe.TransformOpInterface, **methods):
    fields = {"target": Operand[transform.AnyOpType], "result": Result[transform.AnyOpType]}
    namespace = {"__annotations__": fields, **({"apply": apply} if apply else {}), **methods}
    type(My.Operation)("Step", (My.Operation,), namespace, name="step", traits=[trait] if trait else [])
    My.load()


def run(*steps, **keywords):
    module = ir.Module.parse(ADD)
    lathe.apply_schedule(module, script(*steps, op="arith.addi"), **keywords)
    return str(module)


def to_product(self, rewriter, results, state):
    made = []
    for op in state.get_payload_ops(self.target):
        with rewriter.insert_before(op):
            made.append(arith.MulIOp(op.lhs, op.rhs))
        rewriter.replace_op(op, made[-1])
    results.set_ops(self.result, made)


def test_a_transform_op_rewrites_and_returns_a_handle(My):
    define(My, to_product, lathe.TransformOpInterface(consumes="target"))
    assert "arith.muli %arg0, %arg0 {seen}" in run(STEP, 'transform.annotate %new "seen" : !h')
    assert failure(run, STEP, USE_OLD).code == "stale-handle"


def test_a_handle_that_is_only_read_loses_the_op_that_was_replaced(My):
    define(My, to_product)
    assert "old" not in run(STEP, USE_OLD)


def test_models_are_attached_as_upstream_does_it(My):
    class Model(lathe.TransformOpInterface):
        @staticmethod
        def apply(op, rewriter, results, state):
            to_product(op, rewriter, results, state)
            return DiagnosedSilenceableFailure.Success

        @staticmethod
        def allow_repeated_handle_operands(op):
            return False

    class Effects(lathe.MemoryEffectsOpInterface):
        @staticmethod
        def get_effects(op):
            return (
                lathe.consumes_handle(op.operands)
                + lathe.produces_handle(op.results)
                + lathe.modifies_payload()
            )

    define(My, trait=None)
    Model.attach("my.step")
    assert "arith.muli" in run(STEP, USE_OLD)
    Effects.attach("my.step", context=ir.Context.current)
    assert failure(run, STEP, USE_OLD).code == "stale-handle"


def test_an_op_that_is_no_transform_op_is_told_so(My):
    define(My, trait=None)
    found = failure(run, STEP)
    assert (found.summary, found.location.start_line) == ("'my.step' has no TransformOpInterface", 5)


def test_values_and_parameters(My):
    class Widths(My.Operation, name="widths", traits=[lathe.TransformOpInterface(modifies_payload=False)]):
        values: Operand[transform.AnyValueType]
        factor: Operand[transform.AnyParamType]
        widths: Result[transform.AnyParamType]
        same: Result[transform.AnyValueType]

        def apply(self, rewriter, results, state):
            (factor,), values = state.get_params(self.factor), state.get_payload_values(self.values)
            widths = [ir.IntegerAttr.get(factor.type, factor.value * value.type.width) for value in values]
            results.set_params(self.widths, widths)
            results.set_values(self.same, values)

    My.load()
    assert "{bits = 64 : i64}" in run(
        "%v = transform.get_result %op[0] : (!h) -> !transform.any_value",
        "%two = transform.param.constant 2 -> !transform.any_param",
        '%w, %same = "my.widths"(%v, %two) : (!transform.any_value, !transform.any_param)',
        "  -> (!transform.any_param, !transform.any_value)",
        "%again = transform.get_defining_op %same : (!transform.any_value) -> !h",
        'transform.annotate %again "bits" = %w : !h, !transform.any_param',
    )


@pytest.mark.parametrize(
    ("outcome", "note", "can_be_silenced"),
    [
        ("it is too wide", "it is too wide", True),
        (DiagnosedSilenceableFailure.SilenceableFailure, "it does not apply", True),
        (DiagnosedSilenceableFailure.DefiniteFailure, "'my.step' failed", False),
    ],
)
def test_how_it_fails(My, outcome, note, can_be_silenced):
    define(My, lambda self, rewriter, results, state: outcome)
    found = failure(run, STEP)
    assert (found.pattern, found.notes) == ("my.step", (note,))
    silenced = f"transform.sequence %root : !h failures(suppress) {{ ^bb0(%r: !h): {STEP} }}"
    assert "arith.addi" in run(silenced) if can_be_silenced else failure(run, silenced).pattern == "my.step"


@pytest.mark.parametrize(
    ("apply", "error", "message"),
    [
        (lambda self, rewriter, results, state: 1 / 0, ZeroDivisionError, "division"),
        (lambda self, rewriter, results, state: None, lathe.UsageError, "has not set result 0"),
        (lambda self, rewriter, results, state: True, lathe.UsageError, "must return None"),
        (lambda self, _, results, state: state.get_params(self.target), lathe.UsageError, "stands for ops"),
        (
            lambda self, _, results, state: results.set_ops(self.result, [3]),
            lathe.UsageError,
            "a list of ops",
        ),
        (
            lambda self, _, results, state: state.get_payload_ops(self.target)[0].erase(),
            lathe.UsageError,
            "used",
        ),
    ],
)
def test_a_slip_is_an_exception(My, apply, error, message):
    define(My, apply)
    with pytest.raises(error, match=message):
        run(STEP)


@pytest.mark.parametrize("checks", ["default", "full"])
def test_the_step_that_breaks_the_ir_is_named(My, checks):
    def widen(self, rewriter, results, state):
        (op,) = state.get_payload_ops(self.target)
        with rewriter.modify_in_place(op):
            op.result.set_type(ir.IntegerType.get_signless(64))
        results.set_ops(self.result, [op])

    define(My, widen)
    found = failure(run, STEP, USE_OLD, checks=checks)
    assert (found.code, found.pattern) == ("invalid-ir", "my.step")


def test_patterns_may_depend_on_the_payload_of_their_operands(My):
    x = lathe.var("x")

    class Patterns(My.Operation, name="patterns", traits=[lathe.PatternDescriptorOpInterface]):
        names: Operand

        def populate_patterns_with_state(self, patterns, state):
            for name in state.get_params(self.names):
                patterns.add(lathe.rule("square", lathe.op(name.value, x, x), lathe.op("arith.muli", x, x)))

    My.load()
    step = 'transform.apply_patterns to %root { "my.patterns"(%p) : (!transform.any_param) -> () } : !h'
    for name, expected in (("arith.addi", "arith.muli"), ("arith.subi", "arith.addi")):
        assert expected in run(f'%p = transform.param.constant "{name}" -> !transform.any_param', step)


def test_any_set_of_patterns_is_applied_from_a_script(My):
    x = lathe.var("x")
    double = lathe.rule("double", lathe.op("arith.addi", x, x), lathe.op("arith.muli", x, x))

    @lathe.pattern("arith.muli")
    def back(op, rewriter):
        rewriter.replace_op(op, arith.SubIOp(op.lhs, op.rhs))

    class Patterns(My.Operation, name="patterns", traits=[lathe.PatternDescriptorOpInterface]):
        both: bool

        def populate_patterns(self, patterns):
            patterns.add(double, [back] * self.both, lathe.rewrite_patterns("math.expand_ops"))

    My.load()
    step = 'transform.apply_patterns to %root {{ "my.patterns"() <{{both = {}}}> : () -> () }} : !h'
    assert "arith.muli" in run(step.format("false"))
    assert "arith.constant 0" in run(step.format("true"))
    wrong = script(step.format("false"))
    found = failure(
        lathe.check_results, ir.Module.parse(ADD), lambda m: lathe.apply_schedule(m, wrong), inputs=5
    )
    assert found.pattern == "double"
    assert "in the transform op 'transform.apply_patterns' at <schedule>:4:" in found.summary
