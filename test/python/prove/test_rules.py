"""prove_rule and prove_rules."""

from functools import partial

import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from mlir_lathe import constant, op, rule

x, y, z, a, b, c, c1, c2, p, f, g, t = map(
    lathe.var, ["x", "y", "z", "a", "b", "c", "c1", "c2", "p", "f", "g", "t"]
)
add, sub, mul, div, shl, select, and_, addf, mulf = (
    partial(op, f"arith.{name}")
    for name in ["addi", "subi", "muli", "divsi", "shli", "select", "andi", "addf", "mulf"]
)


def prove(match, replace, *, where=None, guard=None, **options):
    return lathe.prove_rule(rule("r", match, replace, where=where, guard=guard), time_limit=60, **options)


def refute(match, replace, **options):
    proof = prove(match, replace, **options)
    assert (proof.status, bool(proof)) == ("refuted", False), proof
    return proof.counterexample


def test_poison_that_a_select_had_hidden():
    example = refute(select(a, select(b, x, y), y), select(and_(a, b), x, y))
    assert example.inputs == {"a": False, "b": "poison", "x": 0, "y": 0}
    assert example.summary == "the result is 0 before, and poison after"


def test_a_sum_of_constants_that_wraps():
    match = add(add(x, constant(c1), flags="nsw"), constant(c2), flags="nsw")
    replace = add(x, constant(c1 + c2), flags="nsw")
    example = refute(match, replace)
    assert (example.types, example.inputs) == (("i8",), {"x": -1, "c1": 64, "c2": 64})
    assert "is poison, which begins here: it overflows, against 'nsw'" in str(example)
    assert prove(match, replace, where=~c1.sadd_overflows(c2), types=["i8", "i16"])


def test_an_index_does_not_survive_i8():
    example = refute(op("arith.index_cast", op("arith.index_cast", x, results=["i8"])), x)
    assert (example.types, example.inputs) == (("index", "i8"), {"x": 128})


def test_adding_zero():
    example = refute(addf(x, constant(0.0)), x)
    assert (example.types, str(example.inputs)) == (("f16",), "{'x': -0.0}")
    assert prove(addf(x, constant(-0.0)), x).proved == ("f16", "bf16", "f32", "f64")
    assert prove(addf(x, constant(0.0), flags="nsz"), x).proved == ("f16", "bf16", "f32", "f64")


@pytest.mark.parametrize("name", ["arith.divsi", "arith.divui"])
def test_division_does_not_associate(name):
    example = refute(op(name, mul(x, y), z), mul(x, op(name, y, z)))
    assert max(map(abs, example.inputs.values())) <= 2


def test_the_types_that_were_proved_are_named():
    assert prove(sub(add(x, y), y), x).proved == ("i8", "i16", "i32", "i64", "index", "i1")
    assert prove(sub(add(x, y), y), x, types=["i3", "f32", "vector<4xi200>"]).proved == (
        "i3",
        "vector<4xi200>",
    )
    assert prove(op("arith.trunci", op("arith.extsi", x)), x, types=["i8", "i16", "i32"]).proved == (
        "i8/i16",
        "i8/i32",
        "i16/i32",
    )
    assert prove(sub(lathe.var("x", type="tensor<?xi4>"), constant(0)), x).status == "unknown"


def test_a_rule_that_is_wrong_at_one_width_only():
    proof = prove(add(x, x), shl(x, constant(1)))
    assert (proof.status, proof.counterexample.types) == ("refuted", ("i1",))
    assert "it was proved for i8, i16, i32, i64, index" in str(proof)
    assert "i1" not in prove(add(x, x), shl(x, constant(1)), where=x.bit_width() > 1).proved
    assert refute(and_(x, constant(255)), x).types == ("i16",)


def test_every_predicate_is_tried():
    def compare(left, right):
        return op("arith.cmpi", left, right, attributes={"predicate": p})

    assert refute(compare(x, y), compare(y, x)).inputs == {"x": 0, "y": 1, "p": "slt"}
    assert prove(compare(x, y), compare(y, x), where=p < 2)
    assert "arith.cmpi ne," in str(refute(op("arith.cmpi", x, x), constant(1)))


def test_every_flag_is_tried():
    first, second = ({"overflowFlags": flags} for flags in (f, g))
    match = add(add(x, y, attributes=first), z, attributes=second)
    assert refute(match, add(x, add(y, z), attributes=first)).inputs["f"] == "nsw"
    both = {"overflowFlags": f & g & "#arith.overflow<nuw>"}
    assert prove(match, add(x, add(y, z, attributes=both), attributes=both), types=["i8"])


def test_an_op_that_is_reused_keeps_flags_that_the_rule_does_not_mention():
    total = add(x, y)
    match = select(a, total, sub(add(x, y), constant(0)))
    assert prove(match, add(x, y), types=["i8"])
    assert "overflow<nsw>" in str(refute(match, total))


def test_fastmath_flags_may_be_kept_but_not_added():
    keep = {"fastmath": f}
    assert prove(mulf(x, y, attributes=keep), mulf(y, x, attributes=keep))
    assert (
        refute(mulf(x, y), mulf(y, x, flags="nnan")).summary == "the result is nan before, and poison after"
    )
    assert refute(mulf(x, y, attributes=keep), addf(x, y, attributes=keep)).inputs["f"] == "none"
    regrouped = prove(addf(addf(x, y), z, flags="reassoc"), addf(x, addf(y, z)), types=["f16"])
    assert regrouped.reason == "for f16, 'arith.addf' has 'reassoc', which allows other results"


def test_each_alternative_is_tried():
    assert prove(op(lathe.any_of("arith.addi", "arith.subi"), x, constant(0)), x)
    proof = prove(sub(x, constant(0), commutative=True), x)
    assert (proof.status, proof.proved) == ("refuted", ())


