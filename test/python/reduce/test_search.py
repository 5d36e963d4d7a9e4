import io
import os
import random
import re
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from operator import methodcaller
from pathlib import Path

import pytest
from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from mlir_lathe.reduce import sandbox

pytestmark = pytest.mark.usefixtures("context")


def contains(*texts):
    return lambda module: all(text in str(module) for text in texts)


def op_names(module):
    return re.findall(r'"([\w.]+)"\(', module.operation.get_asm(print_generic_op_form=True))


@pytest.fixture
def dead(inputs):
    return ir.Module.parseFile(str(inputs / "dead.mlir"))


@pytest.fixture
def chain(inputs):
    return ir.Module.parseFile(str(inputs / "chain.mlir"))


@pytest.mark.parametrize(
    ("file", "text", "ops"),
    [
        ("dead", "arith.muli", 4),
        ("foldable", "arith.addi", 4),
        ("dead-alone", "42", 2),
        ("chain", "arith.remsi", 4),
        ("stores", "arith.remsi", 4),
    ],
)
def test_reaches_the_minimum_in_few_runs(inputs, file, text, ops):
    module = ir.Module.parseFile(str(inputs / f"{file}.mlir"))
    before, seen = str(module), []

    def test(candidate):
        assert candidate.operation.verify()
        seen.append(str(candidate))
        return text in seen[-1]

    result = lathe.reduce(module, test)
    assert text in str(result.module)
    assert result.module.context is module.context
    assert len(op_names(result.module)) == result.ops_after == ops
    assert len(op_names(module)) == result.ops_before
    assert len(seen) == result.test_runs <= 40
    assert {text for text in seen if seen.count(text) > 1} <= {before, str(result.module)}
    assert str(module) == before


def test_reduce_stays_the_function_after_its_package_is_imported():
    import mlir_lathe.cli.reduce
    import mlir_lathe.reduce.search

    assert mlir_lathe.reduce.__name__ == "reduce"
    assert callable(mlir_lathe.reduce)


def test_the_predicate_may_change_its_copy(dead):
    def is_dead_multiplication(module):
        had_it = "arith.muli" in str(module)
        PassManager.parse("builtin.module(canonicalize)").run(module.operation)
        return had_it and "arith.muli" not in str(module)

    assert "arith.muli" in op_names(lathe.reduce(dead, is_dead_multiplication).module)


def test_locations_and_resources_survive():
    module = ir.Module.parse("""
        %0 = arith.constant 1 : i32
        %1 = arith.constant dense_resource<weights> : tensor<1xi8> loc("model.py":7:1)
        {-# dialect_resources: { builtin: { weights: "0x0100000005" } } #-}
    """)
    result = lathe.reduce(module, contains("dense_resource<weights>"))
    [op] = result.module.body
    assert str(op.location) == 'loc("model.py":7:1)'
    assert 'weights: "0x0100000005"' in str(result.module)


def test_bytecode_with_aligned_resources_is_read():
    module = ir.Module.parse("""
        %0 = arith.constant dense_resource<weights> : tensor<1xi8>
        {-# dialect_resources: { builtin: { weights: "0x0010000005" } } #-}
    """)
    module.operation.write_bytecode(file := io.BytesIO())
    assert '"0x0010000005"' in str(lathe.parse_unverified(file.getvalue(), context=ir.Context()))


def test_a_body_that_is_not_printed_is_not_hollowed_out():
    module = ir.Module.parse("""
        func.func @f(%a: memref<4x4xf32>) {
          linalg.matmul ins(%a, %a : memref<4x4xf32>, memref<4x4xf32>) outs(%a : memref<4x4xf32>)
          return
        }
    """)
    result = lathe.reduce(module, contains("linalg.matmul"))
    assert op_names(ir.Module.parse(str(result.module))) == op_names(result.module)


def test_a_custom_form_that_aborts_its_parser_is_avoided():
    module = ir.Module.parse("""
        func.func @f(%flag: i32) {
          %0 = arith.remsi %flag, %flag : i32
          cf.switch %flag : i32, [default: ^end, -1: ^end]
        ^end:
          return
        }
    """)
    assert lathe.reduce(module, contains("arith.remsi")).ops_after == 4


def test_the_result_does_not_depend_on_jobs(chain):
    def jittery(module):
        time.sleep(random.random() / 100)
        return str(module).count("arith.xori") >= 2 and "memref.store" in str(module)

    results = {str(lathe.reduce(chain, jittery, jobs=jobs).module) for jobs in (1, 3)}
    assert [text.count("arith.xori") for text in results] == [2]


