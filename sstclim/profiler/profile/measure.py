"""Measures a task of a profile: a run of sstclim, or another program."""

from __future__ import annotations

import json
import os
import shlex
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sstclim.baseline.file_sets import is_single_file
from sstclim.baseline.planning import Plan, block_threads
from sstclim.baseline.run import Outcome
from sstclim.config.settings import Settings
from sstclim.config.values import BlockSize
from sstclim.core.addresses import as_configured
from sstclim.core.errors import ResourceError
from sstclim.core.files import digest
from sstclim.engines.backends import Backend, open_backend
from sstclim.inputs.device_plan import Inflation
from sstclim.machine.limits import affinity_cpus
from sstclim.machine.resources import Resources
from sstclim.machine.threads import Span
from sstclim.profiler import calibration
from sstclim.profiler.bench.machine import is_in_memory
from sstclim.profiler.counters import perf, processes
from sstclim.profiler.counters.gpu_profilers import NONE_FOUND, record
from sstclim.profiler.counters.metrics import count_instructions
from sstclim.profiler.counters.processes import Ending
from sstclim.profiler.counters.selection import PROCESSOR, CounterSelection, select, vendors_names
from sstclim.profiler.profile.folder import Options
from sstclim.profiler.profile.task import RESUMED, Task
from sstclim.profiler.roofline.device import measure_device
from sstclim.profiler.roofline.host import measure_cpu
from sstclim.profiler.roofline.work import count_sea_cells, count_work
from sstclim.profiler.scratch import scratch_folder

_TURNED_OFF = "--profiler is none"


def own_run(
    outcome: Outcome, spans: list[Span], times: tuple[float, float], options: Options
) -> Task:
    """Describes a run that began and ended at `times`. Its counters come from further runs."""
    (start, end), plan = times, outcome.plan
    job, resources, backend, schedule = plan.job, plan.resources, plan.backend, plan.schedule
    settings = job.settings
    same_for_all = {**settings.as_dict(), "shard": None}
    task = _task(f"sstclim {shlex.join(settings.input)}", resources, json.dumps(same_for_all))
    task.began, task.seconds = time.time() - (time.monotonic() - start), end - start
    loading = Span("main", "load", start, min((each.start for each in spans), default=end))
    task.spans = [s._replace(start=s.start - start, end=s.end - start) for s in (loading, *spans)]
    if backend.devices:  # the threads then compute nothing, and only touch fresh memory
        task.spans = [
            s._replace(stage="allocate") if s.stage == "compute" else s for s in task.spans
        ]
    task.threads, task.cells_a_lane = max(schedule.threads, 1), 1 if job.coding.exact else 2
    task.setup = _setup(plan)
    if outcome.output.kept_share or not job.days:
        task.reasons["work"] = RESUMED if job.days else "it has no days"
    elif backend.name == "numpy":
        task.reasons["work"] = "the numpy backend uses another algorithm"
    else:
        task.work = count_work(outcome, count_sea_cells(plan))

    with scratch_folder(".rerun", options.folder) as scratch:
        command = _rerun_command(settings, backend.name, scratch)
        selection = _select(task, options) if backend.devices else None
        if selection:
            _count_kernels(task, selection, command, options, [d.ordinal for d in backend.devices])
        _count_on_processor(task, command, options, _has_pass_left(options, selection))
    if options.measures_peaks:
        options.announce("Measuring the peaks")
        task.ceilings.append(measure_cpu(task.threads, resources.memory))
    _device_peaks(task, options, lambda: backend)
    return task


def _setup(plan: Plan) -> dict[str, Any]:
    """Gives the settings with the sizes that were in effect, and what the advice depends on."""
    job, tuning, devices = plan.job, plan.resources.tuning, plan.backend.devices
    inflation = job.inflation(plan.resources.threads)
    inputs = [source.file.path for source in job.sources.values()]
    blocks = block_threads(plan)
    return {
        **job.settings.as_dict(),
        "backend": plan.backend.name,
        "batch_days": tuning.batch_days,
        "streams": tuning.streams,
        "pool_size": tuning.pool_bytes_a_thread,
        "read_size": tuning.read_bytes,
        "block_size": str(BlockSize(*blocks.values())) if blocks else None,
        "devices": [device.name for device in devices],
        "cpus": affinity_cpus(),
        "is_tuned": bool(plan.resources.tuning_source),
        "devices_could_inflate": not devices and isinstance(inflation, Inflation),
        "reads_from_memory": bool(inputs) and is_in_memory(Path(inputs[0])),
        "writes_to_memory": is_in_memory(Path(job.settings.output)),
    }


def _rerun_command(settings: Settings, backend: str, scratch: str) -> list[str]:
    """Repeats the job with its output in `scratch`. It finds its shard as this process did."""
    inputs = list(map(as_configured, settings.input))
    changes = {"input": inputs, "backend": backend, "resume": False, "report": None, "output": None}
    config = os.path.join(scratch, "settings.yaml")
    with open(config, "w", encoding="utf-8", errors="backslashreplace") as file:
        json.dump({**settings.as_dict(), **changes}, file, ensure_ascii=False)
    output = os.path.join(scratch, "result.nc" if is_single_file(settings.output) else "result")
    return [sys.executable, "-m", "sstclim", "run", "--config", config, "--output", output]


