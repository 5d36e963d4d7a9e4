"""Drives the page in headless Chromium."""

from pathlib import Path

import pytest
from mlir import ir

import mlir_lathe as lathe
from browsing import press, texts
from mlir_lathe.trace.page import render_html
from rewriting import chain, find, function, on_addi, square
from tracing import (
    MARKUP,
    MASKED,
    QUERIES,
    failed,
    mixed_run,
    parallel_fill,
    run_beyond_the_cap,
    two_functions,
)

pytestmark = pytest.mark.usefixtures("context")


def side(page, without):
    return "\n".join(page.locator(f"#diff .row:not(.{without})").all_text_contents())


def test_keys_step_through_the_diffs_both_ways(show):
    trace = mixed_run().trace
    page = show(trace.to_html())
    assert press(page, "Home", "ArrowUp") == "Input"
    assert side(page, "added") == side(page, "removed") == trace.ir(0)
    for key, numbers in (("ArrowDown", range(len(trace))), ("k", range(len(trace) - 2, -1, -1))):
        for number in numbers:
            assert press(page, key).startswith(f"Step {number}:")
            assert (side(page, "added"), side(page, "removed")) == (trace.ir(number), trace.ir(number + 1))
    assert press(page, "End", "j") == "Result"
    assert (side(page, "added"), side(page, "removed")) == (trace.ir(0), trace.ir())


def test_a_step_marks_only_what_it_changed(show):
    page = show(mixed_run().trace.to_html())
    page.click("#steps .row:has-text('double')")
    assert page.text_content("#title") == "Step 4: double on arith.addi"
    assert texts(page, "#diff .added") == [
        "%7 = arith.muli %arg0, %arg0 : i32",
        "%6 = arith.addi %7, %4 : i32",
    ]
    assert texts(page, "#diff mark") == ["%5", "%7"]
    press(page, "ArrowUp")
    assert texts(page, "#diff .moved") == ["%4 = arith.constant {value = 7 : i32} : i32"] * 2


def test_the_filter_keeps_one_pattern_with_its_declines(show):
    page = show(mixed_run().trace.to_html())
    page.select_option("#filter", label="double (1 step)")
    assert texts(page, "#steps .who") == ["Input", "double", "Result"]
    assert press(page, "Home", "ArrowDown") == "Step 4: double on arith.addi"
    assert press(page, "ArrowDown") == "Result"
    assert set(texts(page, "#declines .reason")) == {"operands differ"}
    press(page, "p", "Home", "ArrowDown", "Enter")
    assert texts(page, "#steps .who") == ["Input", "dead code", "dead code", "Result"]
    assert press(page, "Home", "ArrowDown") == "Step 0: dead code on arith.xori"


def test_a_finding_leads_to_its_step_also_through_a_filter(show):
    report = mixed_run()
    page = show(report.trace.to_html())
    for index, finding in enumerate(report.findings):
        page.select_option("#filter", label="double (1 step)")
        page.locator("#findings button").nth(index).click()
        assert page.text_content("#title").startswith(f"Step {finding.step}:")
        assert texts(page, "#explanations pre") == [str(finding)]
    assert press(page, "Home", "f", "f") == "Step 3: driver"


def test_a_failed_conversion_opens_at_its_row_of_the_tree(show):
    report = failed(lathe.apply_full_conversion, *parallel_fill())
    page = show(report.trace.to_html())
    assert page.text_content("#title") == "scf.parallel could not be legalized"
    assert texts(page, "#explanations pre") == [report.explain()]
    assert press(page, "End") == "scf.yield could not be legalized"
    assert "scf.for" in texts(page, "#diff .added .op")
    assert press(page, "ArrowLeft") == "ParallelLowering was rolled back"
    assert press(page, "ArrowLeft", "End") == "ParallelLowering was rolled back"
    assert press(page, "ArrowRight", "End", "t").endswith(": ParallelLowering on scf.parallel")
    assert page.is_hidden("#tree")

    # Ops come back in a rollback, and must go again when stepping back over it.
    last = len(report.trace) - 1
    assert press(page, "w", "End", "ArrowUp") == f"Step {last}: rollback"
    assert press(page, "Home") == "Input"
    assert report.trace.ir(0).startswith(side(page, "added"))

    assert press(page, "f") == "scf.parallel could not be legalized"
    page.select_option("#filter", label="ParallelLowering (1 step)")
    assert texts(page, "#tree [aria-level='1'] .who") == ["scf.parallel"]


