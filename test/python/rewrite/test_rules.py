import sys

import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from mlir_lathe import constant, op, rule, var
from rewriting import chain, find, function, names, square, x, y

pytestmark = pytest.mark.usefixtures("context")
c, t, p = var("c"), var("t"), var("p")
inner = op("arith.muli", x, y)

# The tree, its replacement, a body that it matches, the body afterwards, and a near miss.
CASES = {
    "repeated variable": (
        op("arith.subi", x, x),
        constant(0),
        "%r = arith.subi %a, %a : i32",
        "%r = arith.constant 0 : i32",
        "%r = arith.subi %a, %b : i32",
    ),
    "nested": (
        op(arith.SubIOp, op("arith.addi", x, y), y),
        x,
        "%0 = arith.addi %a, %b : i32\n%1 = arith.subi %0, %b : i32\n%r = arith.ori %1, %0 : i32",
        "%0 = arith.addi %a, %b : i32\n%r = arith.ori %a, %0 : i32",
        "%0 = arith.addi %a, %b : i32\n%r = arith.subi %0, %a : i32",
    ),
    "number": (
        op("arith.muli", x, constant(-2)),
        op("arith.subi", constant(0), op("arith.shli", x, constant(1))),
        "%c = arith.constant -2 : i32\n%r = arith.muli %a, %c : i32",
        "%c = arith.constant -2 : i32\n%0 = arith.constant 0 : i32\n%1 = arith.constant 1 : i32\n"
        "%2 = arith.shli %a, %1 : i32\n%r = arith.subi %0, %2 : i32",
        "%c = arith.constant 2 : i32\n%r = arith.muli %a, %c : i32",
    ),
    "bound constant": (
        op("arith.subi", constant(c), constant(c)),
        constant(c),
        "%c = arith.constant 3 : i32\n%d = arith.constant 3 : i32\n%r = arith.subi %c, %d : i32",
        "%c = arith.constant 3 : i32\n%d = arith.constant 3 : i32\n%r = arith.constant 3 : i32",
        "%c = arith.constant 3 : i32\n%d = arith.constant 4 : i32\n%r = arith.subi %c, %d : i32",
    ),
    "attribute": (
        op("arith.addi", x, y, attributes={"keep": p, "mode": '"fast"'}),
        op("arith.ori", x, y, attributes={"kept": p}),
        '%r = arith.addi %a, %b {keep = 1, mode = "fast"} : i32',
        "%r = arith.ori %a, %b {kept = 1} : i32",
        '%r = arith.addi %a, %b {mode = "fast"} : i32',
    ),
    "inherent attribute, inferred type": (
        op("arith.extui", op("arith.cmpi", x, y, attributes={"predicate": p})),
        op("arith.extsi", op("arith.cmpi", y, constant(7), attributes={"predicate": p})),
        "%0 = arith.cmpi ult, %a, %b : i32\n%r = arith.extui %0 : i1 to i32",
        "%0 = arith.cmpi ult, %a, %b : i32\n%c = arith.constant 7 : i32\n%1 = arith.cmpi ult, %b, %c : i32\n"
        "%r = arith.extsi %1 : i1 to i32",
        "%0 = arith.trunci %a : i32 to i1\n%r = arith.extui %0 : i1 to i32",
    ),
    "types": (
        op("arith.extsi", op("arith.trunci", var("x", type=t), results=["i8"]), results=[t]),
        op("arith.andi", x, constant(255, type=t)),
        "%0 = arith.trunci %a : i32 to i8\n%r = arith.extsi %0 : i8 to i32",
        "%0 = arith.trunci %a : i32 to i8\n%c = arith.constant 255 : i32\n%r = arith.andi %a, %c : i32",
        "%0 = arith.trunci %a : i32 to i16\n%r = arith.extsi %0 : i16 to i32",
    ),
    "second result": (
        op("arith.ori", op("arith.mului_extended", x, y).result(1), x),
        op("arith.mulsi_extended", x, y).result(1),
        "%l, %h = arith.mului_extended %a, %b : i32\n%r = arith.ori %h, %a : i32",
        "%l, %h = arith.mului_extended %a, %b : i32\n%m, %r = arith.mulsi_extended %a, %b : i32",
        "%l, %h = arith.mului_extended %a, %b : i32\n%r = arith.ori %l, %a : i32",
    ),
    "several results": (
        op("arith.mului_extended", x, x),
        [op("arith.muli", x, x), constant(0)],
        "%l, %h = arith.mului_extended %a, %a : i32\n%r = arith.andi %l, %h : i32",
        "%l = arith.muli %a, %a : i32\n%h = arith.constant 0 : i32\n%r = arith.andi %l, %h : i32",
        "%l, %r = arith.mului_extended %a, %b : i32",
    ),
    "matched subtree": (
        op("arith.ori", inner, ...),
        op("arith.xori", inner, x),
        "%0 = arith.muli %a, %b : i32\n%r = arith.ori %0, %b : i32",
        "%0 = arith.muli %a, %b : i32\n%r = arith.xori %0, %a : i32",
        "%0 = arith.muli %a, %b : i32\n%r = arith.ori %b, %0 : i32",
    ),
}


