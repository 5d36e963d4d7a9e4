import re
from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe import Operand, Result


def define(base, fields, body=(), **keywords):
    return type(base)("Op", (base,), {"__annotations__": fields, **dict(body)}, **{"name": "op", **keywords})


def refused(message):
    return pytest.raises(lathe.UsageError, match=re.escape(message))


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (ir.IntegerType, "Write Operand[ir.IntegerType], Result[ir.IntegerType] or"),
        (ir.Value, "expected Operand[...], Result[...]"),
        (Operand[ir.IntegerAttr], "expected a type class such as ir.IntegerType, got ir.IntegerAttr"),
        (Operand["i32"], 'to require one type, in whichever context, write Literal["i32"]'),
        (Operand[Literal["int32"]], "'int32' is not a type"),
        (Operand[ir.Type | None], "put '| None' outside the brackets"),
        (Operand[ir.F32Type] | Operand[ir.F64Type], "put the alternatives inside the brackets"),
        (Sequence[Operand] | None, "a Sequence may be empty already"),
        (Operand[Annotated[ir.VectorType, TypeVar("T")]], "~T must stand for the whole type"),
        (Annotated[int, Literal["i8"]], "use the attribute's class"),
        ("Operand[Later]", "name 'Later' is not defined. It must be defined before this class"),
    ],
)
def test_wrong_annotations(D, annotation, message):
    with refused(message) as error:
        define(D.Operation, {"x": annotation})
    assert str(error.value).startswith("Op: field 'x': ")


@pytest.mark.parametrize(
    ("fields", "traits", "message"),
    [
        ({}, ["Pure"], "'Pure' is not a trait"),
        ({}, lathe.Pure, "traits must be a list"),
        ({"buffer": Operand}, [lathe.MemWrite("bufer")], "named 'bufer'. Did you mean 'buffer'?"),
        ({"x": Operand, "n": int}, [lathe.MemRead("n")], "MemRead: there is no operand or result named 'n'"),
        ({"y": Result}, [lathe.Pure, lathe.MemAlloc("y")], "has no effects, but it declares some"),
        ({}, [lathe.Pure, lathe.RecursivelySpeculatable], "contradict"),
        ({"x": Operand}, [lathe.AllTypesMatch("x")], "name two or more fields"),
        ({}, [lathe.HasParent("func")], "expected op classes or names"),
        ({"to": ir.Block}, [], "needs the trait Terminator"),
        ({"to": ir.Block, "x": Operand}, [lathe.BranchOpInterface(to="x")], "'x' must be a Sequence"),
        ({}, [lathe.Symbol], "needs the field 'sym_name: str'"),
        ({}, [lathe.SymbolTable], "needs exactly one region"),
        ({"x": Operand, "n": int, "y": Result}, [lathe.ConstantLike], "no operands"),
        ({"a": ir.Region | None, "b": Sequence[ir.Region]}, [], "only one region field can be"),
        ({"operation": Operand}, [], "field 'operation': every op uses that name"),
        ({"loc": int}, [], "the builder needs the name 'loc'"),
    ],
)
def test_wrong_traits_and_names(D, fields, traits, message):
    with refused(message):
        define(D.Operation, fields, traits=traits)
    D.load()
    assert not ir.Context.current.is_registered_operation("d.op")


@pytest.mark.parametrize(
    ("fields", "body", "message"),
    [
        ({"n": int}, {"n": "one"}, "'n' must be a 64-bit integer, but got 'one'"),
        ({"n": int | None}, {"n": 1}, "absent by default"),
        ({"x": Operand}, {"x": 1}, "only an attribute can have a default"),
        ({}, {"verify": lambda self: None}, "name the verifier verify_invariants()"),
        ({}, {"fold": lambda self: None}, "fold must be a method that takes (self, adaptor)"),
        ({}, {"get_canonicalization_patterns": lambda self: []}, "must be a staticmethod that takes ()"),
        ({"lhs": Operand}, {"infer_return_types": lambda lsh: lsh}, "named 'lsh'. Did you mean 'lhs'?"),
        ({}, {"infer_return_types": lambda self: []}, "make it a staticmethod"),
    ],
)
def test_wrong_class_bodies(D, fields, body, message):
    with refused(message):
        define(D.Operation, fields, body)


