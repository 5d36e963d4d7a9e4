"""Effects that depend on the op, views, and ranges."""

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result, analysis


def ops_of(module):
    return list(module.body.operations[0].regions[0].blocks[0])


def test_effects_depend_on_the_op(D, run_passes, refused):
    class Peek(D.Operation, name="peek"):
        buffer: Operand
        clears: ir.UnitAttr | None
        wrong: ir.UnitAttr | None

        def get_effects(self):
            if self.wrong:
                return [lathe.MemRead("bufer")]
            return [lathe.MemRead("buffer"), *[lathe.MemWrite(self.buffer)] * self.clears]

    D.load()
    source = """func.func @f(%m: memref<i8>) {
      "d.peek"(%m) : (memref<i8>) -> ()
      "d.peek"(%m) {clears} : (memref<i8>) -> ()
      return
    }"""
    module = run_passes(source, "canonicalize")
    kept, _ = ops_of(module)
    assert analysis.effects(kept) == [analysis.Effect(kind, kept.buffer) for kind in ("read", "write")]
    module = ir.Module.parse(source.replace("clears", "wrong"))
    with refused("'bufer' is no operand or result of 'd.peek'"):
        lathe.canonicalize(module)


def test_a_view_is_the_memory_of_its_source(D):
    class Flip(D.Operation, name="flip", traits=[lathe.Pure, lathe.ViewLikeOpInterface("source")]):
        axis: Operand
        source: Operand
        view: Result

    D.load()
    module = ir.Module.parse("""func.func @f(%i: index) {
      %a = memref.alloc() : memref<4xi8>
      %b = memref.alloc() : memref<4xi8>
      %v = "d.flip"(%i, %a) : (index, memref<4xi8>) -> memref<4xi8>
      return
    }""")
    a, b, view = (op.results[0] for op in ops_of(module)[:3])
    assert (analysis.may_alias(view, a), analysis.may_alias(view, b)) == (True, False)


@pytest.mark.parametrize(
    ("type", "added", "expected"),
    [
        ("i8", 5, (5, 20, 5, 20)),
        ("i8", -5, (-5, 10, 0, 255)),
        ("i8", 120, (-128, 127, 120, 135)),
        ("i128", 2**100, (2**100, 2**100 + 15) * 2),
    ],
)
def test_ranges_flow_through_an_op(D, type, added, expected):
    class Add(D.Operation, name="add", traits=[lathe.Pure, lathe.InferIntRangeInterface]):
        input: Operand
        other: Operand
        sum: Result
        rest: Result

        def infer_result_ranges(self, ranges):
            assert ranges[1] is None
            return [(ranges[0].smin + added, ranges[0].smax + added), None]

    D.load()
    module = ir.Module.parse(f"""func.func @f(%a: {type}, %x: f32) {{
      %mask = arith.constant 15 : {type}
      %low = arith.andi %a, %mask : {type}
      %sum, %rest = "d.add"(%low, %x) : ({type}, f32) -> ({type}, i8)
      return
    }}""")
    add = ops_of(module)[2]
    assert analysis.integer_range(add.sum) == analysis.IntegerRange(*expected)
    assert analysis.integer_range(add.rest) == analysis.IntegerRange(-128, 127, 0, 255)


def test_an_interface_comes_with_a_dialect(D):
    lathe.DestinationStyleOpInterface(0).attach("math.absf", D)
    with ir.Context(), ir.Location.unknown():
        op = ir.Operation.create("math.absf")
        assert not analysis.has_trait(op, lathe.DestinationStyleOpInterface)
        D.load()
        assert analysis.has_trait(op, lathe.DestinationStyleOpInterface)