@pytest.mark.parametrize(("match", "replace", "before", "after", "miss"), CASES.values(), ids=CASES)
def test_a_rule_rewrites_its_match_and_nothing_else(match, replace, before, after, miss):
    patterns = [rule("rule", match, replace)]
    module = function(before)
    lathe.walk_and_apply_patterns(module, patterns)
    assert str(module) == str(function(after))
    assert not lathe.walk_and_apply_patterns(function(miss), patterns).changed


def test_all_rules_together_do_what_each_does_alone():
    patterns = lathe.PatternSet(rule(name, *case[:2]) for name, case in CASES.items())
    for name, (_, _, before, after, _) in CASES.items():
        module = function(before)
        assert lathe.walk_and_apply_patterns(module, patterns).stats[name].applied == 1
        assert str(module) == str(function(after))


@pytest.mark.parametrize("type", ["f32", "f64", "vector<4xf16>", "tensor<2x2xf32>"])
def test_a_number_stands_for_any_precision_and_shape(type):
    def literal(value):
        return f"dense<{value}>" if "<" in type else value

    module = function(
        f"%c = arith.constant {literal(0.1)} : {type}\n%r = arith.mulf %a, %c : {type}", f"%a: {type}", type
    )
    tenth = rule("tenth", op("arith.mulf", x, constant(0.1)), op("arith.divf", x, constant(10)))
    lathe.apply_patterns_greedily(module, [tenth])
    assert find(module, "arith.constant").value == ir.Attribute.parse(f"{literal(10.0)} : {type}")


def python_calls(run):
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    try:
        run()
    finally:
        sys.setprofile(None)
    return calls


def test_a_rule_never_enters_python():
    patterns = lathe.PatternSet([square])
    warm_up, short, long = chain(1), chain(1), chain(50)
    lathe.apply_patterns_greedily(warm_up, patterns)
    calls = python_calls(lambda: lathe.apply_patterns_greedily(short, patterns))
    assert python_calls(lambda: lathe.apply_patterns_greedily(long, patterns)) == calls


def test_a_pattern_with_a_tree_enters_python_only_on_a_match():
    seen = []

    @lathe.pattern(op("arith.addi", x, x))
    def square_by_hand(op, rewriter, x):
        seen.append(x.arg_number)
        rewriter.replace_op(op, rewriter.create("arith.muli", [x, x], [x.type]))

    module = function("%0 = arith.addi %b, %b : i32\n%r = arith.addi %0, %a : i32")
    lathe.apply_patterns_greedily(module, [square_by_hand])
    assert (seen, names(module)) == ([1], ["arith.muli", "arith.addi"])


@pytest.mark.parametrize(
    "body",
    [
        lambda op, rewriter, t, c, m: (m, c, t),
        lambda op, rewriter, *, c, t, m: (m, c, t),
        lambda op, rewriter, unused=0, m=0, c=0, t=0: (m, c, t),
        lambda op, rewriter, **all: (all["m"], all["c"], all["t"]),
    ],
)
def test_variables_reach_a_function_by_name(body):
    seen = []

    def spy(*arguments, **keywords):
        seen.append(body(*arguments, **keywords))

    spy.__wrapped__ = body
    tree = op("arith.addi", op("arith.muli", bind=var("m")), constant(c, type=t))
    module = function(
        "%c = arith.constant 5 : i32\n%0 = arith.muli %a, %b : i32\n%r = arith.addi %0, %c : i32"
    )
    lathe.walk_and_apply_patterns(module, lathe.pattern(tree)(spy))
    assert seen == [(find(module, "arith.muli"), ir.Attribute.parse("5 : i32"), ir.Type.parse("i32"))]


