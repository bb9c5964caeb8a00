"""Counts the work that each stage of a job must do.

Work is counted from the job's plan. Bytes are those read plus those written, each once, as STREAM
counts them. An operation is one minimum, maximum, addition, multiplication or division for one
cell. On 16-bit codes it is an integer operation; with `--precision exact` the same comparisons are
of float64 and count as floating-point. Addresses, loads, conversions and inflating are not counted.
Land has bytes, but no operations in the compute stage.

The count is the algorithm's, for complete windows. The hardware does more where a vector holds both
land and sea, where samples are missing, and where one division takes a series of multiply-adds.
"""

from __future__ import annotations

import contextlib
import struct

import numpy as np

from sstclim.baseline.planning import Plan
from sstclim.baseline.run import Outcome
from sstclim.baseline.schedule import make_batches
from sstclim.core.grid import TILE_CELLS
from sstclim.core.storage import Coding, Source
from sstclim.engines import Statistic
from sstclim.engines.kernel import Tail, tails
from sstclim.inputs.decoding import item_bytes
from sstclim.inputs.reader import Reader
from sstclim.machine.threads import Team, allocate
from sstclim.profiler.roofline.model import Work, total_work

_MEAN_FLOPS = 3  # a division, then scale and offset
_QUANTILE_FLOPS = 8  # its rank 2, the weight 1, the interpolation 3, scale and offset 2


def count_work(outcome: Outcome, sea_cells: int) -> dict[str, Work]:
    """Counts each stage's work on all days, in the order of the run."""
    job, schedule = outcome.plan.job, outcome.plan.schedule
    statistic, coding, cells = job.statistic, job.coding, job.grid.cells
    batches = make_batches(job.axis, job.days, schedule.batch_length)

    rows = [row for batch in batches for row in batch.new_rows]
    sources = [job.sources[day] for row in rows for day in job.table[row] if day in job.sources]
    values = cells * sum(len(source.steps) for source in sources)
    stored = cells * sum(len(s.steps) * item_bytes(s.file.layout.decoding.dtype) for s in sources)
    pooled = cells * len(rows) * statistic.years * coding.sample_bytes
    decode = Work(stored + pooled, *((0, 2 * values) if coding.shift is None else (values, 0)))
    reading = {"read": decode}
    if schedule.on_devices:
        compressed, inflated = outcome.bytes["read"], schedule.on_devices.inflation.total_bytes
        reading = {
            "read": Work(2 * compressed, 0, 0),
            "inflate": Work(compressed + round(inflated * schedule.visits), 0, 0),
            "decode": decode,
        }

    slides = [
        kernel_work(statistic, coding, len(stretch.rows), sea_cells, cells - sea_cells)
        for batch in batches
        for stretch in batch.stretches
    ]

    results = cells * len(job.days) * struct.calcsize(f"={outcome.output.types}")
    # Each term is counted once: neighbouring days find theirs in the cache.
    computed = cells * len(job.axis.centres(job.days)) * statistic.fields * 8
    terms = job.axis.smooth * (statistic.fields - statistic.count) + statistic.count
    smooth = Work(computed + results, 0, cells * len(job.days) * terms)
    averaging = "average" if schedule.on_devices else "smooth"
    return {
        **reading,
        "compute": total_work(slides),
        averaging: smooth if schedule.buffers.outputs else Work(0, 0, 0),
        "write": Work(2 * results, 0, 0),
    }


def link_bytes(plan: Plan, work: dict[str, Work]) -> tuple[int, int]:
    """Counts the bytes to and from the devices."""
    if plan.schedule.on_devices:  # they get what is read, and give what is written
        return work["read"].bytes // 2, work["write"].bytes // 2
    job, statistic = plan.job, plan.job.statistic
    batches = make_batches(job.axis, job.days, plan.schedule.batch_length)
    stretches = [stretch for batch in batches for stretch in batch.stretches]
    rows, days = sum(len(s.rows) for s in stretches), sum(len(s.centres) for s in stretches)
    return (
        rows * job.grid.cells * statistic.years * job.coding.sample_bytes,
        days * job.grid.cells * statistic.fields * 8,
    )


def kernel_work(
    statistic: Statistic, coding: Coding, rows: int, sea_cells: int, land_cells: int = 0
) -> Work:
    """Counts one slide down `rows`, as hip/window.h does it where no sample is missing."""
    days, sides = rows - statistic.window + 1, tails(statistic, coding)
    on_samples = sum(_comparisons(tail, rows) + rows * statistic.years for tail in sides)
    counting = len(sides) * rows * statistic.years
    # The window's sum and count: made afresh each day if exact, else a row in and a row out.
    totals = len(sides) * (days * statistic.window if coding.exact else rows + days - 1)
    finishing = days * (_MEAN_FLOPS + _QUANTILE_FLOPS * len(statistic.percentiles))
    moved = len(sides) * rows * statistic.years * coding.sample_bytes + days * statistic.fields * 8
    integer, floating = counting + totals, finishing + totals
    if coding.exact:
        floating += on_samples
    else:
        integer += on_samples
    return Work((sea_cells + land_cells) * moved, sea_cells * integer, sea_cells * floating)


def _comparisons(tail: Tail, rows: int) -> int:
    window, keep = tail.window, tail.keep
    suffixes = rows // window * (window - 1)
    prefixes = sum(0 < row % window < window - 1 for row in range(window, rows))
    merge = min(tail.years, keep) + 2 * len(tail.valley_network)
    pick = 4 * keep - 4
    sorting = rows * 2 * len(tail.row_network)
    return sorting + (suffixes + prefixes) * merge + (rows - window + 1) * pick


def count_sea_cells(plan: Plan) -> int:
    """Counts the cells that have a value on the job's first, middle or last day."""
    job, known = plan.job, sorted(plan.job.sources)
    if not known or not plan.schedule.blocks:
        return 0
    days = sorted({known[0], known[len(known) // 2], known[-1]})
    # The archive may have closed its files by now.
    sources = {
        day: Source(job.sources[day].file._replace(descriptor=-1), job.sources[day].steps)
        for day in days
    }
    row = allocate(plan.schedule.tiles * TILE_CELLS * len(days) * job.coding.sample_bytes)
    samples = np.frombuffer(row, job.coding.dtype).reshape(-1, len(days), TILE_CELLS)
    sea = 0
    with contextlib.closing(Team(plan.schedule.threads)) as team:
        reader = Reader(team, sources, job.coding, len(days))
        for block in plan.schedule.blocks:
            reader.finish(reader.start(job.selection.within(block), [(row, days)]))
            sea += int((samples > job.coding.missing).any(axis=1).ravel()[: block.cells].sum())
    return sea
