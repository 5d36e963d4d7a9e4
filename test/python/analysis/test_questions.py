from collections.abc import Sequence

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import analysis
from rewriting import chain, find, function, walk

pytestmark = pytest.mark.usefixtures("context")


class Ask(lathe.Dialect, name="ask"):
    pass


class Twice(Ask.Operation, name="twice", traits=[lathe.Pure]):
    input: lathe.Operand[ir.Type]
    output: lathe.Result[ir.Type]


class Seven(Ask.Operation, name="seven", traits=[lathe.Pure, lathe.ConstantLike]):
    value: ir.IntegerAttr
    output: lathe.Result[ir.Type]


class Clear(Ask.Operation, name="clear", traits=[lathe.MemWrite("buffers")]):
    buffers: Sequence[lathe.Operand[ir.Type]]


def names(ops):
    return [op.operation.name for op in ops]


def symbols(functions):
    return [function and function.sym_name.value for function in functions]


def blocks(module):
    return list(module.body.operations[0].regions[0])


@pytest.fixture
def memory():
    Ask.load()
    return ir.Module.parse("""
    func.func private @g()
    func.func @f(%m: memref<4xi32>, %n: memref<4xi32>, %i: index, %c: i1) {
      %new = memref.alloc() : memref<4xi32>
      %view = memref.cast %new : memref<4xi32> to memref<?xi32>
      %x = memref.load %m[%i] : memref<4xi32>
      %q = arith.divsi %x, %x : i32
      %k = arith.constant 3 : i32
      %s = "ask.seven"() {value = 7 : i32} : () -> i32
      %t = "ask.twice"(%s) : (i32) -> i32
      "ask.clear"(%n) : (memref<4xi32>) -> ()
      scf.if %c { memref.store %q, %new[%i] : memref<4xi32> }
      memref.dealloc %new : memref<4xi32>
      call @g() : () -> ()
      return
    }""")


def test_effects(memory):
    m, n, *_ = memory.body.operations[1].arguments
    new = find(memory, "memref.alloc").result
    expected = {
        "memref.alloc": [("allocate", new)],
        "memref.load": [("read", m)],
        "scf.if": [("write", new)],
        "ask.clear": [("write", n)],
        "memref.dealloc": [("free", new)],
        "arith.divsi": [],
        "ask.twice": [],
    }
    for name, effects in expected.items():
        assert [(effect.kind, effect.value) for effect in analysis.effects(find(memory, name))] == effects
    assert analysis.effects(find(memory, "func.call")) is None


def test_purity(memory):
    ops = list(memory.body.operations[1].entry_block)[:-1]
    assert names(filter(analysis.is_pure, ops)) == ["memref.cast", "arith.constant", "ask.seven", "ask.twice"]
    assert names(filter(analysis.is_trivially_dead, ops)) == ["memref.cast", "arith.constant", "ask.twice"]
    assert not analysis.is_speculatable(find(memory, "arith.divsi"))
    assert analysis.is_speculatable(find(memory, "ask.twice"))


def test_traits(memory):
    ops = list(memory.body.operations[1].entry_block)
    assert names(op for op in ops if analysis.has_trait(op, lathe.Terminator)) == ["func.return"]
    constants = [op for op in ops if analysis.has_trait(op, lathe.ConstantLike)]
    assert names(constants) == ["arith.constant", "ask.seven"]


def test_constants(memory):
    assert analysis.constant_value(find(memory, "arith.constant").result).value == 3
    assert analysis.constant_value(find(memory, "ask.seven").result).value == 7
    assert analysis.constant_value(find(memory, "ask.twice").result) is None
    assert analysis.constant_value(memory.body.operations[1].arguments[0]) is None


def test_aliasing(memory):
    m, n, *_ = memory.body.operations[1].arguments
    new, view = find(memory, "memref.alloc").result, find(memory, "memref.cast").result
    pairs = [(m, n), (new, view), (m, new), (view, n)]
    assert [analysis.may_alias(*pair) for pair in pairs] == [True, True, False, False]


def test_aliasing_through_an_op_that_mlir_cannot_follow():
    module = ir.Module.parse("""func.func @f(%m: memref<i32>, %t: !async.token,
        %v: !async.value<memref<i32>>) {
      %u = async.execute [%t, %t] (%v as %inner: !async.value<memref<i32>>) {
        memref.copy %inner, %m : memref<i32> to memref<i32>
        async.yield }
      return }""")
    assert analysis.may_alias(*find(module, "memref.copy").operands)
    assert analysis.may_alias(find(module, "async.execute").results[0], blocks(module)[0].arguments[1])


