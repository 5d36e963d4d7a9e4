"""Hooks that parse and print, and the directives beyond the basic ones."""

from collections.abc import Sequence
from typing import Annotated, Literal

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result


def define(base, fields, body=(), **keywords):
    return type(base)("X", (base,), {"__annotations__": fields, **dict(body)}, name="x", **keywords)


def lines(module):
    return [line.strip() for line in str(module).splitlines()[1:-1]]


SHAPED = {"shape": Sequence[int], "element": ir.Type}
SIZED = {"size": int, "element": ir.Type}
STRUCT = {"a": int, "b": str | None, "c": ir.Type}


@pytest.mark.parametrize(
    ("fields", "format", "texts"),
    [
        (SHAPED, "`<` dimensions($shape, $element) `>`", ["<4x?x0xf32>", "<f32>", "<0xi8>"]),
        ({"shape": ir.DenseI64ArrayAttr}, "`<` dimensions($shape) `>`", ["<4x8>", "<>", "<0x0>"]),
        (SIZED, "`<` $size `` `x` `` $element `>`", ["<0xf32>", "<0xbf16>", "<-3xi8>", "<4x!llvm.ptr>"]),
        ({"a": int, "b": int}, "`<` $a `` `x` `` $b `>`", ["<0x10>", "<2x-1>"]),
        ({"types": Sequence[ir.Type]}, "`<` list($types) `>`", ["<>", "<i8>", "<i8, tuple<f32, f32>>"]),
        ({"names": Sequence[str], "n": int}, "`<` list($names) `:` $n `>`", ['<"a", "b" : 1>']),
        (STRUCT, "`<` struct(params) `>`", ["<a = 1, c = i8>", '<a = 1, b = "x", c = i8>']),
        ({"a": int | None, "b": int | None}, "`<` struct($b, $a) `>`", ["<>", "<a = 1>", "<b = 2, a = 1>"]),
        (SIZED, "`<` params `>`", ["<1, i8>"]),
    ],
)
def test_a_type_reads_what_it_prints(D, fields, format, texts):
    define(D.Type, fields, assembly_format=format)
    D.load()
    assert [str(ir.Type.parse(f"!d.x{text}")) for text in texts] == [f"!d.x{text}" for text in texts]


@pytest.mark.parametrize(
    ("fields", "format", "text", "message"),
    [
        (STRUCT, "`<` struct(params) `>`", "<c = i8>", "expected attribute 'a'"),
        (STRUCT, "`<` struct(params) `>`", "<a = 1, a = 2>", "each of 'a', 'b', 'c' at most once"),
        (STRUCT, "`<` struct(params) `>`", "<a = 1, d = 2>", "each of 'a', 'b', 'c' at most once"),
        (SIZED, "`<` $size `` `x` `` $element `>`", f"<{2**64}xi8>", "out of range for 'i64'"),
        ({"ns": Sequence[int]}, "`<` list($ns) `>`", "<1, >", "expected attribute value"),
    ],
)
def test_wrong_text_of_a_type(D, invalid, fields, format, text, message):
    define(D.Type, fields, assembly_format=format)
    D.load()
    with invalid(message):
        ir.Type.parse(f"!d.x{text}")


def test_a_size_that_could_not_be_read_back_is_refused(D, refused):
    X = define(D.Type, SHAPED, assembly_format="`<` dimensions($shape, $element) `>`")
    D.load()
    with refused("with no negative size"):
        X.get([-1], ir.F32Type.get())


@pytest.mark.parametrize(
    ("fields", "format", "message"),
    [
        ({"n": int}, "`<` `v` `` $n `>` attr-dict", "would be read as one word"),
        ({"ns": Sequence[int], "n": int}, "list($ns) `,` $n attr-dict", "a ',' after this"),
        ({"n": int}, "list($n) attr-dict", "'n' must be a Sequence"),
        ({"ns": Sequence[str]}, "dimensions($ns) attr-dict", "must be a Sequence[int]"),
        ({"n": int}, "custom<Size>($n) attr-dict", "its syntax needs parse_size(parser): define it"),
        ({"n": int}, "custom<Size>(ref($n)) $n attr-dict", "ref() needs this to come earlier"),
        ({"n": int | None}, "(custom<Size>($n)^)? attr-dict", "start with a keyword"),
        ({"r": ir.Region}, "$r `(` arguments($r) `)` attr-dict", "$r must come after its arguments"),
        ({"r": ir.Region}, "function-signature $r attr-dict", "needs the trait FunctionOpInterface"),
        ({"x": Operand}, "struct($x) type($x) attr-dict", "struct() takes attributes"),
    ],
)
def test_wrong_directives(D, refused, fields, format, message):
    with refused(message):
        define(D.Operation, fields, assembly_format=format)


