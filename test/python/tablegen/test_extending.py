"""Adding in Python what a file leaves to C++."""

from collections.abc import Sequence

import pytest
from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe


@pytest.fixture
def Shop(copied):
    return lathe.load_tablegen(copied / "shop/ShopOps.td", [copied])


@pytest.fixture
def Goods(copied):
    return lathe.load_tablegen(copied / "goods/GoodsTypes.td", [copied])


def lacks(dialect, subject):
    return [each.piece for each in lathe.opaque_pieces(dialect) if each.subject == subject]


def test_an_op_gets_its_syntax_once_it_has_all_that_it_needs(Shop):
    @lathe.extend(Shop.Operation)
    class Directives:
        @staticmethod
        def parse_fraction(parser):
            parser.expect("/")
            return parser.parse_integer().bit_length() - 1

        def print_fraction(self, printer, times):
            printer.write("/ ", 1 << times)

    assert "its syntax (the type of 'half' cannot be deduced: add type($half))" in lacks(Shop, "shop.halve")

    @lathe.extend(Shop.HalveOp)
    class Halve:
        @staticmethod
        def infer_return_types(whole):
            return whole

        def evaluate(self, whole):
            return whole >> self.times

    assert lacks(Shop, "shop.halve") == []
    with ir.Context():
        Shop.load()
        module = ir.Module.parse(
            "func.func @f(%x: i8) -> i8 {\n%0 = shop.halve %x / 4 : i8\nreturn %0 : i8\n}"
        )
        assert "shop.halve %arg0 / 4 : i8" in str(module)
        assert lathe.jit(module).call("f", 20) == 5


def test_verifiers_folders_and_traits(Shop):
    @lathe.extend(Shop.AddOp)
    class Add:
        def verify_invariants(self):
            return "cannot add bits" if str(self.sum.type) == "i1" else None

        def fold(self, adaptor):
            return self.lhs if adaptor.rhs is not None and not adaptor.rhs.value else None

    @lathe.extend(Shop.MaybeOp, traits=[lathe.NoMemoryEffect])
    class Maybe: ...

    assert lacks(Shop, "shop.add") == lacks(Shop, "shop.maybe") == []
    source = """func.func @f(%x: i8) -> i8 {
      %zero = arith.constant 0 : i8
      %0 = shop.add %zero, %x : i8
      %1 = "shop.maybe"() : () -> i32
      return %0 : i8
    }"""
    with ir.Context():
        Shop.load()
        module = ir.Module.parse(source)
        PassManager.parse("builtin.module(canonicalize)").run(module.operation)
        assert "shop." not in str(module)
        with pytest.raises(ir.MLIRError, match="cannot add bits"):
            ir.Module.parse(source.replace("i8", "i1"))


BOUNDED = """func.func @f(%x: i8) -> i1 {
  %limit = arith.constant 100 : i8
  %half = "shop.halve"(%x) <{times = 1}> : (i8) -> i8
  %fits = arith.cmpi slt, %half, %limit : i8
  return %fits : i1
}"""


@pytest.mark.parametrize("way", ["trait", "attach"])
def test_an_imported_op_is_given_an_interface(Shop, way):
    def infer_result_ranges(op, ranges):
        return [(ranges[0].smin >> op.times, ranges[0].smax >> op.times)]

    if way == "trait":
        pieces = type("Pieces", (), {"infer_result_ranges": infer_result_ranges})
        lathe.extend(Shop.HalveOp, traits=[lathe.InferIntRangeInterface])(pieces)
    else:
        members = {"infer_result_ranges": staticmethod(infer_result_ranges)}
        type("Model", (lathe.InferIntRangeInterface,), members).attach(Shop.HalveOp)
    with ir.Context():
        Shop.load()
        module = ir.Module.parse(BOUNDED)
        PassManager.parse("builtin.module(int-range-optimizations)").run(module.operation)
        assert "return %true" in str(module)


def test_an_imported_op_is_given_its_effects(Shop):
    assert "its effects" in lacks(Shop, "shop.maybe")

    @lathe.extend(Shop.MaybeOp)
    class Maybe:
        def get_effects(self):
            return []

    assert lacks(Shop, "shop.maybe") == []
    with ir.Context():
        Shop.load()
        module = ir.Module.parse('%0 = "shop.maybe"() : () -> i32')
        PassManager.parse("builtin.module(cse)").run(module.operation)
        assert "shop." not in str(module)


def test_a_verifier_of_types_makes_up_for_that_of_cpp(Shop):
    @lathe.extend(Shop.AddOp)
    class Add:
        @staticmethod
        def verify_types(sum):
            return "cannot add bits" if sum.width == 1 else None

    assert lacks(Shop, "shop.add") == ["its folder"]
    with ir.Context():
        Shop.load()
        with pytest.raises(ir.MLIRError, match="cannot add bits"):
            ir.Module.parse("%0 = arith.constant true\n%1 = shop.add %0, %0 : i1")


def test_opaque_types_and_attributes_get_their_parameters(Goods):
    @lathe.extend(Goods.RecipeAttr, assembly_format="`<` list($formula) `>`")
    class Recipe:
        formula: Sequence[int]

    @lathe.extend(Goods.BlendType, assembly_format="`<` struct(params) `>`")
    class Blend: ...

    with ir.Context():
        Goods.load()
        assert ir.Attribute.parse('#goods.label<brandName = "a", recipe = <1, 2>>').recipe.formula == [1, 2]
        assert ir.Type.parse("memref<!goods.blend<parts = 3>>").element_type == Goods.BlendType.get(3)


def test_a_slip_is_refused_and_leaves_the_class_as_it_was(Shop):
    before = lathe.opaque_pieces(Shop)
    slips = {
        "Name it verify_invariants": {"verify_invariant": lambda self: None},
        r"needs print_fraction\(self, printer, times\)": {
            "parse_fraction": staticmethod(lambda parser: 1),
            "infer_return_types": staticmethod(lambda whole: whole),
        },
        "Did you mean 'times'": {"__annotations__": {"time": int}},
    }
    for message, members in slips.items():
        with pytest.raises(lathe.UsageError, match=f"extending Shop.HalveOp: .*{message}"):
            lathe.extend(Shop.HalveOp)(type("Pieces", (), members))
    assert lathe.opaque_pieces(Shop) == before
    assert not hasattr(Shop.HalveOp, "parse_fraction")

    with pytest.raises(lathe.UsageError, match="takes classes from load_tablegen"):
        lathe.extend(int)

    class ByHandOp(Shop.Operation, name="by_hand"): ...

    with pytest.raises(lathe.UsageError, match="ByHandOp was written in Python"):
        lathe.extend(ByHandOp)
    with ir.Context():
        Shop.load()
        with pytest.raises(lathe.UsageError, match="extend it before you load it"):
            lathe.extend(Shop.AddOp)(type("Pieces", (), {"fold": lambda self, adaptor: None}))
