"""prove_refinement."""

import pytest
from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe

pytestmark = pytest.mark.usefixtures("context")


def function(signature, body):
    """`T` stands for the type of the result, which is %r unless the body returns by itself."""
    result = signature.rpartition("-> ")[2]
    end = "" if "return" in body else "return %r : T"
    return f"func.func @f{signature} {{ {body} {end} }}".replace("T", result)


def prove(signature, before, after, **options):
    modules = (ir.Module.parse(function(signature, body)) for body in (before, after))
    return lathe.prove_refinement(*modules, **{"time_limit": 60, **options})


INT, FLOAT = "(%a: T, %b: T, %c: i1) -> i8", "(%a: T, %b: T, %c: i1) -> f16"
A, B = "return %a : T", "return %b : T"
ZERO, NOUGHT = "%z = arith.constant 0 : T", "%z = arith.constant 0.0 : T"
DIVIDE = "%q = arith.divui %a, %b : T"
GUARDED = f"%r = scf.if %c -> T {{ {DIVIDE} scf.yield %q : T }} else {{ scf.yield %a : T }}"
BRANCHING = f"cf.cond_br %c, ^one, ^end(%a : T) ^end(%r: T): return %r : T ^one: {DIVIDE} cf.br ^end(%q : T)"
BITS = "(%a: f16) -> i16"
TO_BITS = "%r = arith.bitcast %s : f16 to T"
SQUARE = "%r = arith.mulf %a, %a {} : T".format

# The second refines the first, and the first does not refine the second.
STRICTLY = {
    "a flag is dropped": (INT, "%r = arith.addi %a, %b overflow<nsw> : T", "%r = arith.addi %b, %a : T"),
    "a dead division": (INT, f"{DIVIDE} {A}", A),
    "poison becomes a number": (INT, "%r = ub.poison : T", A),
    "an operand that may be poison": (
        INT,
        f"{ZERO} %m = arith.muli %b, %z : T %r = arith.addi %a, %m : T",
        A,
    ),
    "a division sinks into its branch": (
        INT,
        f"{DIVIDE} %r = scf.if %c -> T {{ scf.yield %q : T }} else {{ scf.yield %a : T }}",
        GUARDED,
    ),
    "a branch on poison": (
        INT,
        "%r = scf.if %c -> T { scf.yield %a : T } else { scf.yield %b : T }",
        "%r = arith.select %c, %a, %b : T",
    ),
    "a branch without results": (INT, f"scf.if %c {{ {DIVIDE} }} {A}", A),
    "nsz": (FLOAT, f"{NOUGHT} %r = arith.addf %a, %z fastmath<nsz> : T", A),
    "nsz is dropped": (FLOAT, SQUARE("fastmath<nsz>"), SQUARE("")),
    "ninf is dropped": (FLOAT, SQUARE("fastmath<ninf>"), SQUARE("")),
    "either zero": (
        FLOAT,
        "%r = arith.maxnumf %a, %b fastmath<nnan> : T",
        "%r = arith.maximumf %a, %b fastmath<nnan> : T",
    ),
    "the bits of a NaN": (
        BITS,
        f"%k = arith.constant 1.0 : f16 %s = arith.mulf %a, %k : f16 {TO_BITS}",
        "%r = arith.bitcast %a : f16 to T",
    ),
    "tensors of other sizes": (
        "(%a: T, %b: T) -> tensor<?xi8>",
        "%s = arith.addi %a, %b : T return %a : T",
        A,
    ),
    "one element is poison": (
        "(%a: T) -> vector<2xi8>",
        "%k = arith.constant dense<[0, 8]> : T %r = arith.shli %a, %k : T",
        A,
    ),
}