def test_custom_directives(D):
    class Load(
        D.Operation,
        name="load",
        assembly_format="""$base `:` type($base) custom<Index>($index, type($index), $offset)
            (`align` custom<PowerOfTwo>($align)^)? custom<Like>(ref(type($base)), type($result)) attr-dict""",
    ):
        base: Operand
        index: Operand | None
        offset: int = 0
        align: int | None
        result: Result

        @staticmethod
        def parse_index(parser):
            parser.expect("[")
            index = parser.parse_optional_operand()
            offset = None if index else parser.parse_integer()
            parser.expect("]")
            return index, index and ir.IndexType.get(), offset

        def print_index(self, printer, index, index_type, offset):
            printer.write("[", offset if index is None else index, "]")

        @staticmethod
        def parse_power_of_two(parser):
            return 1 << parser.parse_integer()

        def print_power_of_two(self, printer, align):
            printer.write(align.bit_length() - 1)

        @staticmethod
        def parse_like(parser, base_type):
            return parser.parse_type() if parser.accept("as") else base_type

        def print_like(self, printer, base_type, type):
            if type != base_type:
                printer.write("as ", type)

    D.load()
    source = ["%idx0 = index.constant 0", "%0 = d.load %idx0 : index [-4] align 3 as i8"]
    source += ["%1 = d.load %0 : i8 [%idx0] {d.note}"]
    module = ir.Module.parse("\n".join(source))
    assert lines(module) == source
    assert [(op.offset, op.align) for op in list(module.body)[1:]] == [(-4, 8), (0, None)]


def test_every_token_is_read_and_written(D):
    class Mixed(D.Attribute, name="mixed"):
        values: ir.ArrayAttr
        shape: Sequence[int]
        ratio: float

        @staticmethod
        def parse_assembly(parser):
            parser.expect("<")
            values = [parser.parse_keyword(), parser.parse_string(), parser.parse_symbol_name()]
            values += [str(parser.parse_integer()), parser.parse_attribute(ir.IntegerType.get_signless(8))]
            shape = parser.parse_dimension_list(trailing_x=True)
            values += [parser.parse_type(), parser.parse_optional_attribute()]
            ratio = parser.parse_float()
            parser.expect(">")
            return {"values": values, "shape": shape, "ratio": ratio}

        def print_assembly(self, printer):
            keyword, string, symbol, number, byte, type, other = self.values
            printer.write("<")
            printer.print_keyword_or_string(keyword.value)
            printer.print_string(string.value)
            printer.print_symbol_name(symbol.value)
            printer.write(" ", int(number.value), " ")
            printer.print_attribute_without_type(byte)
            printer.write(" ")
            printer.print_dimension_list(self.shape, trailing_x=True)
            printer.write(type.value, " ", other, " ", self.ratio, ">")

    D.load()
    text = f'#d.mixed<word"a\\22b"@"two words" {-(2**80)} 7 4x?xf32 [unit] 2.500000e-01>'
    assert str(ir.Attribute.parse(text)) == text


def test_successors_regions_and_names(D):
    class Branch(D.Operation, name="branch", traits=[lathe.Terminator]):
        targets: Sequence[ir.Block]

        @staticmethod
        def parse_assembly(parser):
            return {"targets": parser.parse_comma_separated_list(parser.parse_successor, "[]")}

        def print_assembly(self, printer):
            printer.write(" [", self.targets, "]")

    class Both(D.Operation, name="both", traits=[lathe.DefaultDialect(D)]):
        first: ir.Region
        second: ir.Region
        sum: Result[ir.IndexType]
        carry: Result[Literal["i1"]]

        @staticmethod
        def parse_assembly(parser):
            second = parser.parse_region(parser.parse_comma_separated_list(parser.parse_argument, "()"))
            parser.parse_optional_attr_dict(keyword=True)
            return {"second": second, "first": parser.parse_optional_region()}

        def print_assembly(self, printer):
            printer.write("(")
            printer.print_region_argument(self.second.blocks[0].arguments[0])
            printer.write(") ")
            printer.print_region(self.second, entry_arguments=False)
            printer.print_optional_attr_dict(keyword=True)

        def get_asm_result_names(self):
            return "sum", "carry"

        def get_asm_block_argument_names(self, region):
            return "item"

    D.load()
    source = ["%sum, %carry = d.both(%item: i8) {", "branch [^bb1]", "^bb1:  // pred: ^bb0", "branch []"]
    source += ["} attributes {d.note}"]
    module = ir.Module.parse("\n".join(source))
    assert lines(module) == source
    assert [len(region.blocks) for region in module.body.operations[0].regions] == [0, 2]
    # Its syntax has no place for an attribute.
    module.body.operations[0].second.blocks[1].operations[0].attributes["d.kept"] = ir.UnitAttr.get()
    assert '"d.branch"() {d.kept}' in str(module)


