"""MLIR's interfaces, beyond what the twins use."""

from collections.abc import Sequence
from typing import Annotated, Literal

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result
from mlir_lathe.dialect.traits import has_trait

RETURN = [lathe.Pure, lathe.Terminator, lathe.ReturnLike]
OPERANDS = "attr-dict ($operands^ `:` type($operands))?"


def define_toy(**hooks):
    """Functions on tensors of any shape, whose calls need casts to be inlined."""
    Toy = type(
        "Toy", (lathe.Dialect,), {name: staticmethod(hook) for name, hook in hooks.items()}, name="toy"
    )

    class Func(
        Toy.Operation,
        name="func",
        traits=[lathe.FunctionOpInterface(exact_types=False), lathe.IsolatedFromAbove],
    ):
        sym_name: str
        function_type: Annotated[ir.TypeAttr, ir.FunctionType]
        body: ir.Region

    class Call(
        Toy.Operation,
        name="call",
        traits=[lathe.CallOpInterface(exact_types=False)],
        assembly_format="$callee `(` $inputs `)` attr-dict `:` functional-type($inputs, results)",
    ):
        callee: ir.FlatSymbolRefAttr
        inputs: Sequence[Operand]
        output: Result

    class Return(Toy.Operation, name="return", traits=RETURN, assembly_format=OPERANDS):
        operands: Sequence[Operand]

    class Cast(
        Toy.Operation,
        name="cast",
        traits=[lathe.Pure, lathe.CastOpInterface],
        assembly_format="$input attr-dict `:` type($input) `to` type($output)",
    ):
        input: Operand[ir.ShapedType]
        output: Result[ir.ShapedType]

        @staticmethod
        def are_cast_compatible(inputs, outputs):
            return inputs[0].element_type == outputs[0].element_type

    Toy.load()
    return Cast


TOY = """
toy.func private @same(%a: tensor<*xf64>) -> tensor<*xf64> {
  %0 = toy.cast %a : tensor<*xf64> to tensor<*xf64>
  toy.return %0 : tensor<*xf64>
}
toy.func @main(%x: tensor<2xf64>) -> tensor<*xf64> {
  %0 = toy.call @same(%x) : (tensor<2xf64>) -> tensor<*xf64>
  toy.return %0 : tensor<*xf64>
}
"""


def build_cast(value, type):
    return ir.Operation.create("toy.cast", [type], [value])


def test_inlining_casts_the_arguments_and_folds_a_needless_cast(context, run_passes, op_names):
    define_toy(materialize_call_conversion=build_cast)
    module = run_passes(TOY, "inline")
    assert op_names(module) == ["toy.func", "toy.cast", "toy.return"]
    assert "toy.cast %arg0 : tensor<2xf64> to tensor<*xf64>" in str(module)


@pytest.mark.parametrize(
    "hooks",
    [
        {"materialize_call_conversion": lambda value, type: None},
        {"is_legal_to_inline_call": lambda call, callable: callable.sym_name != "same"},
        {"is_legal_to_inline_op": lambda op, destination: op.name != "toy.cast"},
        {"is_legal_to_inline_region": lambda destination, source: destination.owner.sym_name != "main"},
    ],
)
def test_a_hook_forbids_inlining(context, run_passes, hooks):
    define_toy(**{"materialize_call_conversion": build_cast} | hooks)
    assert "toy.call" in str(run_passes(TOY, "inline{default-pipeline=}"))


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (lambda value, type: build_cast(value, value.type), "a new op that takes just that value"),
        (lambda value, type: value, "must return an op or None"),
    ],
)
def test_a_wrong_call_conversion(context, run_passes, invalid, hook, message):
    define_toy(materialize_call_conversion=hook)
    with invalid(message):
        run_passes(TOY, "inline")


def test_inexact_types_must_still_be_as_many(context, invalid):
    define_toy()
    with invalid("but its callee takes ('tensor<*xf64>')"):
        ir.Module.parse(TOY.replace("(%x) : (tensor<2xf64>)", "() : ()"))
    with invalid("type 'tensor<*xf64>' and result type 'tensor<*xf32>' are cast incompatible"):
        ir.Module.parse(
            "toy.func @f(%a: tensor<*xf64>) { toy.cast %a : tensor<*xf64> to tensor<*xf32>\ntoy.return }"
        )