EQUAL = {
    "scf.if and branches": (INT, GUARDED, BRANCHING),
    "wide constants": (
        "() -> i100",
        "%k = arith.constant 99 : T %o = arith.constant 1 : T %r = arith.shli %o, %k : T",
        f"%r = arith.constant {-(2**99)} : T",
    ),
    "negf keeps a NaN's bits": (
        BITS,
        f"%s = arith.negf %a : f16 {TO_BITS}",
        "%k = arith.constant 0x8000 : T %n = arith.bitcast %a : f16 to T %r = arith.xori %n, %k : T",
    ),
    "all NaNs": ("() -> f32", "%r = arith.constant 0x7FC00000 : T", "%r = arith.constant 0xFFC00001 : T"),
    "swapped, with all flags": (
        FLOAT,
        "%r = arith.mulf %a, %b fastmath<fast> : T",
        "%r = arith.mulf %b, %a fastmath<fast> : T",
    ),
    "equal operands of a hard op": (
        "(%a: T, %b: T) -> f32",
        "%k = arith.constant 1.0 : T %s = arith.mulf %a, %k : T %r = arith.divf %s, %b : T",
        "%r = arith.divf %a, %b : T",
    ),
    "bf16": ("(%a: T) -> bf16", "%w = arith.extf %a : T to f64 %r = arith.truncf %w : f64 to T", A),
    "a large tensor": (
        "(%a: T) -> tensor<1000x1000xi8>",
        "%k = arith.constant dense<2> : T %r = arith.muli %a, %k : T",
        "%r = arith.addi %a, %a : T",
    ),
    "an empty tensor": ("(%a: T, %b: T) -> tensor<0xi8>", f"{DIVIDE} {A}", B),
    "elements that differ": (
        "() -> vector<2xf32>",
        "%k = arith.constant dense<[0.1, -2.0]> : T %r = arith.negf %k : T",
        "%r = arith.constant dense<[-0.1, 2.0]> : T",
    ),
    "an inexact op": (
        FLOAT,
        "%n = arith.negf %a : T %m = arith.negf %n : T %r = math.exp %m : T",
        "%r = math.exp %a : T",
    ),
    "an opaque op": (
        INT,
        f"{ZERO} %s = arith.addi %a, %z : T %r = llvm.intr.bitreverse(%s) : (T) -> T",
        "%r = llvm.intr.bitreverse(%a) : (T) -> T",
    ),
    "an opaque type": (
        "(%a: T, %c: i1) -> memref<4xf32>",
        "%t = arith.constant true %r = arith.select %t, %a, %a : T",
        A,
    ),
    "index": (
        "(%a: T) -> index",
        "%k = index.constant 64 %r = index.mul %a, %k",
        "%k = index.sizeof %r = arith.muli %k, %a : T",
    ),
}

REVERSE = "%r = vector.shuffle %s, %s [1, 0] : T, T"
UNKNOWN = {
    "'math.exp' is opaque": (FLOAT, "%e = math.exp %a : T %r = math.absf %e : T", "%r = math.exp %a : T"),
    "'vector.shuffle' is opaque": (
        "(%a: T, %b: T) -> vector<2xi8>",
        f"%s = arith.addi %a, %b : T {REVERSE}",
        f"%s = arith.subi %a, %b : T {REVERSE}",
    ),
    "'vector.extract' is opaque": (
        "(%v: vector<2xi8>) -> i8",
        "%r = vector.extract %v[0] : T from vector<2xi8>",
        "%r = vector.extract %v[1] : T from vector<2xi8>",
    ),
    "'arith.mulf' has 'reassoc'": (FLOAT, SQUARE(""), SQUARE("fastmath<reassoc>")),
    "'arith.divf' has 'arcp'": (
        FLOAT,
        "%k = arith.constant 3.0 : T %r = arith.divf %a, %k fastmath<arcp> : T",
        "%k = arith.constant 0.33333 : T %r = arith.mulf %a, %k : T",
    ),
    "'arith.addf' is opaque": (
        "(%a: T, %b: T) -> f8E5M2",
        "%r = arith.addf %a, %b : T",
        "%r = arith.addf %a, %a : T",
    ),
    "the type memref<i8> is opaque": ("(%a: T, %b: T) -> memref<i8>", A, B),
    "'memref.load' has no meaning": ("(%m: memref<i8>) -> i8", *["%r = memref.load %m[] : memref<i8>"] * 2),
    "'llvm.freeze' has no meaning": (INT, *["%r = llvm.freeze %a : T"] * 2),
    "'scf.for' has no meaning": (INT, f"scf.for %i = %a to %b step %b : T {{}} {A}", A),
    "'llvm.return' has no meaning": (INT, "llvm.return %a : T", A),
    "'arith.select' is opaque": (
        "(%a: T, %c: tensor<*xi1>) -> tensor<*xi8>",
        "%r = arith.select %c, %a, %a : tensor<*xi1>, T",
        A,
    ),
    "form a loop": (INT, f"cf.br ^again ^again: cf.cond_br %c, ^again, ^end ^end: {A}", A),
    "@f calls itself": ("(%a: T) -> i8", "%r = func.call @f(%a) : (T) -> T", A),
}


