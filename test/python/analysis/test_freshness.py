"""However the IR changes, the next answer is about the new IR."""

import random

import pytest
from mlir import ir, rewrite
from mlir.dialects import arith, cf
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from mlir_lathe import analysis
from rewriting import DRIVERS, find, function, walk

pytestmark = pytest.mark.usefixtures("context")

CLAMP = """%c = arith.constant 7 : i32  %d = arith.constant 3 : i32
    %m = arith.minui %c, %d : i32
    %0 = arith.addi %m, %m : i32
    %r = arith.minui %a, %c : i32"""


def result(module):
    return find(module, "func.return").operands[0]


def by_upstreams_driver(module, body):
    patterns = rewrite.RewritePatternSet()
    patterns.add(arith.MinUIOp, body)
    rewrite.walk_and_apply_patterns(module.operation, patterns.freeze())


def tighten(module):
    result(module).owner.operands[1] = list(walk(module))[2].result


def set_constant(module):
    find(module, "arith.constant").attributes["value"] = ir.Attribute.parse("3 : i32")


def in_a_pattern(module):
    @lathe.pattern("func.return")
    def change(op, rewriter):
        assert analysis.integer_range(op.operands[0]).umax == 7
        with rewriter.modify_in_place(result(module).owner):
            tighten(module)
            assert analysis.integer_range(op.operands[0]).umax == 3

    lathe.walk_and_apply_patterns(module, [change])


def by_a_rule(module):
    x = lathe.var("x")
    three = lathe.rule(
        "three", lathe.op("arith.minui", x, lathe.constant(7)), lathe.op("arith.minui", x, lathe.constant(3))
    )
    lathe.apply_patterns_greedily(module, [three])


def by_a_conversion(module):
    @lathe.conversion_pattern(arith.ConstantOp)
    def three(op, adaptor, rewriter):
        rewriter.replace_op(op, arith.constant(op.result.type, 3))

    target = lathe.ConversionTarget()
    target.add_dynamically_legal_op(arith.ConstantOp, lambda op: op.value.value == 3)
    lathe.apply_partial_conversion(module, target, [three])


@pytest.mark.parametrize("change", [tighten, set_constant, in_a_pattern, by_a_rule, by_a_conversion])
def test_a_range_follows_a_change(change):
    module = function(CLAMP)
    assert analysis.integer_range(result(module)).umax == 7
    change(module)
    assert analysis.integer_range(result(module)).umax == 3


def test_a_failed_atomic_run_takes_its_answers_back():
    @lathe.pattern("func.return")
    def fail(op, rewriter):
        with rewriter.modify_in_place(result(module).owner):
            tighten(module)
        assert analysis.integer_range(op.operands[0]).umax == 3
        raise KeyError

    module = function(CLAMP)
    with pytest.raises(KeyError):
        lathe.walk_and_apply_patterns(module, [fail], atomic=True)
    assert analysis.integer_range(result(module)).umax == 7


CALLER = "func.func private @g() { return }  func.func @f() { call @g() : () -> ()  return }"


def test_answers_follow_mlirs_passes_between_python_ones():
    seen = []

    @lathe.register_pass("count-callees", replace=True)
    def count_callees(module):
        seen.append(len(analysis.callees(analysis.lookup_symbol(module, "f"))))

    module = ir.Module.parse(CALLER)
    PassManager.parse("builtin.module(count-callees,inline,count-callees)").run(module.operation)
    assert seen == [1, 0]

    module = ir.Module.parse(CALLER)
    count_callees(module)
    PassManager.parse("builtin.module(inline)").run(module.operation)
    count_callees(module)
    assert seen == [1, 0, 1, 0]


def test_a_pass_on_a_function_cannot_ask_for_its_callers():
    lathe.register_pass("ask-callers", op="func.func", replace=True)(lambda op: analysis.callers(op))
    with pytest.raises(Exception, match="run the pass on the op around it"):
        PassManager.parse("builtin.module(func.func(ask-callers))").run(ir.Module.parse(CALLER).operation)


def test_answers_follow_a_pattern_in_mlirs_pass_on_its_threads():
    class Probe(lathe.Dialect, name="probe"):
        pass

    class Look(Probe.Operation, name="look"):
        input: lathe.Operand[ir.Type]

        @staticmethod
        def get_canonicalization_patterns():
            return [look]

    @lathe.pattern(Look)
    def look(op, rewriter):
        seen.append(analysis.callees(op.parent))
        rewriter.erase_op(find(op.parent, "func.call"))
        seen.append(analysis.callees(op.parent))
        rewriter.erase_op(op)

    Probe.load()
    seen, body = [], '(%a: i32) { call @g() : () -> ()  "probe.look"(%a) : (i32) -> ()  return }'
    module = ir.Module.parse(f"func.func private @g()  func.func @f{body}  func.func @h{body}")
    PassManager.parse("builtin.module(func.func(canonicalize))").run(module.operation)
    assert sorted(map(len, seen)) == [0, 0, 1, 1]