def test_upstreams_conversion_of_signatures_knows_the_function(context):
    define_toy()
    module = ir.Module.parse("toy.func @f(%a: f16) -> f16 { toy.return %a : f16 }")
    converter = lathe.TypeConverter()
    converter.add_conversion(lambda type: ir.F32Type.get())
    target = lathe.ConversionTarget()
    target.add_dynamically_legal_op(
        "toy.func", lambda op: converter.is_signature_legal(op.function_type.value)
    )
    target.add_dynamically_legal_op("toy.return", converter.is_legal)

    @lathe.conversion_pattern("toy.return", converter)
    def convert_return(op, adaptor, rewriter):
        rewriter.replace_op(op, type(op)(adaptor.operands))

    signatures = lathe.conversion_patterns("function-types", type_converter=converter)
    lathe.apply_partial_conversion(module, target, [signatures, convert_return])
    assert "toy.func @f(%arg0: f32) -> f32" in str(module)


def test_a_lambda_is_inlined_into_an_indirect_call(D, run_passes, op_names, invalid):
    class Lambda(
        D.Operation,
        name="lambda",
        traits=[lathe.Pure, lathe.IsolatedFromAbove, lathe.CallableOpInterface(type="function")],
        assembly_format="`(` arguments($body) `)` $body attr-dict `:` type($function)",
    ):
        function: Result[ir.FunctionType]
        body: ir.Region

    class Apply(D.Operation, name="apply", traits=[lathe.CallOpInterface("function")]):
        function: Operand[ir.FunctionType]
        inputs: Sequence[Operand]
        outputs: Sequence[Result]

    class Return(D.Operation, name="return", traits=RETURN, assembly_format=OPERANDS):
        operands: Sequence[Operand]

    D.load()
    source = """func.func @f(%x: i8) -> i8 {
      %f = d.lambda(%a: i8) { %b = arith.muli %a, %a : i8
                              d.return %b : i8 } : (i8) -> i8
      %y = "d.apply"(%f, %x) : ((i8) -> i8, i8) -> i8
      return %y : i8
    }"""
    assert "d.lambda(%arg1: i8) {\n" in str(ir.Module.parse(source))
    assert op_names(run_passes(source, "inline,cse")) == ["arith.muli"]
    with invalid("has the argument types (), but its callee takes ('i8')"):
        ir.Module.parse(source.replace("(%f, %x) : ((i8) -> i8, i8)", "(%f) : ((i8) -> i8)"))
    with invalid("has the entry block argument types ('i8', 'i1')"):
        ir.Module.parse(source.replace("%a: i8", "%a: i8, %c: i1"))


def test_symbol_users(D, invalid):
    lookups = []

    class Uses(
        D.Operation, name="uses", traits=[lathe.SymbolUserOpInterface("any", globals="memref.global")]
    ):
        any: ir.SymbolRefAttr | None
        globals: Sequence[ir.FlatSymbolRefAttr] = ()
        constant: str | None

        def verify_symbol_uses(self, lookup):
            lookups.append(lookup)
            if self.constant and not ((found := lookup(self.constant)) and found.constant):
                return f"needs the constant '{self.constant}'"

    def parse(attributes):
        return ir.Module.parse(f"""
          module @m {{ module @n {{}} }}
          memref.global @g : memref<i8>
          memref.global constant @c : memref<i8> = dense<1>
          "d.uses"() {{{attributes}}} : () -> ()
        """)

    D.load()
    parse('any = @m::@n, globals = [@g, @c], constant = "c"')
    for attributes, message in [
        ("any = @m::@g", "refers to @m::@g, which is not defined"),
        ("globals = [@g, @m]", "expects @m to be 'memref.global', but it is 'builtin.module'"),
        ('constant = "g"', "needs the constant 'g'"),
        ('constant = "nothing"', "needs the constant 'nothing'"),
    ]:
        with invalid(message):
            parse(attributes)
    with pytest.raises(lathe.UsageError, match="only until the hook"):
        lookups[0]("g")