def other_program(command: list[str], resources: Resources, options: Options) -> tuple[Task, str]:
    """Profiles a command, and says how its first run failed, if it did.

    Only that run's output is shown. The command runs once even if nothing can be counted.
    """
    task = _task(shlex.join(command), resources, shlex.join(command))
    selection = _select(task, options)
    has_pass_left = _has_pass_left(options, selection)
    if selection:
        first = _count_kernels(task, selection, command, options, [], show_output=True)
        failure = first.failure(f"The run under {options.profiler}") if first.status else ""
        alone = None
        if failure:
            task.processor = perf.unavailable("the program failed")
        else:
            alone = _count_on_processor(task, command, options, has_pass_left)
        if not (failure or alone) and has_pass_left and task.dispatches and task.profiler == "ncu":
            options.announce("A run without ncu, for the wall time")
            alone = processes.run(command, os.devnull)
    else:
        alone = _count_on_processor(task, command, options, has_pass_left, show_output=True)
        first = alone = alone or processes.run(command, None)
        failure = first.failure(command[0]) if first.status else ""
    if failure and not task.dispatches:  # else the summary says that some are missing, and why
        task.notes.append(f"{failure}.")
    timed = alone if alone and not alone.status else first
    task.seconds, task.is_timed_alone = timed.seconds, timed is alone
    if task.dispatches:
        _device_peaks(task, options, lambda: open_backend("gpu", resources))
    return task, failure


def _task(subject: str, resources: Resources, identity: str) -> Task:
    run_id = resources.run_id or digest(identity)
    return Task(subject, os.uname().nodename, resources.shard.index, resources.shard.count, run_id)


def _select(task: Task, options: Options) -> CounterSelection | None:
    """Chooses the device's counters. Gives None, and notes why, if none are to be read."""
    if options.profiler is None:
        task.reasons["kernels"] = NONE_FOUND if options.counters else _TURNED_OFF
        return None
    if options.counter_names == (PROCESSOR,):
        task.reasons["kernels"] = "left out by --counters"
        return None
    selection = select(options.profiler, options.counter_names, options.most_passes)
    task.profiler, task.architecture = selection.profiler, selection.architecture
    task.other_counters = vendors_names(options.counter_names)
    for name, reason in selection.left_out.items():
        if name in options.counter_names:
            options.announce(f"Going on without {name}: {reason}")
    return selection


def _has_pass_left(options: Options, selection: CounterSelection | None) -> bool:
    return not (selection and options.most_passes) or len(selection.passes) < options.most_passes


def _count_on_processor(
    task: Task, command: list[str], options: Options, has_pass: bool, show_output: bool = False
) -> Ending | None:
    """Runs the command under perf. Gives None, and runs nothing, if perf is not to count."""
    if not options.counters:
        obstacle = _TURNED_OFF
    elif options.counter_names and PROCESSOR not in options.counter_names:
        obstacle = "left out by --counters"
    else:
        obstacle = perf.obstacle() if has_pass else "left out by --passes"
    if obstacle:
        task.processor = perf.unavailable(obstacle)
        return None
    options.announce("A run under perf")
    task.processor, ending = perf.measure(command, quiet=not show_output)
    return ending


def _count_kernels(
    task: Task,
    selection: CounterSelection,
    command: list[str],
    options: Options,
    ordinals: list[int],
    show_output: bool = False,
) -> Ending:
    """Runs the command under the device's profiler, and tells how its first pass ended."""
    profiler = selection.profiler
    keep_in = os.path.join(options.folder, f"{profiler}-task-{task.rank}")
    recording = record(
        selection, command, show_output=show_output, keep_in=keep_in, announce=options.announce
    )
    task.dispatches, task.epoch_ns = recording.dispatches, recording.epoch_ns
    task.reasons.update(recording.reasons)
    if recording.failure:
        task.reasons["kernels"] = recording.failure
    if task.dispatches and options.factor:
        task.factors = [options.factor]
    elif any(count_instructions(each) for each in task.dispatches):
        options.announce("Calibrating the single factor")
        task.factors, reason = calibration.calibrate(profiler, task.architecture, ordinals)
        if reason:
            task.reasons["factor"] = reason
    return recording.ending


def _device_peaks(task: Task, options: Options, open_devices: Callable[[], Backend]) -> None:
    if options.peaks:
        task.ceilings.append(options.peaks)
        return
    if not options.measures_peaks:
        task.reasons["peaks"] = "--no-peaks was given"
        return
    try:
        backend = open_devices()
        for device in backend.devices[:1]:
            task.ceilings.append(measure_device(backend.cupy, device.ordinal))
    except ResourceError as error:
        task.reasons["peaks"] = str(error).rstrip(".")
