"""Alternatives, flags, uses and bodies in a match, and what a near miss says."""

import pickle

import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from mlir_lathe import any_of, block, constant, op, rule, var
from rewriting import find, function, names, walk

pytestmark = pytest.mark.usefixtures("context")
x, y, z, c, t, p, q, o = map(var, "xyzctpqo")


def applied(module, pattern):
    return lathe.walk_and_apply_patterns(module, [pattern]).stats[pattern.name].applied


def root_of(module):
    return find(module, "func.return").operands[0].owner


@pytest.mark.parametrize(
    ("number", "type", "matching", "others"),
    [
        (255, "i8", ["-1"], ["127"]),
        (255, "i16", ["255"], ["-1"]),
        (-1, "i1", ["1"], ["0"]),
        (-1, "i128", ["-1"], [2**64 - 1]),
        (2**64 - 1, "i128", [2**64 - 1], ["-1"]),
        (2**63, "i64", [-(2**63)], ["0"]),
        (256, "i8", [], ["0"]),
        (-129, "i8", [], ["127"]),
        (128, "vector<2xi8>", ["dense<-128>"], ["dense<[-128, 0]>"]),
        (0, "f32", ["0.0"], ["-0.0", "0.5"]),
        (-2, "f16", ["-2.0"], ["2.0", "-2.5"]),
        (1e10, "f16", [], ["0x7C00"]),
        (1e-10, "f16", [], ["0.0"]),
    ],
)
def test_a_number_matches_the_bits_that_it_would_build(number, type, matching, others):
    again = rule("again", op("arith.select", x, constant(number), y), constant(number))
    for value in [*matching, *others]:
        body = f"%c = arith.constant {value} : {type}\n%r = arith.select %a, %c, %c : {type}"
        module = function(body, "%a: i1", type)
        assert applied(module, again) == (value in matching)
        if value in matching:
            assert root_of(module).attributes["value"] == ir.Attribute.parse(f"{value} : {type}")


@pytest.mark.parametrize("inner", ["%a, %b", "%b, %a"])
@pytest.mark.parametrize("outer", ["%0, %a", "%a, %0"])
@pytest.mark.parametrize("trace", [False, True])
def test_commutative_ops_are_tried_both_ways(inner, outer, trace):
    cancel = rule(
        "cancel", op("arith.xori", op("arith.xori", x, y, commutative=True), x, commutative=True), y
    )
    module = function(f"%0 = arith.xori {inner} : i32\n%r = arith.xori {outer} : i32")
    stats = lathe.walk_and_apply_patterns(module, [cancel], trace=trace).stats["cancel"]
    assert (stats.tried, stats.applied) == (2, 1)
    assert find(module, "func.return").operands[0].arg_number == 1


def test_the_other_order_is_tried_when_a_condition_fails():
    match = op("arith.maxsi", constant(p), constant(q), commutative=True)
    module = function(
        "%c = arith.constant 1 : i32\n%d = arith.constant 2 : i32\n%r = arith.maxsi %c, %d : i32"
    )
    assert applied(module, rule("r", match, constant(p), where=p > q))
    assert root_of(module).attributes["value"].value == 2


def test_the_other_order_is_tried_when_a_function_declines():
    seen = []

    @lathe.pattern(op("arith.addi", x, y, commutative=True))
    def spy(op, rewriter, *values):
        seen.append([value.arg_number for value in values])

    assert not applied(function("%r = arith.addi %a, %b : i32"), spy)
    assert seen == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("first", "second", "logic", "matches"),
    [("extsi", "extsi", "andi", 1), ("extui", "extui", "ori", 1), ("extsi", "extui", "ori", 0)],
)
def test_one_any_of_makes_one_choice(first, second, logic, matches):
    extend, bitwise = any_of(arith.ExtSIOp, "arith.extui"), any_of("arith.andi", "arith.ori")
    narrow = rule("narrow", op(bitwise, op(extend, x), op(extend, y)), op(extend, op(bitwise, x, y)))
    body = f"""
        %0 = arith.{first} %a : i8 to i32
        %1 = arith.{second} %b : i8 to i32
        %r = arith.{logic} %0, %1 : i32
    """
    module = function(body, "%a: i8, %b: i8")
    assert applied(module, narrow) == matches
    if matches:
        assert names(module)[2:] == [f"arith.{logic}", f"arith.{first}"]


