"""What `run` and `plan` say of a job: its plan, its costs, and the work that was done."""

from __future__ import annotations

import math
import os
import struct
from collections import Counter

from sstclim.baseline.division import costs_of, finishes_own_days
from sstclim.baseline.fingerprints import recipe
from sstclim.baseline.job import Job
from sstclim.baseline.journal import Owed
from sstclim.baseline.planning import Plan
from sstclim.baseline.run import Outcome
from sstclim.core.calendars import absence, show_runs
from sstclim.core.errors import counted, show_bytes
from sstclim.core.trends import show_trend
from sstclim.inputs.decoding import item_bytes
from sstclim.machine.devices import has_driver

_NOTABLE_COST = 1.05
_NOTABLE_BYTES = 10**9
_SAME_CHUNKS = "--skip-bad-files needs shards to meet the same chunks"


def season(job: Job) -> str:
    days, dates = job.days, job.axis.dates
    if not days:
        return "no days"
    return f"{counted(len(days), _kind_of_day(job))} ({show_runs(days, dates)})"


def _kind_of_day(job: Job) -> str:
    return "unsmoothed day" if job.smooths_later else "day"


def headline(plan: Plan) -> str:
    job = plan.job
    shard = f"Shard {job.shard} on {os.uname().nodename}: base" if job.shard.count > 1 else "Base"
    tuned = f"; tuned by {plan.resources.tuning_source}" if plan.resources.tuning_source else ""
    return (
        f"{shard} period {job.years[0]}-{job.years[1]}{show_trend(recipe(job))}, {season(job)}, "
        f"{_part_of_mask(job)}{job.selection.description}; {plan.backend}, "
        f"{counted(plan.schedule.threads, 'thread')}" + tuned
    )


def _part_of_mask(job: Job) -> str:
    """A mask's description is that of the whole job, of which a shard may have a block."""
    if job.grid.cells < job.whole.grid.cells and job.selection.cells.chosen.description:
        return f"{job.grid.description} of the box around "
    return ""


def describe_plan(plan: Plan, output_types: str, owed: Owed | None = None) -> str:
    """Gives the text of `sstclim plan`. `owed` is what --resume would leave to do."""
    job, resources, backend, schedule, obstacle = plan
    settings, archive, grid = job.settings, job.archive, job.grid
    first, last = (archive.calendar.date(archive.days[end]) for end in (0, -1))
    sources, cells = job.sources, job.selection.cells
    if means := archive.means:  # what is read is the input, and not its means
        archive, cells = means.whole, means.cells
        sources = archive.locate(sources)
    files = {source.file.path: source.file for source in sources.values()}
    values = sum(len(s.steps) * item_bytes(s.file.layout.decoding.dtype) for s in sources.values())
    percentiles = ", ".join(f"P{each:g}" for each in settings.percentile)
    smoothing = f", smoothed over {settings.smooth} days" if settings.smooth > 1 else ""
    coding = job.input_coding
    if coding.exact:
        precision = "float64"
    elif coding.shift is None:
        precision = f"int16, in steps of {coding.scale:g}"
    else:
        precision = "int16, the files' own numbers"
    if coding != job.coding:
        precision += "; float64 once detrended"
    to_read, to_write, kept = values * cells.grid.cells, len(job.days) * grid.cells, ""
    if owed is not None and job.days:
        left = _cells_by_days(plan, owed)
        rows = sum(count * len(job.axis.rows(days)) for days, count in left.items())
        if not (job.trend and rows):  # a trend is fitted again, to all its days
            to_read = to_read * rows // (len(job.axis.rows(job.days)) * grid.cells)
        to_write = sum(count * len(days) for days, count in left.items())
        unfinished = set().union(*left)
        needed = job.input_of(unfinished) & sources.keys()
        files = {sources[day].file.path: sources[day].file for day in needed}
        percent = 100 * (len(job.days) * grid.cells - to_write) // (len(job.days) * grid.cells)
        whole_days, noun = len(job.days) - len(unfinished), _kind_of_day(job)
        kept = f"{percent}% of the work, with {whole_days} of {counted(len(job.days), noun)} whole"
    through_library = sum(file.storage is None for file in files.values())
    written = to_write * struct.calcsize(f"={output_types}")
    unsmoothed = ", as hidden days that are then smoothed" if job.smooths_later else ""

    chosen = job.selection.cells.chosen.description or grid.description
    if settings.region or settings.point or settings.mask or grid.cells < job.whole.grid.cells:
        chosen += f" of {archive.grid.rows} x {archive.grid.cols}"
    as_shard = f", as shard {job.shard}" if job.shard.count > 1 else ""
    slower = ""
    if through_library:
        slower = f"; {through_library:,} through the NetCDF library, which is slower"
    inflating, has_devices = "", backend.devices or (settings.backend == "auto" and has_driver())
    if schedule.on_devices:
        inflating = f"{show_bytes(schedule.on_devices.inflation.total_bytes)}, on the devices"
    elif obstacle and has_devices and not means:  # whose sweep chooses for itself
        inflating = f"stays on the host, because {obstacle}"
    lines = {
        "Configuration": settings.config,
        "Input": f"{counted(archive.file_count, 'file')}, {first} to {last}, "
        f"{archive.calendar.value} calendar",
        "Variable": f"{archive.subject}, giving results in {archive.units or 'no units'}",
        "Grid": _part_of_mask(job) + chosen,
        "Base period": f"{job.years[0]}-{job.years[1]}",
        "Trend": _trend(job),
        "Days": season(job) + as_shard,
        "Split": _splits(job),
        "Statistic": f"mean and {percentiles} ({settings.method}) of {settings.window}-day "
        f"windows{smoothing}",
        "Precision": precision,
        "Padding": f"gaps of up to {counted(settings.max_pad, 'day')}" if settings.max_pad else "",
        "Missing": absence(job.selection.absent) if job.selection.absent else "no day",
        "Kept": kept,
        "To read": f"{show_bytes(to_read)} of values, in {counted(len(files), 'file')}" + slower,
        "To write": f"{show_bytes(written)} to {settings.output}{unsmoothed}",
        "Backend": f"{backend}, {counted(schedule.threads, 'thread')}",
        "Inflating": inflating,
        "Tuning": resources.tuning_source,
        "Memory": f"at most {show_bytes(schedule.peak_bytes)} of {show_bytes(resources.memory)} "
        f"({resources.memory_source}), in {counted(len(schedule.blocks), 'block')} of cells",
        "Cost of limit": memory_cost(plan),
    }
    return "\n".join(f"{label:15}{text}" for label, text in lines.items() if text)


