"""Runs the pipeline on an array in memory, in place of files."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sstclim import pipeline
from sstclim.api.calling import resources_for
from sstclim.api.meaning import Meaning
from sstclim.config import Settings, Shard
from sstclim.days import Calendar
from sstclim.engines import start_backend
from sstclim.errors import BadFileError
from sstclim.model import DataFile, Decoding, Grid, InMemory, Layout, Source
from sstclim.plan import Job, share
from sstclim.write.arrays import ArrayOutput


@dataclass(frozen=True)
class Series:
    """An index of `values[step, cell]`."""

    variable: str
    units: str
    calendar: Calendar
    days: Sequence[int]
    steps: Mapping[int, tuple[int, ...]]  # for those of the days that the job needs
    values: NDArray[Any]
    decoding: Decoding = Decoding("<f8")  # noqa: RUF009 (immutable)
    notes: Sequence[str] = ()
    skipped: Sequence[BadFileError] = ()
    dated_by_name: bool = False
    file_count: int = 0

    @property
    def grid(self) -> Grid:
        return Grid(1, self.values.shape[1], (), ())

    def locate(self, days: Iterable[int]) -> dict[int, Source]:
        layout = Layout(self.variable, self.values.shape, "tx", self.decoding)
        file = DataFile(f"The array {self.variable}", 0, 0, layout, InMemory(self.values))
        return {day: Source(file, self.steps[day]) for day in days if day in self.steps}


class Task:
    """Some days of a job, for any cells. It holds no data, and Dask sends it to its workers."""

    def __init__(self, job: Job, meaning: Meaning, part: Shard) -> None:
        assert isinstance(job.index, Series)
        self.days = sorted(share(job.all_days, part))
        self.fields = job.statistic.fields
        wanted = job.table.days(job.axis.rows(self.days))
        steps = {day: each.steps for day, each in job.sources.items() if day in wanted}
        self.steps = sorted(step for each in steps.values() for step in each)  # that it needs
        places = {step: place for place, step in enumerate(self.steps)}
        steps = {day: tuple(places[step] for step in each) for day, each in steps.items()}
        self._series = dataclasses.replace(job.index, steps=steps)
        self._settings: Settings = dataclasses.replace(job.settings, shard=part)
        self._meaning = meaning
        self._averages = any(len(each.steps) > 1 for each in job.sources.values())

    def compute(self, values: NDArray[Any], observer: pipeline.Observer) -> NDArray[np.float64]:
        """Gives [field, day, cells ...] of [step, cells ...], which holds `self.steps` alone."""
        settings, shape = self._settings, (self.fields, len(self.days), *values.shape[1:])
        if not values.size:
            missing = np.full(shape, math.nan)
            missing[self.fields - settings.count :] = 0
            return missing
        values, decoding = self._meaning.decode(values.reshape(len(values), -1), observer.warned)
        if self._averages and values.itemsize == 2:
            # Or a part with one step a day would pass numbers through that the others round.
            values = values.astype(np.float32)
            decoding = dataclasses.replace(decoding, dtype=values.dtype.str)
        values = np.ascontiguousarray(values)
        series = dataclasses.replace(self._series, values=values, decoding=decoding)
        resources = resources_for(settings)
        backend = start_backend(settings, resources)
        output = pipeline.run_on(series, settings, resources, backend, ArrayOutput, observer).output
        assert isinstance(output, ArrayOutput)
        if output.count is None:
            return output.values.reshape(shape)
        return np.concatenate([output.values, output.count[None]]).reshape(shape)
