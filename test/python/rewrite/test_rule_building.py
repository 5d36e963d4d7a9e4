"""What rules build, when they decline, and which are refused."""

import pytest
from mlir import ir
from mlir.dialects import linalg

import mlir_lathe as lathe
from mlir_lathe import constant, op, rule, var
from rewriting import DRIVERS, find, names, walk

pytestmark = pytest.mark.usefixtures("context")
x, y, z, c, t, i, j = map(var, "xyzctij")


def function(arguments, result, *lines):
    body = "\n".join(lines)
    return ir.Module.parse(f"func.func @f({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}")


def root_of(module):
    return find(module, "func.return").operands[0].owner


def generic_form(module):
    """It shows the bodies that named linalg ops hide, and only a verifier adds the maps that they cache."""
    module.operation.verify()
    return module.operation.get_asm(print_generic_op_form=True)


M, V = "tensor<4x4xf32>", "tensor<8xf32>"
MAPS = "[" + ", ".join(f"affine_map<(m, n, k) -> ({each})>" for each in ("m, k", "n, k", "m, n")) + "]"
WINDOW = {name: var(name) for name in ("static_offsets", "static_sizes", "static_strides")}
TRANSPOSE = f"%t = linalg.transpose ins(%a : {M}) outs(%a : {M}) permutation = [1, 0]"
NEGATE = f"%n = arith.negf %a : {V}"
NOT = "%t = arith.constant true\n%n = arith.xori %c, %t : i1"
THEN, ELSE = "{ %0 = arith.muli %a, %a : i32\nscf.yield %0 : i32 }", "{ scf.yield %a : i32 }"


def slicing(*operands):
    return op("tensor.extract_slice", *operands, attributes=WINDOW, results=[t])


