import random

import pytest
from mlir import ir

import mlir_lathe as lathe
from rewriting import codes, find, on_addi, square, x, y

pytestmark = pytest.mark.usefixtures("context")

RULES = [
    square,
    lathe.rule(
        "nested", lathe.op("arith.subi", lathe.op("arith.muli", x, x), y), lathe.op("arith.addi", y, y)
    ),
]


def functions(count, seed=0):
    choice = random.Random(seed).choice
    text = ["memref.global @g : memref<i32>"]
    for index in range(count):
        lines = [
            f"%v{i + 1} = arith.{choice(['addi', 'subi'])} %v{i}, %v{choice([0, i])} : i32"
            for i in range(choice([1, 4, 9]))
        ]
        body = "\n".join([*lines, f"return %v{choice([1, len(lines)])} : i32"])
        text.append(f"func.func @f{index}(%v0: i32) -> i32 {{\n{body}\n}}")
    return ir.Module.parse("\n".join(text))


@pytest.mark.parametrize("threads", [2, 7, 500])
@pytest.mark.parametrize("checks", ["off", "default"])
def test_threads_give_the_same_ir_counts_and_findings(threads, checks):
    serial, parallel = functions(200), functions(200)
    expected = lathe.apply_patterns_greedily(serial, RULES, checks=checks)
    report = lathe.apply_patterns_greedily(parallel, RULES, checks=checks, threads=threads)
    assert str(parallel) == str(serial)
    assert report.stats == expected.stats
    assert report.stats["nested"].applied > 0
    assert [finding.summary for finding in report.findings] == [
        finding.summary for finding in expected.findings
    ]


def test_handles_expire_on_threads_too():
    module = functions(20)
    held = find(module, "arith.addi").result
    lathe.apply_patterns_greedily(module, [lathe.rule("drop", lathe.op("arith.addi", x, y), x)], threads=2)
    with pytest.raises(lathe.UsageError, match="erased"):
        str(held)


@pytest.mark.parametrize(
    ("replace", "code"),
    [
        (lathe.op("arith.addi", x, y), "self-match"),
        (lathe.op("arith.extsi", x, results=["i64"]), "invalid-ir"),
    ],
)
def test_a_failure_on_a_thread_is_explained(replace, code):
    with pytest.raises(lathe.RewriteError) as caught:
        lathe.apply_patterns_greedily(
            functions(20), [lathe.rule("bad", lathe.op("arith.addi", x, y), replace)], threads=2
        )
    assert codes(caught.value.report)[0] == code
    assert caught.value.report.findings[0].pattern == "bad"


def test_a_call_that_dangles_between_functions_is_refused():
    module = ir.Module.parse("""
      func.func private @gone()
      func.func @f() { return }
      func.func @g() { func.call @gone() : () -> () return }""")
    module.body.operations[0].erase()
    with pytest.raises(lathe.UsageError, match=r"the input does not verify.*'gone'"):
        lathe.apply_patterns_greedily(module, RULES, threads=2)


def test_what_cannot_be_divided_runs_on_one_thread():
    seen = []
    lathe.apply_patterns_greedily(
        functions(5), [on_addi(lambda op, rewriter: seen.append(op.name))], threads=2
    )
    assert seen
    assert not lathe.apply_patterns_greedily(ir.Module.create(), RULES, threads=2).changed
    with pytest.raises(lathe.UsageError, match="threads must be"):
        lathe.apply_patterns_greedily(functions(1), RULES, threads=0)


def test_a_run_that_is_too_long_in_the_last_share_alone_is_explained():
    module = ir.Module.parse("""
      func.func @idle() { return }
      func.func @busy(%a: i32) -> i32 { %r = arith.addi %a, %a : i32 return %r : i32 }""")
    with pytest.raises(lathe.RewriteError, match="square") as caught:
        lathe.apply_patterns_greedily(module, RULES, lathe.GreedyConfig(max_iterations=1), threads=2)
    assert (caught.value.report.stop_reason, caught.value.report.limit) == ("max-iterations", 1)
