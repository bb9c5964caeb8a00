"""Measures the machine and then a job against it, and shows the result as tables and a page."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from sstclim.baseline.planning import Plan
from sstclim.baseline.run import Outcome
from sstclim.config.settings import Settings
from sstclim.core.addresses import is_store
from sstclim.core.errors import ResourceError, show_bytes
from sstclim.core.storage import Chunked
from sstclim.core.tables import Table, show_rate, show_seconds, show_tables
from sstclim.engines.backends import Backend, open_backend
from sstclim.machine.devices import has_driver
from sstclim.machine.resources import Resources
from sstclim.machine.threads import Span
from sstclim.profiler import markup
from sstclim.profiler.profile.stages import stages
from sstclim.profiler.profile.task import Task
from sstclim.profiler.roofline import model
from sstclim.profiler.roofline.ceilings import FORMAT, PRECISIONS, Ceilings, Clock
from sstclim.profiler.roofline.device import measure_device, time_kernel
from sstclim.profiler.roofline.host import measure_cpu, read_rate, write_rate
from sstclim.profiler.roofline.model import Limit, Point, Traffic, Work, scarcest
from sstclim.profiler.roofline.plot import PAGE_TITLE, draw_roofline
from sstclim.profiler.roofline.work import count_sea_cells, count_work, link_bytes
from sstclim.profiler.trial_job import TrialJob, WarningsOnly, open_trial_job, seconds_of

_MOST_RUNS = 3  # the first may compile the kernel, or find the files out of the cache
_REPEAT_SECONDS = 10.0


class PlacedStage(NamedTuple):
    name: str
    work: Work
    seconds: float  # of the whole processor, or of one of the devices
    least_seconds: float | None  # that the roofline allows
    roof: str

    @classmethod
    def under(cls, limits: list[Limit], name: str, work: Work, seconds: float) -> PlacedStage:
        roof = scarcest(limits)
        return cls(
            name, work, seconds, roof.seconds if roof else None, roof.resource if roof else ""
        )


class Placement(NamedTuple):
    """A job's stages, set against the ceilings."""

    plan: Plan
    seconds: float
    sea_cells: int
    stages: list[PlacedStage]
    limits: list[Limit]

    @property
    def points(self) -> list[Point]:
        work = {stage.name: stage.work for stage in self.stages}
        return model.stage_points(work, {stage.name: stage.seconds for stage in self.stages})

    def as_dict(self) -> dict[str, Any]:
        floor = scarcest(self.limits)
        return {
            "backend": self.plan.backend.name,
            "threads": self.plan.schedule.threads,
            "cells": self.plan.job.grid.cells,
            "sea_cells": self.sea_cells,
            "seconds": self.seconds,
            "stages": [{**each._asdict(), "work": each.work._asdict()} for each in self.stages],
            "points": [each._asdict() for each in self.points],
            "limits": [{**each._asdict(), "seconds": each.seconds} for each in self.limits],
            "floor": floor and {"resource": floor.resource, "seconds": floor.seconds},
        }


class Survey(NamedTuple):
    ceilings: list[Ceilings]  # the processor's first
    job: Placement | None

    def as_dict(self) -> dict[str, Any]:
        return {
            **FORMAT.heading(),
            "ceilings": [each.as_dict() for each in self.ceilings],
            "job": self.job and self.job.as_dict(),
        }


def survey(
    settings: Settings,
    resources: Resources,
    warn: Callable[[str], None],
    clock: Clock = time.perf_counter,
) -> Survey:
    if not settings.input:
        backend = _devices_to_measure(settings, resources, warn)
        return Survey(_ceilings(resources, backend, clock), None)

    with open_trial_job(settings, resources, warn) as trial_job:
        outcome, seconds = _fastest_run(trial_job, resources, WarningsOnly(warn))
        plan = outcome.plan
        sea_cells = count_sea_cells(plan)
        work = count_work(outcome, sea_cells)
        files = _files(outcome, work, trial_job.scratch, clock)

    used = bool(plan.backend.devices)
    backend = plan.backend if used else _devices_to_measure(settings, resources, warn)
    cpu, *devices = ceilings = _ceilings(resources, backend, clock)
    limits = model.job_limits(work, cpu, devices if used else [], files, link_bytes(plan, work))
    placed = []
    for name, each in work.items():
        is_there = used and name in model.device_stages(work)
        own = (
            model.limits_of(each, devices, "device ") if is_there else model.limits_of(each, [cpu])
        )
        if is_there and not plan.schedule.on_devices:  # the stage includes the copies
            own = [limit for limit in limits if "device" in limit.resource]
        if each.bytes and seconds.get(name):
            placed.append(PlacedStage.under(own, name, each, seconds[name]))
    if used:
        slide, alone = time_kernel(plan, clock)
        placed.append(
            PlacedStage.under(model.limits_of(slide, devices[:1]), "kernel", slide, alone)
        )
    return Survey(ceilings, Placement(plan, seconds_of(outcome), sea_cells, placed, limits))


def _fastest_run(
    trial_job: TrialJob, resources: Resources, observer: WarningsOnly
) -> tuple[Outcome, dict[str, float]]:
    """Gives its outcome, and each stage's seconds on the average thread or device."""
    trial_job.plan(resources, observer)
    runs: list[tuple[Outcome, list[Span]]] = []
    while len(runs) < _MOST_RUNS and sum(seconds_of(each) for each, _ in runs) < _REPEAT_SECONDS:
        observer.timeline = []
        runs.append((trial_job.run(resources, observer), observer.timeline))
        trial_job.clear()
    outcome, spans = min(runs, key=lambda run: seconds_of(run[0]))
    task = Task("", seconds=seconds_of(outcome), threads=outcome.plan.schedule.threads, spans=spans)
    seconds = {stage.name: stage.seconds for stage in stages(task)}
    if devices := outcome.plan.backend.devices:
        seconds["compute"] = outcome.thread_seconds["compute"] / len(devices)
    return outcome, seconds