def test_ops_with_two_results():
    product = op("arith.mului_extended", x, constant(1))
    assert prove(product, [x, constant(0)], types=["i8"])
    assert refute(op("arith.mulsi_extended", x, constant(1)), [x, constant(0)]).summary.startswith(
        "result 1 "
    )
    assert prove(add(product.result(1), y), y, types=["i8"])


def test_a_constant_may_be_poison_unless_its_number_is_read(context):
    reused = constant(c)
    match = select(a, reused, constant(0))
    assert refute(match, and_(a, reused)).inputs == {"a": False, "c": "poison"}
    assert prove(match, and_(a, constant(c)))
    assert prove(match, and_(a, reused), where=c != 0)
    assert refute(match, and_(a, reused), where=c != "false").inputs["c"] == "poison"

    text = """func.func @f(%a: i1) -> i1 {
        %c = ub.poison : i1  %no = arith.constant false
        %r = arith.select %a, %c, %no : i1  return %r : i1 }"""
    for replace, where, applies in [
        (and_(a, reused), None, True),
        (and_(a, constant(c)), None, False),
        (and_(a, reused), c != 0, False),
        (and_(a, reused), c != "false", True),
    ]:
        report = lathe.walk_and_apply_patterns(
            ir.Module.parse(text), [rule("r", match, replace, where=where)]
        )
        assert report.changed == applies


def test_values_that_the_condition_says_are_one():
    assert prove(sub(x, y), constant(0), where=x == y, types=["i8"])
    assert refute(sub(x, y), constant(0), where=x != y).inputs == {"x": 0, "y": 1}


def test_powers_of_two_at_64_bits():
    match = mul(mul(x, constant(c1)), constant(c2))
    assert prove(match, shl(x, constant((c1 * c2).log2())), where=(c1 * c2).is_power_of_two(), types=["i64"])
    signed = prove(
        div(x, constant(c), flags="exact"),
        op("arith.shrsi", x, constant(c.log2())),
        where=c.is_power_of_two(),
    )
    assert signed.counterexample.inputs == {"x": -128, "c": -128}


def test_a_guard_is_not_read():
    needless = prove(sub(x, x), constant(0), guard=lambda x: True)
    assert needless
    assert "guard cannot be read, and the proof does not need it" in str(needless)
    needed = prove(mul(x, constant(c)), x, guard=lambda c: c.value == 1)
    assert (needed.status, needed.counterexample) == ("unknown", None)
    assert needed.reason.startswith("its Python guard cannot be read")


@pytest.mark.parametrize(
    ("match", "replace", "where", "reason"),
    [
        (op("math.exp", op("math.log", x)), x, None, "is opaque"),
        (op("no.such", x), x, None, "the context has no op 'no.such'"),
        (add(x, constant(c)), x, (c > 0) & (c < 0), "it never applies at the usual types"),
        (add(x, lathe.var("y", type="f32")), x, None, "it never applies at the usual types"),
        (
            op("memref.load", lathe.var("m", type="memref<i8>")),
            constant(0),
            None,
            "'alignment' of 'memref.load' open",
        ),
    ],
)
def test_unknown_names_its_cause(match, replace, where, reason):
    proof = prove(match, replace, where=where)
    assert (proof.status, proof.proved) == ("unknown", ())
    assert reason in proof.reason


class Toy(lathe.Dialect, name="toy"):
    pass


class Twice(Toy.Operation, name="twice", traits=[lathe.Pure]):
    input: lathe.Operand[ir.IntegerType]
    result: lathe.Result[ir.IntegerType]


@lathe.pattern(Twice)
def lower_twice(op, rewriter):
    rewriter.replace_op(op, arith.addi(op.input, op.input))


def lowering(module):
    lathe.apply_patterns_greedily(module, [lower_twice])


def test_an_op_of_ones_own_is_opaque_until_it_is_lowered(context):
    Toy.load()
    typed = lathe.var("x", type=t)
    twice = op(Twice, typed, results=[t])
    assert prove(sub(twice, twice), constant(0))
    assert "'toy.twice' is opaque" in prove(sub(twice, x), x).reason
    assert prove(sub(twice, x), x, lowering=lowering).proved == ("i8", "i16", "i32", "i64", "i1")
    assert refute(twice, mul(x, x), lowering=lowering).inputs == {"x": 1}


def test_a_set_is_proved_in_one_line():
    right, wrong = rule("right", sub(x, x), constant(0)), rule("wrong", add(x, x), x)
    assert [proof.status for proof in lathe.prove_rules([right, lathe.canonicalization_patterns()])] == [
        "proved"
    ]
    everything = lathe.PatternSet([right, [wrong, lower_twice]])
    assert [proof.status for proof in lathe.prove_rules(everything, check=False)] == [
        "proved",
        "refuted",
        "unknown",
    ]
    with pytest.raises(AssertionError, match=r"(?s)2 of 3 rules.*refuted: rule 'wrong'.*Python function"):
        lathe.prove_rules(everything)


def test_wrong_calls():
    right = rule("right", sub(x, x), constant(0))
    for call, message in [
        (partial(lathe.prove_rule, [right]), "prove_rules takes several"),
        (partial(lathe.prove_rule, right, types="i8"), "`types` must be a list"),
        (partial(lathe.prove_rule, right, types=["int"]), "'int' is not a type"),
        (partial(lathe.prove_rule, right, lowering="no-such-pass"), "no-such-pass"),
        (partial(lathe.prove_rule, rule("mixed", addf(add(x, y), z), z)), "one value cannot suit both"),
        (partial(lathe.prove_rules, []), "no rules to prove"),
    ]:
        with pytest.raises(lathe.UsageError, match=message):
            call()
