"""What every layout of a stored climatology offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim.days import Calendar, MonthDay
from sstclim.model import Block, Grid


class SavedDay(NamedTuple):
    """NaN where missing; cells are in the order of the climatology's grid."""

    seas: NDArray[np.float64]  # (cell,)
    thresh: NDArray[np.float64]  # (percentile, cell)


class SavedClimatology(ABC):
    """Use it in a `with` block, and from one thread at a time."""

    path: str  # or what messages call one that is in memory
    grid: Grid
    days: tuple[MonthDay, ...]  # in calendar order
    percentiles: tuple[float, ...] | None  # None: one threshold, and the file does not say which
    assumptions: tuple[str, ...] = ()  # what the file left open, in sentences to show the user
    units: str  # empty if it does not say
    single: bool  # its numbers have float32's precision at best
    # Each is None if it does not say, as when another program wrote it.
    settings: dict[str, Any] | None
    calendar: Calendar | None
    rounded: bool | None  # its samples were, to 0.002 °C

    @abstractmethod
    def read_block(self, day: MonthDay, block: Block) -> NDArray[np.float64]:
        """(field, row, column), where the fields are the mean and then each threshold."""

    def read(self, day: MonthDay) -> SavedDay:
        whole = Block(0, self.grid.rows, 0, self.grid.cols)
        fields = self.read_block(day, whole).reshape(-1, whole.cells)
        return SavedDay(fields[0], fields[1:])

    def plain_offsets(self, days: list[MonthDay], level: int) -> NDArray[np.int64] | None:
        """Where in the file the mean's and one threshold's maps begin, as [2][day], if they are
        plain floats in the order of the grid."""
        return None

    def close(self) -> None:  # noqa: B027 (most hold nothing open)
        pass

    def __enter__(self) -> SavedClimatology:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def spans(block: Block) -> tuple[slice, slice]:
    """Its rows and its columns."""
    return slice(block.top, block.bottom), slice(block.left, block.right)
