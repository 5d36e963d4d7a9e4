import json
import pickle
import random
from pathlib import Path

import pytest
from mlir import ir
from mlir.dialects import arith, cf, scf

import mlir_lathe as lathe
from rewriting import DRIVERS, chain, find, function, number, on_addi, square, walk
from tracing import (
    LOOP,
    MARKUP,
    double,
    failed,
    mixed_run,
    padding,
    picture,
    random_module,
    renumber,
    run_beyond_the_cap,
    skeleton,
    true_skeleton,
)

pytestmark = pytest.mark.usefixtures("context")

VERSION_1 = Path(__file__).parent / "inputs" / "trace-v1.json"


def texts(ops):
    return [op.text for op in ops]


# Steps


@pytest.mark.parametrize("driver", DRIVERS.values(), ids=DRIVERS)
def test_a_step_says_who_changed_what(driver):
    assert driver(chain(1), [square]).trace is None
    (step,) = driver(chain(1), [square], trace=True).trace
    assert (step.number, step.kind, step.pattern, step.op) == (0, "pattern", "square", "arith.addi")
    assert step.location.endswith(":2:8")
    assert step.inserted == (("arith.muli", "%1 = arith.muli %arg0, %arg0 : i32"),)
    assert texts(step.replaced) == texts(step.erased) == ["%0 = arith.addi %arg0, %arg0 : i32"]
    assert texts(step.modified) == ["func.return %1"]


def test_a_run_on_no_ops_has_an_empty_trace():
    trace = lathe.apply_op_patterns_greedily([], [square], trace=True).trace
    assert (len(trace), trace.ir()) == (0, "")
    assert picture(ir.Module.parse("")) == "builtin.module {\n}"


def test_the_drivers_own_work_is_told_apart():
    trace = mixed_run().trace
    assert [(step.kind, step.op) for step in trace] == [
        ("dead-code", "arith.xori"),
        ("fold", "arith.addi"),
        ("dead-code", "arith.constant"),
        ("driver", ""),
        ("pattern", "arith.addi"),
    ]
    assert texts(trace[3].moved) == ["%4 = arith.constant {value = 7 : i32} : i32"]
    assert trace[-2:] == (trace[3], trace[4])


def test_declines_keep_their_reason_and_their_place():
    quiet = on_addi(lambda op, rewriter: None, name="quiet", benefit=5)
    module = function("%0 = arith.addi %a, %a : i32\n%r = arith.addi %0, %b : i32")
    trace = lathe.walk_and_apply_patterns(module, [quiet, double], trace=True).trace
    assert [(decline.pattern, decline.reason, decline.op.text) for decline in trace.declines] == [
        ("quiet", "", "%0 = arith.addi %arg0, %arg0 : i32"),
        ("quiet", "", "%1 = arith.addi %2, %arg1 : i32"),
        ("double", "operands differ", "%1 = arith.addi %2, %arg1 : i32"),
    ]
    assert trace[0].declines == trace.declines[:1]


def test_a_finding_points_at_its_step_in_invalid_ir():
    @lathe.pattern("scf.if")
    def too_late(op, rewriter):
        with rewriter.insert_after(op):
            late = arith.trunci(op.condition.type, op.results[0])
        with rewriter.modify_in_place(op):
            op.operands[0] = late

    module = ir.Module.parse(LOOP)
    report = failed(lathe.apply_patterns_greedily, module, [too_late], atomic=True)
    step = report.trace[report.findings[0].step]
    assert (report.findings[0].code, step.pattern) == ("dominance", "too_late")
    assert "driver" in [earlier.kind for earlier in report.trace[: step.number]]
    assert texts(step.modified) == ["%3 = scf.if %7 : i32"]
    assert json.loads(report.trace.to_json())["undone"]


def test_what_the_driver_does_without_notice_is_linked_to_its_step():
    report = mixed_run()
    (moved,) = [finding for finding in report.findings if finding.code == "constants-moved"]
    assert [op.name for op in report.trace[moved.step].moved] == ["arith.constant"]

    module = ir.Module.parse("""
        func.func @f(%a: i32, %c: i1) -> i32 {
          cf.cond_br %c, ^left, ^right
        ^left:
          return %a : i32
        ^right:
          return %a : i32
        }""")
    report = lathe.apply_patterns_greedily(module, [], trace=True)
    (merged,) = report.findings
    assert texts(report.trace[merged.step].modified) == ["cf.cond_br %arg1 [^bb2, ^bb2]"]


