import pickle
import random

import pytest
from mlir import ir
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from mlir_lathe.trace.builder import TraceBuilder
from rewriting import chain, find, on_addi
from tracing import MASKED, QUERIES, committed_later, random_module, skeleton, true_skeleton, two_functions

pytestmark = pytest.mark.usefixtures("context")


def story(op):
    return [(change.step, change.action) for change in op.changes]


# Queries


@pytest.mark.parametrize(("query", "lines"), QUERIES.items())
def test_a_query_finds_its_ops(tmp_path, query, lines):
    trace = two_functions(tmp_path)
    for copy in trace, lathe.Trace.from_json(trace.to_json()), pickle.loads(pickle.dumps(trace)):
        assert [int(op.location.split(":")[-2]) for op in copy.find(query)] == lines


def test_a_history_lists_the_steps_that_made_changed_and_erased_an_op(tmp_path):
    trace = two_functions(tmp_path)
    old, new = trace.find("two.mlir:2")
    assert (old.name, old.function, old.source_names) == ("arith.addi", "f", "%twice")
    assert old.location == f"{tmp_path}/my files/two.mlir:2:12"
    assert old.changes == ((0, "replaced", "%4"), (0, "erased", "%0 = arith.addi %arg0, %arg0 : i32"))
    assert (new.name, story(new)) == ("arith.muli", [(0, "inserted")])
    (user,) = trace.find("two.mlir:3")
    assert user.changes == ((0, "modified", "%1 = arith.addi %4, %arg1 {tag = 7 : i64} : i32"),)
    assert [(decline.pattern, decline.reason) for decline in user.declines] == [("double", "operands differ")]
    assert len(trace.find("")) == trace.ir(0).count(" = arith") + 7


def test_a_long_reason_is_kept_whole():
    reason = "because " * 500
    wordy = on_addi(lambda op, rewriter: rewriter.no_match(reason))
    assert lathe.walk_and_apply_patterns(chain(1), [wordy], trace=True).trace.declines[0].reason == reason
    target = lathe.ConversionTarget()
    trace = lathe.apply_partial_conversion(chain(1), target, [wordy], trace=True).trace
    assert reason in [row.detail for row in trace.legalization]


def test_a_run_is_labelled():
    module = chain(1)
    whole = lathe.canonicalize(module, trace=True).trace
    assert (whole.pass_name, whole.function) == (None, None)
    part = lathe.canonicalize(module.body.operations[0], trace=True).trace.labelled(pass_name="tidy")
    for copy in part, lathe.Trace.from_json(part.to_json()):
        assert (copy.pass_name, copy.function) == ("tidy", "f")
    assert (part.labelled(function="g").pass_name, part.function) == ("tidy", "f")
    for wrong in (lambda: part.labelled(pass_name=1), lambda: part.find(None)):
        with pytest.raises(lathe.UsageError, match="string"):
            wrong()


# Ops that are moved without notice


def convert_masks(module, **options):
    target = lathe.ConversionTarget()
    target.add_illegal_op("vector.mask")
    return lathe.apply_partial_conversion(module, target, [], **options)


MASKED_READ = """
func.func @f(%m: memref<3xf32>, %i: index, %p: f32) -> vector<3xf32> {
  %all = vector.constant_mask [3] : vector<3xi1>
  %r = vector.mask %all { vector.transfer_read %m[%i], %p {in_bounds = [true]}
       : memref<3xf32>, vector<3xf32> }
     : vector<3xi1> -> vector<3xf32>
  return %r : vector<3xf32>
}"""


@pytest.mark.parametrize(
    ("driver", "source"),
    [(lathe.canonicalize, MASKED), (lathe.canonicalize, MASKED_READ), (convert_masks, MASKED_READ)],
    ids=["folded in place", "replaced", "in a conversion"],
)
def test_an_op_that_a_folder_moved_is_moved_in_the_folds_step(driver, source):
    module = ir.Module.parse(source)
    trace = driver(module, trace=True).trace
    (inner,) = trace.find("vector.transfer")
    (fold,) = [step for step in trace if (step.kind, step.op) == ("fold", "vector.mask")]
    assert story(inner) == [(fold.number, "moved")]
    assert skeleton(trace.ir()) == true_skeleton(module)


def test_a_constant_that_was_hoisted_out_of_dead_code_is_not_made_again():
    module = ir.Module.parse("""
        func.func @f(%c: i1) -> i32 {
          %dead = scf.if %c -> i32 {
            %0 = arith.constant 7 : i32
            scf.yield %0 : i32
          } else {
            %1 = arith.constant 8 : i32
            scf.yield %1 : i32
          }
          %2 = arith.constant 7 : i32
          return %2 : i32
        }""")
    for top_down in False, True:
        copy = ir.Module.parse(str(module))
        config = lathe.GreedyConfig(use_top_down_traversal=top_down)
        trace = lathe.apply_patterns_greedily(copy, [], config, trace=True).trace
        assert not any(step.inserted for step in trace)
        assert skeleton(trace.ir()) == true_skeleton(copy)


# From outside


@pytest.mark.parametrize("seed", range(10))
def test_a_trace_from_outside_replays_to_each_state(seed):
    module = random_module(random.Random(seed))
    builder, states = TraceBuilder(module.operation, pass_name="all"), [true_skeleton(module)]
    for name in "cse", "sccp", "canonicalize", "convert-scf-to-cf", "convert-to-llvm":
        PassManager.parse(f"builtin.module({name})").run(module.operation)
        if builder.sync("pass") is not None:
            states.append(true_skeleton(module))
        assert builder.sync() is None
    trace = lathe.Trace.from_json(builder.finish().to_json())
    assert [skeleton(trace.ir(steps)) for steps in range(len(trace) + 1)] == states
    assert trace.pass_name == "all"
    for op in trace.find(""):
        assert all(op.name in change.text for change in op.changes)


def test_steps_and_declines_from_outside_name_their_op():
    module = chain(2)
    builder = TraceBuilder(module.body.operations[0])
    op = find(module, "arith.addi")
    root = builder.identify(op)
    builder.decline(root, "First", "no")
    op.result.replace_all_uses_with(op.operands[0])
    op.erase()
    assert builder.step("pattern", root, pattern="Second") == 0
    trace = builder.finish()
    assert (trace.function, trace[0].pattern, trace[0].op) == ("f", "Second", "arith.addi")
    first, second = trace.find("arith.addi")
    assert (story(first), story(second)) == ([(0, "erased")], [(0, "modified")])
    assert [(decline.pattern, decline.reason) for decline in first.declines] == [("First", "no")]


def test_a_history_has_the_pattern_whose_root_only_a_commit_erases():
    (op,) = committed_later().find("addi")
    assert story(op) == [(0, "matched"), (1, "erased")]


def test_a_trace_from_outside_has_the_same_cap(monkeypatch):
    monkeypatch.setattr("mlir_lathe.trace.recording.STEP_BUDGET", 500)
    module = chain(1)
    builder, op = TraceBuilder(module.operation), find(module, "arith.addi")
    for number in range(5):
        op.attributes["tag"] = ir.StringAttr.get(str(number))
        assert builder.step("pattern", builder.identify(op), pattern="Tag") == number
    builder.decline(builder.identify(op), "Tag")
    trace = builder.finish()
    assert (len(trace), trace.cut_off) == (2, (False, 3, 1, 0))