# The match, the replacement, the arguments, the result, and the lines before and after.
CASES = {
    "named linalg op": (
        op("linalg.matmul", x, op("linalg.transpose", y, ...), z),
        op("linalg.matmul", x, y, z, attributes={"indexing_maps": MAPS}),
        f"%a: {M}",
        M,
        [TRANSPOSE, f"%r = linalg.matmul ins(%a, %t : {M}, {M}) outs(%a : {M}) -> {M}"],
        [
            TRANSPOSE,
            f"%r = linalg.matmul indexing_maps = {MAPS} ins(%a, %a : {M}, {M}) outs(%a : {M}) -> {M}",
        ],
    ),
    "a body that depends on an attribute, and the type of a destination": (
        op("arith.extui", x, results=[t]),
        op(
            "linalg.copy",
            op("linalg.transpose", x, x, attributes={"permutation": "array<i64: 0>"}),
            op("tensor.empty", results=[t]),
            attributes={"cast": "#linalg.type_fn<cast_unsigned>"},
        ),
        "%a: tensor<2xi8>",
        "tensor<2xi32>",
        ["%r = arith.extui %a : tensor<2xi8> to tensor<2xi32>"],
        [
            "%t = linalg.transpose ins(%a : tensor<2xi8>) outs(%a : tensor<2xi8>) permutation = [0]",
            "%e = tensor.empty() : tensor<2xi32>",
            "%r = linalg.copy {cast = #linalg.type_fn<cast_unsigned>}",
            "ins(%t : tensor<2xi8>) outs(%e : tensor<2xi32>) -> tensor<2xi32>",
        ],
    ),
    "segments that can be filled in one way": (
        slicing(op("arith.negf", x)),
        op("arith.negf", slicing(x)),
        f"%a: {V}",
        "tensor<4xf32>",
        [NEGATE, f"%r = tensor.extract_slice %n[0][4][1] : {V} to tensor<4xf32>"],
        [
            NEGATE,
            f"%s = tensor.extract_slice %a[0][4][1] : {V} to tensor<4xf32>",
            "%r = arith.negf %s : tensor<4xf32>",
        ],
    ),
    **{
        f"segments {name}": (
            slicing(op("arith.negf", x), *matched),
            op("arith.negf", slicing(x, *built)),
            f"%a: {V}, %i: index, %j: index",
            "tensor<?xf32>",
            [NEGATE, f"%r = tensor.extract_slice %n[%i][%j][1] : {V} to tensor<?xf32>"],
            [
                NEGATE,
                f"%s = tensor.extract_slice %a[%i][%j][1] : {V} to tensor<?xf32>",
                "%r = arith.negf %s : tensor<?xf32>",
            ],
        )
        for name, matched, built in [
            ("in lists", [[i], [j], []], [[i], [j], []]),
            ("as in the match", [i, j], [i, j]),
            ("with the remaining operands", [...], [...]),
        ]
    },
    "inferred shape": (
        op("tosa.transpose", op("tosa.exp", x), attributes={"perms": c}),
        op("tosa.exp", op("tosa.transpose", x, attributes={"perms": c})),
        "%a: tensor<2x3xf32>",
        "tensor<3x2xf32>",
        [
            "%e = tosa.exp %a : (tensor<2x3xf32>) -> tensor<2x3xf32>",
            "%r = tosa.transpose %e {perms = array<i32: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>",
        ],
        [
            "%e = tosa.exp %a : (tensor<2x3xf32>) -> tensor<2x3xf32>",
            "%t = tosa.transpose %a {perms = array<i32: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>",
            "%r = tosa.exp %t : (tensor<3x2xf32>) -> tensor<3x2xf32>",
        ],
    ),
    "computed type and attribute": (
        op("arith.negf", x),
        op(
            "arith.extf",
            op("arith.truncf", x, results=[x.with_element_type("f16")], attributes={"n": x.dim(0) * 2}),
        ),
        f"%a: {V}",
        V,
        [f"%r = arith.negf %a : {V}"],
        [
            f"%t = arith.truncf %a {{n = 16}} : {V} to tensor<8xf16>",
            f"%r = arith.extf %t : tensor<8xf16> to {V}",
        ],
    ),
    "a constant in another shape": (
        op("vector.broadcast", constant(c), results=[t]),
        constant(c, type=t),
        "",
        "vector<2xi8>",
        ["%c = arith.constant 3 : i8", "%r = vector.broadcast %c : i8 to vector<2xi8>"],
        ["%c = arith.constant 3 : i8", "%r = arith.constant dense<3> : vector<2xi8>"],
    ),
    "numbers to select from": (
        op("arith.extui", var("x", type="i1")),
        op("arith.select", x, constant(1), constant(0)),
        "%c: i1",
        "i8",
        ["%r = arith.extui %c : i1 to i8"],
        ["%1 = arith.constant 1 : i8", "%0 = arith.constant 0 : i8", "%r = arith.select %c, %1, %0 : i8"],
    ),
    "regions": (
        op("scf.if", op("arith.xori", x, constant(1)), regions=[y, z]),
        op("scf.if", x, regions=[z, y]),
        "%c: i1, %a: i32",
        "i32",
        [NOT, f"%r = scf.if %n -> i32 {THEN} else {ELSE}"],
        [NOT, f"%r = scf.if %c -> i32 {ELSE} else {THEN}"],
    ),
    "a type inferred from regions": (
        op("scf.if", op("arith.xori", x, constant(1)), regions=[y, z]),
        op("math.absi", op("scf.if", x, regions=[z, y])),
        "%c: i1, %a: i32",
        "i32",
        [NOT, f"%r = scf.if %n -> i32 {THEN} else {ELSE}"],
        [NOT, f"%i = scf.if %c -> i32 {ELSE} else {THEN}", "%r = math.absi %i : i32"],
    ),
    "a terminator": (
        op("func.return", op("math.absi", x)),
        op("func.return", x),
        "%a: i32",
        "i32",
        ["%0 = arith.muli %a, %a : i32", "%r = math.absi %0 : i32"],
        ["%r = arith.muli %a, %a : i32", "%1 = math.absi %r : i32"],
    ),
    "more known sizes, for users that take them": (
        op("tensor.cast", x),
        x,
        f"%a: {V}, %i: index",
        "f32",
        [f"%c = tensor.cast %a : {V} to tensor<?xf32>", "%r = tensor.extract %c[%i] : tensor<?xf32>"],
        [f"%r = tensor.extract %a[%i] : {V}"],
    ),
}


