"""The events that were found, to be had in order a parcel of cells at a time."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sstclim import _native
from sstclim.core.files import Scratch, read_array, write_array, writing
from sstclim.machine.threads import allocate, in_order

T = TypeVar("T")

# As Event in native/heatwaves/ledger.h. Days count from the first that is read.
EVENT = np.dtype(
    [(name, "i4") for name in ("cell", "start", "peak", "end", "missing_days")]
    + [(name, "i2") for name in ("category", "truncated")]
    + [(name, "f8") for name in ("max", "cumulative", "deviation", "onset", "decline")]
)
# As FullEvent there: with the intensities of T - thresh and of T, and the days in each category.
_INTENSITIES = [(name, "f8") for name in ("max", "cumulative", "deviation")]
FULL_EVENT = np.dtype(
    [*EVENT.descr, ("excess", _INTENSITIES), ("temp", _INTENSITIES), ("days_by_category", "i4", 4)]
)
# While a parcel is written, it takes this many times its size: for its events, their columns or
# their text, and copies of that.
WORKING_COPIES = 6
_LEAST_WORKING_BYTES = 4 << 20
_GROUP_PARCELS = 16  # their maps are written 32 kB at a time

CATEGORY_NAMES = ("moderate", "strong", "severe", "extreme")  # from 1

Events = NDArray[np.void]
Counts = NDArray[np.int64]

LAND = -127  # among categories; it is NetCDF's own fill value for a byte
# Takes the categories of one day, counted from the record's first, for some consecutive cells.
Painter = Callable[[int, range, NDArray[np.int8]], None]


class Days(NamedTuple):
    """One cell's days, each set against its baseline. A missing value counts as the mean."""

    temp: NDArray[np.float64]  # NaN without a baseline
    excess: NDArray[np.float64]  # T - thresh; likewise
    anomaly: NDArray[np.float64]  # T - seas, times the rule's sign; 0 without a baseline
    category: NDArray[np.int8]  # that the day would have in an event
    is_beyond: NDArray[np.bool_]
    is_missing: NDArray[np.bool_]
    is_valid: NDArray[np.bool_]  # it has a value and a baseline

    def by_category(self, chosen: slice | NDArray[np.bool_]) -> NDArray[np.int64]:
        """Counts some days by category. Those that are not beyond the threshold count under 0."""
        return np.bincount(np.where(self.is_beyond, self.category, 0)[chosen], minlength=5)


class Parcel(NamedTuple):
    cells: range
    size: int  # in events
    before: int  # the number of events in earlier parcels
    load: Callable[[], Events]  # sorted by cell and start
    whole: Parcel | None = None  # of which it has only the events that reach into the period


