"""What an engine finds. It waits in scratch files until the objects can be numbered.

Objects come in the order in which they end, but are numbered in the order in which they begin.
Days are counted as places among the file's days.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sstclim.config.analyses import TrackSettings
from sstclim.core.files import Scratch, read_array, write_array, writing
from sstclim.tracking.geography import Geography

# As in native/tracking/objects.h. `heat` is the sum of area times anomaly over `measured_area`,
# and `extreme` is the greatest anomaly times the rule's sign.
_VALUES = [("heat", "f8"), ("measured_area", "f8"), ("extreme", "f8")]
DAY = np.dtype([("moment", "i8", 4), ("cells", "i8"), ("category", "i8"), *_VALUES])
OBJECT = np.dtype(
    [
        *((name, "i4") for name in ("start", "peak", "end", "category")),
        *((name, "i8") for name in ("first_cell", "cell_days")),
        ("moment", "i8", 4),  # on the peak day
        ("area_days", "f8"),
        *_VALUES,
    ]
)
OBJECT_BYTES = 72  # that numbering takes for each, at most

_PAGE_RECORDS = 1 << 12

Indices = NDArray[np.int64]


class Rule(NamedTuple):
    radius: float
    least_cells: int
    least_area: int  # in the units of moments
    overlap: float | None
    sign: float  # -1 for cold spells

    @classmethod
    def of(cls, settings: TrackSettings, geography: Geography, is_cold: bool) -> Rule:
        least_area = min(math.ceil(settings.min_area * geography.units_a_km2), 1 << 62)
        sign = -1.0 if is_cold else 1.0
        return cls(settings.radius, settings.min_cells, least_area, settings.overlap, sign)

    @property
    def disc(self) -> NDArray[np.bool_]:
        reach = math.ceil(self.radius) - 1
        y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
        return np.asarray(x * x + y * y < self.radius**2)


class Spool:
    """Records in a scratch file. Several threads may read them at once."""

    def __init__(self, scratch: Scratch, dtype: DTypeLike) -> None:
        self.size = 0
        self._name, self._descriptor, self._dtype = (
            scratch.name,
            scratch.descriptor(),
            np.dtype(dtype),
        )

    def append(self, records: NDArray[Any]) -> None:
        with writing(self._name):
            write_array(self._descriptor, records, self.size * self._dtype.itemsize)
        self.size += len(records)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        records = np.empty(min(stop, self.size) - start, self._dtype)
        with writing(self._name):
            read_array(self._descriptor, records, start * self._dtype.itemsize)
        return records

    def pages(self, start: int) -> Iterator[NDArray[Any]]:
        """Yields the records from this one on, and at least one array."""
        step = 16 * _PAGE_RECORDS
        return (self.read(at, at + step) for at in range(start, self.size + 1, step))

    def take(self, places: Indices) -> NDArray[Any]:
        """Reads each page that holds any of them once. Most lie near each other."""
        order = np.argsort(places, kind="stable")
        ascending, taken = places[order], np.empty(len(places), self._dtype)
        done = 0
        while done < len(places):
            start = int(ascending[done])
            end = int(np.searchsorted(ascending, start + _PAGE_RECORDS))
            page = self.read(start, int(ascending[end - 1]) + 1)
            taken[order[done:end]] = page[ascending[done:end] - start]
            done = end
        return taken


class Spools(NamedTuple):
    """Those of a whole run, in which one layer follows another."""

    objects: Spool
    tracks: Spool  # each object's days, in the order of the objects
    births: Spool  # for each patch, the birth of the object that it belongs to

    @classmethod
    def create(cls, scratch: Scratch) -> Spools:
        return cls(*(Spool(scratch, dtype) for dtype in (OBJECT, DAY, np.int64)))


class Findings:
    """Those of one layer, over some of the file's days."""

    def __init__(self, spools: Spools, layer: int, days: range) -> None:
        self.spools, self.layer, self.days = spools, layer, days
        self._first_object, self._first_track, self._first_birth = (each.size for each in spools)
        self._patches = np.zeros(len(days), np.int64)
        self._counted = 0

    # What an engine calls

    def count_patches(self, counts: Indices) -> None:
        """Takes a number for each of the next days, which is -1 if the day has no value."""
        self._patches[self._counted :][: len(counts)] = counts
        self._counted += len(counts)

    def add(self, objects: NDArray[Any], tracks: NDArray[Any], births: Indices) -> None:
        for spool, records in zip(self.spools, (objects, tracks, births)):
            spool.append(records)

    # What follows once all days have passed

    @property
    def ended(self) -> int:
        return self.spools.objects.size - self._first_object

    @property
    def has_values(self) -> NDArray[np.bool_]:
        return self._patches >= 0

    def number(self, period: range, fates: Indices) -> None:
        """Numbers the objects that reach into the period.

        `fates` gives for each birth the place of its object among those that ended.
        """
        pages = [
            (page["start"].copy(), page["end"].copy(), page["first_cell"].copy())
            for page in self.spools.objects.pages(self._first_object)
        ]
        start, end, first_cell = (np.concatenate(each) for each in zip(*pages))
        del pages
        order = np.lexsort((first_cell, start))
        order = order[((start < period.stop) & (end >= period.start))[order]]
        durations = end - start + 1
        self.starts, self.durations = start[order], durations[order]  # by id
        self._objects = self._first_object + order
        self._tracks = (
            self._first_track + np.cumsum(durations, dtype=np.int64)[order] - self.durations
        )
        ids = np.zeros(len(start), np.int32)
        ids[order] = np.arange(1, len(order) + 1)
        self._ids_of_births = ids[fates]
        self._births = self._first_birth + np.append(0, np.maximum(self._patches, 0).cumsum())

    def objects(self, some: slice) -> NDArray[Any]:
        return self.spools.objects.take(self._objects[some])

    def tracks(self, some: slice) -> tuple[Indices, Indices, NDArray[Any]]:
        """Gives the id, the day and the record of each day of some objects."""
        durations = self.durations[some].astype(np.int64)
        owners = np.repeat(np.arange(len(durations)), durations)
        age = np.arange(len(owners)) - (durations.cumsum() - durations)[owners]
        records = self.spools.tracks.take(self._tracks[some][owners] + age)
        return some.start + 1 + owners, self.starts[some][owners] + age, records

    def patch_ids(self, days: range) -> NDArray[np.int32]:
        start, stop = (int(self._births[at - self.days.start]) for at in (days.start, days.stop))
        ids: NDArray[np.int32] = self._ids_of_births[self.spools.births.read(start, stop)]
        return ids
