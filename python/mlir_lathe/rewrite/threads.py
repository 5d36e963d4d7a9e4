"""Rules over many functions, on threads. Each takes a share of them through the greedy driver."""

from __future__ import annotations

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from mlir import ir

from .. import _lathe
from ..events.records import STOP_REASONS, Outcome
from ..findings.finding import Finding
from .config import GreedyConfig, GreedyRewriteStrictness
from .running import Job


def divide(root: ir.Operation, job: Job, config: GreedyConfig, threads: int) -> list[list[ir.Operation]]:
    """The ops in `root` for each thread, or nothing unless rewriting them apart gives what one run would."""
    is_plain = (
        job.compiled.native
        and not (job.atomic or job.trace)
        and config.scope is None
        and config.max_num_rewrites is None
        and config.strictness == GreedyRewriteStrictness.ANY_OP
    )
    ops = _lathe.independent_ops(root) if is_plain else []
    # Nobody will visit these ops themselves.
    if not ops or not {None, root.name, *(op.name for op in ops)}.isdisjoint(job.library.roots):
        return []
    threads = min(threads, len(ops))
    cuts = [len(ops) * index // threads for index in range(threads)]
    return [ops[start:end] for start, end in pairwise([*cuts, len(ops)])]


class _Lockstep:
    """Has all threads iterate until all have converged, as one driver would."""

    def __init__(self, threads: int) -> None:
        self._votes: list[bool] = []
        self._is_done = False
        self._barrier = threading.Barrier(threads, self._count)

    def _count(self) -> None:
        self._is_done = all(self._votes)
        self._votes.clear()

    def are_all_done(self, converged: bool) -> bool:
        self._votes.append(converged)
        try:
            self._barrier.wait()
        except threading.BrokenBarrierError:
            return True
        return self._is_done

    def leave(self) -> None:
        """A thread that leaves before the others has failed, and they need not go on."""
        self._barrier.abort()


def _merge(parts: list[Outcome]) -> Outcome:
    """Each part numbers its own steps. So only the first that fared worst is explained by its changes."""
    parts.sort(key=lambda part: -STOP_REASONS.index(part.stop_reason))
    return parts[0]._replace(
        changed=any(part.changed for part in parts),
        iterations=max(part.iterations for part in parts),
        counts=[count for part in parts for count in part.counts],
        events=[event for part in parts for event in part.events],
    )


def apply_on_threads(
    root: ir.Operation, shares: list[list[ir.Operation]], job: Job, config: GreedyConfig
) -> tuple[Outcome, list[Finding]]:
    """Does what `_lathe.apply_greedily` does."""
    host, lockstep = _lathe.SharedHost(), _Lockstep(len(shares))
    unexplained = job._replace(explain=lambda *_: [])

    def run(share: list[ir.Operation]) -> tuple[Outcome, list[Finding]]:
        try:
            return _lathe.apply_to_share(share, unexplained, config._fields, host, lockstep.are_all_done)
        finally:
            lockstep.leave()

    def run_all() -> list[Outcome]:
        with ThreadPoolExecutor(len(shares)) as pool:
            try:
                return [outcome for outcome, _ in pool.map(run, shares)]
            except BaseException:
                host.interrupt()
                lockstep.leave()
                raise

    return job.explained(_merge(_lathe.share_out(root, job.library, job.checks != 0, run_all)), [root])
