import gc

import ml_dtypes
import numpy as np
import pytest
from mlir import ir

import mlir_lathe as lathe
from mlir_lathe.support.views import has_views

pytestmark = pytest.mark.usefixtures("context")

CASES = [
    ("f16", np.float16, [1.5, -2.0, 0.0]),
    ("bf16", ml_dtypes.bfloat16, [1.5, -2.0, 256.0]),
    ("f32", np.float32, [1.5, -2.0, 0.0]),
    ("f64", np.float64, [0.1, -2.0, 0.0]),
    ("f8E4M3FN", ml_dtypes.float8_e4m3fn, [1.5, -2.0, 448.0]),
    ("f8E5M2", ml_dtypes.float8_e5m2, [1.5, -2.0, 0.0]),
    ("f4E2M1FN", ml_dtypes.float4_e2m1fn, [1.5, -2.0, 6.0]),
    ("i1", np.bool_, [True, False, False, True, True, False, True, False, True, True]),
    ("i4", np.int8, [-8, 7, -1]),
    ("ui4", np.uint8, [0, 15, 9]),
    ("i8", np.int8, [-128, 127, -1]),
    ("ui16", np.uint16, [65535, 0, 2]),
    ("i24", np.int32, [-(2**23), 2**23 - 1, -1]),
    ("si32", np.int32, [-5, 0, 5]),
    ("i48", np.int64, [-(2**47), 2**40, -1]),
    ("i64", np.int64, [-(2**63), 0, 5]),
    ("index", np.int64, [-1, 0, 5]),
]


