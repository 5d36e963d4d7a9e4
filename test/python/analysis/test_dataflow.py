import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import analysis
from rewriting import find, function

pytestmark = pytest.mark.usefixtures("context")


def returned(module, name="f"):
    return analysis.lookup_symbol(module, name).regions[0].blocks[-1].operations[-1].operands[0]


def bounds(value, **options):
    found = analysis.integer_range(value, **options)
    return found.smin, found.smax, found.umin, found.umax


def test_integer_ranges():
    module = function(
        """%c2 = arith.constant 2 : index
           %c9 = arith.constant 9 : index
           scf.for %i = %c2 to %c9 step %c2 { %0 = arith.muli %i, %c2 : index }
           %r = arith.extui %a : i8 to i128""",
        "%a: i8, %x: f32",
        "i128",
    )
    a, x = module.body.operations[0].arguments
    assert bounds(a) == (-128, 127, 0, 255)
    assert bounds(returned(module)) == (0, 255, 0, 255)
    assert bounds(find(module, "arith.muli").result) == (4, 16, 4, 16)
    with pytest.raises(lathe.UsageError, match="of type f32"):
        analysis.integer_range(x)


def test_ranges_cross_calls_on_request_and_recursion_ends():
    module = ir.Module.parse("""
    func.func private @g(%x: i64) -> i64 { return %x : i64 }
    func.func private @count(%x: i64) {
      %c1 = arith.constant 1 : i64  %y = arith.addi %x, %c1 : i64  call @count(%y) : (i64) -> ()  return }
    func.func @f() -> i64 {
      %c = arith.constant 5 : i64  call @count(%c) : (i64) -> ()  %r = call @g(%c) : (i64) -> i64
      return %r : i64 }""")
    everything = (-(2**63), 2**63 - 1, 0, 2**64 - 1)
    assert bounds(returned(module)) == everything
    assert bounds(returned(module), interprocedural=True) == (5, 5, 5, 5)
    assert bounds(find(module, "arith.addi").result, interprocedural=True) == everything


def test_the_range_of_an_unsigned_loop_holds():
    module = function(
        """%c0 = arith.constant 0 : i8  %c1 = arith.constant 1 : i8  %c200 = arith.constant 200 : i8
           %r = scf.for unsigned %i = %c0 to %c200 step %c1 iter_args(%s = %c0) -> i8 : i8 {
             scf.yield %i : i8 }""",
        result="i8",
    )
    assert analysis.integer_range(returned(module)).umax >= 199


@pytest.mark.parametrize(
    "body",
    [
        "%r = affine.for %i = 0 to %n iter_args(%s = %z) -> index { affine.yield %i : index }",
        "%r = affine.apply affine_map<(i)[s] -> (i floordiv s)>(%n)[%z]",
    ],
)
def test_ranges_that_would_crash_mlir(body):
    module = function(f"%z = arith.constant 0 : index\n{body}", "%n: index", "index")
    assert analysis.integer_range(returned(module)).smax == 2**63 - 1


def test_asking_does_not_fold():
    module = function("%0 = arith.extsi %a : i8 to i16\n%r = arith.extsi %0 : i16 to i32", "%a: i8")
    before = str(module)
    assert bounds(returned(module))[:2] == (-128, 127)
    assert str(module) == before


class Constants(analysis.SparseForwardAnalysis):
    """The set of the constants that a value may be, with "?" for any other number."""

    def entry_state(self, value):
        return frozenset("?")

    def join(self, known, incoming):
        return known | incoming

    def visit_operation(self, op, operands):
        if op.operation.name == "arith.constant":
            return [frozenset([op.value.value])]
        if op.operation.name == "arith.addi" and "?" not in operands[0] | operands[1]:
            return [frozenset(a + b for a in operands[0] for b in operands[1])]
        return None