def swallow(parser):
    try:
        parser.expect("absent")
    except BaseException:
        return {"n": 1}


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (lambda parser: 1 / 0, "ZeroDivisionError"),
        (lambda parser: parser.error("no such thing"), "custom op 'd.x' no such thing"),
        (lambda parser: parser.parse_type(), "expected a type"),
        (lambda parser: parser.accept("two words"), "is not one keyword or one punctuation mark"),
        (lambda parser: [parser.parse_operand()], "must return a dictionary"),
        (lambda parser: {"m": 1}, "there is no field named 'm'"),
        (lambda parser: {"n": "one"}, "'n' must be a 64-bit integer"),
        (lambda parser: {"x": 1}, "'x': expected a name that this call has parsed, but got 1"),
        (lambda parser: {"x": parser.parse_operand()}, "cannot deduce the type of 'x'"),
        (lambda parser: {"y": ir.IndexType.get(ir.Context())}, "from another context"),
        (lambda parser: {"y": "index"}, "'y': expected"),
        (lambda parser: {"r": parser.parse_region([parser.parse_operand()])}, "has no type"),
        (lambda parser: (parser.parse_operand(), parser.parse_region(), {})[2], "each region that it parses"),
        (lambda parser: (parser.parse_operand(), parser.parse_region(), 1 / 0), "ZeroDivisionError"),
        (swallow, "expected 'absent'"),
    ],
)
def test_a_slip_in_parsing_is_a_located_error(D, invalid, hook, message):
    fields = {"x": Operand | None, "y": Result | None, "n": int | None, "r": ir.Region}
    define(
        D.Operation, fields, {"parse_assembly": staticmethod(hook), "print_assembly": lambda self, p: None}
    )
    D.load()
    with invalid(message) as error:
        # The region defines a value that has been used already.
        ir.Module.parse("index.add %late, %late\nd.x %a { %late = index.constant 0 }")
    assert error.value.error_diagnostics[0].location.start_line == 2


def test_an_error_in_a_region_that_defines_a_used_value(D, invalid):
    define(D.Operation, {"r": ir.Region}, assembly_format="$r attr-dict")
    D.load()
    with invalid("expected operation name"):
        ir.Module.parse("index.add %late, %late\nd.x { %late = index.constant 0\n%cut = }")


def test_a_parser_expires(D, refused):
    kept = []
    define(D.Type, {}, {"parse_assembly": staticmethod(kept.append), "print_assembly": lambda self, p: None})
    D.load()
    ir.Type.parse("!d.x")
    with refused("only until the hook that was given it returns"):
        kept[0].parse_type()


@pytest.fixture
def errors(context):
    messages = []
    handler = context.attach_diagnostic_handler(lambda diagnostic: messages.append(str(diagnostic)) or True)
    yield messages
    handler.detach()


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (lambda self, printer: printer.write("half", 1 / 0), "ZeroDivisionError"),
        (lambda self, printer: "text", "must write to the printer"),
        (lambda self, printer: printer.write(None), "write() cannot print None"),
        (lambda self, printer: printer.print_region(self.parent.regions[0]), "only its own regions"),
        (lambda self, printer: self.erase(), "may not change the IR"),
    ],
)
def test_after_a_slip_in_printing_the_op_is_generic(D, errors, hook, message):
    define(D.Operation, {}, {"parse_assembly": staticmethod(lambda parser: None), "print_assembly": hook})
    D.load()
    assert lines(ir.Module.parse("d.x")) == ['"d.x"() : () -> ()']
    assert message in errors[0]


def test_a_hook_that_prints_its_subject_ends(D, errors):
    def print_again(self, printer):
        printer.write(" ", len(str(self)) > 0)

    for base in (D.Operation, D.Type):
        define(base, {}, {"parse_assembly": staticmethod(lambda parser: None), "print_assembly": print_again})
    D.load()
    assert lines(ir.Module.parse("d.x")) == ["d.x true"]
    assert "true" in str(ir.Type.parse("!d.x"))
    assert errors == []