@dataclass(frozen=True)
class Findings:
    """All events of a sweep. A large grid has too many parcels to keep an object for each."""

    cell_edges: Counts  # each parcel's first cell, and the end of the last
    event_edges: Counts  # likewise of their events
    load: Callable[[int], Events]
    event_bytes: int
    whole: Findings | None = None  # of which it has only the events that reach into the period

    def __len__(self) -> int:
        return len(self.cell_edges) - 1

    @property
    def count(self) -> int:
        return int(self.event_edges[-1])

    def parcel(self, number: int) -> Parcel:
        before, end = self.event_edges[number : number + 2].tolist()
        cells = range(*self.cell_edges[number : number + 2].tolist())
        whole = self.whole.parcel(number) if self.whole else None
        return Parcel(cells, end - before, before, functools.partial(self.load, number), whole)

    def each(self, work: Callable[[Parcel], T], threads: int, room: int) -> Iterator[T]:
        """Yields `work(parcel)` for each in order, on as many threads as `room` bytes allow."""
        at_once = max(min(2 * threads, room // self._working_bytes), 1)
        return in_order(work, map(self.parcel, range(len(self))), threads, at_once)

    def in_groups(
        self, work: Callable[[Sequence[Parcel]], T], threads: int, room: int, kept_bytes: int
    ) -> Iterator[T]:
        """Does likewise for runs of parcels, of each of which `work` keeps `kept_bytes`."""
        spare, numbers = room // threads - self._working_bytes, range(len(self))
        size = max(min(spare // (kept_bytes + 1), len(self) // threads, _GROUP_PARCELS), 1)
        groups = (list(map(self.parcel, numbers[at : at + size])) for at in numbers[::size])
        at_once = max(min(2 * threads, room // (self._working_bytes + size * kept_bytes)), 1)
        return in_order(work, groups, threads, at_once)

    @property
    def largest_bytes(self) -> int:
        """The size of the events of the parcel that has most."""
        return self.event_bytes * int(np.diff((self.whole or self).event_edges).max(initial=0))

    @property
    def _working_bytes(self) -> int:
        return WORKING_COPIES * self.largest_bytes + 1

    def reaching_into(self, days: range, threads: int, room: int) -> Findings:
        """Returns the events that have any of these days."""

        def within(events: Events) -> Events:
            return np.asarray(events[(events["start"] < days.stop) & (events["end"] >= days.start)])

        sizes = self.each(lambda parcel: len(within(parcel.load())), threads, room)
        return replace(
            self,
            event_edges=_edges(np.fromiter(sizes, np.int64)),
            load=lambda number: within(self.load(number)),
            whole=self,
        )


class Ledger:
    """Keeps `memory` bytes of events in memory, and the rest in a temporary file.

    Without a `scratch` it keeps none.
    """

    BYTES_A_PARCEL = 256  # that it keeps until the end, with what the findings take

    def __init__(self, memory: int, scratch: Scratch | None, is_full: bool = False) -> None:
        self.name, self.is_full = scratch.name if scratch else "", is_full
        self.dtype = FULL_EVENT if is_full else EVENT
        self.native = _native.Ledger(
            is_full,
            allocate(memory),
            scratch.descriptor() if scratch else -1,
            os.fsencode(self.name),
        )
        self._scratch = scratch
        self._bands: list[range] = []

    def extend(self, cells: range) -> dict[int, range]:
        """Makes the parcels of a band, and returns their cells by their numbers."""
        first, step = self.native.extend(cells.start, len(cells)), _native.PARCEL_CELLS
        self._bands.append(cells)
        return dict(enumerate((cells[at : at + step] for at in range(0, len(cells), step)), first))

    def findings(self, room: int) -> Findings:
        """A parcel that is too large for `room` bytes is sorted in a file, and cut up."""
        most = max(room // 4, _LEAST_WORKING_BYTES) // (WORKING_COPIES * self.dtype.itemsize)
        starts = [np.arange(band.start, band.stop, _native.PARCEL_CELLS) for band in self._bands]
        own_cells = np.concatenate([*starts, [self._bands[-1].stop]])
        own_sizes = np.fromiter(map(self.native.count, range(len(own_cells) - 1)), np.int64)
        own_events = _edges(own_sizes)
        cuts = [np.stack([own_cells, own_events])]
        for number in np.flatnonzero(own_sizes > most).tolist():
            cells = range(*own_cells[number : number + 2])
            edges = self._sort_into_file(number, cells, int(own_events[number]), most)
            places = np.flatnonzero(np.diff(edges[:-1] // most)) + 1
            cuts.append(np.stack([cells.start + places, edges[places]]))
        cell_edges, event_edges = np.sort(np.hstack(cuts))

        def load(number: int) -> Events:
            own = int(np.searchsorted(own_cells, cell_edges[number], "right")) - 1
            before, end = event_edges[number : number + 2].tolist()
            if own_sizes[own] <= most:
                return self._sort(own, 0, end - before)
            events = np.empty(end - before, self.dtype)
            with writing(self.name):
                read_array(self._sorted_file, events, before * self.dtype.itemsize)
            return events

        return Findings(cell_edges, event_edges, load, self.dtype.itemsize)

    @functools.cached_property
    def _sorted_file(self) -> int:
        assert self._scratch is not None
        return self._scratch.descriptor()

    def _sort(self, number: int, first: int, count: int) -> Events:
        events: NDArray[Any] = np.empty(count, self.dtype)
        with writing(self.name):
            self.native.sort(number, first, events)
        return events

    def _sort_into_file(self, number: int, cells: range, before: int, most: int) -> Counts:
        """Takes `most` events at a time. Returns the edges of the cells' events in the file."""
        size = self.native.count(number)

        def runs() -> Iterator[tuple[Events, Counts]]:
            for first in range(0, size, most):
                events = self._sort(number, first, min(most, size - first))
                yield events, np.bincount(events["cell"] - cells.start, minlength=len(cells))

        edges = before + _edges(sum(counts for _, counts in runs()))
        places = edges[:-1].copy()
        for events, counts in runs():
            with writing(self.name):
                for own, place in zip(np.split(events, counts.cumsum()), places.tolist()):
                    write_array(self._sorted_file, own, place * self.dtype.itemsize)
            places += counts
        return edges


def _edges(sizes: ArrayLike) -> Counts:
    return np.concatenate([[0], np.cumsum(sizes)])