@pytest.mark.parametrize(
    "pool", [ThreadPoolExecutor, partial(ProcessPoolExecutor, mp_context=get_context("spawn"))]
)
def test_any_executor_runs_the_tests_with_the_python_dialects(pool, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "lit" / "reduce" / "Inputs")
    from toy_dialect import Toy, has_both

    Toy.load()
    module = ir.Module.parse("""
        %0 = "toy.source"() : () -> i32
        %1 = "toy.source"() : () -> i32
        "toy.probe"(%0) : (i32) -> ()
    """)
    with pool(2) as executor:
        result = lathe.reduce(module, has_both, executor=executor)
        assert executor.submit(int).result() == 0
    assert op_names(result.module) == ["builtin.module", "toy.source", "toy.probe"]


def test_a_pass_is_kept_only_if_the_result_is_interesting(dead):
    sum_of_constants = ir.Module.parse("""
        func.func @f() -> i32 {
          %0 = arith.constant 20 : i32
          %1 = arith.constant 22 : i32
          %2 = arith.addi %0, %1 : i32
          return %2 : i32
        }
    """)

    def folds_to_42(module):
        PassManager.parse("builtin.module(canonicalize)").run(module.operation)
        return "42" in str(module)

    assert "arith.addi" in str(lathe.reduce(sum_of_constants, folds_to_42).module)
    assert "arith.addi" not in str(
        lathe.reduce(sum_of_constants, folds_to_42, passes=["canonicalize"]).module
    )
    assert "arith.muli" in str(lathe.reduce(dead, contains("arith.muli"), passes=["canonicalize"]).module)


@pytest.mark.parametrize("misbehave", [os.abort, partial(time.sleep, 600), partial(int, "fails")])
def test_a_pass_that_aborts_hangs_or_fails_gives_no_candidate(inputs, monkeypatch, misbehave):
    monkeypatch.setattr(sandbox, "EDIT_SECONDS", 2)
    lathe.register_pass("misbehave", replace=True)(lambda op: misbehave())
    module = ir.Module.parseFile(str(inputs / "dead-alone.mlir"))
    assert "42" in str(lathe.reduce(module, contains("42"), passes=["misbehave"]).module)


def test_an_edit_is_not_blamed_for_the_harm_of_an_earlier_one(dead):
    tried_in = set()

    @lathe.register_pass("spoil", replace=True)
    def spoil(op):
        tried_in.add(os.getpid())
        raise ValueError

    @lathe.register_pass("empty-if-unspoilt", replace=True)
    def empty_if_unspoilt(op):
        if os.getpid() in tried_in:
            os.abort()
        PassManager.parse("builtin.module(canonicalize)").run(op)

    seen = []
    lathe.reduce(
        dead,
        lambda m: seen.append(op_names(m)) or "arith.muli" in seen[-1],
        passes=["spoil", "empty-if-unspoilt"],
    )
    PassManager.parse("builtin.module(canonicalize)").run(dead.operation)
    assert seen[3] == op_names(dead)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_predicate_that_hangs_or_crashes_is_ended_with_its_programs(tmp_path, eventually, has_ended, jobs):
    module = ir.Module.parse(
        "func.func private @kept()\nfunc.func private @slow()\nfunc.func private @fragile()"
    )

    def test(candidate):
        candidate.operation.verify()
        text = str(candidate)
        if "@kept" in text and "@fragile" not in text:
            os.abort()
        if "@kept" in text and "@slow" not in text:
            subprocess.run(["sh", "-c", 'echo $$ >> "$0"; exec sleep 60', tmp_path / "pids"])
        return "@kept" in text

    assert lathe.reduce(module, test, timeout=1, jobs=jobs).ops_after == 4
    pids = (tmp_path / "pids").read_text().split()
    eventually(lambda: all(map(has_ended, pids)))


def test_a_limited_predicate_reduces_and_its_exception_arrives(dead):
    assert lathe.reduce(dead, contains("arith.muli"), timeout=30).ops_after == 4
    with pytest.raises(ZeroDivisionError):
        lathe.reduce(dead, lambda module: 1 / 0, timeout=30)


@lathe.pattern("arith.muli")
def to_or(op, rewriter):
    rewriter.replace_op(op, rewriter.create("arith.ori", list(op.operands), [op.result.type]))


def test_a_pattern_reaches_a_dead_op(dead):
    result = lathe.reduce(dead, lambda m: {"arith.muli", "arith.ori"} & {*op_names(m)}, patterns=[to_or])
    assert op_names(result.module) == ["builtin.module", "func.func", "arith.ori", "func.return"]


