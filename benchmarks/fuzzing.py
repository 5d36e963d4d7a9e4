"""How good the generated programs are, how fast they are tried, and what a campaign finds.

    python benchmarks/fuzzing.py [programs] [speed] [memory] [planted] [stock] [--seed N] [--seconds N]

Times are CPU times, of this process and its children. The campaigns `planted` and `stock` run only if
they are named. Each has 600 s, which is five minutes on two cores.
"""

import argparse
import os
import random
import resource
from contextlib import suppress
from unittest import mock

from mlir import ir

import mlir_lathe as lathe
from mlir_lathe.fuzz.campaign import Conductor
from mlir_lathe.fuzz.choices import Choices
from mlir_lathe.fuzz.generate.program import ENTRY, generate
from wrong_patterns import PATTERNS

STOCK = [
    "canonicalize",
    "int-range-optimizations",
    "func.func(affine-loop-fusion)",
    "func.func(affine-loop-invariant-code-motion)",
    "func.func(affine-loop-unroll)",
    "func.func(affine-scalrep)",
]


def cpu_time():
    return sum(os.times()[:4])


def peak_megabytes():
    """Of this process, and of the largest child that has ended."""
    return [
        resource.getrusage(who).ru_maxrss / 1024 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    ]


def campaign_of(seconds, transform, shows_memory=False, **options):
    """A campaign whose clock is the CPU time, so that a busy machine finds as much as an idle one."""
    start = cpu_time()
    marks = [seconds * quarter / 4 for quarter in (1, 2, 3, 4) if shows_memory]

    def seconds_left(conductor):
        spent = cpu_time() - start
        if marks and spent >= marks[0]:
            own, child = peak_megabytes()
            print(f"after {marks.pop(0):.0f} s: at most {own:.0f} MB here, and {child:.0f} MB in a worker")
        return seconds - spent

    with mock.patch.object(Conductor, "_seconds_left", property(seconds_left)):
        campaign = lathe.fuzz(transform, jobs=1, **options)
    return campaign, cpu_time() - start


def programs(seed, seconds):
    texts = [generate(Choices(random.Random(f"{seed}/{number}"))) for number in range(5000)]
    modules = []
    with ir.Context():
        for text in texts:
            with suppress(ir.MLIRError):
                modules.append(ir.Module.parse(text))
        print(f"{len(modules) / len(texts):.1%} of {len(texts):,} programs verify")
        reports = [lathe.compare_results(each, each, allow_unchecked=True) for each in modules[:300]]
        counting = sum(ENTRY in report.compared for report in reports)
        print(f"{counting / len(reports):.1%} of {len(reports)} have an input that counts")


def speed(seed, seconds):
    """`cse` is there because it has no faults to reduce."""
    for pipeline in "cse", "canonicalize":
        campaign, spent = campaign_of(20, pipeline, seed=seed, crashes_only=True)
        print(f"{pipeline}, crashes only: {campaign.programs / spent:,.0f} programs a second")
        campaign, spent = campaign_of(40, pipeline, seed=seed)
        tried, compared = campaign.programs / spent, campaign.checked / spent
        print(f"{pipeline}: {tried:,.0f} programs a second, of which {compared:.1f} are compared")


def memory(seed, seconds):
    campaign_of(60, "canonicalize", shows_memory=True, seed=seed)


def planted(seed, seconds):
    patterns = lathe.PatternSet(PATTERNS)
    campaign, spent = campaign_of(seconds, lambda m: lathe.apply_patterns_greedily(m, patterns), seed=seed)
    names = {pattern.name for pattern in PATTERNS}
    found = {fault.pattern for fault in campaign.faults if fault.kind == "miscompile"} & names
    print(f"{len(found)} of {len(names)} wrong patterns in {spent:.0f} s and {campaign.programs:,} programs")
    for name in sorted(names - found):
        print(f"  missed {name}, which applied in {campaign.applied.get(name, 0):,}")
    for fault in campaign.faults:
        if fault.kind != "miscompile" or fault.pattern not in names:
            print(f"  also {fault.kind}: {fault.summary}")


def stock(seed, seconds):
    campaign, spent = campaign_of(seconds, STOCK, shows_memory=True, seed=seed)
    found = [fault for fault in campaign.faults if fault.kind == "miscompile"]
    print(f"{len(found)} miscompiles and {len(campaign.faults) - len(found)} other faults in {spent:.0f} s")
    print(f"{campaign.programs:,} programs, of which {campaign.checked:,} were compared")
    for fault in found:
        print(f"{fault}\n{fault.text}")


def main():
    parts = {part.__name__: part for part in (programs, speed, memory, planted, stock)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=600)
    options = parser.parse_args()
    for name in options.parts or ["memory", "programs", "speed"]:
        parts[name](options.seed, options.seconds)


if __name__ == "__main__":
    main()
