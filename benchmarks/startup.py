"""The time that lathe-opt takes on an empty module, as a ratio to mlir-opt's.

Usage: python benchmarks/startup.py [PATH_OF_MLIR_OPT]
"""

import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 21
PLUGIN = "import mlir_lathe as lathe\nlathe.register_pass('nothing')(lambda op: None)\n"


def measure(command: list[str]) -> tuple[float, float]:
    """Returns the elapsed and the CPU time of one run."""

    def cpu_time() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, cpu_start = time.perf_counter(), cpu_time()
    subprocess.run(command, input=b"module {}", stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start, cpu_time() - cpu_start


def main() -> None:
    peer = sys.argv[1] if len(sys.argv) > 1 else "mlir-opt-22"
    if not shutil.which(peer):
        sys.exit(f"{peer} not found: install it, or give the path of an mlir-opt")
    lathe_opt = str(Path(sys.executable).with_name("lathe-opt"))

    with tempfile.TemporaryDirectory() as folder:
        plugin = Path(folder, "plugin.py")
        plugin.write_text(PLUGIN)
        commands = {
            Path(peer).name: [peer],
            "lathe-opt": [lathe_opt],
            "lathe-opt with a Python pass": [lathe_opt, "--load", str(plugin), "--nothing"],
        }
        # Interleaved, so that a busy spell slows every command alike.
        rounds = [[measure(command) for command in commands.values()] for _ in range(ROUNDS)]

    medians = [
        [statistics.median(times) for times in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)
    ]
    peer_elapsed, peer_cpu = medians[0]
    print("| Command | Elapsed | Ratio | CPU | Ratio |\n|---|---|---|---|---|")
    for name, (elapsed, cpu) in zip(commands, medians, strict=True):
        print(
            f"| {name} | {elapsed * 1000:.0f} ms | {elapsed / peer_elapsed:.1f} "
            f"| {cpu * 1000:.0f} ms | {cpu / peer_cpu:.1f} |"
        )


if __name__ == "__main__":
    main()