def test_an_op_takes_one_short_line(context):
    context.allow_unregistered_dialects = True
    module = ir.Module.parse(f"""
        %0 = arith.constant dense<{list(range(1000))}> : tensor<1000xi32>
        %1 = arith.addi %0, %0 overflow<nsw> {{flag}} : tensor<1000xi32>
        %2:2 = "odd.name \\0A"(%1) {{text = "{"x" * 1000}"}} : (tensor<1000xi32>) -> (i1, f32)
        "many.operands"({", ".join(["%2#1"] * 1000)}) : ({", ".join(["f32"] * 1000)}) -> ()""")
    with ir.InsertionPoint(module.body):
        ir.Operation.create("many.attributes", [ir.Type.parse("i1")], attributes=padding())
    lines = [line.strip() for line in picture(module).splitlines()[1:-1]]
    assert lines[:3] == [
        "%0 = arith.constant {value = dense_resource<__elided__> : tensor<1000xi32>} : tensor<1000xi32>",
        "%1 = arith.addi %0, %0 {overflowFlags = #arith.overflow<nsw>, flag} : tensor<1000xi32>",
        f'%2:2 = "odd.name \\0A" %1 {{text = "{"x" * 156}...}} : i1, f32',
    ]
    assert len(lines[4]) == 400
    assert lines[4].endswith("x...} : i1")
    assert lines[3] == ("many.operands " + "%2#1, " * 100)[:397] + "..."


def test_deep_regions_are_followed():
    depth = 1200
    body = "scf.execute_region {\n" * depth + "%0 = arith.addi %a, %a : i32\n" + "scf.yield }\n" * depth
    module = ir.Module.parse(f"func.func @f(%a: i32) {{ {body} return }}")
    trace = lathe.walk_and_apply_patterns(module, [square], trace=True).trace
    assert "  " * (depth + 2) + "%1 = arith.muli" in lathe.Trace.from_json(trace.to_json()).ir()


# Replaying


def random_pattern(rng, before_each):
    """Changes the IR in a dozen steps, in ways that keep it valid."""
    budget = iter(range(12))

    def wrap(op, rewriter):
        wrapper = rewriter.create("scf.execute_region", [], [op.result.type], regions=1)
        block = rewriter.create_block(wrapper.regions[0])
        rewriter.replace_all_uses_with(op.result, wrapper.result)
        rewriter.move_op_to_end(op, block)
        with rewriter.insert_at_end(block):
            scf.YieldOp([op.result])

    def split(op, rewriter):
        block = op.operation.block
        if block.owner.operation.name == "scf.if":
            return tag(op, rewriter)
        rest = rewriter.split_block(block, op)
        with rewriter.insert_at_end(block):
            cf.BranchOp([], rest)

    def tag(op, rewriter):
        with rewriter.modify_in_place(op):
            op.attributes["tag"] = number(rng.randrange(1 << 30))

    def shift(op, rewriter):
        seven = arith.constant(op.result.type, 7)
        rewriter.replace_op(op, arith.addi(arith.xori(op.operands[1], seven), op.operands[0]))

    def forward(op, rewriter):
        rewriter.replace_op(op, op.operands[0])

    def copy(op, rewriter):
        rewriter.replace_op(op, rewriter.clone(op))

    def change(op, rewriter):
        choices = [copy, tag, wrap] if op.regions else [wrap, split, tag, shift, forward, copy]
        if rng.random() < 0.5 and next(budget, None) is not None:
            before_each()
            rng.choice(choices)(op, rewriter)

    return [lathe.pattern(root)(change) for root in ("arith.addi", "arith.muli", "scf.if")]


@pytest.mark.parametrize("driver", ["greedy", "op-list", "canonicalize"])
@pytest.mark.parametrize("seed", range(25))
def test_replaying_gives_the_ir_that_each_pattern_saw_and_the_result(driver, seed):
    rng = random.Random(seed)
    module = random_module(rng)
    root = module.body.operations[0]
    start, seen = true_skeleton(root), []
    patterns = random_pattern(rng, lambda: seen.append(true_skeleton(root)))
    config = lathe.GreedyConfig(max_iterations=50, use_top_down_traversal=seed % 2 == 0)
    report = DRIVERS[driver](root, patterns, config=config, trace=True)

    trace = lathe.Trace.from_json(report.trace.to_json())
    assert skeleton(trace.ir(0)) == start
    assert [skeleton(trace.ir(step.number)) for step in trace if step.pattern == "change"] == seen
    assert skeleton(trace.ir()) == true_skeleton(root)
    assert renumber(trace.ir()) == renumber(picture(root))
    if driver == "op-list":
        assert "driver" not in {step.kind for step in trace}


# Size


def test_the_size_of_a_step_does_not_depend_on_the_size_of_the_ir():
    def bytes_per_step(length):
        trace = lathe.apply_patterns_greedily(chain(length), [square], trace=True).trace
        assert len(trace) == length
        return len(trace.to_json()) / length

    assert bytes_per_step(5000) < 1.2 * bytes_per_step(50)


def test_steps_beyond_the_cap_are_counted():
    report = run_beyond_the_cap()
    trace, (finding,) = report.trace, report.findings
    assert len(trace) + trace.cut_off.steps == report.stats["again"].applied
    assert finding.step >= len(trace) > 0
    assert 128 << 10 < len(trace.to_json()) < 384 << 10
    assert repr(trace).endswith("cut off>")


