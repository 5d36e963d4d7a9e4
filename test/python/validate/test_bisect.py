import math

import pytest
from mlir import ir
from mlir.dialects import arith
from mlir.passmanager import PassManager

import mlir_lathe as lathe
from converting import becomes, mapping, structure, typed_target, without
from mlir_lathe.bisect import listeners as bisect_listeners
from rewriting import DRIVERS, find, function, names, square, x, y

pytestmark = pytest.mark.usefixtures("context")

TILED = """
    %c = arith.constant 1 : i32
    %s = arith.addi %a, %c : i32
    %r = arith.addi %s, %c {plan.tile} : i32
"""


def has(text):
    return lambda module: text in str(module)


def lacks(text):
    return lambda module: text not in str(module)


def checked(module, transform, is_good):
    """Bisects, and checks all that holds of any culprit."""
    text = str(module)
    culprit = lathe.bisect(module, transform, is_good)
    assert str(module) == text
    for each in culprit.before, culprit.after:
        assert str(ir.Module.parse(str(each))) == str(each)
    assert is_good(culprit.before)
    assert not is_good(culprit.after)
    return culprit


def line_of(culprit):
    return culprit.location.start_line


def many(count, marked, line="arith.addi {0}, {0}"):
    """A chain of ops, of which the one on line `marked + 2` has an attribute."""
    lines = [
        f"%v{i + 1} = {line.format(f'%v{i}')} {'{mark}' * (i == marked)} : i32".replace(f"%v{count} ", "%r ")
        for i in range(count)
    ]
    return function("\n".join(lines), "%v0: i32")


def run_pipeline(module):
    PassManager.parse("builtin.module(func.func(cse,canonicalize))").run(module.operation)


@pytest.mark.parametrize(
    "transform",
    ["cse,canonicalize", " builtin.module(cse, canonicalize)", "func.func(canonicalize)", run_pipeline],
)
def test_one_of_mlirs_patterns_in_its_pass(transform):
    culprit = checked(function(TILED), transform, has("plan.tile"))
    assert (culprit.kind, culprit.pass_name, culprit.pattern) == (
        "pattern",
        "canonicalize",
        "AddIAddConstant",
    )
    assert (culprit.op, line_of(culprit), culprit.source) == ("arith.addi", 4, "")
    assert str(culprit).startswith("MLIR's pattern 'AddIAddConstant' in pass 'canonicalize' made")
    assert culprit.changes[0] == "- %1 = arith.addi %0, %c1_i32 {plan.tile} : i32"
    assert "+ %c2_i32 = arith.constant 2 : i32" in culprit.changes


def test_passes_on_many_functions_are_seen_and_threads_come_back(context):
    body = "(%a: i32) -> i32 {{\n%r = arith.subi %a, %a {} : i32\nreturn %r : i32 }}\n".format
    module = ir.Module.parse("".join(f"func.func @f{i}" + body("{mark}" * (i == 7)) for i in range(20)))
    threads = context.get_num_threads()
    culprit = checked(module, "func.func(canonicalize)", has("mark"))
    assert (culprit.kind, line_of(culprit)) == ("fold", 23)
    assert context.get_num_threads() == threads


@pytest.mark.parametrize("marked", [0, 4, 9])
@pytest.mark.parametrize("driver", ["pass", "greedy", "op-list"])
def test_one_fold_in_a_row_of_them(driver, marked):
    transform = "canonicalize" if driver == "pass" else lambda module: DRIVERS[driver](module, [])
    culprit = checked(many(10, marked, "arith.ori {0}, {0}"), transform, has("mark"))
    assert (culprit.kind, culprit.pattern, culprit.op, line_of(culprit)) == (
        "fold",
        None,
        "arith.ori",
        marked + 2,
    )
    assert len(names(culprit.before)) - len(names(culprit.after)) == 1


def test_a_fold_in_place():
    body = "%c = arith.constant 3 : i32\n%0 = arith.ori %a, %a : i32\n%r = arith.muli %c, %0 : i32"
    culprit = checked(function(body), "canonicalize", has("muli %c3"))
    assert (culprit.kind, culprit.op) == ("fold", "arith.muli")