@pytest.mark.parametrize(("factor", "applied"), [(8, 1), (6, 0)])
def test_a_guard_has_the_last_word(factor, applied):
    power = rule("power", op("arith.muli", x, constant(c)), x, guard=lambda c: c.value.bit_count() == 1)
    module = function(f"%c = arith.constant {factor} : i32\n%r = arith.muli %a, %c : i32")
    assert lathe.walk_and_apply_patterns(module, [power]).stats["power"].applied == applied


def test_a_rule_erases_an_op_without_results():
    module = function("vector.print %a : i32\n%r = arith.addi %a, %b : i32")
    lathe.walk_and_apply_patterns(module, rule("quiet", op("vector.print"), []))
    assert names(module) == ["arith.addi"]


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (
            lambda: rule("r", op("arith.addi", x, x), y),
            r"pattern 'r' \(test_rules.py:\d+\): .* no variable 'y'",
        ),
        (
            lambda: rule("r", op("arith.addi", x, constant(x)), x),
            "'x' is a value, but is used as an attribute",
        ),
        (lambda: rule("r", x, x), "made by lathe.op"),
        (lambda: rule("r", op("arith.addi"), None), "not None"),
        (lambda: rule("r", op("arith.addi"), constant()), "needs a value"),
        (lambda: rule("r", op("arith.addi", x, x), op("arith.muli", x, ...)), "neither `bind` nor"),
        (lambda: rule("r", op("arith.addi", x, x), x, guard=lambda y: True), r"must take \(\[x\]\)"),
        (lambda: rule("r", op("arith.addi", x, x), x, benefit=-1), "benefit"),
        (lambda: op("arith.addi", x, 1), "lathe.constant"),
        (lambda: op("arith.addi", ..., x), "last operand"),
        (lambda: op(arith.addi), "its name or its class"),
        (lambda: var("not a name"), "identifier"),
        (lambda: constant(2**64), "64 signed bits"),
        (lambda: lathe.pattern(lambda op, rewriter: None), "needs a root"),
        (lambda: lathe.pattern("arith.addi")(lambda op: None), r"must take \(op, rewriter\)"),
        (lambda: lathe.pattern("arith.addi")(lambda op, rewriter: (yield)), "generator"),
    ],
)
def test_a_wrong_definition_is_refused_at_once(define, message):
    with pytest.raises(lathe.UsageError, match=message):
        define()


@pytest.mark.parametrize(
    ("match", "replace", "message"),
    [
        (op("arith.addd", x, x), x, "no op named 'arith.addd'; did you mean 'arith.addf' or 'arith.addi'"),
        (op("arith.addi", op("arith.mull"), x), x, "did you mean 'arith.mulf' or 'arith.muli'"),
        (op("arith.addi", x, x), op("arth.muli", x, x), "did you mean 'arith.muli'"),
        (op("pulsar.conv", x), x, "no dialect 'pulsar' is loaded"),
        (op("arith.addi", x, x, results=["i3x"]), x, "'i3x' is not a type"),
        (op("arith.addi", x, x, results=[ir.IndexType.get(ir.Context())]), x, "another context"),
        (op("arith.addi", x, x), [x, op("arith.muli", x, x)], "no result|2 values for the 1 results"),
        (op("arith.addi", x, x), constant(0.5), "does not fit i32"),
        (op("arith.addi", x, x), op("arith.extsi", op("arith.trunci", x)), "cannot infer .* 'arith.trunci'"),
    ],
)
def test_a_rule_that_cannot_work_here_is_refused_and_changes_nothing(match, replace, message):
    module = chain(1)
    with pytest.raises(lathe.UsageError, match=message):
        lathe.apply_patterns_greedily(module, [rule("r", match, replace)])
    assert str(module) == str(chain(1))
