"""What `trace=True` costs, against the same run without it, as the IR grows."""

import time

from mlir import ir

import mlir_lathe as lathe

x = lathe.var("x")
square = lathe.rule("square", match=lathe.op("arith.addi", x, x), replace=lathe.op("arith.muli", x, x))


def measure(length: int, trace: bool) -> tuple[float, lathe.Report]:
    body = "\n".join(f"%v{i + 1} = arith.addi %v{i}, %v{i} : i32" for i in range(length))
    module = ir.Module.parse(f"func.func @f(%v0: i32) -> i32 {{ {body}\nreturn %v{length} : i32 }}")
    start = time.process_time()
    report = lathe.apply_patterns_greedily(module, [square], trace=trace)
    return time.process_time() - start, report


def main() -> None:
    print(
        "| Ops, each rewritten by a rule | Time with a trace / without | µs per step | JSON bytes per step |"
    )
    print("|---:|---:|---:|---:|")
    for length in (1_000, 10_000, 100_000):
        plain, traced = (min(measure(length, trace)[0] for _ in range(3)) for trace in (False, True))
        trace = measure(length, True)[1].trace
        assert trace is not None
        size = len(trace.to_json())
        print(
            f"| {length:,} | {traced / plain:.1f} | {1e6 * traced / len(trace):.1f} | {size // len(trace)} |"
        )


if __name__ == "__main__":
    with ir.Context():
        main()