def test_dead_code():
    body = "%0 = arith.muli %a, %b {mark} : i32\n%1 = arith.subi %0, %b : i32\n%r = arith.ori %a, %a : i32"
    culprit = checked(function(body), "canonicalize", has("mark"))
    assert (culprit.kind, culprit.op) == ("dead-code", "arith.muli")
    assert culprit.changes == ("- %0 = arith.muli %arg0, %arg1 {mark} : i32",)


def test_a_pass_without_patterns_is_not_taken_for_folds():
    body = "%0 = arith.ori %a, %a : i32\n%1 = arith.ori %a, %a : i32\n%r = arith.addi %0, %1 : i32"
    culprit = checked(function(body), "symbol-dce,cse", lambda module: len(names(module)) == 3)
    assert (culprit.kind, culprit.pass_name, culprit.actor) == ("pass", "cse", "pass 'cse'")


@pytest.mark.parametrize("driver", DRIVERS)
def test_the_very_rule_among_those_for_one_root(driver):
    other = lathe.rule("other", lathe.op("arith.addi", x, y), lathe.op("arith.subi", x, y))
    module = function(
        "%0 = arith.addi %a, %a : i32\n%1 = arith.addi %0, %b : i32\n%r = arith.addi %1, %1 : i32"
    )
    culprit = checked(module, lambda m: DRIVERS[driver](m, [square, other]), lacks("subi"))
    assert (culprit.pass_name, culprit.pattern, line_of(culprit)) == (None, "other", 3)
    assert culprit.source.startswith("test_bisect.py:")


def test_a_python_pass_and_the_driver_in_it():
    @lathe.register_pass("bisected", op="func.func", replace=True)
    def bisected(op):
        op.attributes["seen"] = ir.UnitAttr.get()
        lathe.apply_patterns_greedily(op, [square])

    direct = checked(many(3, 1), "func.func(bisected)", lacks("seen"))
    assert (direct.kind, direct.pass_name) == ("pass", "bisected")
    assert direct.source == f"test_bisect.py:{bisected.__code__.co_firstlineno}"
    inner = checked(many(3, 1), "func.func(bisected)", has("mark"))
    assert (inner.pass_name, inner.pattern, line_of(inner)) == ("bisected", "square", 3)


def test_a_function_that_edits_the_module_or_returns_another():
    def edit(module):
        del find(module, "arith.addi").attributes["mark"]
        lathe.canonicalize(module)

    assert checked(many(1, 0), edit, has("mark")).actor == "code outside any pass or driver"
    assert checked(many(1, 0), lambda module: many(1, None), has("mark")).kind == "pass"


def test_the_folder_and_the_canonicalizer_of_a_python_op():
    class Bisected(lathe.Dialect, name="bisected"): ...

    @lathe.pattern("bisected.twice")
    def expand(op, rewriter):
        rewriter.replace_op(op, arith.muli(op.input, op.input))

    class Same(Bisected.Operation, name="same", traits=[lathe.Pure]):
        input: lathe.Operand[ir.Type]
        output: lathe.Result[ir.Type]

        def fold(self, adaptor):
            return self.input

    class Twice(Bisected.Operation, name="twice", traits=[lathe.Pure]):
        input: lathe.Operand[ir.Type]
        output: lathe.Result[ir.Type]

        @staticmethod
        def get_canonicalization_patterns():
            return [expand]

    Bisected.load()
    module = function('%0 = "bisected.same"(%a) : (i32) -> i32\n%r = "bisected.twice"(%0) : (i32) -> i32')
    fold, pattern = (checked(module, "canonicalize", has(name)) for name in ("same", "twice"))
    place = f"test_bisect.py:{Same.fold.__code__.co_firstlineno}"
    assert fold.actor == f"the folder of 'bisected.same' ({place}) in pass 'canonicalize'"
    assert (pattern.pattern, pattern.source.partition(":")[0]) == ("expand", "test_bisect.py")