def _trend(job: Job) -> str:
    if not job.trend:
        return ""
    first, last = job.trend.years
    return (
        f"fitted first, to {first}-{last}; the baseline's days are then read again, unless spare "
        "memory can hold the input"
    )


def _cells_by_days(plan: Plan, owed: Owed) -> Counter[tuple[int, ...]]:
    cells: Counter[tuple[int, ...]] = Counter()
    for block, days in zip(plan.schedule.blocks, owed):
        cells[days] += block.cells
    return cells


def _splits(job: Job) -> str:
    """Says how the shards divide the job, and what each way would read."""
    count = job.shard.count
    if count == 1:
        return ""
    costs = costs_of(job, count)
    ways = f"{costs.cells:.2f} times by cells and {costs.days:.2f} times by days"
    text = f"by {job.split}; {count:,} shards read the input about {ways}"
    if not job.division and costs.finished_days > costs.days:
        text += f", but {costs.finished_days:.2f} times without --split, to finish their own days"
    elif job.settings.split in (None, "auto") and costs.cells < costs.days and costs.best == "days":
        is_one_cell = job.grid.cells == 1
        text += "; one cell cannot be divided" if is_one_cell else "; " + _SAME_CHUNKS
    return text


def cost_of_own_days(job: Job) -> str:
    """Says what --split would save a shard that finishes its days by itself; empty if nothing."""
    if job.shard.count == 1 or not job.days or not finishes_own_days(job.settings):
        return ""
    costs = costs_of(job, job.shard.count)
    best = costs.cells if costs.best == "cells" else costs.days
    if costs.finished_days < _NOTABLE_COST * best:
        return ""
    return (
        f"To finish their own days, {job.shard.count:,} shards read the input about "
        f"{costs.finished_days:.2f} times. With --split auto they would read it {best:.2f} times."
    )


def cost_in_memory(outcome: Outcome) -> str:
    """Says what dividing cells would save a Python call. It is a warning, so only if much."""
    job, read = outcome.plan.job, outcome.bytes.get("read", 0)
    if job.shard.count == 1 or job.settings.split or read * job.shard.count < _NOTABLE_BYTES:
        return ""
    costs = costs_of(job, job.shard.count)
    if job.grid.cells == 1 or costs.finished_days < 2 * costs.cells:
        return ""
    return (
        f"To hold their own days, {job.shard.count:,} shards read the input about "
        f"{costs.finished_days:.2f} times. With --split cells each would hold some cells, and they "
        f"would read it {costs.cells:.2f} times."
    )


def work_done(outcome: Outcome) -> tuple[str, str]:
    """Gives what this process wrote, and any more that it has to say."""
    job, output = outcome.plan.job, outcome.output
    what = counted(len(job.result_days) - output.kept_days, "day")
    if job.grid.cells < job.whole.grid.cells:
        what += f" of {job.grid.description}"
    also = f", and kept {output.kept_days:,} from before" if output.kept_days else ""
    if job.days and output.kept_share > (len(job.days) - len(output.owed_days)) / len(job.days):
        also = f", and kept {math.floor(100 * output.kept_share)}% of the work from before"
    if output.joined.days:
        also += (
            f"; joining {counted(output.joined.days, 'day')} took {outcome.seconds['finish']:.2f} s"
        )
    return what, also


def job_total(outcome: Outcome) -> str:
    job, output = outcome.plan.job, outcome.output
    days, grid = len(job.all_days), job.whole.grid
    size = days * grid.cells * struct.calcsize(f"={output.result_types or output.types}")
    return (
        f"The job is complete: {job.shard.count:,} shards gave {counted(days, 'day')} of "
        f"{grid.description}, {show_bytes(size)} in all, to {job.settings.output}."
    )


def memory_cost(plan: Plan) -> str:
    """Says what more memory would save; empty if nothing."""
    schedule, costs = plan.schedule, []
    if schedule.visits > 1.3:
        costs.append(
            f"each chunk of the input is read and inflated about {schedule.visits:.1f} times"
        )
    if schedule.blocks and schedule.threads < plan.resources.threads:
        costs.append(
            f"only {schedule.threads} of {plan.resources.threads} threads have room to work"
        )
    return "; ".join(costs)