DIAMOND = """func.func @f(%c: i1, %a: i32) -> i32 {
  %x = arith.addi %a, %a : i32
  cf.cond_br %c, ^left, ^right
^left:
  %y = arith.muli %x, %x : i32
  cf.br ^end(%y : i32)
^right:
  cf.br ^end(%a : i32)
^end(%z: i32):
  %r = scf.if %c -> i32 { %s = arith.subi %z, %z : i32  scf.yield %s : i32 } else { scf.yield %z : i32 }
  return %r : i32
}"""


def test_dominance():
    module = ir.Module.parse(DIAMOND)
    entry, left, _, end = blocks(module)
    add, mul, sub, branch = (find(module, n) for n in ("arith.addi", "arith.muli", "arith.subi", "scf.if"))
    pairs = [(add, add), (add, sub), (mul, sub), (branch, sub), (sub, branch), (branch, mul), (module, add)]
    assert [int(analysis.dominates(*pair)) for pair in pairs] == [1, 1, 0, 1, 0, 0, 1]
    assert [int(analysis.properly_dominates(*pair)) for pair in pairs] == [0, 1, 0, 1, 0, 0, 1]
    assert [int(analysis.post_dominates(*pair)) for pair in pairs] == [1, 0, 0, 1, 0, 1, 1]
    assert [int(analysis.properly_post_dominates(*pair)) for pair in pairs] == [0, 0, 0, 1, 0, 1, 1]

    uses = [(add.result, add), (add.result, sub), (branch.result, sub), (end.arguments[0], sub)]
    assert [int(analysis.properly_dominates(*use)) for use in uses] == [0, 1, 0, 1]
    assert not analysis.dominates(end.arguments[0], mul)
    assert [analysis.dominates(block, end) for block in (entry, left, end)] == [True, False, True]
    assert [analysis.post_dominates(block, entry) for block in (left, end)] == [False, True]
    assert not analysis.dominates(add, find(ir.Module.parse(DIAMOND), "arith.subi"))


def test_liveness():
    module = ir.Module.parse(DIAMOND)
    entry, left, right, _ = blocks(module)
    (c, a), add, mul = entry.arguments, find(module, "arith.addi"), find(module, "arith.muli")
    assert analysis.live_out(entry) == [c, a, add.result]
    assert (analysis.live_in(left), analysis.live_in(right)) == ([c, add.result], [c, a])
    assert [analysis.is_dead_after(add.result, op) for op in (add, mul)] == [False, True]


def test_a_value_is_not_dead_if_it_is_used_after_a_region_or_in_its_next_iteration():
    module = function(
        """%0 = scf.for %i = %n to %n step %n iter_args(%s = %d) -> i32 {
             %1 = arith.addi %s, %a : i32
             scf.yield %1 : i32 }
           %2 = scf.if %c -> i32 { %3 = arith.muli %b, %d : i32  scf.yield %3 : i32 }
                else { scf.yield %b : i32 }
           %r = arith.subi %2, %d : i32""",
        "%a: i32, %b: i32, %d: i32, %n: index, %c: i1",
    )
    a, b, d, *_ = blocks(module)[0].arguments
    add, mul = find(module, "arith.addi"), find(module, "arith.muli")
    questions = [(a, add), (add.lhs, add), (a, mul), (b, mul), (d, mul)]
    assert [analysis.is_dead_after(*question) for question in questions] == [False, True, True, True, False]
    with pytest.raises(lathe.UsageError, match="outside the region"):
        analysis.is_dead_after(add.result, mul)


def test_slices():
    module = function(
        """%0 = arith.addi %a, %a : i32
           %1 = arith.muli %0, %a : i32
           %2 = arith.subi %1, %0 : i32
           %3 = scf.execute_region -> i32 { scf.yield %2 : i32 }
           %4 = arith.ori %b, %b : i32
           %r = arith.xori %3, %4 : i32"""
    )
    add, mul, sub, region, ori, xor, _ = blocks(module)[0]
    assert analysis.backward_slice(xor) == [add, mul, sub, region, ori]
    assert analysis.backward_slice(sub.result) == [add, mul, sub]
    assert analysis.backward_slice(add.lhs) == []
    assert analysis.backward_slice(xor, filter=lambda op: op != region) == [ori]
    assert names(analysis.forward_slice(add)) == ["arith.muli", "arith.subi", "scf.yield"]
    assert names(analysis.forward_slice(ori.lhs)) == ["arith.ori", "arith.xori", "func.return"]
    with pytest.raises(ZeroDivisionError):
        analysis.forward_slice(add, filter=lambda op: 1 / 0)
    with pytest.raises(lathe.UsageError, match="may not change"):
        analysis.backward_slice(xor, filter=lambda op: op.move_before(add))


