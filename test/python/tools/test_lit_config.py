import os
import sys


def test_a_suite_finds_the_tools_without_the_environment_being_active(run, write):
    write("suite/lit.cfg.py", "config.name = 'mine'\nlathe.configure_lit(config)")
    write("suite/Inputs/skipped.mlir", "// RUN: false")
    write(
        "suite/fold.mlir",
        """
        // RUN: lathe-opt %s --canonicalize | FileCheck %s
        // RUN: not lathe-opt %s --no-such-flag
        // CHECK: module
        """,
    )
    lit = [sys.executable, "-c", "import lit.main; lit.main.main()"]
    process = run(*lit, "-v", "suite", env={"PATH": os.defpath})
    assert process.returncode == 0, process.out + process.err
    assert "PASS: mine :: fold.mlir (1 of 1)" in process.out
