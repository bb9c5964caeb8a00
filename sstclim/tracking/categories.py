"""The input of `track`: daily categories, perhaps with anomalies, read ahead on the threads."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim import _native
from sstclim.config.analyses import TrackSettings
from sstclim.core.errors import BadFileError, InputError
from sstclim.core.files import is_csv
from sstclim.core.grid import padded
from sstclim.core.layer_axes import Layers, choose_layer
from sstclim.core.storage import Chunking, Coding, DataFile, Source
from sstclim.inputs.choosing import cells_of_grid
from sstclim.inputs.chunks import survey
from sstclim.inputs.reader import Reader
from sstclim.machine.threads import MisfitError, Team, allocate
from sstclim.results.labels import EVENTS, OBJECTS, TRACKS
from sstclim.results.saved import SavedResult
from sstclim.results.saved_days import SavedDays
from sstclim.results.saved_layers import LAYERS

NO_CATEGORY, _HIGHEST_CATEGORY = -32768, 32767
_WAY_OUT = "Make one with `sstclim detect --categories` or `sstclim anomaly --fields category`."


class Batch(NamedTuple):
    """Some of the file's days in a row. Each map is padded to whole tiles."""

    days: range  # places among the file's days
    follows: NDArray[np.bool_]  # whether the day before each is in the file
    categories: memoryview  # int16, with NO_CATEGORY on land
    anomalies: memoryview | None  # float64, with minus infinity where there is none


