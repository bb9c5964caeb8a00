"""A plan in words."""

from __future__ import annotations

import struct

from sstclim.days import absence
from sstclim.errors import counted, show_bytes
from sstclim.pipeline import Plan
from sstclim.plan import Job


def season(job: Job) -> str:
    days, dates = job.days, job.axis.dates
    if not days:
        return "no days"
    runs = [[days[0], days[0]]]
    for day in days[1:]:
        if day == (runs[-1][1] + 1) % len(dates):
            runs[-1][1] = day
        else:
            runs.append([day, day])
    spans = [f"{dates[first]}..{dates[last]}" for first, last in runs]
    listed = spans if len(spans) <= 4 else [*spans[:2], "...", spans[-1]]
    return f"{counted(len(days), 'day')} ({', '.join(listed)})"


def headline(plan: Plan) -> str:
    job = plan.job
    shard = f"Shard {job.shard}: base" if job.shard.count > 1 else "Base"
    return (
        f"{shard} period {job.years[0]}-{job.years[1]}, {season(job)}, "
        f"{job.grid.rows} x {job.grid.cols} cells of {job.index.variable}; {plan.backend}, "
        f"{counted(plan.schedule.threads, 'thread')}"
        + f"; tuned by {plan.resources.tuning_source}"
        * bool(plan.resources.tuning_source)
    )


def describe(plan: Plan, output_types: str) -> str:
    job, resources, backend, schedule = plan
    settings, index, grid = job.settings, job.index, job.grid
    first, last = (index.calendar.date(index.days[end]) for end in (0, -1))
    files = {source.file.path: source.file for source in job.sources.values()}
    values = sum(len(s.steps) * int(s.file.layout.decoding.dtype[2:]) for s in job.sources.values())
    through_library = sum(file.storage is None for file in files.values())
    percentiles = ", ".join(f"P{each:g}" for each in settings.percentile)
    smoothing = f", smoothed over {settings.smooth} days" * (settings.smooth > 1)
    if job.coding.exact:
        precision = "float64"
    elif job.coding.shift is None:
        precision = f"int16, in steps of {job.coding.scale:g}"
    else:
        precision = "int16, the files' own numbers"
    written = len(job.days) * grid.cells * struct.calcsize(f"={output_types}")

    lines = {
        "Configuration": settings.config,
        "Input": f"{counted(index.file_count, 'file')}, {first} to {last}, "
        f"{index.calendar.value} calendar",
        "Variable": f"{index.variable}, giving results in {index.units or 'no units'}",
        "Grid": f"{grid.rows} x {grid.cols} cells"
        + f" of {index.grid.rows} x {index.grid.cols}" * (settings.region is not None),
        "Base period": f"{job.years[0]}-{job.years[1]}",
        "Days": season(job) + f", as shard {job.shard}" * (job.shard.count > 1),
        "Statistic": f"mean and {percentiles} ({settings.method}) of {settings.window}-day "
        f"windows{smoothing}",
        "Precision": precision,
        "Missing": absence(job.absent) if job.absent else "no day",
        "To read": f"{show_bytes(values * grid.cells)} of values, in {counted(len(files), 'file')}"
        + f"; {through_library:,} through the NetCDF library, which is slower"
        * bool(through_library),
        "To write": f"{show_bytes(written)} to {settings.output}",
        "Backend": f"{backend}, {counted(schedule.threads, 'thread')}",
        "Tuning": resources.tuning_source,
        "Memory": f"at most {show_bytes(schedule.peak_bytes)} of {show_bytes(resources.memory)} "
        f"({resources.memory_source}), in {counted(len(schedule.blocks), 'block')} of cells",
        "Cost of limit": memory_cost(plan),
    }
    return "\n".join(f"{label:15}{text}" for label, text in lines.items() if text)


def memory_cost(plan: Plan) -> str:
    """What more memory would save; empty if nothing."""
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