@pytest.fixture
def control(D):
    class Yield(D.Operation, name="yield", traits=RETURN, assembly_format=OPERANDS):
        operands: Sequence[Operand]

    class Test(
        D.Operation,
        name="test",
        traits=[lathe.Pure, lathe.Terminator, lathe.RegionBranchTerminatorOpInterface(condition="goes_on")],
        assembly_format="$goes_on `[` $values `]` attr-dict `:` type($values)",
    ):
        goes_on: Operand[Literal["i1"]]
        values: Sequence[Operand]

    class While(
        D.Operation,
        name="while",
        traits=[
            lathe.LoopLikeOpInterface(["before", "after"], inits="inits"),
            lathe.RegionBranchOpInterface(
                {"parent": "before", "before": ["after", "parent"], "after": "before"}, inits="inits"
            ),
        ],
        assembly_format="`(` $inits `)` `:` functional-type($inits, results) $before $after attr-dict",
    ):
        inits: Sequence[Operand]
        results: Sequence[Result]
        before: ir.Region
        after: ir.Region

    class Switch(
        D.Operation,
        name="switch",
        traits=[lathe.RegionBranchOpInterface({"parent": "cases", "cases": "parent"})],
        assembly_format="$index `:` type($result) attr-dict-with-keyword `of` $cases",
    ):
        index: Operand[ir.IndexType]
        result: Result
        cases: Sequence[ir.Region]

        def get_entry_successor_regions(self, adaptor):
            return None if adaptor.index is None else self.cases[adaptor.index.value]

    D.load()


WHILE = """func.func @f(%x: i8, %unknown: i1) -> i8 {
  %one = arith.constant 1 : i8
  %false = arith.constant false
  %r = d.while(%one) : (i8) -> i8 {
  ^before(%a: i8):
    d.test CONDITION[%a] : i8
  } {
  ^after(%b: i8):
    %square = arith.muli %x, %x : i8
    d.yield %square : i8
  }
  return %r : i8
}"""


@pytest.mark.usefixtures("control")
@pytest.mark.parametrize(("condition", "is_constant"), [("%false", True), ("%unknown", False)])
def test_a_terminators_condition(run_passes, condition, is_constant):
    assert ("return %c1_i8" in str(run_passes(WHILE.replace("CONDITION", condition), "sccp"))) == is_constant


@pytest.mark.usefixtures("control")
def test_code_leaves_a_loop_of_two_regions(run_passes, op_names):
    module = run_passes(WHILE.replace("CONDITION", "%unknown"), "loop-invariant-code-motion")
    assert op_names(module)[2:4] == ["arith.muli", "d.while"]


@pytest.mark.usefixtures("control")
@pytest.mark.parametrize(("index", "returned"), [("%c0", "%c5_i8"), ("%c1", "%c6_i8"), ("%unknown", "%0")])
def test_a_hook_chooses_the_region(run_passes, index, returned):
    source = f"""func.func @f(%unknown: index) -> i8 {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %five = arith.constant 5 : i8
      %six = arith.constant 6 : i8
      %r = d.switch {index} : i8 of {{ d.yield %five : i8 }}, {{ d.yield %six : i8 }}
      return %r : i8
    }}"""
    assert f"return {returned} " in str(run_passes(source, "sccp"))


@pytest.mark.usefixtures("control")
def test_a_region_must_say_where_control_goes(invalid):
    with invalid("expects region #0 to end with an op that is ReturnLike"):
        ir.Module.parse(
            "%c = index.constant 0\n%i = ub.poison : i8\n%r = d.switch %c : i8 of { llvm.resume %i : i8 }"
        )
    ir.Module.parse("%c = index.constant 0\n%r = d.switch %c : i8 of { ub.unreachable }")