class Categories:
    def __init__(self, result: SavedResult, settings: TrackSettings, room: int) -> None:
        if result.kind in (EVENTS, OBJECTS, TRACKS) or "category" not in result.names:
            raise InputError(f"{result.path} is no file of daily categories. {_WAY_OUT}")
        _refuse_stations(result)
        self.path, self.result, self._index_bytes = result.path, result, max(room // 8, 0)
        self.saved = saved = SavedDays(result, "category")
        self.layers, self.numbers = saved.layers, range(saved.layers.total)  # those to track
        self.layer = result.provenance.layer
        if settings.layer_choice:
            level, depth = settings.level, settings.depth
            number = choose_layer(self.path, saved.layers, level, depth, self.layer)
            self.layers, self.numbers = Layers(), range(number, number + 1)
            self.layer = saved.layers.layer(number).within(self.layer)
        self.cutout, self.grid, self.chosen = cells_of_grid(saved.grid, settings)
        spans = self.cutout.spans
        if len(spans) > 2 or (
            len(spans) == 2 and (spans[0][0], spans[1][1]) != (0, result.grid.cols)
        ):
            raise InputError(
                f"--region holds columns of {self.path} that do not lie side by side. Choose "
                "another region, or leave it out."
            )
        self.has_anomalies = saved.has_like_the_field("anomaly")
        if "anomaly" in result.names and not self.has_anomalies:
            raise result.malformed("its anomaly and its category have different dimensions")
        self.is_cold = bool((result.provenance.settings or {}).get("cold"))
        self.follows = np.diff(saved.days, prepend=saved.days[0] - 2) == 1
        self.fields = ["category", "anomaly"] if self.has_anomalies else ["category"]
        # The reader would round a fraction such as 0.3 to 0, although it is hot.
        stored = self.data_file("category", self.numbers[0]).layout.decoding
        is_whole = stored.dtype[1] != "f" and not (stored.scale % 1 or stored.offset % 1)
        self.codings = {"category": Coding(exact=not is_whole), "anomaly": Coding(exact=True)}

    @property
    def day_bytes(self) -> int:
        """Gives the memory of one day in a batch."""
        sample_bytes = sum(self.codings[name].sample_bytes for name in self.fields)
        return padded(self.grid.cells) * sample_bytes

    def survey(self) -> tuple[Chunking, int]:
        """Gives how the file is chunked, and the bytes that the library needs if it must read."""
        return survey(Source(self.data_file(name, 0), (0,)) for name in self.fields)

    def data_file(self, name: str, layer: int) -> DataFile:
        return self.saved.data_file(name, layer, self._index_bytes)


def _refuse_stations(result: SavedResult) -> None:
    with result.dataset() as dataset:
        latitudes = dataset.get_variables_by_attributes(standard_name="latitude")
        latitudes += [dataset[name] for name in ("lat", "latitude") if name in result.names]
        along = {dimension for each in latitudes for dimension in each.dimensions}
    if along.intersection(str(result.attributes.get(LAYERS, "")).split()):
        raise InputError(
            f"{result.path} holds stations, which form no objects in space. Track the categories "
            "of a grid; `sstclim detect` finds the events of each station."
        )


@contextlib.contextmanager
def open_categories(settings: TrackSettings, room: int) -> Iterator[Categories]:
    if len(settings.input) != 1:
        raise InputError(f"Name one file of daily categories. {_WAY_OUT}")
    (path,) = settings.input
    if is_csv(path) or os.path.isdir(path):
        raise InputError(f"{path} is no NetCDF file of daily categories. {_WAY_OUT}")
    try:
        with SavedResult(path) as result:
            yield Categories(result, settings, room)
    except BadFileError as error:
        raise InputError(f"{error.path} {error.cause}. Copy or compute it again.") from None


class Batches:
    """Reads the next batch while the caller works on this one."""

    def __init__(self, source: Categories, team: Team, batch_days: int) -> None:
        self._source, self._team, self._batch_days = source, team, batch_days
        self._outside = ~np.frombuffer(source.chosen.inside, bool)  # empty without a mask
        cells = padded(source.grid.cells)
        self._halves: dict[str, list[memoryview]] = {}
        self._slots: dict[str, list[list[memoryview]]] = {}  # for each day of each half
        for name in source.fields:
            size = cells * source.codings[name].sample_bytes
            self._halves[name] = halves = [allocate(batch_days * size) for _ in range(2)]
            starts = range(0, batch_days * size, size)
            self._slots[name] = [[half[at : at + size] for at in starts] for half in halves]

    def read(self, layer: int, days: range, with_anomalies: bool = True) -> Iterator[Batch]:
        source, length = self._source, self._batch_days
        names = source.fields if with_anomalies else source.fields[:1]
        files = {name: source.data_file(name, layer) for name in names}
        readers = {
            name: Reader(self._team, {0: Source(file, (0,))}, source.codings[name], years=1)
            for name, file in files.items()
        }

        def start(number: int) -> tuple[range, list[_native.Job]]:
            """Batches begin at multiples of their length, as the file's chunks do."""
            some = range(max(number * length, days.start), min((number + 1) * length, days.stop))
            steps, jobs = source.saved.steps[some.start : some.stop].tolist(), []
            for name, file in files.items() if some else ():
                slots = self._slots[name][number % 2]
                jobs.append(readers[name].start_steps(source.cutout, file, slots, steps))
            return some, jobs

        number = days.start // length
        some, jobs = start(number)
        while some:
            ahead = start(number + 1)
            self._finish(jobs)
            categories, *anomalies = (self._halves[name][number % 2] for name in names)
            if source.codings["category"].exact:
                self._round_up(categories, len(some))
            if self._outside.size:
                maps = np.frombuffer(categories, np.int16, length * padded(self._outside.size))
                maps = maps.reshape(length, -1)[: len(some), : self._outside.size]
                np.copyto(maps, NO_CATEGORY, where=self._outside)
            follows = source.follows[some.start : some.stop]
            yield Batch(some, follows, categories, anomalies[0] if anomalies else None)
            (some, jobs), number = ahead, number + 1

    def _round_up(self, categories: memoryview, days: int) -> None:
        """Turns maps of float64 into those of int16, at the start of the same memory."""
        cells = self._source.grid.cells
        read, kept = (
            np.frombuffer(categories, dtype, days * padded(cells)).reshape(days, -1)[:, :cells]
            for dtype in (np.float64, np.int16)
        )
        for values, whole in zip(read, kept):
            if (highest := values.max()) > _HIGHEST_CATEGORY:
                raise self._source.result.malformed(f"it holds the value {highest:g}")
            is_missing = np.isneginf(values)
            whole[:] = np.ceil(values.clip(0, None, out=values), out=values)
            whole[is_missing] = NO_CATEGORY

    def _finish(self, jobs: list[_native.Job]) -> None:
        try:
            for job in jobs:
                self._team.finish("read", job)
        except MisfitError as misfit:
            raise self._source.result.malformed(f"it holds the value {misfit.number:g}") from None
