"""Runs the pipeline on an array in memory, in place of files."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sstclim import pipeline
from sstclim.config import Settings
from sstclim.days import Calendar
from sstclim.errors import BadFileError
from sstclim.model import DataFile, Decoding, Grid, InMemory, Layout, Source
from sstclim.resources import Resources
from sstclim.write.arrays import ArrayOutput


@dataclass(frozen=True)
class Series:
    """An index of `values[step, cell]`, to which `offset` is added."""

    variable: str
    units: str
    calendar: Calendar
    days: Sequence[int]
    steps: Mapping[int, tuple[int, ...]]  # for those of the days that the job needs
    values: NDArray[Any]
    offset: float = 0.0
    notes: Sequence[str] = ()
    skipped: Sequence[BadFileError] = ()
    dated_by_name: bool = False
    file_count: int = 0

    @property
    def grid(self) -> Grid:
        return Grid(1, self.values.shape[1], (), ())

    def locate(self, days: Iterable[int]) -> dict[int, Source]:
        decoding = Decoding(self.values.dtype.str, offset=self.offset)
        layout = Layout(self.variable, self.values.shape, "tx", decoding)
        file = DataFile(f"The array {self.variable}", 0, 0, layout, InMemory(self.values))
        return {day: Source(file, self.steps[day]) for day in days if day in self.steps}


def compute(
    series: Series, settings: Settings, resources: Resources, observer: pipeline.Observer
) -> NDArray[np.float64]:
    """The fields [field, day, cell]."""
    series = dataclasses.replace(series, values=np.ascontiguousarray(series.values))
    backend = pipeline.start_backend(settings, resources)
    output = pipeline.run_on(series, settings, resources, backend, ArrayOutput, observer).output
    assert isinstance(output, ArrayOutput)
    fields = output.values if output.count is None else np.vstack([output.values, [output.count]])
    return fields[:, :, 0]