@pytest.mark.parametrize(("element", "dtype", "numbers"), CASES, ids=[case[0] for case in CASES])
def test_numbers_go_both_ways_as_the_parser_reads_them(element, dtype, numbers):
    type = ir.Type.parse(f"tensor<{len(numbers)}x{element}>")
    expected = np.array(numbers, dtype)
    parsed = ir.Attribute.parse(f"dense<{str(numbers).lower()}> : {type}")
    assert lathe.from_numpy(expected, type) == parsed
    for attribute in (parsed, lathe.from_numpy(expected, type, resource="w")):
        actual = lathe.to_numpy(attribute)
        assert (actual.dtype, actual.tolist(), actual.flags.writeable) == (dtype, expected.tolist(), False)

    for number in numbers[:2]:
        for shape in ("", "1x", "3x", "100000x100000x"):
            splat = ir.Attribute.parse(f"dense<{str(number).lower()}> : tensor<{shape}{element}>")
            actual = lathe.to_numpy(splat)
            assert (list(actual.shape), actual.flat[-1]) == (splat.type.shape, dtype(number))
            assert lathe.from_numpy(actual, splat.type) == lathe.from_numpy(number, splat.type) == splat


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (np.arange(4, dtype=np.int64).reshape(2, 2).T, "dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>"),
        (np.array([1, 2], ">i2"), "dense<[1, 2]> : tensor<2xi16>"),
        (np.array([1, 255], np.uint8), "dense<[1, 255]> : tensor<2xui8>"),
        (np.array([True] * 9), "dense<true> : tensor<9xi1>"),
        (np.array([1, 2], ml_dtypes.bfloat16), "dense<[1.0, 2.0]> : tensor<2xbf16>"),
        (np.array([-1, 2], ml_dtypes.int4), "dense<[-1, 2]> : tensor<2xi4>"),
        (np.zeros((0, 2), np.float32), "dense<> : tensor<0x2xf32>"),
        (np.zeros(0, bool), "dense<> : tensor<0xi1>"),
        (np.float32(2), "dense<2.0> : tensor<f32>"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_the_type_follows_the_array(array, text):
    assert lathe.from_numpy(array) == ir.Attribute.parse(text)
    assert lathe.to_numpy(ir.Attribute.parse(text)).tolist() == array.tolist()
    assert lathe.to_numpy(lathe.from_numpy(array, resource="w")).tolist() == array.tolist()


def test_complex_numbers():
    """Upstream's accessors raise on these attributes."""
    module = ir.Module.parse("%c = arith.constant dense<[(1.0, 2.0), (0.0, 3.0)]> : tensor<2xcomplex<f32>>")
    parsed = lathe.analysis.constant_value(module.body.operations[0].result)
    assert lathe.to_numpy(parsed).tolist() == [1 + 2j, 3j]
    assert lathe.from_numpy(np.array([1 + 2j, 3j], np.complex64)) == parsed


def test_a_given_type_converts():
    assert str(lathe.from_numpy([255, -1], ir.Type.parse("vector<2xi8>"))) == "dense<-1> : vector<2xi8>"
    assert lathe.to_numpy(lathe.from_numpy([1.001, 3], ir.BF16Type.get())).tolist() == [1, 3]


def test_nothing_is_copied():
    array = np.arange(12, dtype=np.float32).reshape(3, 4)
    assert np.shares_memory(lathe.to_numpy(lathe.from_numpy(array, resource="w")), array)
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 1
    dense = lathe.from_numpy(array)
    assert np.shares_memory(lathe.to_numpy(dense), lathe.to_numpy(dense))


def test_a_resource_survives_its_array_and_the_printer():
    weights = lathe.from_numpy(np.arange(3, dtype=ml_dtypes.bfloat16), resource="w")
    gc.collect()
    module = ir.Module.parse("module {}")
    module.operation.attributes["my.weights"] = weights
    with ir.Context():
        copy = ir.Module.parse(str(module))
        assert lathe.to_numpy(copy.operation.attributes["my.weights"]).tolist() == [0, 1, 2]


def test_views_are_known_while_they_live(context):
    view = lathe.to_numpy(ir.Attribute.parse("dense<[1, 2, 3]> : tensor<3xi32>"))[1:]
    assert (has_views(context), has_views(ir.Context())) == (True, False)
    del view
    assert not has_views(context)


def test_an_array_keeps_its_context(script):
    assert (
        script("""
        import gc
        array = lathe.to_numpy(ir.Attribute.parse("dense<[1, 2, 3]> : tensor<3xi32>", ir.Context()))[1:]
        gc.collect()
        print(array)""")
        == "[2 3]\n"
    )


@pytest.mark.parametrize(
    ("array", "type", "message"),
    [
        ([1, 2], "tensor<3xi32>", r"shape \(2,\) does not fit"),
        ([1, 2], "tensor<?xi32>", "does not fit"),
        ([1, 256], "i8", "holds 256"),
        ([128], "si8", "holds 128"),
        ([-1], "ui8", "holds -1"),
        ([2], "i1", "holds 2"),
        (np.array([16], np.int8), "i4", "holds 16"),
        ([1.5], "i32", "round it"),
        ([1j], "f32", "does not fit"),
        (["a"], "f32", "no element type"),
        ([1], "i128", "no dtype"),
        ([1], "tuple<>", "no dtype"),
    ],
)
def test_an_array_that_does_not_fit_is_refused(array, type, message):
    with pytest.raises(lathe.UsageError, match=message):
        lathe.from_numpy(array, ir.Type.parse(type))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 : i32", "expected a dense or dense_resource"),
        ('dense<"a"> : tensor<1x!llvm.ptr>', "of numbers"),
        ("dense<1.0> : tensor<2xf80>", "no dtype"),
        ("dense_resource<__elided__> : tensor<2xf32>", "has no data"),
    ],
)
def test_an_attribute_without_numbers_is_refused(text, message):
    with pytest.raises(lathe.UsageError, match=message):
        lathe.to_numpy(ir.Attribute.parse(text))


def test_a_resource_of_the_wrong_size_is_refused():
    short = ir.DenseResourceElementsAttr.get_from_buffer(bytes(4), "w", ir.Type.parse("tensor<2xf32>"))
    with pytest.raises(lathe.UsageError, match="has 4 bytes"):
        lathe.to_numpy(short)
