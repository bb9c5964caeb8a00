"""What a daily product implements: a consumer of the days that a sweep reads.

A sweep cuts the cells into *bands* that fit in memory, and walks each band through all days in
*batches*. The consumer sees only its own shard's cells, numbered from 0. It declares its products
and puts values into them; threads, budgets, shards, bad files and safe writing are not its concern.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sstclim.config.analyses import SweepSettings
from sstclim.core.errors import counted
from sstclim.core.files import Scratch
from sstclim.core.grid import TILE_CELLS, padded
from sstclim.core.outputs import Kind
from sstclim.core.storage import Coding
from sstclim.engines.backends import on_host
from sstclim.inputs.selection import choose_coding
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources
from sstclim.machine.threads import Team
from sstclim.results.product import cf_heading, provenance
from sstclim.sweep.record import Reach, Record

if TYPE_CHECKING:
    from sstclim import _native
    from sstclim.sweep.results import Results
    from sstclim.sweep.schedule import Schedule

SettingsType = TypeVar("SettingsType", bound=SweepSettings)

_VALUES_AT_ONCE, _LEAST_DAYS_AT_ONCE = 8 << 20, 4


@dataclass(frozen=True)
class Sweep(Generic[SettingsType]):
    """What a consumer works with."""

    settings: SettingsType
    record: Record
    resources: Resources
    results: Results
    scratch: Scratch
    observer: Observer


class Batch(NamedTuple):
    """Consecutive days of a band's cells. Its memory is valid until `advance` returns."""

    days: range  # counted from the first that is read
    cells: range
    slot: memoryview  # holds the samples as [tile][slot_days][TILE_CELLS]
    slot_days: int
    coding: Coding

    def tiles(self) -> NDArray[Any]:
        tiles = np.frombuffer(self.slot, self.coding.dtype).reshape(-1, self.slot_days, TILE_CELLS)
        return tiles[:, : len(self.days)]

    def samples_of_day(self, day: int) -> NDArray[Any]:
        return self.tiles()[:, day - self.days.start].ravel()[: len(self.cells)]

    def values_of_cell(self, cell: int) -> NDArray[np.float64]:
        tile, lane = divmod(cell - self.cells.start, TILE_CELLS)
        return decode(self.tiles()[tile, :, lane], self.coding)

    def samples(self, days: range | None = None) -> NDArray[Any]:
        """Returns [day][cell], of all its days unless some are named."""
        days = days or self.days
        tiles = self.tiles()[:, days.start - self.days.start : days.stop - self.days.start]
        return tiles.transpose(1, 0, 2).reshape(len(days), -1)[:, : len(self.cells)]

    def values(self, days: range | None = None) -> NDArray[np.float64]:
        """Returns [day][cell]. With its temporaries, that takes 24 bytes a cell and day."""
        return decode(self.samples(days), self.coding)

    def pieces(self, most_cells: int) -> list[Batch]:
        """Cuts its cells, at the edges of tiles."""
        cell_bytes, step = self.slot_days * self.coding.sample_bytes, padded(most_cells)
        return [
            self._replace(
                cells=self.cells[at : at + step],
                slot=self.slot[at * cell_bytes : (at + step) * cell_bytes],
            )
            for at in range(0, len(self.cells), step)
        ]

    def stretches(self, length: int, within: range) -> list[range]:
        """Cuts those of its days that lie `within` into pieces of at most that length."""
        days = range(max(self.days.start, within.start), min(self.days.stop, within.stop))
        return [days[at : at + length] for at in range(0, len(days), length)]

    def for_kernels(self, days: range) -> _native._Days:
        """Describes some of its days to the loops of native/daily/."""
        coding, skipped = self.coding, days.start - self.days.start
        layout = self.slot, self.slot_days, skipped, len(days), len(self.cells)
        return (*layout, coding.exact, coding.scale, coding.offset)


def decode(samples: NDArray[Any], coding: Coding) -> NDArray[np.float64]:
    """Turns samples into values, with NaN where they are missing."""
    values = samples if coding.exact else samples * coding.scale + coding.offset
    return np.where(samples == coding.missing, np.nan, values)


