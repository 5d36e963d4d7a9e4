import pytest
from mlir import ir
from mlir.dialects import arith, func, scf

import mlir_lathe as lathe
from converting import add_then_mul, becomes, failure, on_addi, without
from mlir_lathe.events.legalization import legalizations
from rewriting import codes, find, function, names, number, square

pytestmark = pytest.mark.usefixtures("context")
add_to_sub = becomes(arith.AddIOp, arith.SubIOp)
sub_to_xor = becomes(arith.SubIOp, arith.XOrIOp)


def op_names(ops):
    return [op.operation.name for op in ops]


@pytest.mark.parametrize("checks", ["off", "default", "full"])
@pytest.mark.parametrize("driver", [lathe.apply_full_conversion, lathe.apply_partial_conversion])
def test_what_a_builder_makes_is_legalized_in_turn(driver, checks):
    module = add_then_mul()
    report = driver(module, without("arith.addi", "arith.subi"), [add_to_sub, sub_to_xor], checks=checks)
    assert names(module) == ["arith.xori", "arith.muli"]
    assert (report.changed, report.converged, report.findings) == (True, True, [])
    assert [stats.applied for stats in report.stats.values()] == [1, 1]


def test_nothing_to_do():
    report = lathe.apply_full_conversion(add_then_mul(), without(), [add_to_sub])
    assert (report.changed, report.stats["addi_to_subi"].tried) == (False, 0)


def test_a_dead_end_is_rolled_back_and_the_next_pattern_tried():
    module = add_then_mul()
    patterns = [
        becomes(arith.AddIOp, arith.SubIOp, benefit=2),
        sub_to_xor,
        becomes(arith.AddIOp, arith.OrIOp),
    ]
    report = lathe.apply_full_conversion(module, without("arith.addi", "arith.subi", "arith.xori"), patterns)
    assert names(module) == ["arith.ori", "arith.muli"]
    assert [(stats.tried, stats.applied) for stats in report.stats.values()] == [(1, 0), (1, 0), (1, 1)]
    assert report.findings == []


def test_rules_plain_patterns_and_sets_mix():
    @lathe.pattern(arith.MulIOp)
    def rewire_then_erase(op, rewriter):
        rewriter.replace_all_uses_with(op.result, arith.shli(op.lhs, op.rhs))
        rewriter.erase_op(op)

    @lathe.pattern(arith.ShLIOp)
    def in_upstream_style(op, rewriter):
        op.result.replace_all_uses_with(arith.subi(op.lhs, op.rhs))
        op.erase()

    module = function("%r = scf.execute_region -> i32 { %0 = arith.addi %a, %a : i32 scf.yield %0 : i32 }")
    target = without("scf.execute_region", "arith.addi", "arith.muli", "arith.shli", "arith.subi")
    patterns = [
        square,
        rewire_then_erase,
        in_upstream_style,
        sub_to_xor,
        lathe.conversion_patterns("scf-to-cf"),
    ]
    lathe.apply_full_conversion(module, target, patterns, lathe.ConversionConfig(folding_mode="never"))
    assert names(module) == ["cf.br", "arith.xori", "cf.br"]


def test_a_partial_conversion_lists_what_stays():
    module, target = add_then_mul(), without("arith.addi", unknown_is_legal=False)
    target.add_legal_op(arith.SubIOp, "builtin.module")
    report = lathe.apply_partial_conversion(module, target, add_to_sub)
    assert op_names(report.unlegalized_ops) == ["func.func", "arith.muli", "func.return"]
    assert report.unlegalized_ops[1] == find(module, "arith.muli")
    assert report.findings == []


def test_an_analysis_changes_nothing():
    module = add_then_mul()
    before, add = str(module), find(module, "arith.addi")
    report = lathe.apply_analysis_conversion(module, without("arith.addi", "arith.muli"), add_to_sub)
    assert op_names(report.legalizable_ops) == ["builtin.module", "func.func", "arith.addi", "func.return"]
    assert report.legalizable_ops[2] == add
    assert (str(module), report.changed, report.findings) == (before, False, [])


