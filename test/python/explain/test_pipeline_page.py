"""The page of a whole pipeline, as `lathe-opt --trace-html` writes it, opened from `file://`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from browsing import press, texts

PASSES = ["affine-loop-unroll", "lower-affine", "canonicalize", "cse", "convert-scf-to-cf"]
PIPELINE = f"builtin.module(func.func({PASSES[0]}),{','.join(PASSES[1:])})"
FUNCTION = """\
func.func @k{0}(%m: memref<64xf32>, %x: f32) -> f32 {{
  %one = arith.constant 1.0 : f32
  affine.for %i = 0 to {1} {{
    %v = affine.load %m[%i] : memref<64xf32>
    %scaled = arith.mulf %v, %one : f32
    %sum{0} = arith.addf %scaled, %x : f32
    affine.store %sum{0}, %m[%i] : memref<64xf32>
  }}
  %unused = arith.negf %x : f32
  return %x : f32
}}
"""
SOURCE = "".join(FUNCTION.format(index, 8 * (index + 1)) for index in range(8))
INNER = "inline \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} canonicalize"
CALLS = """\
func.func private @callee(%x: i32) -> i32 {
  %unused = arith.muli %x, %x : i32
  %sum = arith.addi %x, %x : i32
  return %sum : i32
}
func.func @caller(%x: i32) -> i32 {
  %r = call @callee(%x) : (i32) -> i32
  return %r : i32
}
"""


def traced(folder, source, *flags, by_name=True):
    (folder / "in.mlir").write_text(source)
    command = [Path(sys.executable).with_name("lathe-opt"), *flags, "--trace-html=page.html"]
    command += ["in.mlir"] * by_name
    subprocess.run(command, input=source.encode(), cwd=folder, check=True, capture_output=True)
    return (folder / "page.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    return traced(tmp_path_factory.mktemp("pipeline"), SOURCE, f"--pass-pipeline={PIPELINE}")


@pytest.fixture
def page(show, html):
    page = show(html)
    page.wait_for_url("**#run=*")
    return page


def view(page):
    shown = texts(page, "#title, #run :checked, #tabs [aria-selected=true], #results [aria-selected=true]")
    scroll = page.evaluate("document.getElementById('results').scrollTop")
    return shown, scroll, page.input_value("#search"), page.is_visible("#history")


def found(page, query=None):
    """For each result: its pass, what happened, and whether it is alive at the end."""
    if query:
        page.fill("#search", query)
    page.set_viewport_size({"width": 1280, "height": 4000})
    page.evaluate("new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame))")
    about = [text.split(" · ") for text in texts(page, "#results .row > .faint")]
    alive = ["alive at the end" in text for text in texts(page, "#results .first")]
    return [(run.split(", ")[1], fate, mark) for (run, fate, *_), mark in zip(about, alive, strict=True)]


@pytest.mark.parametrize("tab", ["results", "steps"])
def test_a_fresh_page_has_the_tab_the_result_and_the_scroll(page, tab):
    page.fill("#search", "arith")
    press(page, "Enter", "PageDown", "PageDown", "ArrowUp", "ArrowUp")
    page.click(f"#{tab}-tab")
    page.wait_for_url("**tab=steps*" if tab == "steps" else "**result=38*")
    before, address = view(page), page.url
    assert (before[1] > 0) == (tab == "results")
    page.goto("about:blank")
    page.goto(address)
    assert view(page) == before


@pytest.mark.parametrize(
    "move",
    [
        lambda page: page.click("#history .link >> nth=1"),
        lambda page: page.fill("#search", "mulf"),
        lambda page: press(page, "f"),
    ],
    ids=["location", "search", "f"],
)
def test_back_returns_to_the_view_before_a_move(page, move):
    page.fill("#search", "affine.load")
    press(page, "Enter", "PageDown", "PageDown", "ArrowUp")
    page.wait_for_url("**result=39&scroll*")
    before, address = view(page), page.url
    move(page)
    assert view(page) != before
    page.wait_for_url(lambda url: "result=39&scroll" not in url)
    page.go_back()
    page.wait_for_url(address)
    assert view(page) == before


@pytest.mark.parametrize("query", ["k3", "@k3"])
def test_a_functions_name_tells_which_passes_changed_it(page, query):
    changed = {name: fate.startswith("changed inside") for name, fate, _ in found(page, query)[: len(PASSES)]}
    assert list(changed.items()) == [(name, name != "cse") for name in PASSES]
    page.click("#results .row >> nth=1")
    assert page.text_content("#title") == "Result"
    assert "by AffineForLowering" in " ".join(texts(page, "#changes .deed"))


def test_a_location_gives_the_way_of_an_op_in_the_order_of_the_passes(page):
    page.fill("#search", "affine.store @k2")
    page.click("#results .row >> nth=0")
    page.click("#history .link >> nth=1")
    way = found(page)
    order = [PASSES.index(name) for name, _, _ in way]
    assert (order, set(order)) == (sorted(order), set(range(len(PASSES))))
    assert [name for name, _, is_alive in way if is_alive] == [PASSES[-1]] * 4


def test_a_lowered_loop_was_replaced_by_its_pattern(page):
    page.fill("#search", "convert-scf-to-cf scf.for @k0")
    assert press(page, "Enter") == "Step 0: ForLowering on scf.for"
    deeds = texts(page, "#changes .deed")
    assert (deeds[0], "replaced in step 0 by ForLowering" in deeds) == ("in the input", True)
    assert not [deed for deed in deeds if "commit" in deed]
    assert not [fate for _, fate, _ in found(page, "@k0") if "rollback" in fate]


def test_runs_under_the_inliner_are_nested_and_erase_an_op_once(show, tmp_path):
    page = show(traced(tmp_path, CALLS, "--inline"))
    first, *nested = texts(page, "#run option")
    assert first.startswith("1. inline on")
    assert {re.sub(r"\d+\. | on .*", "", label) for label in nested} == {INNER}
    assert [(name, fate.split()[0]) for name, fate, _ in found(page, "%unused")] == [(INNER, "erased")]


def test_a_pass_can_be_searched_for(page):
    page.fill("#search", "unroll @k3")
    assert texts(page, "#results .who") == ["affine-loop-unroll on @k3"]
    assert press(page, "Enter") == "Result"
    assert "affine-loop-unroll on @k3" in page.text_content("#run :checked")
    assert {name for name, _, _ in found(page, "canonicalize mulf")} == {"canonicalize"}


def test_f_goes_on_to_the_next_run(show, tmp_path):
    page = show(traced(tmp_path, SOURCE, "--pass-pipeline=builtin.module(func.func(canonicalize))"))
    visited = []
    for _ in range(9):
        visited.append(page.evaluate("document.getElementById('run').selectedIndex"))
        for _ in texts(page, "#findings button"):
            press(page, "f")
    assert visited == [*range(8), 0]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("    %sum5 = arith.addf %scaled, %x : f32", "arith.addf"),
        ("affine.store %sum5, %m[%i] : memref<64xf32>", "affine.store"),
        ("affine.for %i = 0 to 48 {", "affine.for"),
    ],
)
def test_a_line_pasted_from_the_input_finds_its_op(page, line, name):
    page.fill("#search", line)
    assert texts(page, "#results .op")[0] == name
    assert all(text.endswith("@k5") for text in texts(page, "#results .row > .faint"))


def test_without_the_inputs_text_a_pasted_line_finds_the_ops_of_its_name(show, tmp_path):
    page = show(traced(tmp_path, CALLS, "--cse", by_name=False))
    page.fill("#search", "%r = call @callee(%x) : (i32) -> i32")
    assert texts(page, "#results .op") == ["func.call"]


def test_a_hidden_filter_does_not_apply(page):
    page.select_option("#run", index=8)
    page.select_option("#filter", label="AffineForLowering (8 steps)")
    page.fill("#search", "AffineForLowering or anything")
    assert page.is_hidden("#filter")
    page.focus("#diff")
    assert "AffineForLowering" not in press(page, "j")


def test_at_400_pixels_the_history_opens_in_view(page):
    page.set_viewport_size({"width": 400, "height": 640})
    page.fill("#search", "affine.for")
    page.click("#results .row >> nth=0")
    box = page.locator("#history").bounding_box()
    assert 0 <= box["y"] < box["y"] + box["height"] <= 640