def test_aliases(D):
    class Level(D.Attribute, name="level"):
        n: int

        def get_alias(self):
            return "top" if self.n == 9 else None

    D.load()
    text = str(ir.Module.parse("module attributes {d.a = #d.level<9>, d.b = #d.level<1>} {}"))
    assert text.startswith("#top = #d.level<9>\nmodule attributes {d.a = #top, d.b = #d.level<1>}")


@pytest.mark.parametrize(
    ("directive", "printed"), [("type($ring)", "!d.ring<4>"), ("stripped(type($ring))", "<4>")]
)
def test_a_known_type_may_come_without_its_name(D, invalid, directive, printed):
    class Ring(D.Type, name="ring"):
        size: int

    define(D.Operation, {"ring": Result[Ring]}, assembly_format=f"attr-dict `:` {directive}")
    D.load()
    module = ir.Module.parse("%0 = d.x : <4>\n%1 = d.x : !d.ring<4>")
    assert lines(module) == [f"%0 = d.x : {printed}", f"%1 = d.x : {printed}"]
    with invalid("expected the type of result 'ring'"):
        ir.Module.parse("%0 = d.x : 4")


@pytest.mark.parametrize(
    "text",
    [
        "d.x",
        "%0 = d.x from %idx0 by 2 -> (i8)",
        "d.x from %idx0 by 2 -> ()",
        '%0 = "d.x"() : () -> i8',
        '"d.x"() <{step = 2 : i64}> : () -> ()',
        '"d.x"(%idx0) : (index) -> ()',
    ],
)
def test_a_group_of_several_fields_loses_none(D, text):
    fields = {"start": Operand[ir.IndexType] | None, "step": int | None, "results": Sequence[Result]}
    format = "(`from` $start^ `by` $step `->` ` ` `(` type($results) `)`)? attr-dict"
    define(D.Operation, fields, assembly_format=format)
    D.load()
    assert lines(ir.Module.parse(f"%idx0 = index.constant 0\n{text}"))[1] == text


def test_types_match_with(D, invalid):
    def mask_of(type):
        return ir.VectorType.get(type.shape, ir.IntegerType.get_signless(1))

    class Pick(
        D.Operation,
        name="pick",
        traits=[
            lathe.TypesMatchWith("x", "mask", mask_of),
            lathe.TypesMatchWith("x", "result", "element_type"),
        ],
        assembly_format="$x `,` $mask attr-dict `:` type($x)",
    ):
        x: Operand[ir.VectorType]
        mask: Operand
        result: Result

    D.load()
    source = "func.func @f(%x: vector<4xf32>, %m: vector<4xi1>, %i: i8) {{ {}\nreturn }}"
    module = ir.Module.parse(source.format("d.pick %x, %m : vector<4xf32>"))
    op = module.body.operations[0].entry_block.operations[0]
    assert str(op.result.type) == str(Pick(op.x, op.mask).result.type) == "f32"
    with invalid("cannot deduce the type of 'mask': 'x' must be VectorType"):
        ir.Module.parse(source.format("d.pick %i, %m : i8"))
    with invalid("requires 'mask' to have the types ('vector<4xi1>'), to match 'x', but got ('i8')"):
        ir.Module.parse(source.format('"d.pick"(%x, %i) : (vector<4xf32>, i8) -> f32'))


def test_types_that_are_only_compatible_are_all_printed(D):
    fields = {"x": Operand, "y": Result}
    format = "$x attr-dict `:` type($y)"
    define(D.Operation, fields, traits=[lathe.SameOperandsAndResultType], assembly_format=format)
    D.load()
    source = ["%0 = tensor.empty() : tensor<4xf32>", '%1 = "d.x"(%0) : (tensor<4xf32>) -> tensor<?xf32>']
    assert lines(ir.Module.parse("\n".join(source))) == source


def test_all_types_match_compares_lists(D, invalid):
    fields = {
        "xs": Sequence[Operand],
        "ys": Sequence[Result[Annotated[ir.ShapedType, ir.Type] | ir.IndexType]],
    }
    define(D.Operation, fields, traits=[lathe.AllTypesMatch("xs", "ys")])
    D.load()
    source = (
        'func.func @f(%a: index, %b: tensor<f32>) {{ "d.x"(%a, %b) : (index, tensor<f32>) -> ({})\nreturn }}'
    )
    ir.Module.parse(source.format("index, tensor<f32>"))
    with invalid("requires the same type"):
        ir.Module.parse(source.format("tensor<f32>, index"))