def test_alternatives_at_the_root_and_among_operands():
    zero = any_of(constant(0), op("arith.subi", y, y))
    neutral = rule("neutral", any_of(op("arith.addi", x, zero), op("arith.muli", x, constant(1))), x)
    module = function("""
        %c = arith.constant 1 : i32
        %0 = arith.subi %b, %b : i32
        %1 = arith.addi %a, %0 : i32
        %2 = arith.muli %1, %0 : i32
        %r = arith.muli %2, %c : i32
    """)
    assert applied(module, neutral) == 2
    assert names(module) == ["arith.constant", "arith.subi", "arith.muli"]


def test_a_number_is_read_in_the_width_of_its_value():
    module = function("%c = llvm.mlir.constant(-1 : i8) : i32\n%r = arith.andi %a, %c : i32")
    assert not applied(module, rule("r", op("arith.andi", x, constant(255)), x))
    assert applied(module, rule("r", op("arith.andi", x, constant(2**32 - 1)), x))


def test_predicates_are_given_as_enums():
    kinds = arith.CmpIPredicate
    match = op("arith.cmpi", x, y, attributes={"predicate": any_of(kinds.eq, kinds.sgt)})
    swap = rule("swap", match, op("arith.cmpi", y, x, attributes={"predicate": kinds.slt}))
    other = rule(
        "other", op("arith.cmpi", x, y, attributes={"predicate": p}), constant(0), where=p != kinds.sgt
    )
    module = function("%r = arith.cmpi sgt, %a, %b : i32", result="i1")
    assert (applied(module, other), applied(module, swap)) == (0, 1)
    assert str(module) == str(function("%r = arith.cmpi slt, %b, %a : i32", result="i1"))


def test_a_rule_can_be_pickled():
    patterns = lathe.PatternSet(
        [rule("r", around(constant(c), x, commutative=True), constant(c + 1), where=c > 0)]
    )
    module = function(BODY)
    lathe.walk_and_apply_patterns(module, pickle.loads(pickle.dumps(patterns)))
    assert root_of(module).attributes["value"].value == 7


def test_a_pattern_has_several_roots():
    seen = []
    spy = lathe.pattern(any_of(arith.AddIOp, "arith.ori"))(lambda op, rewriter: seen.append(op.name))
    applied(
        function("%0 = arith.ori %a, %b : i32\n%1 = arith.muli %0, %b : i32\n%r = arith.addi %1, %b : i32"),
        spy,
    )
    assert seen == ["arith.ori", "arith.addi"]


def test_a_pattern_is_rooted_at_an_interface():
    class Cheap(lathe.Interface): ...

    def load(name):
        class D(lathe.Dialect, name=name): ...

        class Yes(D.Operation, Cheap, name="yes"): ...

        class No(D.Operation, name="no"): ...

        D.load()

    erase = lathe.pattern(Cheap, name="erase")(lambda op, rewriter: rewriter.erase_op(op))
    patterns = lathe.PatternSet([erase])
    assert lathe.walk_and_apply_patterns(ir.Module.parse(""), patterns).stats["erase"].tried == 0
    load("one")
    load("two")
    module = ir.Module.parse('"one.yes"() : () -> () "one.no"() : () -> () "two.yes"() : () -> ()')
    stats = lathe.walk_and_apply_patterns(module, patterns).stats["erase"]
    assert (stats.tried, names(module)) == (2, ["one.no"])
    assert erase.why_not(module.body.operations[0]).endswith("not one that derives from Cheap")


def test_an_attribute_that_may_be_absent_is_carried():
    maybe = any_of(p, None)
    carry = rule(
        "r", op("arith.addi", x, y, attributes={"k": maybe}), op("arith.ori", x, y, attributes={"k": maybe})
    )
    module = function("%0 = arith.addi %a, %b {k} : i32\n%r = arith.addi %0, %b : i32")
    applied(module, carry)
    assert str(module) == str(function("%0 = arith.ori %a, %b {k} : i32\n%r = arith.ori %0, %b : i32"))