@pytest.mark.parametrize(
    ("match", "replace", "arguments", "result", "before", "after"), CASES.values(), ids=CASES
)
def test_a_rule_builds(match, replace, arguments, result, before, after):
    module = function(arguments, result, *before)
    report = lathe.walk_and_apply_patterns(module, [rule("r", match, replace)], checks="full", trace=True)
    assert generic_form(module) == generic_form(function(arguments, result, *after))
    assert report.findings == []


def test_a_region_that_does_not_suit_the_new_op_is_left():
    match, replace, arguments, *_ = CASES["regions"]
    lines = [NOT, "scf.if %n { vector.print %a : i32 }", "%r = math.absi %a : i32"]
    module = function(arguments, "i32", *lines)
    assert "region with 1 blocks" in rule("r", match, replace).why_not(find(module, "scf.if"))
    loop = rule("r", match, op("memref.alloca_scope", regions=[y]))
    assert not lathe.walk_and_apply_patterns(module, [loop]).changed
    assert str(module) == str(function(arguments, "i32", *lines))


def test_the_driver_hears_of_the_ops_in_a_carried_region():
    match, replace, arguments, result, before, _ = CASES["regions"]
    target = lathe.ConversionTarget()
    target.add_illegal_op("arith.muli")
    target.add_legal_op("arith.ori")
    target.add_legal_op("scf.yield")
    target.add_dynamically_legal_op("scf.if", lambda op: isinstance(op.condition.owner, ir.Block))
    module = function(arguments, result, *before)
    patterns = [rule("flip", match, replace), rule("or", op("arith.muli", x, y), op("arith.ori", x, y))]
    lathe.apply_partial_conversion(module, target, patterns)
    assert names(module)[2:] == ["scf.if", "scf.yield", "arith.ori", "scf.yield"]


SELECT = op("arith.select", c, x, y)
ELEMENTWISE = "#linalg.elementwise_kind<{}>".format


