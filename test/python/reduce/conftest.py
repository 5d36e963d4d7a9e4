import os
import subprocess
import sys
import time
from pathlib import Path

import pytest


@pytest.fixture
def inputs():
    return Path(__file__).parents[3] / "examples" / "inputs"


@pytest.fixture
def shell_script(tmp_path):
    def shell_script(body, name="test.sh"):
        path = tmp_path / name
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    return shell_script


@pytest.fixture
def start_tool(tmp_path):
    """Starts `lathe-reduce` in `tmp_path`, which also gets its temporary files."""
    started = []

    def start_tool(*arguments, **streams):
        command = [Path(sys.executable).with_name("lathe-reduce"), *arguments]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
        environment = os.environ | {"TMPDIR": str(tmp_path)}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, **streams))
        return started[-1]

    yield start_tool
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def tool(start_tool):
    """Runs `lathe-reduce`, and returns its exit status, output and error output."""

    def tool(*arguments, input=b""):
        process = start_tool(*arguments)
        out, err = process.communicate(input, timeout=120)
        return process.returncode, out.decode(), err.decode()

    return tool


@pytest.fixture
def eventually():
    def eventually(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return eventually


@pytest.fixture
def has_ended():
    def has_ended(pid):
        try:
            state = Path(f"/proc/{int(pid)}/stat").read_text().rpartition(")")[2].split()[0]
        except (FileNotFoundError, ProcessLookupError):
            return True
        return state == "Z"

    return has_ended
