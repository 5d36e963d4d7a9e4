"""Runs each file of a folder of fault cases, and fails unless exactly the expected cases fail."""

import re
import subprocess
import sys
from pathlib import Path

EXPECTED_TO_FAIL = {
    # Its reference is a Python pattern of upstream's, whose builders do not tell the driver of a new op. So
    # that op is visited once, and twice when a C++ pattern or one of ours makes it. See `test_order.py`.
    "test_regions_are_rewritten_in_upstreams_order",
}


def main() -> None:
    failed = set()
    for path in sorted(Path(sys.argv[1]).glob("*.py")):
        if path.stem == "harness":
            continue
        output = subprocess.run([sys.executable, path], stdout=subprocess.PIPE, text=True).stdout
        print(output, end="", flush=True)
        if not re.search(r"[1-9]\d* passed", output):
            failed.add(path.name)
        failed.update(re.findall(r"(?m)^(test_\w+): exit", output))
    if failed != EXPECTED_TO_FAIL:
        sys.exit(f"not as expected: {', '.join(sorted(failed ^ EXPECTED_TO_FAIL))}")


if __name__ == "__main__":
    main()