@pytest.mark.parametrize("name", STRICTLY)
def test_refinement_goes_one_way(name):
    signature, looser, tighter = STRICTLY[name]
    assert prove(signature, looser, tighter).status == "proved"
    assert prove(signature, tighter, looser).status == "refuted"


@pytest.mark.parametrize("name", EQUAL)
def test_equal_functions_refine_each_other(name):
    signature, one, other = EQUAL[name]
    assert (prove(signature, one, other).status, prove(signature, other, one).status) == ("proved", "proved")


@pytest.mark.parametrize("reason", UNKNOWN)
def test_unknown_names_its_cause(reason):
    proof = prove(*UNKNOWN[reason])
    assert (proof.status, bool(proof), proof.counterexample) == ("unknown", False, None)
    assert reason in proof.reason
    assert str(proof).startswith("unknown: @f: ")


def test_the_time_limit_is_named():
    divide = "%q = arith.divui %a, %b : T %m = arith.muli %q, %b : T %r = arith.subi %a, %m : T"
    proof = prove("(%a: T, %b: T) -> i32", divide, "%r = arith.remui %a, %b : T", time_limit=1e-6)
    assert (proof.status, proof.reason) == ("unknown", "the solver reached the time limit of 1e-06 s")


def test_one_scalar_choice_cannot_differ_between_elements():
    """The old code picks all of %x or all of %y. The new code mixes them."""
    signature = "(%x: T, %y: T, %v: vector<2xi1>) -> vector<2xi8>"
    before = """%p = arith.constant 0.0 : f16 %s = arith.negf %p fastmath<nsz> : f16
        %n = arith.bitcast %s : f16 to i16 %k = arith.constant 0 : i16 %c = arith.cmpi eq, %n, %k : i16
        %u = arith.extui %v : vector<2xi1> to T %w = arith.subi %u, %u : T
        %t = arith.select %c, %x, %y : T %r = arith.addi %t, %w : T"""
    assert prove(signature, before, "%r = arith.select %v, %x, %y : vector<2xi1>, T").status != "proved"


def test_a_counterexample_is_small_and_shows_both_sides():
    proof = prove(
        "(%a: T, %b: T) -> i32", "%r = arith.subi %a, %b : T", "%r = arith.subi %a, %b overflow<nuw> : T"
    )
    assert proof.counterexample.inputs == {"arg0": 0, "arg1": 1}
    assert proof.counterexample.types == ("i32",)
    assert str(proof).splitlines() == [
        "refuted: @f: the result is -1 before, and poison after",
        "  with %arg0 = 0 : i32, %arg1 = 1 : i32",
        "  before:",
        "    %0 = arith.subi %arg0, %arg1 : i32  is -1",
        "    return %0",
        "  after:",
        "    %0 = arith.subi %arg0, %arg1 overflow<nuw> : i32  is poison, "
        "which begins here: it overflows, against 'nuw'",
        "    return %0",
    ]


def test_the_one_input_in_2_to_the_64_is_found():
    rare = "%k = arith.constant -81985529216486895 : i64 %r = arith.cmpi eq, %a, %k : i64"
    proof = prove("(%a: i64) -> i1", rare, "%r = arith.constant false")
    assert proof.counterexample.inputs == {"arg0": -81985529216486895}