def test_a_pattern_is_kept_only_where_the_result_is_interesting():
    module = ir.Module.parse("""
        func.func @f(%a: i32) -> i32 {
          %0 = arith.muli %a, %a : i32
          %1 = arith.muli %0, %0 : i32
          return %1 : i32
        }
    """)
    test = re.compile(r"%0 = arith.(muli|ori).*\s+%1 = arith.muli %0, %0.*\s+return %1")
    result = lathe.reduce(module, lambda m: test.search(str(m)), patterns=[to_or])
    assert op_names(result.module)[2:4] == ["arith.ori", "arith.muli"]


def test_an_exception_in_a_pattern_arrives_with_its_traceback(dead):
    @lathe.pattern("arith.muli")
    def divide(op, rewriter):
        return 1 / 0

    with pytest.raises(ZeroDivisionError) as raised:
        lathe.reduce(dead, contains("arith.muli"), patterns=[divide])
    assert raised.traceback[-1].name == "divide"


def test_a_threaded_context_neither_hangs_nor_changes(context):
    module = ir.Module.parse("".join(f"func.func @f{index}() {{ return }}\n" for index in range(8)))
    threads = context.get_num_threads()
    assert lathe.reduce(module, contains("@f2", "@f5")).ops_after == 3
    assert context.get_num_threads() == threads


def test_reducing_inside_a_pass_is_refused(dead):
    @lathe.register_pass("reduce-inside", replace=True)
    def reduce_inside(op):
        lathe.reduce(op, contains("arith.muli"))

    with pytest.raises(ir.MLIRError, match="cannot reduce while a pass runs"):
        PassManager.parse("builtin.module(reduce-inside)").run(dead.operation)


def test_invalid_input_shrinks_its_verifier_error(inputs):
    text = (inputs / "stores.mlir").read_text().replace("remsi %v304, %b", "remsi %v306, %b")
    module = lathe.parse_unverified(text)

    def breaks_dominance(module):
        try:
            return not module.operation.verify()
        except ir.MLIRError as error:
            return "does not dominate" in str(error)

    with pytest.raises(lathe.UsageError, match=r"(?s)not valid.*does not dominate.*allow_invalid"):
        lathe.reduce(module, breaks_dominance)
    result = lathe.reduce(module, breaks_dominance, allow_invalid=True)
    assert breaks_dominance(result.module)
    assert result.ops_after <= 5


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_exception_arrives_as_itself_and_the_best_is_on_disk(chain, tmp_path, error):
    def test(module):
        if "arith.remsi" in str(module) and len(op_names(module)) < 30:
            raise error
        return "arith.remsi" in str(module)

    with pytest.raises(error):
        lathe.reduce(chain, test, output=tmp_path / "best.mlir")
    [file] = tmp_path.iterdir()
    saved = op_names(ir.Module.parseFile(str(file)))
    assert "arith.remsi" in saved
    assert len(saved) < 100


def answers(*values):
    """A predicate that gives these answers first, and then only false ones."""
    rest = iter(values)
    return lambda module: next(rest, False)


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        (contains("arith.divsi"), {}, "the input is not interesting: the test returned False"),
        (methodcaller("__str__"), {}, "even an empty module"),
        (answers(True, False), {}, "flaky: it found the input"),
        (answers(False, True), {}, "flaky: it found the input"),
        (answers(True, True, False, True), {}, "flaky: it found the result"),
        ("./test.sh", {}, "must be a function of a module or a CommandTest"),
        (lambda module: time.sleep(60), {"timeout": 0.1}, "within 0.1 s\nhelp: raise its time limit"),
        (lathe.CommandTest(["sh", "-c", "sleep 60"]), {"timeout": 0.1}, "did not finish in 0.1 s"),
        (bool, {"timeout": "1"}, "a positive number of seconds"),
        (bool, {"jobs": 0}, "jobs must be 1 or more"),
        (bool, {"executor": 4}, "must be a concurrent.futures.Executor"),
        (bool, {"passes": ["canonicalise"]}, "cannot read the pipeline 'canonicalise'"),
        (bool, {"output": "no-such-folder/out.mlir"}, "there is no folder"),
        (bool, {"output": "."}, "not a regular file"),
    ],
)
def test_wrong_calls(dead, test, options, message):
    with pytest.raises(lathe.UsageError, match=message):
        lathe.reduce(dead, test, **options)


def test_only_modules_are_reduced(dead):
    with pytest.raises(lathe.UsageError, match=r"not 'func\.func'"):
        lathe.reduce(dead.body.operations[0], bool)
    with pytest.raises(lathe.UsageError, match="not a str"):
        lathe.reduce(str(dead), bool)
