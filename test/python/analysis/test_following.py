"""In a pattern, analyses follow the changes: their answers stay sound, and their work linear."""

import random

import pytest
from mlir import ir
from mlir.dialects import arith, func

import mlir_lathe as lathe
from mlir_lathe import analysis
from rewriting import find, walk

pytestmark = pytest.mark.usefixtures("context")


class Odd(analysis.SparseForwardAnalysis):
    """The remainders modulo 2 that a value may have."""

    visits = joins = 0

    def entry_state(self, value):
        return frozenset([0, 1])

    def join(self, known, incoming):
        self.joins += 1
        return known | incoming

    def visit_operation(self, op, operands):
        self.visits += 1
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, ir.IntegerAttr):
            return [frozenset([op.value.value % 2])]
        combine = {"arith.addi": int.__xor__, "arith.muli": int.__and__}.get(op.operation.name)
        return combine and [frozenset(combine(a, b) for a in operands[0] for b in operands[1])]


def chain(size, prefix="v"):
    return "\n".join(f"%{prefix}{i + 1} = arith.addi %{prefix}{i}, %two : i32" for i in range(size))


def program(size):
    return ir.Module.parse(f"""
    func.func private @unused(%x: i32) -> i32 {{ return %x : i32 }}
    func.func private @g(%g0: i32) -> i32 {{
      %two = arith.constant 2 : i32
      {chain(size, "g")}
      return %g{size} : i32
    }}
    func.func @f(%c: i1) -> i32 {{
      %false = arith.constant false
      %two = arith.constant 2 : i32
      %v0 = arith.constant 4 : i32
      {chain(size)}
      %loop = scf.for %i = %two to %v0 step %two iter_args(%l0 = %v{size}) -> i32 : i32 {{
        {chain(size, "l")}
        scf.yield %l{size} : i32
      }}
      %called = call @g(%v1) : (i32) -> i32
      cf.cond_br %false, ^dead, ^next
    ^dead:
      %d0 = arith.constant 3 : i32
      {chain(2, "d")}
      cf.br ^end(%d2 : i32)
    ^next:
      cf.cond_br %c, ^end(%loop : i32), ^end(%called : i32)
    ^end(%e0: i32):
      {chain(size, "e")}
      return %e{size} : i32
    }}""")


def values_of(module):
    ops = [op.operation for op in walk(module)]
    blocks = [block for op in ops for region in op.regions for block in region]
    values = [value for op in ops for value in op.results] + [a for block in blocks for a in block.arguments]
    return ops, blocks, values


def answers(module, odd):
    ops, blocks, values = values_of(module)
    place = {each: index for things in (ops, values) for index, each in enumerate(things)}
    functions = [op for op in ops if op.name == "func.func"]
    exact = [
        [sorted(place[value] for value in live(block)) for block in blocks[1:]]
        for live in (analysis.live_in, analysis.live_out)
    ]
    exact.append([analysis.is_dead_after(value, op) for op in ops for value in op.operands])
    for ask in analysis.callers, analysis.callees, analysis.symbol_uses:
        exact.append([sorted(place[op] for op in ask(function)) for function in functions])
    ranges = [analysis.integer_range(value, interprocedural=True) for value in values]
    return exact, ranges, [odd[value] for value in values]


def change(module, rewriter, choose):
    ops = values_of(module)[0]
    op = choose([op for op in ops if op.name in ("arith.addi", "arith.muli")]).opview
    with rewriter.insert_before(op):
        match choose(range(5)):
            case 0:
                rewriter.replace_op(op, arith.muli(op.lhs, op.rhs))
            case 1:
                op.operands[1] = arith.constant(op.result.type, choose(range(1, 6)))
            case 2:
                rewriter.replace_op(op, func.CallOp([op.result.type], choose(["g", "unused"]), [op.lhs]))
            case 3:
                rewriter.replace_op(op, [op.rhs])
            case _:
                branch = next(op for op in ops if op.name == "cf.cond_br")
                branch.operands[0] = branch.block.arguments[0]


@pytest.mark.parametrize("seed", range(3))
def test_answers_after_random_changes_cover_those_of_a_new_analysis(seed):
    module, odd, choose, seen = program(6), Odd(), random.Random(seed).choice, []

    @lathe.pattern("func.func")
    def churn(op, rewriter):
        for _ in range(12 * (op.sym_name.value == "f")):
            change(module, rewriter, choose)
            seen.append((str(module), answers(module, odd)))
        if len(seen) == 12:
            raise StopIteration

    answers(module, odd)
    with pytest.raises(StopIteration):
        lathe.apply_patterns_greedily(module, [churn], KEEP_ALL)
    for text, (exact, ranges, states) in seen:
        new_exact, new_ranges, new_states = answers(ir.Module.parse(text), Odd())
        assert exact == new_exact
        assert all((state or set()) >= (new or set()) for state, new in zip(states, new_states, strict=True))
        for kept, new, state in zip(ranges, new_ranges, new_states, strict=True):
            # A range in a loop depends on when the solver widens it.
            assert state is None or new.smin != new.smax or kept.smin <= new.smin <= kept.smax


