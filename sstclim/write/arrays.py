"""An output in memory, for the Python functions."""

from __future__ import annotations

import struct

import numpy as np

from sstclim.errors import ResourceError, show_bytes
from sstclim.model import Block
from sstclim.plan import Job
from sstclim.team import Team
from sstclim.write.drafts import Patch, patch
from sstclim.write.interface import Day


class ArrayOutput:
    """`values` is [field][day][row][column], with the days ascending; any `count` is apart."""

    kept_days = 0
    is_in_place = True

    def __init__(self, job: Job) -> None:
        self._grid, statistic = job.grid, job.statistic
        self.days = self.owed_days = sorted(job.days)
        reals = 1 + len(statistic.percentiles)
        self.types = "d" * reals + "i" * statistic.count
        shape = (len(self.days), job.grid.rows, job.grid.cols)
        self.resident_bytes = struct.calcsize(f"={self.types}") * len(self.days) * job.grid.cells
        try:
            self.values = np.empty((reals, *shape))
            self.count = np.empty(shape, np.int32) if statistic.count else None
        except MemoryError:
            raise ResourceError(
                f"The result would take {show_bytes(self.resident_bytes)} of memory. "
                "Ask for fewer days or a region, or write it to a file with the sstclim command."
            ) from None

    def expect(self, blocks: list[Block], team: Team) -> list[tuple[int, ...]]:
        self._team = team
        return [tuple(self.days)] * len(blocks)

    def warm_up(self) -> None:
        pass

    def write(self, block: Block, days: list[Day]) -> None:
        arrays = [*self.values] + ([] if self.count is None else [self.count])
        targets: list[tuple[bytes, int | memoryview, list[Patch]]] = [
            (b"", array[self.days.index(day)].data, [patch(self._grid, block, data, dtype, 0)])
            for day, fields in days
            for array, data, dtype in zip(arrays, fields, self.types)
        ]
        self._team.finish("write", self._team.start.write(targets, False))

    def finish(self) -> None:
        pass

    def close(self, error: BaseException | None) -> None:
        pass
