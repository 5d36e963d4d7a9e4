"""The user's own interfaces, and classes with several bases."""

import abc
from typing import Generic, TypeVar

import pytest
from mlir import ir
from mlir.dialects import index

import mlir_lathe as lathe
from mlir_lathe import Operand, Result
from mlir_lathe.dialect.mixins import implementing_ops, is_op_mixin
from mlir_lathe.dialect.traits import has_trait


class Costly(lathe.Interface, traits=[lathe.Pure]):
    weight: int = 1

    @abc.abstractmethod
    def cost(self): ...

    def verify_invariants(self):
        return None if self.cost() >= 0 else "has a negative cost"


class Named:
    def describe(self):
        return f"<{type(self).__name__}>"


@pytest.fixture
def Work(D):
    class Unary(D.Operation):
        x: Operand[ir.IndexType]

    class Valued(D.Operation):
        result: Result[ir.IndexType]

    class Work(
        Named, Unary, Valued, Costly, Generic[TypeVar("T")], name="work", assembly_format="$x attr-dict"
    ):
        def cost(self):
            return 3 * self.weight

        def verify_invariants(self):
            return None if self.weight < 100 else "is too heavy"

    class Other(Costly, Valued, name="other", assembly_format="attr-dict"):
        def cost(self):
            return 0

    class Free(Unary, name="free", assembly_format="$x attr-dict"): ...

    D.load()
    return Work


SOURCE = "%0 = d.other\n%1 = d.work %0 {weight = 2}\nd.free %0"


def test_an_op_has_the_fields_traits_and_methods_of_all_its_bases(Work, run_passes, op_names):
    module = ir.Module.parse(SOURCE)
    other, work, free = module.body.operations
    assert (work.cost(), work.describe(), work.x) == (6, "<Work>", other.result)
    assert [isinstance(op, Costly) for op in (other, work, free)] == [True, True, False]
    assert [has_trait(op.operation, Costly) for op in (other, work, free)] == [True, True, False]
    assert Work(other, weight=5).cost() == 15
    assert op_names(run_passes(SOURCE, "cse")) == ["d.other", "d.free"]


@pytest.mark.usefixtures("Work")
@pytest.mark.parametrize(("weight", "message"), [(-1, "has a negative cost"), (100, "is too heavy")])
def test_each_verifier_runs(invalid, weight, message):
    with invalid(message):
        ir.Module.parse(SOURCE.replace("= 2", f"= {weight}"))


def test_the_ops_of_an_interface(Work, context):
    assert implementing_ops(Costly, context) == ["d.other", "d.work"]
    assert implementing_ops(Named, context) == ["d.work"]
    assert implementing_ops(Costly, ir.Context()) == []
    assert [is_op_mixin(each) for each in (Costly, Named, Work, ir.OpView, int, "d.work")] == [True] * 2 + [
        False
    ] * 4


def test_an_interface_is_the_root_of_a_conversion_pattern(D, Work, op_names):
    @lathe.conversion_pattern(Costly)
    def to_cost(op, adaptor, rewriter):
        rewriter.replace_op(op, index.constant(op.cost()))

    target = lathe.ConversionTarget()
    target.mark_unknown_op_dynamically_legal(lambda op: not isinstance(op, Costly))
    patterns = lathe.PatternSet([to_cost])
    module = ir.Module.parse(SOURCE)
    lathe.apply_full_conversion(module, target, patterns)
    assert op_names(module) == ["index.constant", "index.constant", "d.free"]

    class Later(Work, name="later"): ...

    D.load()
    module = ir.Module.parse(SOURCE.replace("d.work", "d.later"))
    lathe.apply_full_conversion(module, target, patterns)
    assert "index.constant 6" in str(module)


def test_types_and_attributes_have_interfaces_that_constrain_fields(D, invalid):
    class Sized(lathe.Interface):
        bits: int

        def verify_invariants(self):
            return None if self.bits else "has no bits"

    class Word(D.Type, Sized, Named, name="word"): ...

    class Width(Sized, D.Attribute, name="width"): ...

    class Box(D.Type, name="box"):
        content: Sized

    class Take(D.Operation, name="take"):
        width: Sized
        result: Result[Sized]

    D.load()
    assert isinstance(ir.Type.parse("!d.word<8>"), Sized)
    assert [Box.get(each.get(8)).content.bits for each in (Word, Width)] == [8, 8]
    assert Take(Word.get(8), Width.get(4)).verify()
    with invalid("has no bits"):
        ir.Attribute.parse("#d.width<0>")
    with invalid("must be Sized, but got 'i8'"):
        ir.Module.parse('"d.take"() {width = #d.width<1>} : () -> i8')


def test_slips(D, refused):
    with refused("Lazy: Costly requires cost(): define it"):

        class Lazy(D.Operation, Costly, name="lazy"): ...

    with refused("Costly is an interface of your own: list it among the bases"):

        class Listed(D.Operation, name="listed", traits=[Costly]): ...

    with refused("Pure is not for types"):

        class Priced(D.Type, Costly, name="priced"):
            def cost(self): ...


def test_upstreams_classes_keep_to_one_base():
    with pytest.raises(RuntimeError, match="invalid number of bases"):

        class Mixed(ir.OpView, Named): ...


@pytest.mark.parametrize(
    ("name", "method", "hook"),
    [
        ("verify_invariant", lambda self: None, "verify_invariants"),
        ("verifyRegions", lambda self: None, "verify_regions"),
        ("folder", lambda self, adaptor: None, "fold"),
        ("infer_result_types", staticmethod(lambda: None), "infer_return_types"),
        ("get_canonicalisation_patterns", staticmethod(lambda: []), "get_canonicalization_patterns"),
        ("print", lambda self, printer: None, "print_assembly"),
        ("parse", staticmethod(lambda parser: None), "parse_assembly"),
    ],
)
def test_a_misspelt_hook_is_refused(D, refused, name, method, hook):
    with refused(f"MLIR would never call {name}(). Name it {hook}()"):
        type(D.Operation)("Op", (D.Operation,), {name: method}, name="op")


def test_a_method_that_only_resembles_a_hook_is_not(D):
    class Op(D.Operation, name="op"):
        def hold(self, value): ...
        def print(self, file=None): ...
        def _verify_region(self): ...
        def verify_region(self): ...

        def verify_invariants(self):
            return self.verify_region()

    D.load()
    assert Op().verify()
