"""A check excuses only rounding, and passes nothing that it did not run."""

import subprocess

import numpy as np
import pytest

import mlir_lathe as lathe
from comparing import CALLED, UNARY, compare, module, report_of
from rewriting import codes

pytestmark = pytest.mark.usefixtures("context")


def test_a_regrouped_sum_rounds_in_the_narrowest_type():
    sums = (
        f"%s = arith.addf {two} : bf16; %r = arith.addf %s, {one} : bf16"
        for two, one in [("%a, %b", "%c"), ("%b, %c", "%a")]
    )
    assert codes(compare("(%a: bf16, %b: bf16, %c: bf16) -> bf16", "$", *sums, inputs=60)) == ["rounding"]


def test_the_worst_element_is_shown():
    type = "vector<3xf32>"
    body = f"%k = arith.constant dense<$> : {type}; %r = arith.mulf %a, %k : {type}"
    report = compare(f"(%a: {type}) -> {type}", body, "1.0", "[1.1, 3.0, 1.5]", inputs=[([2, 2, 2],)])
    assert "the result at [1] was 2.0, and is now 6.0" in report.explain()


def test_a_changed_function_that_cannot_run_is_an_error():
    case = "(%a: i256) -> i256", "%r = arith.$ %a, %a : i256", "ori", "andi"
    assert codes(compare(*case)) == ["unchecked"]
    report = compare(*case, allow_unchecked=True)
    assert (report.findings, list(report.skipped)) == ([], ["f"])


def test_a_lowering_needs_a_reference_other_than_itself():
    source, lower = module(UNARY, "%r = arith.muli %a, %a : i32"), "convert-arith-to-llvm"
    assert codes(report_of(lathe.check_results, source, lower, lowering=lower, inputs=5)) == ["unchecked"]
    assert not lathe.check_results(source, lower, reference={"f": np.square}, inputs=20).findings
    assert codes(report_of(lathe.compare_results, source, source, reference={"f": np.abs})) == ["miscompile"]
    with pytest.raises(lathe.UsageError, match="the reference of @f gives"):
        lathe.compare_results(source, source, reference={"f": lambda a: 0.5})


def test_a_shared_library_defines_what_the_new_version_calls(tmp_path):
    library = tmp_path / "twice.so"
    source = "int g(int x) { return 2u * x; }"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source, text=True, check=True)
    case = UNARY, "$", "%r = arith.addi %a, %a : i32", "%r = call @g(%a) : (i32) -> i32", CALLED
    assert codes(compare(*case)) == ["unchecked"]
    assert not compare(*case, shared_libs=[library], inputs=20).findings


def test_complex_constants_are_read_without_harm():
    type = "tensor<2xcomplex<f32>>"
    report = compare(f"() -> {type}", f"%r = arith.constant dense<(1.0, $)> : {type}", "2.0", "3.0")
    assert "the imaginary part" in report.explain()


def test_a_lowering_does_not_canonicalize_a_fault_into_the_original():
    body = "%x = arith.index_cast %a : index to i8; %r = arith.index_cast %x : i8 to index"
    source = module("(%a: index) -> index", body)
    for lowering in "canonicalize", "func.func(cse,canonicalize{top-down=false})":
        assert "miscompile" in codes(
            report_of(lathe.check_results, source, "canonicalize", lowering=lowering)
        )


def test_a_flag_allows_a_narrow_function_to_be_approximated():
    source = module("(%a: bf16) -> bf16", "%r = math.expm1 %a fastmath<fast> : bf16")
    assert not lathe.check_results(source, "convert-math-to-llvm", inputs=[(4e-24,)]).findings


def test_results_that_are_all_rounding_error_differ_by_rounding():
    body = "%e = math.exp2 %a : bf16; %t = math.tan %e : bf16; %r = math.exp %t : bf16"
    source = module("(%a: bf16) -> bf16", body)
    assert codes(lathe.check_results(source, "math-expand-ops", inputs=[(10.4375,), (0.65625,)])) == [
        "rounding"
    ]
