"""`--detrend`: fits each cell's slope before a baseline's stream, and removes it from its rows.

Codes are read into the start of each tile of the pool, and there become float64 less the trend.
"""

from __future__ import annotations

import dataclasses

import numpy as np
from numpy.typing import NDArray

from sstclim import _native
from sstclim.baseline.job import Job
from sstclim.config.analyses import SweepSettings
from sstclim.config.settings import CommonSettings, options_of
from sstclim.core.files import Scratch
from sstclim.core.grid import Block, padded
from sstclim.core.trends import origin_of, years_since
from sstclim.inputs.padding import Rows
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources
from sstclim.machine.threads import Team
from sstclim.sweep.consumer import Sweep
from sstclim.sweep.holding import hold
from sstclim.sweep.reading import read_into
from sstclim.sweep.record import Record
from sstclim.sweep.results import Results
from sstclim.sweep.schedule import plan
from sstclim.sweep.trend_fit import TrendFit

_LEAST_SHARE_TO_HOLD = 0.25  # of the fit's days, that the baseline would otherwise read again


def fitted(job: Job, resources: Resources, promised_bytes: int, observer: Observer) -> Job:
    """Gives the job with its slopes, and with its samples held if the stream can use them too.

    `promised_bytes` are those that the output will take.
    """
    trend, selection = job.trend, job.selection
    assert trend
    settings = {key: getattr(job.settings, key) for key in options_of(CommonSettings)}
    record = Record(selection, trend.days, trend.days, selection.sources)
    results = Results({}, (), [0], resources, observer)
    sweep = Sweep(SweepSettings(**settings), record, resources, results, Scratch(), observer)
    fit = TrendFit(sweep, trend.coding)
    sampled = len(job.axis.rows(job.days)) * len(job.table.years)
    if not selection.held and sampled > _LEAST_SHARE_TO_HOLD * len(trend.days):
        hold(fit, trend.coding, promised_bytes)
    read_into(fit, plan(fit))
    slopes = fit.slopes.reshape(job.grid.rows, job.grid.cols)
    trend = trend._replace(slopes=slopes, bytes_read=0 if selection.held else fit.bytes_read)
    return dataclasses.replace(job, selection=fit.record.selection, trend=trend)


def slopes_in(job: Job, block: Block) -> NDArray[np.float64]:
    """Gives those of a block's cells, in whole tiles."""
    assert job.trend
    assert job.trend.slopes is not None
    slopes = np.full(padded(block.cells), np.nan)
    own = job.trend.slopes[block.top : block.bottom, block.left : block.right]
    slopes[: block.cells] = own.ravel()
    return slopes


def remove_trend(job: Job, team: Team, block: Block, rows: Rows) -> None:
    """Turns the samples that were read into some slots into float64 values less the trend."""
    coding, record = job.input_coding, job.selection.padding.record
    # A day beyond the input has no value, and may be beyond the calendar too.
    days = (day if day in record else record.start for _, days in rows for day in days)
    times = np.array(years_since(origin_of(job.years), job.archive.calendar, days))
    slots, years = tuple(slot for slot, _ in rows), len(job.table.years)
    decoding, slopes = (coding.exact, coding.scale, coding.offset), slopes_in(job, block)
    team.finish("read", _native.remove_trend(team.start, decoding, slots, years, times, slopes))
