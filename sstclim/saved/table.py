"""One cell's baseline in a CSV file."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sstclim.days import MonthDay
from sstclim.model import Block, Grid
from sstclim.saved.interface import SavedClimatology
from sstclim.saved.provenance import NEWEST_FORMAT
from sstclim.tables.baseline import read_baseline


class Table(SavedClimatology):
    def __init__(self, path: str) -> None:
        table = read_baseline(path, NEWEST_FORMAT)
        self.path, self.grid = path, Grid(1, 1, (table.lat,), (table.lon,))
        self.settings, self.calendar, self.rounded = table.settings, table.calendar, table.rounded
        self.percentiles, self.assumptions = table.percentiles, table.assumptions
        self.days, self.units, self.single = tuple(table.values), table.units, False
        self._values = table.values

    def read_block(self, day: MonthDay, block: Block) -> NDArray[np.float64]:
        return np.array(self._values[day]).reshape(-1, 1, 1)