def test_a_page_holds_any_number_of_runs(show):
    assert "No driver was run" in show(render_html([])).text_content("#notice")

    stray = on_addi(
        lambda op, rewriter: rewriter.replace_op(op, rewriter.create("index.sizeof")), name="stray"
    )
    broken = failed(lathe.apply_patterns_greedily, chain(1), [stray], atomic=True)
    empty = lathe.apply_op_patterns_greedily([], [], trace=True)
    page = show(render_html([mixed_run().trace, broken.trace, empty.trace]))
    assert page.text_content("#title") == "Step 0: stray on arith.addi"
    assert "left the IR as it was" in page.text_content("#notice")
    page.select_option("#run", index=0)
    assert page.text_content("#summary").startswith("5 steps")
    assert page.is_hidden("#notice")
    page.select_option("#run", index=2)
    assert texts(page, "#steps .who") == ["Input", "Result"]


def test_a_trace_of_version_1_displays(show):
    page = show(lathe.Trace.load(Path(__file__).parent / "inputs" / "trace-v1.json").to_html())
    assert press(page, "End", "ArrowUp") == "Step 4: double on arith.addi"
    page.fill("#search", "xori")
    assert press(page, "Enter") == "Step 0: dead code on arith.xori"
    page.fill("#search", "in.mlir:3")
    assert page.is_visible("#no-locations")


@pytest.mark.parametrize("notebook", [False, True])
def test_markup_in_names_reasons_and_attributes_stays_text(show, notebook):
    def touch(op, rewriter):
        with rewriter.modify_in_place(op):
            op.attributes[MARKUP] = ir.StringAttr.get(MARKUP)

    module = chain(1)
    find(module, "arith.addi").operation.location = ir.Location.file(MARKUP, 1, 1)
    decline = on_addi(lambda op, rewriter: rewriter.no_match(MARKUP), name="no" + MARKUP, benefit=5)
    config = lathe.GreedyConfig(max_num_rewrites=20)
    report = failed(lathe.apply_patterns_greedily, module, [decline, on_addi(touch, name=MARKUP)], config)

    page = show("<meta charset=utf-8>" + report._repr_html_() if notebook else report.trace.to_html())
    frame = page.frames[-1]
    assert len(page.frames) == 1 + notebook
    assert page.locator("pre").first.text_content() == report.explain()
    frame.press("#steps", "Home")
    frame.press("#steps", "ArrowDown")
    for selector in ("#title", "#subtitle", "#filter", "#steps", "#declines .who", "#declines .reason"):
        assert MARKUP in frame.text_content(selector)
    assert "</script></pre><img src=x onerror=" in frame.text_content("#diff .added")
    frame.fill("#search", "addi")
    frame.click("#results .row")
    assert MARKUP in frame.text_content("#results")
    assert MARKUP in frame.text_content("#changes")
    for document in page.frames:
        assert document.locator("img").count() == 0
        assert document.evaluate("window.pwned") is None


def test_a_notebook_gets_no_frame_without_a_trace_or_with_a_huge_one():
    assert "<iframe" not in lathe.apply_patterns_greedily(chain(1), [square])._repr_html_()
    huge = lathe.apply_patterns_greedily(chain(20_000), [square], trace=True)._repr_html_()
    assert "save_html" in huge
    assert len(huge) < 1000


def test_only_what_is_in_view_of_100_000_ops_is_drawn(show):
    trace = lathe.walk_and_apply_patterns(chain(100_000), [square], trace=True).trace
    assert not trace.cut_off
    page = show(trace.to_html())
    assert press(page, "End", "PageUp") == "Step 99980: square on arith.addi"
    assert page.locator("#steps [aria-selected=true] .number").text_content() == "99980"
    assert texts(page, "#diff .gap")[0] == "⋯ 99,977 unchanged lines"
    assert texts(page, "#diff .op")[:2] == ["builtin.module", "func.func"]
    page.click("#diff .gap >> nth=0")
    assert texts(page, "#diff .row")[3] == "%100000 = arith.muli %arg0, %arg0 : i32"
    press(page, "w")
    assert texts(page, "#diff .added")[0] == "%199980 = arith.muli %199979, %199979 : i32"
    assert page.locator("#diff .gap").count() == 0
    assert page.locator(".row").count() < 300


