"""What a proof covers: the types that a rule matches, and all that the IR says."""

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import constant, op, rule

pytestmark = pytest.mark.usefixtures("context")

x, y, z, c = map(lathe.var, "xyzc")
ADD_ZERO = op("arith.addi", x, constant(0))


@pytest.mark.parametrize(
    ("match", "replace", "where", "type"),
    [
        (op("arith.shrui", x, constant(c)), constant(0), c.uge(200), "i201"),
        (ADD_ZERO, constant(0), x.bit_width() == 13, "i13"),
        (ADD_ZERO, op("arith.addi", x, constant(x.rank())), None, "vector<2xi8>"),
        (ADD_ZERO, op("arith.addi", x, constant(x.has_static_shape().select(0, 1))), None, "vector<[2]xi8>"),
    ],
)
def test_a_rule_that_is_wrong_only_at_an_unusual_type_is_refuted(match, replace, where, type, monkeypatch):
    monkeypatch.setattr("mlir_lathe.prove.rules._SECONDS_FOR_PROBES", 60)
    assert lathe.prove_rule(rule("r", match, replace, where=where), time_limit=60).counterexample.types == (
        type,
    )


def test_a_proof_says_which_types_it_leaves_out():
    def uncovered(match, where=None, **options):
        proof = lathe.prove_rule(rule("r", match, x, where=where), **options)
        assert proof
        assert ("not covered" in str(proof)) == bool(proof.uncovered)
        return proof.uncovered

    assert uncovered(ADD_ZERO) == ("integers of other widths",)
    assert uncovered(op("arith.addf", x, constant(-0.0)), x.rank() < 3) == (
        "other floats",
        "vectors and tensors",
    )
    assert uncovered(ADD_ZERO, types=["i8"]) == ("other types",)
    assert uncovered(op("arith.addi", x, constant("0 : i8"))) == ()


def test_an_op_is_not_known_without_its_properties_and_its_attribute_called_name():
    class Env(lathe.Dialect, name="env"): ...

    class Lookup(Env.Operation, name="lookup", traits=[lathe.Pure, lathe.SameOperandsAndResultType]):
        index: lathe.Operand[ir.IntegerType]
        name: str | None
        result: lathe.Result[ir.IntegerType]

    Env.load()
    for name, operands, what in (Lookup, [x], "attribute 'name'"), ("llvm.add", [x, y], "'overflowFlags'"):
        match = op("arith.subi", op(name, *operands), op(name, *operands))
        assert what in lathe.prove_rule(rule("r", match, constant(0)), types=["i8"]).reason


def test_a_running_rule_reads_a_constant_at_the_width_of_its_result():
    number = constant(c)
    drop = rule("drop", op("math.absi", number), number, where=c >= 0)
    for spelled, applies in (255, 0), (257, 1):
        module = module_of(
            "() -> i8", f"%a = llvm.mlir.constant({spelled} : i32) : i8 %r = math.absi %a : i8"
        )
        assert lathe.walk_and_apply_patterns(module, [drop]).changed == applies


def module_of(signature, body, around="{}", context=None):
    function = f"func.func @f{signature} {{ {body} return %r : {signature.rpartition('-> ')[2]} }}"
    return ir.Module.parse(around.replace("{}", function, 1), context)


def test_resources_are_told_apart_by_their_contents_and_contexts_are_no_obstacle():
    def version(value, data):
        resources = f'{{}} {{-# dialect_resources: {{ builtin: {{ w: "0x04000000{data}" }} }} #-}}'
        body = f"%r = arith.constant {value} : tensor<1xcomplex<f16>>"
        return module_of("() -> tensor<1xcomplex<f16>>", body, resources, ir.Context())

    assert not lathe.prove_refinement(
        *(version("dense_resource<w>", data) for data in ("01000000", "07000000"))
    )
    assert lathe.prove_refinement(*(version("dense<(1.0, 2.0)>", "00000000") for _ in range(2)))


@pytest.mark.parametrize(("width", "status"), [(32, "refuted"), (64, "proved")])
def test_index_has_the_width_that_the_module_gives_it(width, status):
    around = f"module attributes {{dlti.dl_spec = #dlti.dl_spec<index = {width} : i64>}} {{ {{}} }}"
    casts = "%i = arith.index_cast %a : i64 to index  %r = arith.index_cast %i : index to i64"
    versions = module_of("(%a: i64) -> i64", casts, around), module_of("(%r: i64) -> i64", "", around)
    assert lathe.prove_refinement(*versions).status == status


def test_a_long_chain_of_blocks():
    module = module_of("(%r: i8) -> i8", " ".join(f"cf.br ^b{i} ^b{i}:" for i in range(1100)))
    assert lathe.prove_refinement(module, module)


def test_a_lowering_that_fails_leaves_the_answer_unknown():
    module = module_of("(%r: i8) -> i8", "")
    assert (
        "the lowering fails"
        in lathe.prove_refinement(module, module, lowering="transform-interpreter").reason
    )


def test_a_tolerance_excuses_small_errors_only():
    def by(name, number):
        return module_of(
            "(%a: f16) -> f16", f"%k = arith.constant {number} : f16  %r = arith.{name} %a, %k : f16"
        )

    exact = lathe.prove_refinement(by("divf", 3.0), by("mulf", 0.3333), time_limit=60, shrink=False)
    assert exact.counterexample.is_numeric
    assert lathe.prove_refinement(by("divf", 3.0), by("mulf", 0.3333), tolerance=0.01, time_limit=60)
    assert lathe.prove_refinement(
        by("divf", 3.0), by("mulf", 0.34), tolerance=0.01, time_limit=60
    ).counterexample


def test_inputs_may_be_taken_as_finite():
    before = module_of("(%a: f16) -> i1", "%r = math.isfinite %a : f16")
    after = module_of("(%a: f16) -> i1", "%r = arith.constant true")
    assert not lathe.prove_refinement(before, after).counterexample.is_numeric
    assert lathe.prove_refinement(before, after, finite_inputs=True)