def test_answers_follow_upstreams_driver():
    seen = []

    def ask_and_replace(op, rewriter):
        seen.append(analysis.integer_range(result(module)).umax)
        rewriter.replace_op(op, [op.lhs])
        seen.append(analysis.integer_range(result(module)).umax)

    module = function("%c = arith.constant 7 : i32  %r = arith.minui %a, %c : i32")
    by_upstreams_driver(module, ask_and_replace)
    assert seen == [7, 2**32 - 1]


def test_a_new_module_in_the_place_of_an_old_one():
    for bound in range(20):
        module = function(f"%c = arith.constant {bound} : i32  %r = arith.minui %a, %c : i32")
        assert analysis.integer_range(result(module)).umax == bound
        del module


def test_an_erased_op_raises():
    module = function(CLAMP)
    op = find(module, "arith.addi")
    value = op.result
    op.erase()
    for question in (lambda: analysis.is_pure(op), lambda: analysis.integer_range(value)):
        with pytest.raises(lathe.UsageError, match="erased"):
            question()


def reachable(entry, avoiding):
    found = [entry] if entry not in avoiding else []
    for block in found:
        found += [next for next in dict.fromkeys(block.successors) if next not in found + avoiding]
    return found


class Shuffler:
    """Changes a function at random, and compares each answer with a search of the IR as it then is."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        ops = " ".join(['"my.op"() : () -> ()'] * 25)
        blocks = "".join(f"cf.br ^b{i}\n^b{i}: {ops} " for i in range(4))
        self.module = ir.Module.parse(f'func.func @f(%c: i1) {{ "my.root"() : () -> () {blocks} return }}')
        self.region = self.module.body.operations[0].regions[0]

    def change(self, rewriter):
        choose, blocks = self.random.choice, list(self.region)[1:]
        a, b = (choose([op for block in blocks for op in block if op.name == "my.op"]) for _ in "ab")
        kind = self.random.randrange(12)
        if kind < 4:
            ir.Operation.create("my.op", ip=ir.InsertionPoint(a))
        elif kind < 7:
            a.move_before(b) if a != b else a.erase()
        elif kind < 9:
            a.erase()
        elif kind == 9 and rewriter:
            block = a.operation.block
            cf.br([], rewriter.split_block(block, a), ip=ir.InsertionPoint(block))
        elif (branch := (block := choose(blocks)).operations[-1]).name != "func.return":
            branch.erase()
            condition = self.region.blocks[0].arguments[0]
            cf.cond_br(condition, [], [], choose(blocks), choose(blocks), ip=ir.InsertionPoint(block))

    def check(self):
        entry = self.region.blocks[0]
        live = reachable(entry, [])
        for _ in range(3):
            first, second = self.random.choice(live), self.random.choice(live)
            expected = first == second or second not in reachable(entry, [first])
            assert analysis.dominates(first.operations[0], second.operations[-1]) == expected
            ops = list(first)
            i, j = (self.random.randrange(len(ops)) for _ in "ij")
            assert analysis.properly_dominates(ops[i], ops[j]) == (i < j)
            assert analysis.post_dominates(ops[i], ops[j]) == (i >= j)

    def run(self, rewriter=None):
        for _ in range(60):
            self.change(rewriter)
            self.check()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("driver", [None, "greedy"])
def test_dominance_under_random_changes(context, driver, seed):
    context.allow_unregistered_dialects = True
    shuffler = Shuffler(seed)

    @lathe.pattern("my.root")
    def shuffle(op, rewriter):
        shuffler.run(rewriter)
        rewriter.erase_op(op)

    if driver:
        assert DRIVERS[driver](shuffler.module, [shuffle]).stats["shuffle"].applied == 1
    else:
        shuffler.run()
    shuffler.check()


@pytest.mark.parametrize("strictness", ["ANY_OP", "EXISTING_AND_NEW_OPS"])
def test_dominance_follows_the_constants_that_the_driver_hoists(strictness):
    """It moves them without notice, when an iteration starts."""
    padding = "\n".join(f"%v{i + 1} = arith.muli %v{i}, %b : i32" for i in range(50))
    module = function(f"%v0 = arith.subi %a, %b : i32\n{padding}\n%r = arith.addi %v50, %a : i32")

    @lathe.pattern(arith.AddIOp)
    def add_a_constant(op, rewriter):
        if analysis.constant_value(op.rhs) is None:
            rewriter.replace_op(op, arith.addi(op.lhs, arith.constant(op.result.type, 5)))
            return
        ops = list(op.operation.block)
        place = ops.index(op.rhs.owner)
        places.add(place)
        assert [analysis.dominates(other, ops[place]) for other in ops] == [
            i <= place for i in range(len(ops))
        ]

    places = set()
    config = lathe.GreedyConfig(strictness=getattr(lathe.GreedyRewriteStrictness, strictness))
    lathe.apply_patterns_greedily(module, [add_a_constant], config)
    assert places == {51, 0}
