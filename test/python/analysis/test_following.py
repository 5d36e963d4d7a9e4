"""In a pattern, analyses follow the changes: their answers stay sound, and their work linear."""

import random

import pytest
from mlir import ir
from mlir.dialects import arith, func

import mlir_lathe as lathe
from mlir_lathe import analysis
from rewriting import walk

pytestmark = pytest.mark.usefixtures("context")


class Odd(analysis.SparseForwardAnalysis):
    """The remainders modulo 2 that a value may have."""

    visits = 0

    def entry_state(self, value):
        return frozenset([0, 1])

    def join(self, known, incoming):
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


@pytest.mark.parametrize("driver", [lathe.walk_and_apply_patterns, lathe.apply_patterns_greedily])
def test_the_work_is_linear_through_loops_branches_and_calls(driver):
    def visits(size):
        odd = Odd()

        @lathe.pattern(arith.AddIOp)
        def multiply(op, rewriter):
            odd[op.lhs]
            rewriter.replace_op(op, arith.muli(op.lhs, op.rhs))

        driver(program(size), [multiply])
        return odd.visits

    assert visits(100) <= 15 * visits(10)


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