@pytest.mark.parametrize(
    ("mode", "left"), [("before-patterns", []), ("after-patterns", ["arith.subi"]), ("never", ["arith.subi"])]
)
def test_folding_comes_before_or_after_patterns(mode, left):
    module = function("%zero = arith.constant 0 : i32\n%r = arith.addi %a, %zero : i32")
    config = lathe.ConversionConfig(folding_mode=mode)
    assert lathe.apply_full_conversion(module, without("arith.addi"), add_to_sub, config).changed
    assert names(module) == ["arith.constant", *left]


def test_folding_can_be_all_that_is_needed():
    module = function("%one = arith.constant 1 : i32\n%r = arith.addi %one, %one : i32")
    never = lathe.ConversionConfig(folding_mode="never")
    assert failure(module, without("arith.addi"), [], config=never).code == "no-pattern"
    lathe.apply_full_conversion(
        module, without("arith.addi"), [], lathe.ConversionConfig(folding_mode="after-patterns")
    )
    assert "arith.constant 2" in str(module)


def test_an_update_in_place_satisfies_a_predicate():
    def tag(op, adaptor, rewriter):
        with rewriter.modify_in_place(op):
            op.attributes["tag"] = number(1)

    module, target = add_then_mul(), without()
    target.add_dynamically_legal_op(arith.AddIOp, lambda op: "tag" in op.attributes)
    lathe.apply_full_conversion(module, target, on_addi(tag))
    assert "tag = 1" in str(module)


def test_which_rule_decides():
    def legal(target):
        return op_names(lathe.apply_analysis_conversion(add_then_mul(), target, []).legalizable_ops)

    target = lathe.ConversionTarget()
    target.add_legal_dialect(arith)
    target.add_illegal_op(arith.AddIOp)
    assert legal(target) == ["arith.muli"]
    target.add_dynamically_legal_dialect("func", lambda op: op.operation.name == "func.func")
    assert legal(target) == ["func.func", "arith.muli"]
    target.add_dynamically_legal_dialect("func", lambda op: isinstance(op, func.ReturnOp) or None)
    assert legal(target) == ["func.func", "arith.muli", "func.return"]
    target.add_illegal_dialect("func")
    target.mark_unknown_op_dynamically_legal(lambda op: True)
    assert legal(target) == ["builtin.module", "arith.muli"]


def test_a_predicate_without_an_answer_makes_an_op_unknown():
    target = without()
    target.add_dynamically_legal_op("arith.addi", lambda op: None)
    assert op_names(lathe.apply_partial_conversion(add_then_mul(), target, []).unlegalized_ops) == [
        "arith.addi"
    ]
    assert failure(add_then_mul(), target, []).code == "no-pattern"


@pytest.mark.parametrize(("predicate", "first"), [(None, "addi"), (lambda op: op.name.value == "g", "subi")])
def test_recursive_legality(predicate, first):
    module, target = add_then_mul(), without("arith.addi")
    target.add_legal_op(func.FuncOp)
    target.mark_op_recursively_legal(func.FuncOp, predicate)
    lathe.apply_full_conversion(module, target, add_to_sub)
    assert names(module)[0] == f"arith.{first}"


def test_the_root_is_visited_and_may_change_in_place():
    @lathe.conversion_pattern("builtin.module")
    def tag(op, adaptor, rewriter):
        with rewriter.modify_in_place(op):
            op.attributes["my.tag"] = number(1)

    module, target = add_then_mul(), without()
    target.add_dynamically_legal_op("builtin.module", lambda op: "my.tag" in op.attributes)
    lathe.apply_full_conversion(module, target, tag)
    assert "my.tag" in module.operation.attributes


def test_a_nested_root_limits_the_run_and_can_be_replaced():
    module = function("%0 = arith.addi %a, %b : i32\n%r = arith.addi %0, %b : i32")
    lathe.apply_full_conversion(find(module, "arith.addi"), without("arith.addi"), add_to_sub)
    assert names(module) == ["arith.subi", "arith.addi"]


