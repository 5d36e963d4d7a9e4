import io
import random
import re
from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result

T = TypeVar("T")
PRELUDE = "%0 = ub.poison : i8\n%1 = ub.poison : index\n"


def define(D, fields, format, traits=(), body=()):
    namespace = {"__annotations__": fields, **dict(body)}
    op = type(D.Operation)("Op", (D.Operation,), namespace, name="op", assembly_format=format, traits=traits)
    D.load()
    return op


def generic(module):
    return module.operation.get_asm(print_generic_op_form=True)


def assert_round_trips(module):
    bytecode = io.BytesIO()
    module.operation.write_bytecode(bytecode)
    with_locations = module.operation.get_asm(enable_debug_info=True)
    for form in (str(module), with_locations, generic(module), bytecode.getvalue()):
        assert generic(ir.Module.parse(form)) == generic(module), str(module)


@pytest.mark.parametrize(
    ("fields", "format", "texts"),
    [
        ({}, "attr-dict", ["d.op", "d.op {extra = 1 : i64}"]),
        (
            {"a": Operand[T], "b": Operand[T], "r": Result[T]},
            "$a `+` $b attr-dict `:` type($r)",
            ["%2 = d.op %0 + %0 : i8"],
        ),
        (
            {"a": Operand, "at": Sequence[Operand[ir.IndexType]], "r": Result[Literal["i1"]]},
            "$a `[` $at `]` attr-dict `:` qualified(type($a))",
            ["%2 = d.op %0[] : i8", "%2 = d.op %0[%1, %1] : i8"],
        ),
        (
            {"f": ir.FlatSymbolRefAttr, "args": Sequence[Operand], "rs": Sequence[Result]},
            "$f `(` operands `)` attr-dict `:` functional-type(operands, results)",
            ["d.op @f() : () -> ()", "%2:2 = d.op @f(%0, %1) : (i8, index) -> (i1, f32)"],
        ),
        (
            {"a": Operand | None, "b": Sequence[Operand], "r": Result | None},
            "(`a` $a^ `:` type($a))? (`b` `(` $b^ `:` type($b) `)`)? (`->` type($r)^)? attr-dict",
            ["d.op", "d.op a %0 : i8", "%2 = d.op b(%0, %1 : i8, index) -> f32"],
        ),
        (
            {"mode": Literal["lt", "not equal"], "n": int, "s": str, "shape": ir.DenseI64ArrayAttr},
            "$mode `,` $n `,` $s `:` $shape attr-dict",
            ['d.op lt, -3, "x" : []', 'd.op "not equal", 0, "" : [4, 2]'],
        ),
        (
            {"value": Annotated[ir.Attribute, T], "r": Result[T]},
            "attr-dict $value",
            ["%2 = d.op 1.500000e+00 : f32", "%2 = d.op dense<[1, 2]> : tensor<2xi8>", "%2 = d.op true"],
        ),
        (
            {"fast": ir.UnitAttr, "n": int | None},
            "(`fast` $fast^):(`exact`)? ($n^)? `end` attr-dict",
            ["d.op fast end", "d.op exact 3 end"],
        ),
        (
            {"n": int | None, "x": Operand[ir.IndexType] | None},
            "oilist(`n` `=` $n | `x` `(` $x `)`) attr-dict",
            ["d.op", "d.op x(%1)", "d.op n = 1 x(%1)"],
        ),
        ({"n": int, "m": int}, "` ` `(` $n `` `*` `` $m `)` attr-dict", ["d.op (2*3)"]),
        (
            {"then": ir.Region, "other": ir.Region},
            "attr-dict-with-keyword $then (`else` $other^)?",
            ["d.op {\n  }", "d.op attributes {a} {\n  ^bb0(%arg0: i1):\n  } else {\n  ^bb0:\n  }"],
        ),
        ({"cases": Sequence[ir.Region]}, "regions attr-dict-with-keyword", ["d.op", "d.op {\n  }, {\n  }"]),
    ],
)
def test_text_is_printed_as_it_was_written(D, fields, format, texts):
    define(D, fields, format, [lathe.NoTerminator])
    for text in texts:
        module = ir.Module.parse(PRELUDE + text)
        assert f"\n  {text}\n" in str(module)
        assert_round_trips(module)


def test_defaults_are_left_out(D):
    define(D, {"n": int, "m": int}, "(`by` $n^)? attr-dict", body={"n": 1, "m": 2})
    assert str(ir.Operation.parse("d.op by 1 {m = 2}")).strip() == "d.op"
    assert str(ir.Operation.parse("d.op by 3 {m = 4}")).strip() == "d.op by 3 {m = 4 : i64}"
    assert ir.Operation.parse("d.op").n == 1


