"""How shards divide a baseline: by days or by cells, and how much of the input each way reads.

Every shard works this out by itself from the same settings and headers, so all agree.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Literal, NamedTuple

from sstclim.baseline.days import Axis
from sstclim.baseline.file_sets import file_set_of, is_single_file
from sstclim.baseline.job import Division, Job, Portion, make_job, share
from sstclim.config.settings import Settings
from sstclim.config.values import Shard
from sstclim.core.errors import warn
from sstclim.core.files import is_csv
from sstclim.core.storage import Chunking
from sstclim.inputs.archive import Archive
from sstclim.inputs.chunks import chunk_extent
from sstclim.inputs.lattice import Lattice
from sstclim.inputs.selection import BadFiles
from sstclim.machine.resources import Resources
from sstclim.results.parts import uneven_skip

_DAYS_BEFORE = {1: 0, 3: 59}  # each month from which rows are counted


class Costs(NamedTuple):
    """What all shards read in each way, as a multiple of what one process reads."""

    cells: float
    days: float
    finished_days: float  # if each shard also smooths its days by itself
    best: Literal["days", "cells"]  # what `auto` takes


def shard_job(
    archive: Archive, settings: Settings, resources: Resources, bad: BadFiles = ()
) -> Job:
    """The work of this process, where the result goes to the output that the settings name."""
    shard = resources.shard
    if shard.count > 1 and (finishes_own_days(settings) or is_csv(settings.output)):
        return make_job(archive, settings, shard, bad)
    whole = make_job(archive, settings, Shard(0, 1), bad)
    smooths = _smooths_across_shards(whole)
    finds_terms = (
        smooths and settings.resume and bool(file_set_of(whole, resources, warn).terms_left())
    )
    if shard.count == 1 and not finds_terms:
        return whole
    split = _split(whole, shard.count, may_smooth_later=True)
    return _divided(whole, shard, split, smooths and (finds_terms or split == "days"))


def shard_job_in_memory(
    archive: Archive, settings: Settings, resources: Resources, bad: BadFiles = ()
) -> Job:
    """The work of this process, where it must itself hold its finished results."""
    shard = resources.shard
    if shard.count > 1 and settings.split in ("auto", "cells"):
        whole = make_job(archive, settings, Shard(0, 1), bad)
        if _split(whole, shard.count, may_smooth_later=False) == "cells":
            return _divided(whole, shard, "cells", smooths_later=False)
    return make_job(archive, settings, shard, bad)


def _smooths_across_shards(job: Job) -> bool:
    """Says whether shards leave terms. With a trend they do not, as each reads all days anyway."""
    return job.axis.smooth > 1 and not job.trend


def finishes_own_days(settings: Settings) -> bool:
    """Whether a shard's days must be of use without any other shard's."""
    return bool(settings.shard and not settings.split and not is_single_file(settings.output))


def costs_of(job: Job, count: int) -> Costs:
    """Estimates what `count` shards would read in each way.

    It assumes files of whole years, all chunked as most of this job's input is.
    """
    job = job.whole
    chunking, lattice = job.chunking, lattice_of(job)
    blocks = lattice.shares(count)
    by_cells = sum(map(lattice.chunks_met, blocks)) / lattice.chunks_met(job.grid.block)

    def by_days(axis: Axis, shares: Iterable[tuple[int, ...]]) -> float:
        each = (_chunks_in_time(axis, days, chunking) for days in shares)
        fit = len(job.trend_input) / len(job.table.years) / chunking.steps
        return sum(own + fit for own in each) / (
            _chunks_in_time(job.axis, job.all_days, chunking) + fit
        )

    shares = list(_shares(job.all_days, count).values())
    alone = across = by_days(job.axis, shares)
    if _smooths_across_shards(job):
        shares = list(_shares(_terms_in_order(job), count).values())
        across = by_days(job.axis.unsmoothed(), shares)

    # A damaged chunk is found only by the shard that reads it, which the others could not follow.
    may_differ = job.settings.skip_bad_files and chunking[:3] != (1, 1, 1)
    # A tie goes to the split that keeps more shards at work, and then to one without terms.
    is_better = (by_cells, -len(blocks), 1) < (across, -len(shares), job.axis.smooth)
    # One cell, which may be the mean of millions, would leave all the work to one shard.
    is_better &= len(blocks) > 1
    return Costs(by_cells, across, alone, "cells" if is_better and not may_differ else "days")


def _split(whole: Job, count: int, may_smooth_later: bool) -> Literal["days", "cells"]:
    asked = whole.settings.split
    if asked == "days" or asked == "cells":
        return asked
    costs = costs_of(whole, count)
    if may_smooth_later or whole.settings.skip_bad_files or whole.grid.cells == 1:
        return costs.best
    return "cells" if costs.cells < costs.finished_days else "days"


def _divided(whole: Job, shard: Shard, split: Literal["days", "cells"], smooths_later: bool) -> Job:
    axis = whole.axis.unsmoothed() if smooths_later else whole.axis
    days = _terms_in_order(whole) if smooths_later else whole.all_days
    if split == "days":
        shares = _shares(days, shard.count)
        portions = {index: Portion(whole.grid.block, own) for index, own in shares.items()}
    else:
        blocks = lattice_of(whole).shares(shard.count)
        portions = {index: Portion(block, days) for index, block in enumerate(blocks)}

    job = dataclasses.replace(
        whole, axis=axis, shard=shard, division=Division(whole, split, portions, smooths_later)
    )
    selection = whole.selection.of_block(job.block)
    if job.days != days:
        table = whole.table
        read = job.input_of(job.days)
        # Each shard answers for the absent days among its own samples. An idle one has none.
        of_others = table.days(axis.rows(days)) - table.days(axis.rows(job.days))
        expected = selection.expected.days - of_others if job.days else frozenset()
        selection = dataclasses.replace(
            selection,
            sources={day: each for day, each in whole.sources.items() if day in read},
            expected=selection.expected._replace(days=expected),
        )
    return dataclasses.replace(job, selection=selection)


def lattice_of(job: Job) -> Lattice:
    return Lattice(job.selection.cells.cutout, job.chunking.rows, job.chunking.cols)


def _shares(days: tuple[int, ...], count: int) -> dict[int, tuple[int, ...]]:
    """The days of each shard that has any."""
    takers = sorted({at * count // len(days) for at in range(len(days))})
    return {index: share(days, Shard(index, count)) for index in takers}


def _terms_in_order(job: Job) -> tuple[int, ...]:
    """The unsmoothed days that the job needs. A season through New Year stays in one piece."""
    axis, terms = job.axis, job.axis.centres(job.all_days)
    known = {*terms, axis.filled}
    starts = (at for at, day in enumerate(terms) if (day - 1) % len(axis) not in known)
    first = next(starts, 0)
    return (*terms[first:], *terms[:first])


def _chunks_in_time(axis: Axis, days: Iterable[int], chunking: Chunking) -> int:
    """Counts the chunks of one year that these days need."""
    rows = axis.rows(days)
    if chunking.steps == 1:
        return len(rows)
    return len({(_DAYS_BEFORE[month] + offset) % 365 // chunking.steps for month, offset in rows})


def refuse_uneven_skips(job: Job) -> None:
    """A bad file is skipped only if every shard that uses it will find it bad too."""
    if job.shard.count == 1:
        return
    for path in job.selection.bad_paths:
        own = _chunks_read(job, path, job.portion(job.shard.index))
        for index in range(job.shard.count):
            theirs = _chunks_read(job, path, job.portion(index))
            if theirs[0] and not all(some >= ours for some, ours in zip(theirs, own)):
                raise uneven_skip(job.settings.output, path)


def _chunks_read(job: Job, path: str, portion: Portion) -> tuple[set[int], set[int], set[int]]:
    """Numbers the chunks of a file that a portion needs, along time, the rows and the columns."""
    needed = job.input_of(portion.days)
    sources = [
        each for each in job.archive.locate(sorted(needed)).values() if each.file.path == path
    ]
    if not sources:
        return set(), set(), set()
    length, rows, cols = chunk_extent(sources[0].file)
    top, bottom, spans = job.whole.selection.within(portion.block)
    return (
        {step // length for source in sources for step in source.steps},
        {row // rows for row in range(top, bottom)},
        {col // cols for span in spans for col in range(*span)},
    )