def test_a_counterexample_for_a_vector_names_each_element():
    proof = prove(
        "(%a: T) -> vector<2xi8>", "%k = arith.constant dense<[-1, 3]> : T %r = arith.andi %a, %k : T", A
    )
    assert proof.counterexample.inputs == {"arg0": [0, -1]}
    assert proof.counterexample.summary == "the result is [0, 3] before, and [0, -1] after"


CALLS = """
func.func private @add(%a: i8, %b: i8) -> i8 { %r = arith.addi %a, %b : i8 return %r : i8 }
func.func @one(%a: i8) -> i8 { %r = call @add(%a, %a) : (i8, i8) -> i8 return %r : i8 }
module @inner { func.func @two(%a: i8) -> i8 { %r = arith.ori %a, %a : i8 return %r : i8 } }
"""


def test_modules_are_compared_by_their_functions_and_calls_are_followed():
    before, after = ir.Module.parse(CALLS), ir.Module.parse(CALLS)
    PassManager.parse("builtin.module(inline,symbol-dce)").run(after.operation)
    assert "@add" not in str(after)
    assert lathe.prove_refinement(before, after).proved == ("one", "inner::@two")
    for old, new, subject in (("addi", "subi", "@one"), ("ori", "xori", "@inner::@two")):
        proof = lathe.prove_refinement(before, ir.Module.parse(CALLS.replace(old, new)))
        assert (proof.status, proof.subject) == ("refuted", subject)
    assert lathe.prove_refinement(before.body.operations[1], after.body.operations[0])


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (CALLS, CALLS.replace("@one", "@other"), "no such function afterwards"),
        (function(INT, A), function(FLOAT, A), "different types"),
        ("", "", "no function to compare"),
        (*["llvm.func @g() { llvm.return }"] * 2, "@g is a 'llvm.func'"),
        (*["func.func private @g() func.func @f() { call @g() : () -> () return }"] * 2, "@g has no body"),
    ],
)
def test_what_was_not_compared_is_not_proved(before, after, reason):
    proof = lathe.prove_refinement(ir.Module.parse(before), ir.Module.parse(after))
    assert proof.status == "unknown"
    assert reason in proof.reason


def test_a_lowering_gives_an_op_its_meaning():
    double = "%r = affine.apply affine_map<(d) -> (d * {})>(%a)".format
    signature, add = "(%a: T) -> index", "%r = arith.addi %a, %a : T"
    assert prove(signature, double(2), add).status == "unknown"
    assert prove(signature, double(2), add, lowering="lower-affine").status == "proved"
    assert prove(signature, double(3), add, lowering="lower-affine").counterexample.inputs == {"arg0": 1}


def test_wrong_calls():
    module = ir.Module.parse(function(INT, f"{DIVIDE} {A}"))
    f = module.body.operations[0]
    with pytest.raises(lathe.UsageError, match="`after` must be a module or a function, not 'text'"):
        lathe.prove_refinement(module, "text")
    with pytest.raises(lathe.UsageError, match=r"not 'arith\.divui'"):
        lathe.prove_refinement(f.entry_block.operations[0], f)
    with pytest.raises(lathe.UsageError, match="not one of each"):
        lathe.prove_refinement(module, f)
    with pytest.raises(lathe.UsageError, match="`time_limit` must be a positive"):
        lathe.prove_refinement(f, f, time_limit=0)
    f.entry_block.operations[1].erase()
    with pytest.raises(lathe.UsageError, match="`before` is not valid IR"):
        lathe.prove_refinement(module, module)


def test_ctrl_c_stops_the_solver(script):
    out = script("""
        import signal
        x, y = lathe.var("x"), lathe.var("y")
        hard = lathe.rule("r", lathe.op("arith.divsi", lathe.op("arith.muli", x, y, flags="nsw"), y), x)
        lathe.prove_rule(hard, types=["i2"])
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
        try:
            lathe.prove_rule(hard, types=["i32"], time_limit=10)
        except KeyboardInterrupt:
            print("stopped")
    """)
    assert out == "stopped\n"
