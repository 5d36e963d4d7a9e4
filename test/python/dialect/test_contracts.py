"""MLIR's passes rely on more than an interface's methods say. Each rule is kept, or the class refused."""

from collections.abc import Sequence
from typing import Annotated

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result


@pytest.fixture
def D(D):
    class Use(D.Operation, name="use"):
        values: Sequence[Operand]

    class Yield(D.Operation, name="yield", traits=[lathe.Pure, lathe.Terminator, lathe.ReturnLike]):
        values: Sequence[Operand]

    class Call(D.Operation, name="call", traits=[lathe.CallOpInterface]):
        callee: ir.FlatSymbolRefAttr
        inputs: Sequence[Operand]
        outputs: Sequence[Result]

    return D


def test_each_successor_needs_operands_of_its_own(D, refused):
    traits = [lathe.Terminator, lathe.BranchOpInterface(yes="values")]
    with refused("add 'no_values: Sequence[Operand]', and say no=\"no_values\""):

        class Branch(D.Operation, name="branch", traits=traits):
            values: Sequence[Operand]
            yes: ir.Block
            no: ir.Block

    with refused("'cases' must be exactly one block"):

        class Switch(D.Operation, name="switch", traits=traits):
            values: Sequence[Operand]
            yes: ir.Block
            cases: Sequence[ir.Block]

    each = lathe.BranchOpInterface(yes="left", no="right")
    with refused("'left' needs a size of its own"):

        class Even(D.Operation, name="even", traits=[lathe.Terminator, lathe.SameVariadicOperandSize, each]):
            left: Sequence[Operand]
            right: Sequence[Operand]
            yes: ir.Block
            no: ir.Block


USE = '"d.use"(%a) : (i32) -> ()\n'
YIELD = '"d.yield"() : () -> ()'


@pytest.mark.parametrize(
    ("traits", "body", "is_inlined"),
    [
        ([], USE + YIELD, True),
        ([lathe.NoTerminator, lathe.SingleBlock], USE, False),
        ([], USE + "ub.unreachable", False),
        ([], f"cf.br ^next\n^next: {USE} ub.unreachable", False),
        (
            [lathe.HasOnlyGraphRegion],
            f'"d.use"(%b) : (i32) -> ()\n%b = arith.muli %a, %a : i32\n{YIELD}',
            False,
        ),
    ],
)
def test_a_callee_is_inlined_only_if_that_is_valid(D, run_passes, traits, body, is_inlined):
    class Func(
        D.Operation, name="func", traits=[lathe.FunctionOpInterface, lathe.IsolatedFromAbove, *traits]
    ):
        sym_name: str
        function_type: Annotated[ir.TypeAttr, ir.FunctionType]
        body: ir.Region

    D.load()
    source = f"""d.func private @g(%a: i32) {{ {body} }}
    func.func @f(%a: i32) {{
      "d.call"(%a) {{callee = @g}} : (i32) -> ()
      return
    }}"""
    assert ("d.call" not in str(run_passes(source, "inline{default-pipeline=}"))) == is_inlined


@pytest.mark.parametrize("is_isolated", [False, True])
def test_nothing_is_hoisted_out_of_an_isolated_loop(D, run_passes, op_names, is_isolated):
    traits = [lathe.LoopLikeOpInterface, *[lathe.IsolatedFromAbove] * is_isolated]

    class Loop(D.Operation, name="loop", traits=traits):
        body: ir.Region

    D.load()
    source = f'"d.loop"() ({{ %a = arith.constant 1 : i32\n{USE}{YIELD} }}) : () -> ()'
    first = op_names(run_passes(source, "loop-invariant-code-motion"))[0]
    assert first == ("d.loop" if is_isolated else "arith.constant")


def test_an_op_that_needs_its_parent_stays_in_the_loop(D, run_passes, op_names):
    class Loop(D.Operation, name="loop", traits=[lathe.LoopLikeOpInterface]):
        body: ir.Region

    class Round(D.Operation, name="round", traits=[lathe.Pure, lathe.HasParent(Loop)]):
        number: Result

    D.load()
    source = f'"d.loop"() ({{ %a = "d.round"() : () -> i32\n{USE}{YIELD} }}) : () -> ()'
    assert op_names(run_passes(source, "loop-invariant-code-motion"))[0] == "d.loop"


def test_a_callable_value_is_not_inlined_wrongly_by_another_dialects_call(D, run_passes, refused):
    class Lambda(D.Operation, traits=[lathe.CallableOpInterface(type="function")]):
        function: Result[ir.FunctionType]
        body: ir.Region

    with refused("a callable that is a value needs a terminator"):

        class Open(Lambda, name="open", traits=[lathe.NoTerminator]): ...

    class Graph(Lambda, name="graph", traits=[lathe.HasOnlyGraphRegion]): ...

    D.load()
    source = f"""func.func @f() {{
      %f = "d.graph"() ({{ {USE} %a = arith.constant 1 : i32\n{YIELD} }}) : () -> (() -> ())
      func.call_indirect %f() : () -> ()
      return
    }}"""
    assert "call_indirect" in str(run_passes(source, "inline{default-pipeline=}"))


@pytest.mark.parametrize("returned", ["()", "index"])
def test_a_loop_need_not_return_what_it_carries(D, run_passes, op_names, returned):
    class Loop(D.Operation, name="loop", traits=[lathe.LoopLikeOpInterface(inits="inits")]):
        inits: Sequence[Operand]
        count: Result | None
        body: ir.Region

    D.load()
    source = f"""func.func @f(%a: i32) {{
      "d.loop"(%a) ({{ ^body(%x: i32):
        %b = arith.muli %a, %a : i32
        "d.yield"(%b) : (i32) -> ()
      }}) : (i32) -> {returned}
      return
    }}"""
    assert op_names(run_passes(source, "loop-invariant-code-motion"))[0] == "arith.muli"


@pytest.mark.parametrize("is_attached", [False, True])
@pytest.mark.parametrize("effects", [lathe.Pure, lathe.RecursiveMemoryEffects])
def test_an_op_in_destination_style_writes_its_memref(D, run_passes, effects, is_attached):
    style = lathe.DestinationStyleOpInterface("into")

    class Copy(D.Operation, name="copy", traits=[effects] if is_attached else [effects, style]):
        source: Operand
        into: Operand
        result: Result | None

    D.load()
    if is_attached:
        style.attach("d.copy")
    source = """func.func @f(%a: memref<4xi8>, %b: memref<4xi8>, %t: tensor<4xi8>) {
      "d.copy"(%a, %b) : (memref<4xi8>, memref<4xi8>) -> ()
      %dead = "d.copy"(%t, %t) : (tensor<4xi8>, tensor<4xi8>) -> tensor<4xi8>
      return
    }"""
    module = run_passes(source, "canonicalize")
    copy, _ = module.body.operations[0].regions[0].blocks[0]
    effects = [(effect.kind, effect.value) for effect in lathe.analysis.effects(copy)]
    assert effects == [("read", copy.source), ("read", copy.into), ("write", copy.into)]
    assert not lathe.analysis.is_speculatable(copy)
