"""Times rules with conditions and computed constants beside the same patterns in C++.

Run it with `make bench`, which builds the C++ peer.
"""

import argparse
import random
import statistics

import cpp_peer
from mlir import ir

from inputs import function
from measuring import print_table, race, ratio
from mlir_lathe import constant, op, rule, var
from workloads import ours

x, y, z, c, d, f, g = map(var, "xyzcdfg")

product = op("arith.mulf", x, y, flags="contract", attributes={"fastmath": f}, one_use=True)
RULES = [
    rule(
        "shift",
        op("arith.muli", x, constant(c)),
        op("arith.shli", x, constant(c.log2())),
        where=c.is_power_of_two(),
    ),
    rule(
        "join",
        op("arith.shrui", op("arith.shrui", x, constant(c), one_use=True), constant(d)),
        op("arith.shrui", x, constant(c + d)),
        where=~c.uadd_overflows(d) & (c + d).ult(x.bit_width()),
    ),
    rule(
        "reciprocal",
        op("arith.divf", x, constant(c)),
        op("arith.mulf", x, constant(1 / c)),
        where=c.has_exact_inverse(),
    ),
    rule(
        "contract",
        op("arith.addf", product, z, flags="contract", attributes={"fastmath": g}, commutative=True),
        op("math.fma", x, y, z, attributes={"fastmath": f & g}),
    ),
]

POWERS = [2**n for n in range(1, 7)]
# The types of the functions, and for each op of a chain a choice among these. `{v}` is the value before.
INTEGERS, FLOATS = ["i8", "i32", "i64"], ["f16", "f32", "f64"]
SHIFTS = [f"arith.muli {{v}}, %c{n}" for n in POWERS]
MISSES = [f"arith.muli {{v}}, %c{n}" for n in range(3, 64) if n not in POWERS]
JOINS = [*(f"arith.shrui {{v}}, %c{n}" for n in range(1, 7)), *["arith.xori {v}, %a"] * 3]
RECIPROCALS = [f"arith.divf {{v}}, %c{n}" for n in (*POWERS, 3, 10)]
CONTRACTIONS = [
    f"arith.{name} {operands} fastmath<{flags}>"
    for name in ("mulf", "addf")
    for operands in ("{v}, %a", "%a, {v}")
    for flags in ("contract", "fast", "nsz")
]
WORKLOADS = {
    "`x * c` to a shift, every op": (INTEGERS, SHIFTS),
    "The same, one in ten": (INTEGERS, SHIFTS + MISSES),
    "The same on vectors, every op": (["vector<4xi8>", "vector<8xi32>"], SHIFTS),
    "Two shifts to one": (INTEGERS, JOINS),
    "`x / c` to a product": (FLOATS, RECIPROCALS),
    "`fma`, with flags and either order": (FLOATS, CONTRACTIONS),
}


def source(types: list[str], choices: list[str], size: int) -> str:
    """Functions of 1,000 ops, of each type by turns."""
    dice = random.Random(0)
    functions = []
    for index in range(size // 1000):
        type = types[index % len(types)]
        literal = "dense<{}>" if "<" in type else "{}.0" if type in FLOATS else "{}"
        ops = [f"%v{i + 1} = {dice.choice(choices).format(v=f'%v{i}')}" for i in range(1000)]
        used = [n for n in range(1, 65) if any(line.endswith(f"%c{n}") for line in ops)]
        constants = [f"%c{n} = arith.constant {literal.format(n)}" for n in used]
        functions.append(function(f"f{index}", type, constants + ops))
    return "".join(functions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()

    with ir.Context() as context:
        drivers = {"C++": cpp_peer.Patterns.computing(context).apply, "rules": ours(RULES)}
        rows = []
        for name, (types, choices) in WORKLOADS.items():
            text = source(types, choices, options.ops)
            applied = sum(each.applied for each in drivers["rules"](ir.Module.parse(text)).stats.values())  # type: ignore[attr-defined]
            times, _ = race(text, drivers, options.rounds)
            measured = ratio(times, "rules", "C++")
            peer = f"{statistics.median(times['C++']) * 1e3:,.0f} ms"
            rows.append([name, f"{applied:,}", peer, f"{measured:.2f}"])
        print_table(["Workload", "Rewrites", "C++", "Rules ÷ C++"], rows)


if __name__ == "__main__":
    main()
