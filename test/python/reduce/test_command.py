import tracemalloc

import pytest
from mlir import ir

import mlir_lathe as lathe


@pytest.fixture
def module(context):
    return ir.Module.parse("%0 = arith.constant 42 : i32")


@pytest.mark.parametrize(
    ("body", "conditions", "interesting"),
    [
        ('grep -q 42 "$1"', {}, True),
        ('grep -q 43 "$1"', {}, False),
        ("exit 3", {"fails": True}, True),
        ("exit 0", {"fails": True}, False),
        ("exit 1", {"crashes": True}, False),
        ("kill -TERM $$", {"crashes": True}, False),
        ("ulimit -c 0; kill -SEGV $$", {"crashes": True}, True),
        ("exit 134", {"crashes": True}, True),
        ("echo oh no >&2; exit 1", {"prints": "oh no"}, True),
        (r"printf '\377 oh no'", {"prints": "oh no"}, True),
        ("echo fine", {"prints": "oh no"}, False),
        ("echo oh no", {"prints": "oh no", "crashes": True}, False),
        ("echo oh no", {"prints": "oh no", "fails": True}, False),
        ("sleep 60", {"fails": True, "timeout": 0.1}, False),
    ],
)
def test_conditions(module, shell_script, body, conditions, interesting):
    assert lathe.CommandTest([shell_script(body)], **conditions)(module) == interesting


def test_only_the_end_of_a_flood_of_output_is_kept_but_all_of_it_is_searched(module, shell_script):
    flood = shell_script(
        'test -f /dev/stdout && exit; printf "oh "; sleep 0.05; echo no; yes | head -c 50M; echo end'
    )
    tracemalloc.start()
    try:
        assert lathe.CommandTest([flood], prints="oh no")(module)
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()
    assert not lathe.CommandTest(["yes"], timeout=0.1)(module)
    with pytest.raises(lathe.UsageError, match=r"did not print 'other'(\n  \| y){9}\n  \| end$"):
        lathe.reduce(module, lathe.CommandTest([flood], prints="other"))


def test_the_path_can_go_anywhere(module):
    assert lathe.CommandTest(["sh", "-c", 'test "$1" = last && grep -q 42 "$0"', "{}", "last"])(module)


@pytest.mark.parametrize(("ending", "interesting"), [("wait", False), ("exit 0", True)])
def test_children_end_with_the_test(
    module, shell_script, tmp_path, eventually, has_ended, ending, interesting
):
    # `timeout` moves to a process group of its own.
    script = shell_script(
        f'sleep 60 & echo $! > "$1"\ntimeout 60 sleep 60 & echo $! >> "$1"\nsleep 0.1; {ending}'
    )
    assert lathe.CommandTest([script, tmp_path / "pids"], timeout=1.5)(module) == interesting
    first, second = (tmp_path / "pids").read_text().split()
    eventually(lambda: has_ended(first) and has_ended(second))


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [
        (None, None, "there is no such file"),
        ("#!/bin/sh\n", 0o644, r"it is not executable; run `chmod \+x"),
        ("exit 0\n", 0o755, "it has no shebang line"),
        ("#!/no/such/shell\n", 0o755, "the interpreter that its shebang line names does not exist"),
        ("#!/bin/sh\necho why; exit 2\n", 0o755, r"status 2\n  \| why\nhelp: there are two conventions"),
        ("#!/bin/sh\n", 0o755, r"(?s)even an empty module.*two conventions"),
    ],
)
def test_a_broken_test_is_explained(module, tmp_path, text, mode, message):
    script = tmp_path / "test.sh"
    if text is not None:
        script.write_text(text)
        script.chmod(mode)
    with pytest.raises(lathe.UsageError, match=message):
        lathe.reduce(module, lathe.CommandTest([script]))


def test_an_input_that_is_too_slow_is_explained(module, shell_script):
    with pytest.raises(lathe.UsageError, match=r"did not finish in 0.1 s\nhelp: raise its time limit"):
        lathe.reduce(module, lathe.CommandTest([shell_script("sleep 60")], timeout=0.1))


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("grep -q x", {}, "a list of a program and its arguments"),
        ([], {}, "a list of a program and its arguments"),
        (["true"], {"timeout": 0}, "a positive number of seconds"),
        (["true"], {"prints": ""}, "the text to look for is empty"),
    ],
)
def test_wrong_calls(command, options, message):
    with pytest.raises(lathe.UsageError, match=message):
        lathe.CommandTest(command, **options)


def test_a_hang_can_be_what_is_interesting():
    def is_interesting(script):
        return lathe.CommandTest(["sh", "-c", script], hangs=True, timeout=0.2 if "sleep" in script else 60)(
            module
        )

    module = ir.Module.parse("module {}", ir.Context())
    assert is_interesting("sleep 60")
    assert not is_interesting("exit 1")


def test_a_status_is_read_where_sigchld_is_ignored(script):
    script("""
        import signal
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        module = ir.Module.parse("module {}", ir.Context())
        assert lathe.CommandTest(["true"])(module) and not lathe.CommandTest(["false"])(module)
    """)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_predicate_that_crashes_finds_its_candidate_not_interesting(script, jobs):
    source = "func.func @f(%a: i32) { %0 = arith.addi %a, %a : i32 %1 = arith.muli %a, %a : i32 return }"
    assert "ops: 4" in script(f"""
        import os
        module = ir.Module.parse("{source}", ir.Context())
        print("ops:", lathe.reduce(module, lambda m: "addi" in str(m) or os.abort(), jobs={jobs}).ops_after)
    """)