def test_a_long_chain_does_not_overflow_the_stack():
    module = chain(60_000)
    assert len(analysis.backward_slice(blocks(module)[0].operations[-1])) == 60_000


CALLS = """
func.func private @external()
func.func private @even() { call @odd() : () -> ()  call @odd() : () -> ()  return }
func.func @main(%p: () -> ()) {
  call @even() : () -> ()
  call_indirect %p() : () -> ()
  %f = constant @leaf : () -> ()
  return
}
func.func private @odd() { call @even() : () -> ()  call @leaf() : () -> ()  return }
func.func private @leaf() { call @external() : () -> ()  return }
module @inner { func.func @leaf() { return } }
"""


def test_symbols():
    module = ir.Module.parse(CALLS)
    *_, leaf, inner = module.body
    nested = inner.body.operations[0]
    assert analysis.lookup_symbol(find(module, "func.call"), "leaf") == leaf
    assert analysis.lookup_symbol(nested, "@leaf") == nested
    assert analysis.lookup_symbol(module, ir.Attribute.parse("@inner::@leaf")) == nested
    assert analysis.lookup_symbol(module, "nobody") is None
    assert sorted(names(analysis.symbol_uses(leaf))) == ["func.call", "func.constant"]
    assert analysis.symbol_uses(nested) == []


def test_a_name_need_not_be_text():
    module = ir.Module.parse(
        r'func.func private @"\FF"()  func.func @f() { call @"\FF"() : () -> () return }'
    )
    odd, f = module.body
    assert (analysis.callers(odd), analysis.callees(f)) == ([f], [odd])


def test_the_call_graph():
    module = ir.Module.parse(CALLS)
    external, even, main, odd, leaf, _ = module.body
    assert analysis.callee(find(main, "func.call")) == even
    assert analysis.callee(find(main, "func.call_indirect")) is None
    assert [analysis.callees(f) for f in (even, main, leaf, external)] == [
        [odd],
        [even, None],
        [external],
        [],
    ]
    assert [analysis.callers(f) for f in (even, external, main)] == [[main, odd], [leaf], []]
    order = [sorted(symbols(group)) for group in analysis.call_order(module)]
    assert order == [["leaf"], ["even", "odd"], ["main"], ["leaf"]]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (lambda op: analysis.is_pure(None), "expected an operation, got None"),
        (lambda op: analysis.effects(op.result), "expected an operation"),
        (lambda op: analysis.dominates(op.operation.block, op), "expected an ir.Block"),
        (lambda op: analysis.post_dominates(op.result, op), "expected an operation"),
        (lambda op: analysis.live_in(op), "expected an ir.Block"),
        (lambda op: analysis.backward_slice(op, filter=3), "filter must be a function"),
        (lambda op: analysis.symbol_uses(op), "is not a symbol"),
        (lambda op: analysis.lookup_symbol(op, ir.UnitAttr.get()), "expected a name"),
        (lambda op: analysis.callee(op), "is not a call"),
        (lambda op: analysis.callees(op), "is not a function"),
        (lambda op: analysis.callers(op), "is not a function"),
        (lambda op: analysis.integer_range(op.operation.clone(ip=False).result), "insert it"),
        (lambda op: (op.operation.clone(ip=False), analysis.is_dead_after(op.result, op)), "is not in it"),
        (lambda op: analysis.effects(ir.Operation.create("memref.load")), "too malformed"),
        # This assertion is in a header of MLIR's, and so in the extension.
        (
            lambda op: analysis.constant_value(ir.Operation.create("index.constant", [op.lhs.type]).result),
            "too malformed",
        ),
    ],
)
def test_a_wrong_question_is_refused(question, message):
    module = chain(2)
    with pytest.raises(lathe.UsageError, match=message):
        question(list(walk(module))[1])