def test_an_adaptor_has_the_fields_of_its_op():
    seen = []

    @lathe.conversion_pattern(scf.ForOp)
    def look(op, adaptor, rewriter):
        seen.extend([adaptor.step == op.step, adaptor.initArgs[0].owner.name, len(adaptor.operands)])
        with pytest.raises(AttributeError, match="ForOpAdaptor has no field 'stepp'"):
            _ = adaptor.stepp
        rewriter.replace_op(op, adaptor.initArgs)

    loop = "%r = scf.for %i = %b to %b step %b iter_args(%x = %0) -> i32 : i32 { scf.yield %x : i32 }"
    module = function(f"%0 = arith.addi %a, %b : i32\n{loop}")
    config = lathe.ConversionConfig(folding_mode="never")
    lathe.apply_full_conversion(module, without("arith.addi", "scf.for"), [add_to_sub, look], config)
    assert seen == [True, "arith.subi", 4]


def test_a_pattern_recurses_only_if_it_says_so():
    def count_up(op, adaptor, rewriter):
        new = arith.AddIOp(adaptor.lhs, adaptor.rhs)
        new.attributes["n"] = number(op.attributes["n"].value + 1)
        rewriter.replace_op(op, new)

    module, target = function("%r = arith.addi %a, %b {n = 0} : i32"), without()
    target.add_dynamically_legal_op(arith.AddIOp, lambda op: op.attributes["n"].value == 3)
    assert "has_bounded_rewrite_recursion" in failure(module, target, on_addi(count_up)).help
    lathe.apply_full_conversion(module, target, on_addi(count_up, has_bounded_rewrite_recursion=True))
    assert "n = 3" in str(module)


def test_a_set_and_a_target_serve_many_contexts():
    patterns, target = lathe.PatternSet([add_to_sub]), without("arith.addi")
    for _ in range(2):
        with ir.Context():
            module = add_then_mul()
            lathe.apply_full_conversion(module, target, patterns)
            assert names(module)[0] == "arith.subi"


def test_a_traced_run_keeps_the_legalization_tree(monkeypatch):
    from mlir_lathe.conversion import drivers

    trees = []
    monkeypatch.setattr(
        drivers, "conclude", lambda job, outcome, *_, **__: trees.append(legalizations(outcome.events))
    )

    def outline(node):
        tries = [(a.pattern and a.pattern.name, a.result, *map(outline, a.generated)) for a in node.attempts]
        return node.op.name, node.legality, node.legalized, *tries

    text = "%c = arith.constant 2 : i32\n%0 = arith.muli %c, %c : i32\n%r = arith.addi %a, %0 : i32"
    patterns = [becomes(arith.AddIOp, arith.SubIOp, benefit=2), becomes(arith.AddIOp, arith.OrIOp)]
    for trace in (False, True):
        target = without("arith.addi", "arith.subi", "arith.muli")
        lathe.apply_full_conversion(function(text), target, patterns, trace=trace)
    assert trees[0] == []
    assert [outline(tree) for tree in trees[1]] == [
        ("arith.muli", "illegal", True, (None, "applied", ("arith.constant", "legal", True))),
        (
            "arith.addi",
            "illegal",
            True,
            ("addi_to_subi", "rolled-back", ("arith.subi", "illegal", False)),
            ("addi_to_ori", "applied", ("arith.ori", "legal", True)),
        ),
    ]


def test_a_change_behind_the_rewriter_is_rolled_back_or_reported():
    def tag(op, adaptor, rewriter):
        op.attributes["tag"] = number(1)

    module, target = add_then_mul(), without("arith.addi")
    lathe.apply_full_conversion(module, target, [on_addi(tag, benefit=2), add_to_sub])
    assert "tag" not in str(module)
    target.add_dynamically_legal_op(arith.AddIOp, lambda op: "tag" in op.attributes)
    assert codes(lathe.apply_full_conversion(add_then_mul(), target, on_addi(tag))) == []
    assert failure(add_then_mul(), target, on_addi(tag), checks="full").code == "unreported-change"