@pytest.mark.parametrize(
    ("line", "flags", "matches"),
    [
        ("arith.addi %a, %a overflow<nsw, nuw> : i32", "nsw", True),
        ("arith.addi %a, %a overflow<nuw> : i32", "nsw", False),
        ("arith.addi %a, %a overflow<nuw> : i32", ["nsw", "nuw"], False),
        ("arith.divsi %a, %a exact : i32", "exact", True),
        ("arith.divsi %a, %a : i32", "exact", False),
        ("arith.addf %a, %a fastmath<fast> : f32", "contract, nsz", True),
        ("arith.addf %a, %a fastmath<contract> : f32", "fast", False),
        ("math.exp %a fastmath<afn> : f32", "afn", True),
    ],
)
def test_flags_are_tested_and_built(line, flags, matches):
    name, type = line.split()[0], line.split()[-1]
    operands = [x] * line.count("%a")
    module = function(f"%r = {line}", f"%a: {type}", type)
    again = rule("again", op(name, *operands, flags=flags), op(name, *operands, flags=flags))
    assert applied(module, again) == matches
    assert (again.why_not(root_of(module)) is None) == matches
    assert "nuw" not in str(module) or not matches


MAP = "affine_map<(i) -> (i)>"
GENERIC = f"""
    %r = linalg.generic {{indexing_maps = [{MAP}, {MAP}], iterator_types = ["parallel"]}}
        ins(%a : tensor<4xf32>) outs(%a : tensor<4xf32>) {{
      ^bb0(%p: f32, %o: f32):
        BODY
        linalg.yield %v : f32
    }} -> tensor<4xf32>
"""


def generic(body):
    return function(
        GENERIC.replace("BODY", body), "%a: tensor<4xf32>, %s: f32, %m: memref<f32>", "tensor<4xf32>"
    )


def computing(tree, replace):
    body = block([p, o], op("linalg.yield", tree))
    match = op("linalg.generic", [x], [z], attributes={"indexing_maps": c}, regions=[body])
    return rule("r", match, replace, where=c.is_identity())


SQUARE = computing(op("arith.mulf", p, p), op("linalg.square", x, z))
FILL = computing(y, op("linalg.fill", y, z))


@pytest.mark.parametrize(
    ("pattern", "body", "outcome"),
    [
        (SQUARE, "%v = arith.mulf %p, %p : f32", "linalg.square"),
        (
            SQUARE,
            "%v = arith.mulf %p, %o : f32",
            "is not p, which is argument 0 of region 0 of 'linalg.generic'",
        ),
        (
            SQUARE,
            "%v = arith.mulf %p, %p : f32\nmemref.store %v, %m[] : memref<f32>",
            "region 0 of 'linalg.generic' holds 'memref.store', which may have effects",
        ),
        (FILL, "%v = arith.negf %s : f32", "'y' is defined in a matched region"),
        (
            computing(op("arith.negf", y), op("linalg.fill", op("arith.negf", y), z)),
            "%v = arith.negf %s : f32",
            "linalg.fill",
        ),
    ],
)
def test_a_generic_is_matched_by_its_body(pattern, body, outcome):
    module = generic(body)
    reason = pattern.why_not(root_of(module))
    assert applied(module, pattern) == (reason is None)
    assert outcome in (reason or root_of(module).name)


BODY = """
    %c = arith.constant 6 : i32
    %0 = arith.muli %a, %c overflow<nuw> {k = 1} : i32
    %l, %h = arith.mului_extended %0, %b : i32
    %r = arith.addi %0, %h : i32
"""
HIGH = op("arith.mului_extended").result(1)
INNER = "'arith.muli' in operand 0 of 'arith.addi'"


def around(*operands, **options):
    return op("arith.addi", op("arith.muli", *operands, **options), ...)


