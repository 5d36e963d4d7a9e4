"""What `lathe.fuzz` finds, and what it keeps."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from mlir import ir
from mlir.dialects import arith

import mlir_lathe as lathe
from mlir_lathe import Operand, Result, constant, op, var

x, y, c = var("x"), var("y"), var("c")


def walking(*patterns):
    """MLIR's folders have faults of their own, so they are left out."""
    patterns = lathe.PatternSet(patterns)
    config = lathe.GreedyConfig(enable_folding=False)
    return lambda module: lathe.apply_patterns_greedily(module, patterns, config)


def names_in(module):
    return [each.name for each in module.body.operations[0].regions[0].blocks[0]]


def causes(campaign):
    return sorted((fault.kind, fault.pattern) for fault in campaign.faults)


@lathe.pattern("math.ctpop")
def aborts(op, rewriter):
    os.abort()


@lathe.pattern("math.cttz")
def raises(op, rewriter):
    raise KeyError("no such width")


@lathe.pattern("arith.maxsi")
def loops(op, rewriter):
    rewriter.replace_op(op, arith.maxsi(op.rhs, op.lhs))


@lathe.pattern("arith.extsi")
def forgets_the_type(op, rewriter):
    rewriter.replace_op(op, op.operands[0])


def test_a_frequent_miscompile_does_not_hide_the_one_behind_it(context, tmp_path):
    frequent = lathe.rule("frequent", match=op("arith.divsi", x, y), replace=x, benefit=2)
    hidden = lathe.rule("hidden", match=op("arith.divsi", x, y), replace=op("arith.divui", x, y))
    right = lathe.rule("right", match=op("arith.subi", op("arith.addi", x, y), y), replace=x)
    never = lathe.rule("never", match=op("arith.muli", x, constant(c)), replace=x, where=c != c)
    transform = walking(frequent, hidden, right, never)
    assert causes(lathe.fuzz(transform, max_programs=6, jobs=1, output=tmp_path)) == [
        ("miscompile", "frequent")
    ]
    campaign = lathe.fuzz(transform, max_programs=10, jobs=1, output=tmp_path)

    assert causes(campaign) == [("miscompile", "frequent"), ("miscompile", "hidden")]
    second = campaign.faults[1]
    assert len(names_in(second.module)) <= 4
    assert "it shows only once these are mended or switched off: 'frequent'" in str(second)
    assert "// argument 0 = " in second.path.read_text()
    assert campaign.applied["right"] > 0
    assert campaign.never_applied == ["never"]
    assert 0 < campaign.checked <= campaign.changed <= campaign.programs <= 10
    page = (tmp_path / "index.html").read_text()
    assert all(name in page for name in (second.path.name, "<li>never</li>", "<td>right</td>"))


def test_the_solver_finds_what_only_one_input_shows(context):
    def is_magic(value):
        product = arith.muli(value, arith.constant(value.type, 0x1E3779B1))
        return arith.cmpi(arith.CmpIPredicate.eq, product, arith.constant(value.type, 0x12345677))

    def sabotage(module):
        end = module.body.operations[-1].regions[0].blocks[-1].operations[-1]
        if len(end.operands) and str((value := end.operands[0]).type) == "i32":
            with ir.InsertionPoint(end):
                end.operands[0] = arith.select(is_magic(value), arith.constant(value.type, 0), value)

    seed = ir.Module.parse("func.func @f(%x: i32) -> i32 { return %x : i32 }")
    assert causes(lathe.fuzz(sabotage, seed, max_programs=1, jobs=1)) == [("miscompile", None)]


def test_each_kind_of_failure_is_reported_once_and_reduced(context):
    transform = walking(aborts, raises, loops, forgets_the_type)
    campaign = lathe.fuzz(transform, crashes_only=True, max_programs=24, jobs=1)
    assert causes(campaign) == [
        ("crash", "aborts"),
        ("crash", "raises"),
        ("hang", "loops"),
        ("invalid-ir", "forgets_the_type"),
    ]
    assert max(fault.count for fault in campaign.faults) > 1
    assert all(len(names_in(fault.module)) <= 3 for fault in campaign.faults)
    assert "raises KeyError: 'no such width'" in campaign.explain()