def test_the_parser_asks_for_result_types_that_the_text_leaves_out(D):
    def infer(x, lanes):
        return ir.VectorType.get([lanes], x)

    fields = {"x": Operand, "lanes": int, "r": Result}
    define(
        D, fields, "$x attr-dict `:` type($x)", body={"infer_return_types": staticmethod(infer), "lanes": 4}
    )
    source = "func.func @f(%x: f32) -> vector<4xf32> { %r = d.op %x : f32 return %r : vector<4xf32> }"
    assert_round_trips(ir.Module.parse(source))
    with pytest.raises(ir.MLIRError, match="vector types must have positive constant sizes"):
        ir.Module.parse(source.replace("d.op %x", "d.op %x {lanes = -1}"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("d.op ge", """expected attribute 'mode', which is "lt" or "gt\""""),
        ("d.op lt [", "expected operand 'x'"),
        ("d.op lt %0 :", "expected '['"),
        ("d.op lt %0[%1,] : i8", "expected another item after ','"),
        ("d.op lt %0[] : ", "expected the type of operand 'x'"),
        ("d.op lt %0[%0] : i8", "expects different type than prior uses: 'index' vs 'i8'"),
        ('d.op lt %0[] {mode = "gt"} : i8', "attribute 'mode' is given twice"),
    ],
)
def test_wrong_text(D, text, message):
    fields = {"mode": Literal["lt", "gt"], "x": Operand, "at": Sequence[Operand[ir.IndexType]]}
    define(D, fields, "$mode $x `[` $at `]` attr-dict `:` type($x)")
    with pytest.raises(ir.MLIRError, match=re.escape(message)):
        ir.Module.parse(PRELUDE + text)


def test_a_malformed_op_is_printed_in_the_generic_form_even_if_assumed_valid(D):
    define(D, {"x": Operand, "mode": Literal["a"]}, "$mode $x attr-dict `:` type($x)")
    assert ir.Operation.create("d.op").get_asm(assume_verified=True).startswith('"d.op"()')


def test_every_format_that_is_accepted_round_trips(context):
    rng = random.Random(5)
    index = ir.IndexType.get()
    types = [index, ir.FunctionType.get([], [index]), ir.F32Type.get()]
    # Each field's annotation, the ways to write it, and how to make an argument from the values in scope.
    menu = {
        "a": (Operand, ["$a;type($a)"], rng.choice),
        "b": (
            Operand | None,
            ["$b;type($b)", "(`b` $b^ type($b))?", "($b^ `:` type($b))?"],
            lambda v: rng.choice([None, *v]),
        ),
        "c": (
            Sequence[Operand],
            ["$c;type($c)", "(`[` $c^ `]`)?;`<` type($c) `>`"],
            lambda v: v[: rng.randrange(3)],
        ),
        "r": (Result, ["type($r)"], lambda _: rng.choice(types)),
        "s": (Sequence[Result], ["type($s)", "(`->` type($s)^)?"], lambda _: types[: rng.randrange(3)]),
        "n": (
            int | None,
            ["", "($n^)?", "(`,` $n^)?", "oilist(`n` $n)"],
            lambda _: rng.choice([None, -1, 2]),
        ),
        "v": (
            ir.Attribute,
            ["", "$v"],
            lambda _: ir.Attribute.parse(rng.choice(["1", "i8", "{a}", "[]", '"s"', "@f"])),
        ),
        "w": (
            ir.Attribute | None,
            ["($w^)?", "(`w` $w^)?"],
            lambda _: rng.choice([None, ir.Attribute.parse("array<i8>"), 1]),
        ),
        "k": (Literal["b", "k"] | None, ["($k^)?"], lambda _: rng.choice([None, "b", "k"])),
        "t": (str | None, ["($t^)?"], lambda _: rng.choice([None, "t"])),
        "g": (ir.Region, ["$g", "(`g` $g^)?", "($g^)?"], None),
    }
    accepted = 0
    for number in range(600):
        names = rng.sample(sorted(menu), rng.randint(1, 4))
        pieces = [piece for name in names for piece in rng.choice(menu[name][1]).split(";")]
        pieces += [rng.choice(["attr-dict", "attr-dict-with-keyword"])]
        pieces += rng.sample(
            ["`,`", "`:`", "`(`", "`[`", "`-`", "`->`", "`to`", "`index`", "`<`"], rng.randrange(3)
        )
        rng.shuffle(pieces)
        dialect = type("D", (lathe.Dialect,), {}, name=f"d{number}")
        try:
            Op = define(dialect, {name: menu[name][0] for name in names}, " ".join(pieces))
        except lathe.UsageError:
            continue
        accepted += 1
        module = ir.Module.parse(PRELUDE)
        values = [op.result for op in module.body]
        with ir.InsertionPoint(module.body):
            for _ in range(6):
                op = Op(**{name: menu[name][2](values) for name in names if menu[name][2]})
                if rng.random() < 0.3:
                    op.attributes["extra"] = ir.UnitAttr.get()
                if rng.random() < 0.3:
                    ir.Operation.create("builtin.unrealized_conversion_cast", [index])
        try:
            assert_round_trips(module)
        except ir.MLIRError as error:
            pytest.fail(f"{' '.join(pieces)}\n{module}\n{error}")
    assert accepted > 150
