"""The CPU time that it takes to prove the rules of examples/peepholes.py."""

import sys
import time
from pathlib import Path

import mlir_lathe as lathe
from measuring import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

from peepholes import RULES, TYPES


def main() -> None:
    times, proofs = {}, []
    for rule in RULES:
        start = time.process_time()
        proofs.append(lathe.prove_rule(rule, types=TYPES))
        times[rule.name] = time.process_time() - start

    slowest = sorted(times, key=times.__getitem__, reverse=True)[:5]
    rows = [[f"`{name}`", f"{times[name]:.1f} s"] for name in slowest]
    others = sum(seconds for name, seconds in times.items() if name not in slowest)
    rows += [[f"The other {len(times) - 5}", f"{others:.1f} s"], ["All", f"{sum(times.values()):.1f} s"]]
    print_table([f"Rule, at {', '.join(TYPES)}", "CPU time"], rows)
    print(f"{sum(map(bool, proofs))} of {len(proofs)} are proved")
    if not all(proofs):
        raise SystemExit("\n".join(str(proof) for proof in proofs if not proof))


if __name__ == "__main__":
    main()