def _devices_to_measure(
    settings: Settings, resources: Resources, warn: Callable[[str], None]
) -> Backend:
    if settings.backend == "gpu":
        return open_backend("gpu", resources, settings.gpus_per_node)
    if settings.backend == "auto" and has_driver():
        try:
            return open_backend("gpu", resources)
        except ResourceError as error:
            warn(f"No device is measured. {error}")
    return Backend("cpu")


def _ceilings(resources: Resources, backend: Backend, clock: Clock) -> list[Ceilings]:
    return [
        measure_cpu(resources.threads, resources.memory, clock),
        *(measure_device(backend.cupy, device.ordinal, clock) for device in backend.devices),
    ]


def _files(
    outcome: Outcome, work: dict[str, Work], scratch: str, clock: Clock
) -> tuple[Traffic, Traffic]:
    job, threads = outcome.plan.job, outcome.plan.resources.threads
    files = {source.file.path: source.file for source in job.sources.values()}.values()
    # A compressed chunk that was read twice need not have been.
    read = min(outcome.bytes.get("read", 0), sum(file.size for file in files))
    written = work["write"].bytes // 2
    plain = [file for file in files if not is_store(file.path)]
    rate = max(read_rate(plain, threads, clock) for _ in range(2)) if plain else None
    return (
        Traffic(read, rate),
        Traffic(written, write_rate(scratch, written, threads, clock)),
    )


def as_text(survey: Survey, headline: str) -> str:
    return show_tables(_tables(survey, headline))


def as_page(survey: Survey, headline: str) -> str:
    tables = map(markup.section, _tables(survey, headline))
    return markup.page(PAGE_TITLE, [markup.wide(as_svg(survey)), *tables])


def as_svg(survey: Survey) -> str:
    return draw_roofline(survey.ceilings, survey.job.points if survey.job else [])


def _tables(survey: Survey, headline: str) -> list[Table]:
    tables = [_ceilings_table(each) for each in survey.ceilings]
    if survey.job:
        tables += [_stages_table(survey.job, headline), _floor_table(survey.job)]
    return tables


def _ceilings_table(machine: Ceilings) -> Table:
    wanted = [("memory", "memory_bytes_per_second", "B/s")]
    if machine.kind == "device":
        wanted += [(f"{w} device", f"{w}_device_bytes_per_second", "B/s") for w in ("to", "from")]
    wanted.append(("int16", "int16_operations_per_second", "op/s"))
    kinds = {"theoretical": "theoretical_flops", "vector": "vector_flops", "matrix": "flops"}
    for dtype in PRECISIONS:
        wanted += [
            (f"{dtype} {kind}", f"{field}.{dtype}", "FLOP/s")
            for kind, field in kinds.items()
            if getattr(machine, field)
        ]
    table = Table(machine.name, ["ceiling", "rate", "from"], (0, 2))
    for label, key, unit in wanted:
        field, _, dtype = key.partition(".")
        rate = getattr(machine, field)[dtype] if dtype else getattr(machine, field)
        shown = show_rate(rate, unit) if rate else "unavailable"
        source = machine.methods.get(key) or machine.unavailable.get(key, "")
        table.rows.append([label, shown, source])
    return table


def _stages_table(job: Placement, headline: str) -> Table:
    header = ["stage", "time", "moved", "bandwidth", "integer", "floating", "of roof", "roof"]
    table = Table(headline, header, (0, 7))
    for name, work, seconds, least, roof in job.stages:
        integer, floating = work.integer_operations, work.floating_operations
        table.rows.append(
            [
                name,
                show_seconds(seconds),
                show_bytes(work.bytes),
                show_rate(work.bytes / seconds, "B/s"),
                show_rate(integer / seconds, "op/s") if integer else "",
                show_rate(floating / seconds, "FLOP/s") if floating else "",
                f"{least / seconds:.0%}" if least else "",
                roof,
            ]
        )
    sea = job.sea_cells / job.plan.job.grid.cells
    table.notes.append(f"Compute's operations are those of the sea: {sea:.0%} of the cells.")
    if job.plan.backend.devices:
        table.notes.append(
            "Its time includes the copies. Kernel is one batch on one device without them, "
            "on random samples with no land."
        )
    if job.plan.schedule.on_devices:
        table.notes.append(
            "Inflate is set against memory alone. One thread reads each chunk's symbols in turn, "
            "so it stays far below that roof."
        )
    return table


def _floor_table(job: Placement) -> Table:
    table = Table("Floor", ["resource", "needed", "rate", "time"])
    for each in job.limits:
        rate = show_rate(each.rate, f"{each.unit}/s") if each.rate else "unavailable"
        seconds = show_seconds(each.seconds) if each.seconds else ""
        table.rows.append([each.resource, show_rate(each.amount, each.unit), rate, seconds])
    table.notes.append(f"The job took {job.seconds:.3g} s, without starting and indexing.")
    floor = scarcest(job.limits)
    if floor and floor.seconds:
        table.notes.append(
            f"That is {job.seconds / floor.seconds:.1f} times its floor of {floor.seconds:.3g} s, "
            f"set by {floor.resource}."
        )
    if any(isinstance(each.file.storage, Chunked) for each in job.plan.job.sources.values()):
        table.notes.append("The floor leaves out the arithmetic of any inflating.")
    return table