@pytest.mark.parametrize("marked", [0, 5, 9])
def test_a_pattern_in_our_conversion(marked):
    def convert(module):
        lathe.apply_full_conversion(module, without("arith.addi"), [becomes(arith.AddIOp, arith.MulIOp)])

    culprit = checked(many(10, marked), convert, has("mark"))
    assert (culprit.kind, line_of(culprit)) == ("pattern", marked + 2)
    assert names(culprit.after) == ["arith.muli"] * (marked + 1) + ["arith.addi"] * (9 - marked)


def test_a_conversion_pattern_on_what_another_made_after_a_third_was_rolled_back():
    patterns = [
        becomes(arith.AddIOp, arith.DivUIOp, benefit=2),
        becomes(arith.AddIOp, arith.SubIOp),
        becomes(arith.SubIOp, arith.XOrIOp),
    ]

    def convert(module):
        lathe.apply_full_conversion(module, without("arith.addi", "arith.subi", "arith.divui"), patterns)

    module = function("%0 = arith.addi %a, %b : i32\n%r = arith.addi %0, %b : i32")
    assert checked(module, convert, lacks("xori")).pattern == "subi_to_xori"
    assert checked(module, convert, lambda m: names(m).count("arith.addi") == 2).pattern == "addi_to_subi"


def test_a_conversion_that_changes_types_is_cut_after_its_signatures_and_terminators():
    converter = mapping(i32="i64")
    patterns = [structure(converter), becomes(arith.AddIOp, arith.MulIOp, converter)]
    culprit = checked(
        many(3, 1),
        lambda module: lathe.apply_full_conversion(module, typed_target(converter), patterns),
        lambda module: module.operation.verify() and "mark" in str(module),
    )
    assert (culprit.kind, culprit.pattern, line_of(culprit)) == ("pattern", "addi_to_muli", 3)


def test_a_pattern_in_one_of_mlirs_conversions():
    culprit = checked(many(6, 3), "convert-arith-to-llvm", lambda m: names(m).count("llvm.add") <= 3)
    assert (culprit.pass_name, culprit.op, line_of(culprit)) == ("convert-arith-to-llvm", "arith.addi", 5)
    assert "AddIOp" in culprit.pattern


@pytest.mark.parametrize("count", [1, 2, 3])
def test_one_of_mlirs_conversions_that_allows_no_op_to_stay(count):
    branch = "scf.if %c {{ {} }}\n".format
    body = branch("vector.print %a : i32") + branch("\n" + branch("vector.print %b : i32"))
    module = function(f"{body}%r = arith.addi %a, %b : i32", "%a: i32, %b: i32, %c: i1")
    culprit = checked(module, "convert-scf-to-cf", lambda m: names(m).count("cf.cond_br") < count)
    assert (culprit.pattern, line_of(culprit)) == ("IfLowering", count + 1)
    assert names(culprit.after).count("scf.if") == 3 - count


def test_the_only_pattern_or_a_fold_in_one_of_mlirs_conversions():
    body = (
        "%c = arith.constant 1 : i32\n%0 = arith.ceildivsi %a, %c : i32\n%r = arith.floordivsi %0, %b : i32"
    )
    fold, pattern = (
        checked(function(body), "arith-expand", has(name)) for name in ("ceildivsi", "floordivsi")
    )
    assert fold.actor == "the folder of 'arith.ceildivsi' in pass 'arith-expand'"
    assert pattern.actor == "MLIR's pattern 'FloorDivSIOpConverter' in pass 'arith-expand'"


@pytest.mark.parametrize("checks", ["off", "default"])
def test_the_step_that_broke_the_verifier(checks):
    @lathe.pattern(arith.AddIOp)
    def retype(op, rewriter):
        if "mark" in op.attributes:
            rewriter.replace_op(op, rewriter.create("arith.extui", [op.lhs], [op.result.type]))

    culprit = lathe.bisect(
        many(5, 2),
        lambda module: lathe.walk_and_apply_patterns(module, [retype, square], checks=checks),
        lambda module: module.operation.verify(),
    )
    assert (culprit.pattern, line_of(culprit)) == ("retype", 4)
    assert culprit.before.operation.verify()
    assert "arith.extui" in names(culprit.after)