def test_wrong_keywords(D):
    with refused("unknown keyword 'trait'"):
        define(D.Operation, {}, trait=[])
    with refused("'two words' is not a name"):
        define(D.Operation, {}, name="two words")
    with refused("a dialect needs a name="):
        define(lathe.Dialect, {}, name="a.b")
    with refused("only an op can have a field that is an operand"):
        define(D.Type, {"x": Operand})
    define(D.Operation, {})
    with refused("Op already defines the op 'd.op'"):
        define(D.Operation, {})


FIELDS = {"x": Operand[ir.IndexType], "rest": Sequence[Operand[ir.IndexType]], "y": Result}
REST = "$x `[` $rest `]` attr-dict `:` type($y)"


@pytest.mark.parametrize(
    ("fields", "format", "message"),
    [
        ({}, "@$z " + REST, "there is no field named 'z'"),
        ({}, "@x", "write $x for the field"),
        ({}, "$x @, $rest", "punctuation goes in backquotes"),
        ({}, "@atr-dict", "Did you mean 'attr-dict'?"),
        ({}, "custom<Foo>(@`x`)", "expected $field, type($field) or ref(...)"),
        ({}, "$x @`to", "this backquote is not closed"),
        ({}, "@`a b`", "is not one keyword"),
        ({}, "@$y", "write type($y)"),
        ({}, "type($x@", "expected ')'"),
        ({}, "@$x^", "'^' is only for use inside an optional group"),
        ({}, "@($rest)?", "mark one variable of the group with '^'"),
        ({}, "@($rest^)", "an optional group ends in ')?'"),
        ({}, "(@$x^)?", "'x' is always there"),
        ({}, "($rest^ @$x)?", "would be lost whenever 'rest' is absent"),
        ({}, REST + " @$x", "'x' is already in the format"),
        ({}, REST + " type(@results)", "the type of 'y' is already in the format"),
        ({}, REST + " @attr-dict", "needs 'attr-dict', once"),
        ({}, "$x `[` $rest `]` type($y)", "needs 'attr-dict', once"),
        ({}, "$x attr-dict type($y)", "the operand $rest is missing"),
        ({}, "$x `[` $rest `]` attr-dict", "the type of 'y' cannot be deduced: add type($y)"),
        ({}, "@$rest `,` $x attr-dict type($y)", "a ',' after this would be read as part of it"),
        ({}, "$x type($y) attr-dict @$rest", "a %value after this"),
        ({"body": ir.Region}, "$x `[` $rest `]` type($y) @attr-dict $body", "use attr-dict-with-keyword"),
        ({"n": ir.IntegerAttr}, "$x `[` $rest `]` @$n attr-dict `:` type($y)", "a ':' after this"),
        ({"n": int | None}, "@$n " + REST, "'n' is optional, so put it in a group"),
        ({"n": int | None}, "@(`,` $n^)? `,` " + REST, "a ',' after this"),
        ({"n": int | None}, "@(`a` $n^):(`a`)? " + REST, "start alike"),
        ({"n": ir.Attribute | None}, "(@$n^)? `to` " + REST, "cannot tell whether this is there"),
        ({"f": ir.UnitAttr}, "(@$f^)? " + REST, "a unit attribute needs a keyword"),
    ],
)
def test_wrong_formats_point_at_the_cause(D, fields, format, message):
    """In a format here, `@` marks where the caret belongs."""
    with refused(message) as error:
        define(D.Operation, FIELDS | fields, assembly_format=format.replace("@", ""))
    caret = [f"    {' ' * format.index('@')}^"] if "@" in format else []
    assert str(error.value).split("\n")[1:] == [f"    {format.replace('@', '')}", *caret]


@pytest.mark.parametrize(
    ("format", "message"), [("`<` `>`", "the parameter $n is missing"), ("$n attr-dict", "only for ops")]
)
def test_wrong_formats_of_types(D, format, message):
    with refused(message):
        define(D.Type, {"n": int}, assembly_format=format)