def test_declines_beyond_the_cap_do_not_cost_steps(monkeypatch):
    monkeypatch.setattr("mlir_lathe.trace.recording.DECLINE_BUDGET", 80 << 10)
    wordy = on_addi(lambda op, rewriter: rewriter.no_match("no" * 1000), name="wordy", benefit=5)
    trace = lathe.walk_and_apply_patterns(chain(200), [wordy, square], trace=True).trace
    assert (len(trace), trace.cut_off.steps) == (200, 0)
    assert len(trace.declines) + trace.cut_off.declines == 200
    assert 0 < sum(len(decline.reason) for decline in trace.declines) < 80 << 10


def test_an_input_beyond_the_cap_keeps_its_start_and_its_steps(monkeypatch):
    monkeypatch.setattr("mlir_lathe.trace.recording.INPUT_BUDGET", 160 << 10)
    module = function("%r = arith.addi %a, %a : i32")
    with ir.InsertionPoint(find(module, "arith.addi")):
        attributes = padding()
        for _ in range(450):
            ir.Operation.create("llvm.intr.donothing", attributes=attributes)
    trace = lathe.walk_and_apply_patterns(module, [square], checks="off", trace=True).trace
    assert trace.cut_off == (True, 0, 0, 0)
    assert 300 < trace.ir().count("donothing") < 450
    assert [(step.pattern, step.op, step.inserted) for step in trace] == [("square", "arith.addi", ())]
    assert list(lathe.Trace.from_json(trace.to_json())) == list(trace)


# Saving


def test_a_trace_survives_its_context_a_file_and_a_pickle(tmp_path):
    with ir.Context():
        module = chain(2)
        next(walk(module)).attributes["note"] = ir.StringAttr.get(b"\xff")
        odd = on_addi(lambda op, rewriter: rewriter.no_match(MARKUP + "é" * 400), name=MARKUP, benefit=5)
        trace = lathe.apply_patterns_greedily(module, [odd, square], trace=True).trace
    del module, odd
    trace.save(tmp_path / "trace.json")
    for copy in (lathe.Trace.load(tmp_path / "trace.json"), pickle.loads(pickle.dumps(trace))):
        assert (list(copy), copy.declines, copy.ir()) == (list(trace), trace.declines, trace.ir())
        assert copy.to_html() == trace.to_html()
    assert trace.declines[0].pattern == MARKUP


def test_a_trace_of_version_1_opens():
    trace = lathe.Trace.load(VERSION_1)
    assert [step.kind for step in trace] == ["dead-code", "fold", "dead-code", "driver", "pattern"]
    assert texts(trace[4].inserted) == ["%7 = arith.muli %arg0, %arg0 : i32"]
    assert trace.declines[-1].reason == "operands differ"
    assert not trace.cut_off


def edited(change):
    document = json.loads(VERSION_1.read_text())
    change(document)
    return json.dumps(document).encode()


def with_edit(*edit):
    return edited(lambda document: document["steps"][0]["edits"].append(edit))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: edited(lambda d: d.update(version=2)), "has version 2 .* upgrade mlir-lathe"),
        (lambda: VERSION_1.read_bytes()[:500], "is cut short"),
        (lambda: b"", "is cut short"),
        (lambda: b"\x89PNG\xff\xfe", "is not a trace"),
        (lambda: b"[" * 100_000, "is not a trace"),
        (lambda: b"[]", "is not a trace"),
        (lambda: b'{"version": 1}', "is not a trace"),
        (lambda: edited(lambda d: d.pop("steps")), "damaged: 'steps' is missing"),
        (lambda: edited(lambda d: d["steps"][0].update(op=1)), "damaged: 'op'"),
        (lambda: edited(lambda d: d["steps"][0].update(pattern=9)), "no pattern 9"),
        (lambda: edited(lambda d: d["declines"][0].update(step=99)), "no step 99"),
        (lambda: edited(lambda d: d["findings"][0].update(row=0)), "no row 0"),
        (lambda: with_edit("erase", 999), "does not fit"),
        (lambda: with_edit("erase", 1), "does not fit"),
        (lambda: with_edit("move", 1, 3, 0), "does not fit"),
        (lambda: with_edit("insert", 1, 0, 0, "again"), "does not fit"),
        (lambda: with_edit("update", 1), "does not fit"),
    ],
)
def test_a_file_that_is_no_trace_is_refused_by_name(tmp_path, content, message):
    path = tmp_path / "bad.json"
    path.write_bytes(content())
    with pytest.raises(lathe.UsageError, match=f"bad.json.*{message}"):
        lathe.Trace.load(path)


def test_the_ir_after_a_step_that_is_not_there_is_refused():
    with pytest.raises(lathe.UsageError, match="from 0 to 5, not 6"):
        mixed_run().trace.ir(6)