def test_a_folder_is_resumed_and_a_mended_fault_is_forgotten(context, tmp_path):
    def search(*patterns):
        return lathe.fuzz(walking(*patterns), crashes_only=True, max_programs=24, jobs=1, output=tmp_path)

    assert [fault.is_new for fault in search(raises).faults] == [True]
    second = search(raises, forgets_the_type)
    assert [(fault.pattern, fault.is_new) for fault in second.faults] == [
        ("raises", False),
        ("forgets_the_type", True),
    ]
    third = search(forgets_the_type)
    assert [fault.pattern for fault in third.fixed] == ["raises"]
    assert third.fixed[0].path.exists()
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert [(each["pattern"], each["is_new"]) for each in summary["faults"]] == [("forgets_the_type", False)]
    assert [fault.is_new for fault in search(raises).faults] == [True]


def test_the_seed_decides_and_the_executor_does_not(context):
    def search(**options):
        campaign = lathe.fuzz("cse", crashes_only=True, max_programs=250, **options)
        return campaign.programs, campaign.changed

    with ThreadPoolExecutor(2) as executor:
        assert (first := search(jobs=1)) == search(jobs=2, executor=executor)
    assert any(search(jobs=1, seed=seed) != first for seed in (1, 2))


def test_programs_are_aimed_at_the_dialect_in_the_name_of_the_transform(context):
    def affine_rewrite(module):
        if "affine." in str(module):
            module.operation.attributes["test.seen"] = ir.UnitAttr.get()

    assert lathe.fuzz(affine_rewrite, crashes_only=True, max_programs=100, jobs=1).changed > 50


class Tiny(lathe.Dialect, name="tiny"): ...


class Shift(Tiny.Operation, name="shift", traits=[lathe.Pure, lathe.SameOperandsAndResultType]):
    input: Operand[ir.IntegerType]
    by: int
    result: Result[ir.IntegerType]


def test_the_ops_of_a_python_dialect_are_generated_in_the_trees_of_its_rules(context):
    @lathe.pattern(op(Shift, op(Shift, op(Shift, x))))
    def thrice(op, rewriter):
        raise NotImplementedError

    Tiny.load()
    (fault,) = lathe.fuzz(walking(thrice), crashes_only=True, max_programs=24, jobs=1).faults
    assert names_in(fault.module) == [*["tiny.shift"] * 3, "func.return"]


def test_a_seed_is_mutated_into_what_no_program_from_nothing_has(context):
    def transform(module):
        if "magic = -" in str(module):
            raise ValueError("it is negative")

    seed = "func.func @f(%a: i8) -> i8 { %0 = arith.addi %a, %a {magic = 41} : i8  return %0 : i8 }"
    campaign = lathe.fuzz(transform, ir.Module.parse(seed), crashes_only=True, max_programs=100, jobs=1)
    assert [(fault.kind, "magic = -" in fault.text) for fault in campaign.faults] == [("crash", True)]


def test_a_campaign_that_could_judge_nothing_says_so(context):
    campaign = lathe.fuzz(lambda module: None, max_programs=5, jobs=1)
    assert not campaign.faults
    assert "the transform changed no program" in campaign.explain()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"transform": "no-such-pass"}, "cannot read the pipeline"),
        ({"transform": 3}, "expected a pipeline"),
        ({"transform": []}, "expected a pipeline"),
        ({"transform": ["cse", "cse"]}, "two of the transforms"),
        ({"lowering": "no-such-pass"}, "cannot read the pipeline"),
        ({"time_limit": 0}, "time limit"),
        ({"seed": "1"}, "the seed"),
        ({"jobs": 0}, "number of jobs"),
        ({"executor": 4}, "executor must be"),
        ({"seeds": ["missing.mlir"]}, "no file or folder"),
        ({"seeds": [__file__]}, "no seed can be used"),
        ({"output": __file__}, "cannot use"),
    ],
)
def test_a_slip_is_refused(arguments, message):
    with pytest.raises(lathe.UsageError, match=message):
        lathe.fuzz(**{"transform": "cse", "max_programs": 1, **arguments})


@pytest.mark.parametrize(
    ("name", "message"), [("index.html", "of no campaign"), ("campaign.json", "cannot resume")]
)
def test_a_file_that_is_not_ours_is_left_alone(tmp_path, name, message):
    (tmp_path / name).write_text("{}")
    with pytest.raises(lathe.UsageError, match=message):
        lathe.fuzz("cse", output=tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]
