"""Finds the cells whose baseline rests on too few of its possible samples.

A cell is judged over all the days on which it has a result. A count for each of those would cost as
much memory and time as a further percentile, so the engines give one total for each run of days.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping

from sstclim import _native
from sstclim.baseline.job import Job
from sstclim.core.errors import show_share
from sstclim.core.grid import Block

RUNS_AT_ONCE = 2  # a batch seldom has more
TOTALS_BYTES = 8 * (RUNS_AT_ONCE + 1)  # for each cell: the totals of those runs, and their sum

_TOLERATED_SHARE = 0.01  # of the cells that have a baseline


class SampleCount:
    """Adds up the totals of each block, which several streams may share, and then judges it."""

    def __init__(self, job: Job, days_owed: Mapping[Block, int]) -> None:
        self._job, self._days_owed = job, dict(days_owed)
        self._possible = job.statistic.years * job.statistic.window
        self._sums: dict[Block, bytearray] = {}
        self._lock = threading.Lock()
        self._cells = self._thin = 0

    def add(self, block: Block, totals: memoryview) -> None:
        with self._lock:
            if self._days_owed[block]:
                if block not in self._sums:
                    self._sums[block] = bytearray(8 * block.cells)
                _native.add_totals(self._sums[block], totals)

    def finish(self, block: Block, days: int) -> None:
        """Notes that more of a block's days are finished, and judges it after its last."""
        with self._lock:
            self._days_owed[block] -= days
            if block in self._sums and not self._days_owed[block]:
                self._count(self._sums.pop(block))

    def judge(self, cells: int, totals: Iterable[memoryview | None]) -> None:
        """Counts cells outside the blocks, from the totals of all their days."""
        sums = bytearray(8 * cells)
        for each in filter(None, totals):
            _native.add_totals(sums, each)
        self._count(sums)

    def _count(self, sums: bytearray) -> None:
        cells, thin = _native.count_thin(sums, self._possible)
        self._cells, self._thin = self._cells + cells, self._thin + thin

    @property
    def thin_share(self) -> float:
        return self._thin / max(self._cells, 1)

    def warnings(self, takes_years: bool = True) -> list[str]:
        """A moving baseline takes no --years, so those are no way out for it."""
        if self._thin <= _TOLERATED_SHARE * self._cells:
            return []
        job, enough = self._job, -(-2 * self._possible // 3)
        part = "in the cells" if job.split == "cells" else "on the days"
        where = f" {part} of shard {job.shard}" if job.shard.count > 1 else ""
        advice = "Choose --years with more values, pass" if takes_years else "Pass"
        return [
            f"{show_share(self._thin, self._cells)} of the cells that have a baseline "
            f"({self._thin:,} of {self._cells:,}) rest on under two thirds of their "
            f"{self._possible:,} possible samples{where}. {advice} "
            f"--min-samples {enough} to leave such results missing, or fill short gaps with "
            "--max-pad."
        ]