def test_the_cap_is_visible_and_a_finding_beyond_it_is_shown(show):
    report = run_beyond_the_cap()
    page = show(report.trace.to_html())
    assert f"lacks the last {report.trace.cut_off.steps:,} steps" in page.text_content("#notice")
    assert page.text_content("#title") == "Cut off here"
    assert "which was cut off" in page.text_content("#findings")
    assert texts(page, "#explanations pre") == [report.explain()]
    assert press(page, "ArrowUp").startswith(f"Step {len(report.trace) - 1}:")


# From an op to its steps


@pytest.fixture
def large(tmp_path):
    """Two runs of 2,100 ops and 420 steps each. The last erases the one `arith.remsi`."""
    traces = []
    for name in "de":
        lines = [f"func.func @{name}(%v0: i32, %b: i32) -> i32 {{"]
        for index in range(2100):
            op, right = ("addi", f"%v{index}") if index % 5 == 0 else ("shli", "%b")
            lines.append(f"  %v{index + 1} = arith.{op} %v{index}, {right} : i32")
        if name == "e":
            lines.insert(1500, "  %unused = arith.remsi %v0, %b : i32")
        path = tmp_path / f"{name}.mlir"
        path.write_text("\n".join([*lines, "  return %v2100 : i32", "}"]))
        module = ir.Module.parseFile(str(path))
        report = lathe.apply_patterns_greedily(module.body.operations[0], [square], trace=True)
        traces.append(report.trace.labelled(pass_name="strengthen"))
    return traces


def in_view(page, selector):
    row, pane = page.locator(selector).first.bounding_box(), page.locator("#diff").bounding_box()
    return 0 <= round(row["y"] - pane["y"]) <= round(pane["height"] - row["height"])


@pytest.mark.parametrize("query", ["remsi", "%unused", "e.mlir:1501"])
def test_one_search_and_one_click_lead_from_an_erased_op_to_its_step(show, large, query):
    trace = large[-1]
    assert len(trace.ir(0).splitlines()) > 2000
    assert len(trace) > 400
    (step,) = [step for step in trace if "arith.remsi" in [op.name for op in step.erased]]

    page = show(render_html(large))
    page.fill("#search", query)
    page.click("#results .row")
    assert page.text_content("#title") == f"Step {step.number}: dead code on arith.remsi"
    assert texts(page, "#run :checked") == ["2. strengthen on @e (421 steps, dead-code)"]
    assert texts(page, "#diff .removed[aria-selected=true]") == [step.erased[0].text]
    assert in_view(page, "#diff .removed")
    assert texts(page, "#changes .deed") == ["in the input", f"erased in step {step.number} by dead code"]


def test_the_page_finds_what_python_finds(show, tmp_path):
    trace = two_functions(tmp_path)
    page = show(trace.to_html())
    for query in QUERIES:
        page.fill("#search", query)
        assert sorted(texts(page, "#results .code")) == sorted(op.text for op in trace.find(query))


def test_a_click_on_a_line_lists_its_steps_and_leads_to_them(show):
    page = show(mixed_run().trace.to_html())
    press(page, "Home")
    page.click("#diff .row:has-text('%5 = arith.addi')")
    assert texts(page, "#changes .deed") == [
        "in the input",
        "modified in step 1 by fold",
        "replaced in step 4 by double",
        "erased in step 4 by double",
    ]
    page.click("#changes .entry:has-text('modified')")
    assert page.text_content("#title") == "Step 1: fold on arith.addi"
    assert texts(page, "#diff .added[aria-selected=true]") == ["%5 = arith.addi %arg0, %arg0 : i32"]
    page.click("#history .link >> nth=1")
    assert texts(page, "#results .op") == ["arith.addi", "arith.muli"]
    page.click("#diff .row:text-is('    }') >> nth=0")
    assert page.text_content("#history b") == "History of scf.if"