KEEP_ALL = lathe.GreedyConfig(
    enable_folding=False,
    enable_constant_cse=False,
    region_simplification_level="disabled",
    use_top_down_traversal=True,
)


def convert_sums(module, patterns):
    target = lathe.ConversionTarget()
    target.add_illegal_op(arith.AddIOp)
    target.add_legal_op(arith.MulIOp, arith.ConstantOp)
    lathe.apply_partial_conversion(module, target, patterns)


def early_exits(size):
    step = "%v{1} = arith.addi %v{0}, %v0 : i32  cf.cond_br %c, ^exit(%v{1} : i32), ^b{0}\n^b{0}:"
    return ir.Module.parse(f"""func.func @f(%v0: i32, %c: i1) -> i32 {{
      {" ".join(step.format(i, i + 1) for i in range(3 * size))}
      return %v0 : i32
    ^exit(%r: i32):
      return %r : i32 }}""")


@pytest.mark.parametrize("make", [program, early_exits])
@pytest.mark.parametrize(
    "driver", [lathe.walk_and_apply_patterns, lathe.apply_patterns_greedily, convert_sums]
)
def test_the_work_is_linear_through_loops_branches_and_calls(driver, make):
    def work(size):
        odd = Odd()

        def multiply(op, operands, rewriter):
            odd[op.lhs]
            rewriter.replace_op(op, arith.muli(operands.lhs, operands.rhs))

        if driver is convert_sums:
            driver(make(size), [lathe.conversion_pattern(arith.AddIOp)(multiply)])
        else:
            driver(make(size), [lathe.pattern(arith.AddIOp)(lambda op, rewriter: multiply(op, op, rewriter))])
        return odd.visits + odd.joins

    assert work(100) <= 15 * work(10)


@pytest.mark.parametrize("rolls_back", [False, True])
def test_answers_in_a_conversion_are_those_of_a_new_analysis(rolls_back):
    module, odd, seen = ir.Module.parse(SUMS), Odd(), []

    @lathe.conversion_pattern(arith.AddIOp, benefit=2)
    def make_illegal_op(op, adaptor, rewriter):
        if rolls_back:
            rewriter.replace_op(op, arith.subi(adaptor.lhs, adaptor.rhs))
            seen.append((str(module), answers(module, odd)))

    @lathe.conversion_pattern(arith.AddIOp)
    def multiply(op, adaptor, rewriter):
        seen.append((str(module), answers(module, odd)))
        rewriter.replace_op(op, arith.muli(adaptor.lhs, arith.constant(op.result.type, 3)))

    convert_sums(module, [make_illegal_op, multiply])
    seen.append((str(module), answers(module, odd)))
    assert len(seen) == (9 if rolls_back else 5)
    for text, kept in seen:
        assert kept == answers(ir.Module.parse(text), Odd())


SUMS = f"""func.func @f(%a: i32) -> i32 {{
  %two = arith.constant 2 : i32
  %v0 = arith.andi %a, %two : i32
  cf.br ^next
^next:
  {chain(4)}
  return %v4 : i32 }}"""


def test_a_range_is_found_again_behind_a_float():
    sums = "\n".join(f"%v{i + 1} = arith.addf %v{i}, %v0 : f32" for i in range(100))
    module = ir.Module.parse(f"""func.func @f(%a: f32) {{
      cf.br ^next(%a : f32)
    ^next(%v0: f32):
      {sums}
      %less = arith.cmpf olt, %v100, %v0 : f32
      %wide = arith.extui %less : i1 to i32
      return }}""")
    wide = find(module, "arith.extui").result

    @lathe.pattern("cf.br")
    def negate(op, rewriter):
        for _ in range(20):
            with rewriter.modify_in_place(op):
                op.operands[0] = arith.negf(op.operands[0])
            assert analysis.integer_range(wide).umax == 1

    assert lathe.walk_and_apply_patterns(module, [negate]).changed


def test_a_name_is_found_as_soon_as_it_is_defined_and_no_longer():
    module = program(1)

    @lathe.pattern("func.call")
    def declare(op, rewriter):
        assert analysis.lookup_symbol(op, "new") is None
        with rewriter.insert_at_start(module.body):
            new = func.FuncOp("new", ([], []), visibility="private")
        assert analysis.lookup_symbol(op, "new") == new
        new.attributes["sym_name"] = ir.StringAttr.get("newer")
        assert [analysis.lookup_symbol(op, name) for name in ("new", "newer")] == [None, new]
        rewriter.replace_op(op, list(op.operands))

    assert lathe.apply_patterns_greedily(module, [declare]).stats["declare"].applied == 1
    analysis.lookup_symbol(module, "newer").erase()
    assert analysis.lookup_symbol(module, "newer") is None