@pytest.mark.parametrize(
    ("type", "replace", "reason"),
    [
        ("tensor<?xf32>", op("arith.mulf", x, constant(2.0)), "no constant of tensor<?xf32> can hold 2"),
        ("i8", op("arith.muli", op("arith.addi", x, y), constant(256)), "no constant of i8 can hold 256"),
        ("i8", constant(0.5), "no constant of i8 can hold 0.5"),
        ("f16", constant(1e10), "no constant of f16 can hold"),
        ("ui8", constant(1), "must be signless"),
        ("i8", constant(x.signed_min(), type="i16"), "no constant of i16 can hold -128 : i8"),
        (
            "tensor<?xi8>",
            constant(x.dim(0)),
            "`x.dim(0)` is undefined for x = a value of tensor<?xi8>: the size is dynamic",
        ),
        ("f32", op("arith.addi", x, y), "'arith.addi' op operand #0 must be signless-integer-like"),
        ("i8", c, "it would replace i8 with i1"),
        (V, op("tensor.cast", x, results=[x.with_element_type("f16")]), "are cast incompatible"),
        (
            "i8",
            op("arith.addi", x, y, attributes={"overflowFlags": x.rank()}),
            "cannot have 0 : i64 as its 'overflowFlags'",
        ),
        (
            "i8",
            op("math.absi", op("vector.extract", x, attributes={"static_position": "array<i64: 0>"})),
            "cannot infer the result types of 'vector.extract' from (i8)",
        ),
        ("tensor<2xi8>", op("linalg.exp", x, y), "unsupported non numeric type"),
        (
            "tensor<2xi8>",
            op("linalg.elementwise", x, y, attributes={"kind": ELEMENTWISE("exp")}),
            "has no body for these operands",
        ),
        (V, op("linalg.matmul", x, x, y), "'linalg.matmul' op"),
        ("tensor<?xf32>", op("tensor.empty"), "incorrect number of dynamic sizes"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
@pytest.mark.parametrize("driver", [DRIVERS["greedy"], DRIVERS["walk"]])
def test_a_rule_declines_what_it_cannot_build(driver, type, replace, reason, capfd):
    module = function(f"%c: i1, %a: {type}, %b: {type}", type, f"%r = arith.select %c, %a, %b : {type}")
    before, pattern = str(module), rule("r", SELECT, replace)
    assert reason in pattern.why_not(root_of(module))
    report = driver(module, [pattern], checks="full")
    assert (report.changed, report.findings, str(module), capfd.readouterr().err) == (False, [], before, "")


def test_what_was_built_for_one_op_does_not_vouch_for_the_next():
    types = [("i8", "i8"), ("f32", "f32"), ("i8", "i16"), ("ui8", "ui8"), ("i8", "i8")]
    casts = (f"%r = builtin.unrealized_conversion_cast %a : {a} to {b}" for a, b in types)
    patterns = lathe.PatternSet(
        rule("r", op("builtin.unrealized_conversion_cast", x), op("arith.addi", x, x))
    )
    modules = [function(f"%a: {a}", b, cast) for (a, b), cast in zip(types, casts, strict=True)]
    changed = [lathe.walk_and_apply_patterns(module, patterns).changed for module in modules]
    assert changed == [True, False, False, False, True]


def test_a_cast_stays_for_a_user_that_needs_its_type():
    module = function(f"%a: {V}", "tensor<?xf32>", f"%r = tensor.cast %a : {V} to tensor<?xf32>")
    assert "would replace tensor<?xf32> with" in rule("r", op("tensor.cast", x), x).why_not(root_of(module))


@pytest.mark.parametrize("element", ["f32", "i8", "i1", "index", "complex<f32>"])
def test_no_kind_of_elementwise_op_crashes(element):
    type = f"tensor<2x{element}>"
    module = function(f"%c: i1, %a: {type}, %b: {type}", type, f"%r = arith.select %c, %a, %b : {type}")
    kinds = [
        "exp",
        "negf",
        "square",
        "add",
        "sub",
        "mul",
        "div",
        "div_unsigned",
        "max_signed",
        "min_signed",
        "max_unsigned",
        "min_unsigned",
        "powf",
        "select",
    ]
    built = set()
    for kind in kinds:
        count = 2 if kind in kinds[:3] else 4 if kind == "select" else 3
        maps = "[" + ", ".join(["affine_map<(i) -> (i)>"] * count) + "]"
        attributes = {"kind": ELEMENTWISE(kind), "indexing_maps": maps}
        named = "linalg." + (kind[:3] if kind.startswith(("max", "min")) else kind)
        for tree in (op("linalg.elementwise", *[x] * count, attributes=attributes), op(named, *[x] * count)):
            if rule("r", SELECT, tree).why_not(root_of(module)) is None:
                built.add((tree.name, kind, count))
    assert (("linalg.elementwise", "exp", 2) in built) == (element == "f32")
    assert (("linalg.elementwise", "add", 3) in built) == (element != "index")


def test_every_named_linalg_op_can_be_matched_by_its_operands():
    def is_accepted(name, count):
        try:
            lathe.walk_and_apply_patterns(
                ir.Module.parse(""), [lathe.pattern(op(name, *[x] * count))(lambda op, rewriter: None)]
            )
        except lathe.UsageError:
            return False
        return True

    structured = [
        cls for cls in vars(linalg).values() if getattr(cls, "_ODS_OPERAND_SEGMENTS", None) == [-1, -1]
    ]
    assert len(structured) > 70
    assert [cls for cls in structured if not any(is_accepted(cls, count) for count in (3, 2, 4, 5))] == []


def test_a_verifier_in_python_keeps_no_handle_to_a_rejected_op():
    class D(lathe.Dialect, name="picky"):
        pass

    seen = []

    class Odd(D.Operation, name="odd"):
        x: lathe.Operand
        result: lathe.Result

        def verify_invariants(self):
            seen.append(self)
            return "is never valid"

    D.load()
    module = function("%a: i8", "i8", "%r = math.absi %a : i8")
    assert not lathe.walk_and_apply_patterns(module, [rule("r", op("math.absi", x), op(Odd, x))]).changed
    with pytest.raises((lathe.UsageError, RuntimeError), match=r"erased|invalidated"):
        str(seen[0].x)


def test_rules_compute_and_decline_on_threads():
    def source(index):
        type = ("i8", "i32", "f32")[index % 3]
        constant = f"{index}{'.0' * (type == 'f32')} : {type}"
        body = f"%c = arith.constant {constant}\n%r = arith.select %p, %a, %c : {type}\nreturn %r : {type}"
        return f"func.func @f{index}(%p: i1, %a: {type}) -> {type} {{ {body} }}"

    patterns = [
        rule("r", op("arith.select", y, x, constant(c)), op("arith.addi", x, constant(c + 100)), where=c > 9)
    ]
    modules = [ir.Module.parse("\n".join(map(source, range(60)))) for _ in range(2)]
    reports = [
        lathe.apply_patterns_greedily(each, patterns, threads=n)
        for each, n in zip(modules, (1, 2), strict=True)
    ]
    assert str(modules[0]) == str(modules[1])
    assert reports[0].stats == reports[1].stats
    assert sum(each.name == "arith.addi" for each in walk(modules[1])) == 33


ADD = op("arith.addi", x, y)


@pytest.mark.parametrize(
    ("match", "replace", "reason"),
    [
        (op("arith.addi", x), x, "'arith.addi' has 2 operands, not 1"),
        (op("arith.addi", x, op("arith.muli").result(1)), x, "'arith.muli' has 1 result, not 2 or more"),
        (op("arith.addi", x, y, regions=[z]), x, "'arith.addi' has 0 regions, not 1"),
        (op("arith.addi", x, y, flags="contract"), x, "no attribute 'fastmath' to hold the flag 'contract'"),
        (op("arith.cmpi", x, y, attributes={"predicate": '"slt"'}), x, 'cannot have predicate = "slt"'),
        (
            op("arith.addi", op("arith.mulf"), x),
            x,
            "one value cannot suit both 'arith.mulf', which works on floats",
        ),
        (ADD, op("arith.mulf", x, y), "cannot suit both"),
        (ADD, op("arith.muli", x, constant(2.0)), "2.0 does not fit"),
        (ADD, op("arith.select", x, y), "'arith.select' has 3 operands, not 2"),
        (ADD, op("arith.ori", x, y, flags="nsw"), "to hold the flag 'nsw'"),
        (ADD, op("arith.extui", op("arith.cmpi", x, y)), "cannot be built without the attribute 'predicate'"),
        (ADD, op("scf.execute_region"), "'scf.execute_region' has 1 region, not 0"),
        (op("linalg.matmul", x, y), x, "'linalg.matmul' does not have 2 operands; its `outs` count too"),
        (ADD, op("cf.br"), "has 1 successor, not 0"),
        (ADD, op("arith.mului_extended", x, y), "2 values for the 1 results"),
        (ADD, [], "0 values for the 1 results"),
        (op("memref.dealloc", x), op("vector.print", constant(1)), "a constant needs a `type`"),
        (op("tensor.dim", x, i), op("memref.alloc", i), "give a list for each: [...], [...]"),
        (op("tensor.dim", x, i), op("memref.alloc", [i]), "has 2 segments of operands, not 1"),
        (
            slicing(x, i),
            slicing([], [i], [], []),
            "segment 0 of 'tensor.extract_slice' holds one operand, not 0",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_rule_that_can_never_work_is_refused_before_it_meets_an_op(match, replace, reason):
    with pytest.raises(lathe.UsageError, match=r"pattern 'r' \(test_rule_building.py") as caught:
        lathe.apply_patterns_greedily(ir.Module.parse(""), [rule("r", match, replace)])
    assert reason in str(caught.value)