@pytest.mark.parametrize("line", ["arith.addi {0}, {0}", "arith.ori {0}, {0}"], ids=["patterns", "folds"])
@pytest.mark.parametrize("marked", [0, 41, 63])
def test_how_often_it_asks(line, marked):
    asked = []

    def is_good(module):
        asked.append(module)
        return "mark" in str(module)

    culprit = lathe.bisect(
        many(64, marked, line), lambda m: lathe.apply_patterns_greedily(m, [square]), is_good
    )
    assert line_of(culprit) == marked + 2
    assert len(asked) <= math.log2(64) + 2


@pytest.mark.parametrize("marked", [0, 17, 58, 99])
@pytest.mark.parametrize("limit", ["_OPS_KEPT", "_OPS_HASHED"])
def test_a_module_too_large_to_copy_at_each_step(monkeypatch, limit, marked):
    monkeypatch.setattr(bisect_listeners, limit, 0)
    culprit = checked(many(100, marked), lambda m: lathe.canonicalize(m, [square]), has("mark"))
    assert (culprit.pattern, line_of(culprit)) == ("square", marked + 2)
    assert names(culprit.after).count("arith.muli") == marked + 1


def test_states_that_the_question_cannot_judge():
    def is_good(module):
        count = names(module).count("arith.muli")
        return None if count in unknown else count < 6

    def transform(module):
        lathe.walk_and_apply_patterns(module, [square])

    unknown = {1, 2, 3, 4, 8, 9}
    assert line_of(checked(many(10, None), transform, is_good)) == 7
    unknown = {5, 6}
    culprit = checked(many(10, None), transform, is_good)
    assert (culprit.kind, culprit.pattern, culprit.op) == ("several", "square", "")


@pytest.mark.parametrize(
    ("transform", "is_good", "message"),
    [
        ("cse", has("nothing"), "must hold before the transform, but it returned False"),
        ("cse", lambda module: None, "must hold before the transform, but it returned None"),
        ("cse", has("plan.tile"), "no step is to blame"),
        ("cse,canonicalise", has("plan.tile"), "'canonicalise' does not refer to a registered pass"),
        (["cse"], has("plan.tile"), "expected the text of a pipeline or a function"),
        ("cse", True, "is_good must be a function"),
    ],
)
def test_slips(transform, is_good, message):
    with pytest.raises(lathe.UsageError, match=message):
        lathe.bisect(function(TILED), transform, is_good)


def test_what_the_transform_raises_is_not_lost():
    with pytest.raises(ZeroDivisionError):
        lathe.bisect(function(TILED), lambda module: 1 / 0, has("plan.tile"))
    with pytest.raises(lathe.RewriteError, match=r"arith\.addi"):
        lathe.bisect(
            function(TILED), lambda m: lathe.apply_full_conversion(m, without("arith.addi"), []), has("plan")
        )


def test_a_conversion_that_was_cut_short_is_not_blamed_for_invalid_ir():
    def transform(module):
        PassManager.parse("builtin.module(convert-to-llvm)").run(module.operation)
        find(module, "llvm.return").erase()

    culprit = lathe.bisect(many(20, None), transform, lambda module: module.operation.verify())
    assert culprit.actor == "code outside any pass or driver"


def test_a_fold_in_place_is_told_from_the_dead_code_that_it_leaves():
    module = ir.Module.parse("""func.func @f(%a: i32) -> i8 {
      %half = arith.trunci %a : i32 to i16
      %byte = arith.trunci %half : i16 to i8
      return %byte : i8
    }""")
    culprit = lathe.bisect(
        module, lambda m: lathe.apply_patterns_greedily(m, []), lambda m: "i16 to" in str(m)
    )
    assert (culprit.kind, culprit.op, culprit.location.start_line) == ("fold", "arith.trunci", 3)
