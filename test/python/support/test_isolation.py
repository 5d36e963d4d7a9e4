"""Children report how they ended, and leave the caller's process as it was."""

import contextlib
import io
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from mlir_lathe.support.isolation import Child, Died, call_isolated, wait_for


def spin():
    while True:
        pass


def is_gone(pid):
    for _ in range(3000):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.01)
    return False


def reap_all(*_):
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


@pytest.fixture(params=[signal.SIG_DFL, signal.SIG_IGN, reap_all], ids=["default", "ignored", "handled"])
def sigchld(request):
    before = signal.signal(signal.SIGCHLD, request.param)
    yield
    assert signal.signal(signal.SIGCHLD, before) == request.param


def test_each_end_is_told_apart(sigchld):
    def abort():
        os.write(2, b"first\nlast words\n")
        os.abort()

    assert call_isolated(lambda: "x" * 1_000_000) == "x" * 1_000_000
    with pytest.raises(ZeroDivisionError):
        call_isolated(lambda: 1 / 0)
    with pytest.raises(Died, match=r"crashed with SIGABRT \(last words\)") as death:
        call_isolated(abort)
    assert (death.value.status, death.value.errors) == (-signal.SIGABRT, "first\nlast words\n")
    with pytest.raises(Died, match="exited with status 3"):
        call_isolated(lambda: os._exit(3))
    for limit in "seconds", "cpu_seconds":
        with pytest.raises(Died, match=r"did not end within 0\.05 s") as death:
            call_isolated(spin, **{limit: 0.05})
        assert death.value.timed_out


def test_nothing_outlives_a_child(sigchld):
    def inner(parent):
        parent.send([os.getpid(), subprocess.Popen(["sleep", "600"]).pid])
        spin()

    def outer(parent):
        parent.send([os.getpid(), *Child(inner).receive()])
        time.sleep(600)

    with Child(outer) as child:
        pids = child.receive()
    assert all(map(is_gone, pids))


def test_a_child_and_its_programs_end_with_a_parent_that_is_killed():
    def work(parent):
        parent.send([os.getpid(), subprocess.Popen(["sleep", "600"]).pid])
        spin()

    def parent(caller):
        children = [Child(work), Child(work)]
        caller.send([pid for child in children for pid in child.receive()])
        time.sleep(600)

    with Child(parent) as child:
        pids = child.receive()
        os.kill(child.pid, signal.SIGKILL)
        assert all(map(is_gone, pids))


def test_a_crash_is_seen_though_a_grandchild_holds_the_channel():
    with pytest.raises(Died, match="SIGABRT"):
        call_isolated(lambda: os.abort() if os.fork() else time.sleep(600))


def test_children_talk_and_are_waited_for_together():
    def double(parent):
        while True:
            parent.send(2 * parent.receive())

    with Child(double) as idle, Child(double) as asked:
        assert wait_for([idle, asked], 0) == []
        asked.send(21)
        assert wait_for([idle, asked]) == [asked]
        assert asked.receive() == 42


def test_output_reaches_the_callers_streams_once_and_in_order():
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        print("before", end=" ")
        call_isolated(lambda: print("x" * 200_000, end=" "), quiet=False)
        call_isolated(lambda: print("dropped"))
        print("after")
    assert printed.getvalue() == f"before {'x' * 200_000} after\n"


def test_the_standard_streams_may_be_closed():
    def closed():
        os.closerange(0, 3)
        sys.stdout = sys.stderr = None
        return call_isolated(lambda: os.write(1, b"noise") + os.write(2, b"noise"), quiet=False)

    assert call_isolated(closed) == 10


def test_any_thread_may_start_a_child():
    results = []
    thread = threading.Thread(target=lambda: results.append(call_isolated(lambda: 7)))
    thread.start()
    thread.join()
    assert results == [7]