FLOW = """
func.func private @external(i32) -> i32
func.func private @unused(%x: i32) -> i32 { return %x : i32 }
func.func private @pick(%c: i1, %x: i32) -> i32 {
  %c3 = arith.constant 3 : i32
  cf.cond_br %c, ^end(%x : i32), ^end(%c3 : i32)
^end(%r: i32):
  return %r : i32
}
func.func @f(%c: i1, %n: index) -> i32 {
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %false = arith.constant false
  %e = call @external(%c1) : (i32) -> i32
  %start = scf.if %false -> i32 { scf.yield %e : i32 } else { scf.yield %c1 : i32 }
  %r:2 = scf.for %i = %n to %n step %n iter_args(%x = %start, %y = %c2) -> (i32, i32) {
    %p = func.call @pick(%c, %y) : (i1, i32) -> i32
    scf.yield %p, %x : i32, i32
  }
  return %r#0 : i32
}"""


def test_states_flow_through_branches_loops_and_calls():
    module, constants = ir.Module.parse(FLOW), Constants()
    assert constants[returned(module)] == {1, 2, 3}
    assert constants[find(module, "scf.if").result] == {1}
    assert constants[find(module, "func.call").result] == {"?"}
    assert constants[find(module, "scf.for").induction_variable] == {"?"}
    assert constants[returned(module, "unused")] is None

    local = Constants()
    local.interprocedural = False
    assert local[returned(module)] == {1, "?"}


def test_an_induction_variable_can_have_a_state():
    class FromBounds(Constants):
        def visit_argument(self, argument, operands):
            return operands[0] | operands[1]

    module = function(
        """%c = arith.constant 4 : i32  %d = arith.addi %c, %c : i32
           %r = scf.for %i = %c to %d step %c iter_args(%s = %c) -> i32 : i32 { scf.yield %i : i32 }"""
    )
    assert FromBounds()[returned(module)] == {4, 8}


def test_a_cycle_in_a_graph_gets_states():
    module = ir.Module.parse("%0 = arith.addi %1, %1 : i32\n%1 = arith.addi %0, %0 : i32")
    assert [Constants()[op.result] for op in module.body] == [{"?"}, {"?"}]


def test_the_solver_runs_once_while_nothing_changes():
    visited = []

    class Counting(Constants):
        def visit_operation(self, op, operands):
            visited.append(op.operation.name)

    module, counting = ir.Module.parse(FLOW), Counting()
    counting[returned(module)]
    assert visited
    visited.clear()
    counting[returned(module, "pick")]
    assert not visited


COUNTING = """%c1 = arith.constant 1 : i32
    %r = scf.for %i = %a to %b step %b iter_args(%s = %c1) -> i32 : i32 {
      %t = arith.addi %s, %c1 : i32
      scf.yield %t : i32 }"""


@pytest.mark.parametrize(
    ("members", "error", "message"),
    [
        ({"max_updates": 20}, lathe.UsageError, "reaches no fixed point.* 20 times"),
        ({"join": lambda *_: None}, lathe.UsageError, "None from join"),
        ({"entry_state": lambda *_: None}, lathe.UsageError, "None from entry_state"),
        ({"visit_operation": lambda *_: frozenset([1])}, lathe.UsageError, "a list of 1"),
        ({"visit_operation": lambda *_: []}, lathe.UsageError, "a list of 1"),
        ({"visit_operation": lambda self, op, _: [self[op.result]]}, lathe.UsageError, "asks itself"),
        ({"visit_operation": lambda self, op, _: op.erase()}, lathe.UsageError, "may not change"),
        ({"join": lambda *_: 1 / 0}, ZeroDivisionError, None),
        ({"visit_argument": lambda *_: 1 / 0}, ZeroDivisionError, None),
    ],
)
def test_a_slip_in_an_analysis_is_an_exception(members, error, message):
    module, faulty = function(COUNTING), type("Faulty", (Constants,), members)()
    for _ in range(2):
        with pytest.raises(error, match=message):
            faulty[returned(module)]
    assert module.operation.verify()


def test_invalid_ir_is_refused():
    module = function("%0 = arith.addi %a, %a : i32\n%r = arith.muli %0, %0 : i32")
    find(module, "arith.muli").move_before(find(module, "arith.addi"))
    with pytest.raises(lathe.UsageError, match=r"needs IR that verifies.*dominate"):
        Constants()[returned(module)]