def test_destination_passing_style(D, run_passes, op_names, invalid):
    class Scale(D.Operation, name="scale", traits=[lathe.Pure, lathe.DestinationStyleOpInterface("output")]):
        input: Operand
        output: Operand
        result: Result

    D.load()
    source = """func.func @f(%a: tensor<?xf32>, %b: tensor<?xf32>) -> index {
      %0 = "d.scale"(%a, %b) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      %c0 = arith.constant 0 : index
      %size = tensor.dim %0, %c0 : tensor<?xf32>
      return %size : index
    }"""
    assert "tensor.dim %arg1" in str(run_passes(source, "canonicalize"))
    with invalid("to match type of corresponding result"):
        ir.Module.parse(
            "%a = tensor.empty() : tensor<2xf32>\n"
            '"d.scale"(%a, %a) : (tensor<2xf32>, tensor<2xf32>) -> tensor<?xf32>'
        )


def test_scopes(D, invalid):
    class Plain(D.Operation, name="plain", traits=[lathe.NoTerminator], assembly_format="$body attr-dict"):
        body: ir.Region

    class Scope(Plain, name="scope", traits=[lathe.AffineScope, lathe.AutomaticAllocationScope]): ...

    D.load()
    source = """d.scope {
      %buffer = memref.alloca() : memref<index>
      %size = memref.load %buffer[] : memref<index>
      affine.for %i = 0 to %size {}
    }"""
    ir.Module.parse(source)
    with invalid("AutomaticAllocationScope"):
        ir.Module.parse(source.replace("d.scope", "d.plain"))


def test_has_trait_asks_about_any_op(context, refused):
    define_toy()
    module = ir.Module.parse(TOY + "func.func @g() { return }")
    ours, _, theirs = module.body.operations
    for function in (ours, theirs):
        last = function.regions[0].blocks[0].operations[-1]
        assert [has_trait(op, lathe.FunctionOpInterface) for op in (function, last)] == [True, False]
        for trait in (lathe.Pure, lathe.ReturnLike, lathe.Terminator):
            assert [has_trait(op, trait) for op in (function, last)] == [False, True]
    with refused("cannot be asked whether an op has HasParent"):
        has_trait(ours, lathe.HasParent)


FUNCTION = {"sym_name": str, "function_type": Annotated[ir.TypeAttr, ir.FunctionType], "body": ir.Region}


@pytest.mark.parametrize(
    ("fields", "trait", "message"),
    [
        ({"sym_name": str, "body": ir.Region}, lathe.FunctionOpInterface, "a function needs 'function_type"),
        (
            FUNCTION | {"function_type": ir.TypeAttr},
            lathe.FunctionOpInterface,
            "must be Annotated[ir.TypeAttr",
        ),
        (FUNCTION | {"more": ir.Region}, lathe.FunctionOpInterface, "exactly one region"),
        ({"callee": str, "xs": Sequence[Operand]}, lathe.CallOpInterface, "must be an ir.FlatSymbolRefAttr"),
        ({"callee": ir.SymbolRefAttr, "x": Operand}, lathe.CallOpInterface, "'x' must be a Sequence"),
        ({"x": Operand}, lathe.ReturnLike, "needs the trait Terminator"),
        ({"x": Operand}, lathe.CastOpInterface, "a cast needs a result"),
        ({"a": ir.Region, "b": ir.Region}, lathe.LoopLikeOpInterface, 'say which is meant, as body="..."'),
        ({"a": ir.Region}, lathe.RegionBranchOpInterface, "RegionBranchOpInterface needs arguments"),
        ({"a": ir.Region}, lathe.RegionBranchOpInterface({"parent": "a"}), "say where control goes from 'a'"),
        (
            dict.fromkeys("abc", Operand),
            lathe.DestinationStyleOpInterface("a", "c"),
            "must follow one another",
        ),
        ({}, lathe.MemRefElementTypeInterface, "is not for ops"),
        ({"a": Operand, "b": Sequence[Result]}, lathe.TypesMatchWith("a", "b"), "either both fields are a"),
    ],
)
def test_an_interface_that_does_not_fit(D, refused, fields, trait, message):
    with refused(message):
        type(D.Operation)("Op", (D.Operation,), {"__annotations__": fields}, name="op", traits=[trait])