def test_the_address_keeps_the_position(show, large):
    page = show(render_html(large))
    page.wait_for_url("**#run=1&step=0")
    page.fill("#search", "%unused")
    page.wait_for_url("**search=%25unused")
    page.click("#results .row")
    page.wait_for_url("**#run=2&*")
    there = texts(page, "#title, #history b, #diff [aria-selected=true], #results .code")
    page.reload()
    assert texts(page, "#title, #history b, #diff [aria-selected=true], #results .code") == there
    page.go_back()
    assert page.text_content("#title").startswith("Step 0:")
    assert page.is_hidden("#history")
    page.goto(page.url.partition("#")[0] + "#run=99&step=9999&row=x&op=99999&filter=none")
    assert page.text_content("#title").startswith("Step 0:")


@pytest.mark.parametrize("located", [True, False])
def test_the_op_in_question_is_marked_and_in_view_without_a_diff(show, located):
    body = [f"%v{index} = arith.addi %a, %a : i32" for index in range(300)]
    body[200] = "%v200 = arith.subi %a, %a : i32" + ("" if located else " loc(unknown)")
    module = function("\n".join([*body, "%r = arith.addi %a, %b : i32"]))
    target = lathe.ConversionTarget()
    target.add_illegal_op("arith.subi")
    page = show(failed(lathe.apply_partial_conversion, module, target, []).trace.to_html())
    assert texts(page, "#diff .subject") == ["%200 = arith.subi %arg0, %arg0 : i32"]
    assert in_view(page, "#diff .subject")


def test_an_op_that_a_folder_moved_is_shown_as_moved(show):
    page = show(lathe.canonicalize(ir.Module.parse(MASKED), trace=True).trace.to_html())
    page.fill("#search", "transfer_write")
    press(page, "Enter")
    assert texts(page, "#diff .moved .op") == ["vector.transfer_write"] * 2


def test_what_a_rollback_put_back_is_no_change_in_the_result(show):
    page = show(failed(lathe.apply_full_conversion, *parallel_fill()).trace.to_html())
    assert press(page, "t", "End") == "Result"
    assert texts(page, "#diff .added, #diff .removed") == []


# Reading


def test_a_selection_outlasts_scrolling(show):
    trace = lathe.walk_and_apply_patterns(chain(2000), [], trace=True).trace
    page = show(trace.to_html())
    page.click("#line-3", position={"x": 27, "y": 10})
    page.evaluate("document.getElementById('diff').scrollTop = 1500 * 22")
    page.click("#line-1503", position={"x": 700, "y": 10}, modifiers=["Shift"])
    page.evaluate("document.getElementById('diff').scrollTop = 700 * 22")
    page.wait_for_selector("#line-700")
    assert page.evaluate("getSelection().toString()").splitlines() == trace.ir().splitlines()[3:1504]


def test_the_ir_pane_works_by_keyboard(show):
    page = show(lathe.walk_and_apply_patterns(chain(200), [square], trace=True).trace.to_html())
    assert press(page, "i", "End").startswith("Step 0:")
    assert texts(page, "#diff .cursor")[0].endswith("unchanged lines")
    press(page, "Enter", "End", "ArrowUp", "ArrowUp", "Enter")
    assert texts(page, "#diff .cursor") == ["func.return %199"]
    assert in_view(page, "#diff .cursor")
    assert press(page, "Tab", "Tab", "Tab", "Tab", "Tab", "Enter").startswith("Step 199:")
    assert press(page, "Escape", "ArrowUp").startswith("Step 198:")
    assert page.is_hidden("#history")


def test_at_400_pixels_the_panes_stack_and_a_long_reason_is_whole(show):
    reason = "it would not pay, " * 60 + "x" * 200
    wordy = on_addi(lambda op, rewriter: rewriter.no_match(reason))
    page = show(lathe.walk_and_apply_patterns(chain(1), [wordy], trace=True).trace.to_html())
    page.set_viewport_size({"width": 400, "height": 800})
    press(page, "End")
    nav, section, text = (
        page.locator(name).bounding_box() for name in ("nav", "section", "#declines .reason")
    )
    assert nav["width"] == section["width"] == 400 == page.evaluate("document.documentElement.scrollWidth")
    assert nav["y"] + nav["height"] <= section["y"]
    assert texts(page, "#declines .reason") == [reason]
    assert text["x"] + text["width"] <= 400
    assert text["height"] > 300