class Preparer(ABC):
    """Work on all days of some cells, which must be done before a consumer can take those.

    The sweep then reads a band's whole record, and hands it over in pieces, each as a band.
    """

    @abstractmethod
    def fixed_bytes(self) -> int: ...

    @abstractmethod
    def cell_bytes(self, coding: Coding) -> int:
        """The memory that it takes for each cell of a piece."""

    @abstractmethod
    def start(self, most_cells: int, coding: Coding, team: Team) -> None: ...

    @abstractmethod
    def prepare(self, batch: Batch) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Follows the closing of the team, whatever happened."""

    @abstractmethod
    def warnings(self) -> list[str]: ...


class Consumer(ABC, Generic[SettingsType]):
    """Its methods are called in the order in which they stand."""

    outputs: ClassVar[Mapping[str, Kind]] = {}  # by the key of the setting that names each
    idle_report: ClassVar[Mapping[str, Any]] = {}  # stands for `report` in a shard without cells
    verb = "reading"  # for the line that says what is about to happen
    absent_days_are = "They are missing in the result."
    needs_whole_record = False  # in one batch
    preparer: Preparer | None = None
    identity: object = None  # of what it reads besides the input

    @classmethod
    def check(cls, settings: SettingsType) -> None:
        """Refuses what can be refused before the input is indexed."""

    @classmethod
    def reach(cls, settings: SettingsType) -> Reach:
        """How far beyond `--period` it must read. If only the data can tell, it replaces its
        `record` by `record.of_days(...)` while it is being made."""
        return Reach()

    def __init__(self, sweep: Sweep[SettingsType]) -> None:
        self.sweep, self.settings, self.record = sweep, sweep.settings, sweep.record
        self.coding = choose_coding("exact", sweep.record.archive.units, ())
        self.backend = on_host(self.settings)  # until devices take over the reading
        self.bytes_read = 0

    def recipe(self) -> dict[str, Any]:
        """The settings that decide the values."""
        level, region = self.settings.level, self.settings.region
        chosen = {"level": level, "region": region, **self.settings.input_choices}
        chosen.update(self.record.selection.cells.chosen.recipe)
        if self.settings.period:
            chosen["period"] = "..".join(map(str, self.record.period_dates))
        return {"variable": self.record.archive.variable, **chosen}

    def attributes(self, product: str, title: str) -> dict[str, Any]:
        """The global attributes of one of its products."""
        return {
            **cf_heading(title),
            "time_coverage_start": str(self.record.period_dates[0]),
            "time_coverage_end": str(self.record.period_dates[1]),
            "sstclim_product": product,
            **provenance(self.recipe(), self.record.archive.calendar, self.record.archive.layer),
        }

    def details(self) -> str:
        """What that line says besides the days and the cells."""
        return ""

    def open_products(self) -> None:
        """Opens those that it fills as the days pass. What they take counts against the budget."""

    def days_at_once(self, batch_days: int) -> int:
        """How many daily maps are worth computing before they are put."""
        return min(max(_VALUES_AT_ONCE // self.record.grid.cells, _LEAST_DAYS_AT_ONCE), batch_days)

    @abstractmethod
    def cell_bytes(self, batch_days: int, is_one_band: bool) -> int:
        """The memory that it takes for each cell of a band."""

    def lasting_bytes(self) -> int:
        """The memory that it gathers from all bands, and keeps until it has finished."""
        return 0

    def start(self, schedule: Schedule, team: Team) -> None:
        """Learns how the work is cut, and which threads it may use."""

    def begin_band(self, cells: range) -> None:
        """The band's first batch follows."""

    @abstractmethod
    def advance(self, batch: Batch) -> None: ...

    def end_band(self) -> None:
        """Lets go of the band's memory, which the next band needs."""

    def finish(self) -> None:
        """Writes what is left. The sweep's own memory is free by now."""

    def summary(self) -> str:
        """What was written, such as "12 heatwaves"."""
        return counted(len(self.record.period), "day")

    def report(self) -> dict[str, Any]:
        """Its own keys in the JSON report."""
        return {}