@pytest.mark.parametrize(
    ("match", "where", "reason"),
    [
        (
            op("arith.addi", op("arith.subi"), y),
            None,
            "operand 0 of 'arith.addi' is a result of 'arith.muli', not a result of 'arith.subi'",
        ),
        (
            around(op("arith.subi"), y),
            None,
            f"operand 0 of {INNER} is a block argument, not a result of 'arith.subi'",
        ),
        (around(x, constant(8)), None, f"operand 1 of {INNER} is the constant 6 : i32, not 8"),
        (around(constant(c), y), None, f"operand 0 of {INNER} is a block argument, not a constant"),
        (around(x, x), None, f"operand 1 of {INNER} is not x, which is operand 0 of {INNER}"),
        (around(var("x", type="i8"), y), None, f"the type of operand 0 of {INNER} is i32, not i8"),
        (around(results=["i8"]), None, f"the type of result 0 of {INNER} is i32, not i8"),
        (around(one_use=True), None, f"{INNER} has 2 uses, not one"),
        (around(flags="nsw"), None, f"{INNER} lacks the flag 'nsw'"),
        (around(attributes={"k": "2"}), None, f"the attribute 'k' of {INNER} is 1 : i64, not 2"),
        (around(attributes={"k": None}), None, f"the attribute 'k' of {INNER} is 1 : i64, not absent"),
        (around(attributes={"j": p}), None, f"the attribute 'j' of {INNER} is missing"),
        (
            op("arith.addi", x, op("arith.mului_extended")),
            None,
            "is result 1 of 'arith.mului_extended', not result 0",
        ),
        (
            op("arith.addi", HIGH, op("arith.muli", x, constant(8)), commutative=True),
            None,
            f"operand 1 of {INNER} is the constant 6 : i32, not 8",
        ),
        (
            around(x, constant(c)),
            (c > 0) & c.is_power_of_two(),
            "fails: `c.is_power_of_two()` is false for c = 6 : i32",
        ),
        (
            around(constant(c), x, commutative=True),
            c.udiv(c - 6) == 1,
            "`c.udiv(c - 6)` is undefined for c = 6 : i32: it divides by zero",
        ),
        (around(x, y), x.rank() > 0, "`x.rank() > 0` is false for x = a value of i32"),
    ],
)
def test_a_near_miss_says_where_it_failed(match, where, reason):
    module = function(BODY)
    pattern = rule("r", match, constant(0), where=where)
    said = pattern.why_not(root_of(module))
    assert said.endswith(reason)
    report = lathe.walk_and_apply_patterns(module, [pattern], trace=True)
    assert [decline.reason for decline in report.trace.declines] == [said]
    assert not applied(module, pattern)


def test_asking_changes_nothing_and_calls_only_the_guard():
    module = function(BODY)
    root, before = root_of(module), str(module)
    assert rule("r", around(x, y), op("arith.subi", x, constant(1))).why_not(root) is None
    assert rule("r", around(x, y), x, guard=lambda y: False).why_not(root) == "its guard declined"
    assert lathe.pattern("arith.addi")(lambda op, rewriter: 1 / 0).why_not(root) is None
    assert "the op is 'arith.addi', not 'arith.ori'" in rule("r", op("arith.ori", x, y), x).why_not(root)
    assert "top-level" in rule("r", op("builtin.module"), []).why_not(module.operation)
    with pytest.raises(ZeroDivisionError):
        rule("r", around(x, y), x, guard=lambda: 1 / 0).why_not(root)
    assert (str(module), len(list(walk(module)))) == (before, 6)


def test_one_use_counts_the_uses_of_the_moment():
    fuse = rule("fuse", op("arith.addi", op("arith.muli", x, y, one_use=True), z), z)
    body = "%0 = arith.muli %a, %b : i32\n%1 = arith.ori %0, %b : i32\n%r = arith.addi %0, %a : i32"
    assert not applied(function(body), fuse)
    assert lathe.apply_patterns_greedily(function(body), [fuse]).stats["fuse"].applied == 1


def nest(depth):
    return op("arith.addi", nest(depth - 1), x, commutative=True) if depth else y


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda: op("arith.addf", flags="contact"), "no flag 'contact'; did you mean 'contract'"),
        (lambda: op("arith.negf", x, commutative=True), "two or more"),
        (lambda: op("linalg.generic", [x], ...), "without `...`"),
        (lambda: op("arith.negf", any_of(x, 1)), "lathe.constant"),
        (lambda: any_of(), "one or more"),
        (lambda: block(x, op("linalg.yield")), "a list of variables"),
        (lambda: rule("r", op("arith.addi", any_of(x, constant()), y), x), "binds no variable 'x'"),
        (lambda: rule("r", op("arith.addi", x, y), any_of(x, y)), "one that the match has chosen"),
        (lambda: rule("r", op("arith.addi", x, y), op("arith.ori", x, y, one_use=True)), "is to be built"),
        (lambda: rule("r", nest(11), x), "more than 1024 trees"),
        (lambda: computing(p, p), "'p' is an argument of a matched block"),
        (lambda: rule("r", op("scf.for", regions=[block([p, p], op("scf.yield"))]), []), "'p' is taken"),
    ],
)
def test_a_wrong_tree_is_refused_at_once(define, message):
    with pytest.raises(lathe.UsageError, match=message):
        define()
