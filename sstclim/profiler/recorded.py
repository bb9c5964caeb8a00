"""Tasks from files that were recorded elsewhere: a profiler's CSV, or a saved profile."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from sstclim.profiler import calibration, document, folder
from sstclim.profiler.calibration import Factor
from sstclim.profiler.counters import csv_files, passes
from sstclim.profiler.task import Task


def read(paths: Sequence[str], factor: Factor | None) -> list[Task]:
    """Passes of one run are joined; all else is a task of its own."""
    tasks: list[Task] = []
    files: dict[str, csv_files.File] = {}
    others: dict[str, csv_files.OtherTableError] = {}
    for path in {os.path.realpath(path): path for path in paths}.values():
        if document.is_json(path):
            tasks += [each for each in document.load(path, folder.render) if each not in tasks]
            continue
        try:
            files[path] = csv_files.read(path)
        except csv_files.OtherTableError as error:
            others[path] = error
    if not tasks and not files:
        raise next(iter(others.values()))

    runs = passes.group(files)
    factors = [each for run in runs for each in calibration.found_in(run.dispatches)]
    programs = [run for run in runs if not any(map(calibration.is_its_kernel, run.dispatches))]
    tasks += map(_task, programs if programs or tasks else runs)
    if others:
        tasks[0].notes.append(f"Left out, since they list no kernels: {', '.join(others)}.")
    if len({task.rank for task in tasks}) < len(tasks):
        tasks = [replace(task, rank=rank) for rank, task in enumerate(tasks)]
    return [replace(t, factors=[factor] if factor else factors + t.factors) for t in tasks]


def _task(run: passes.Run) -> Task:
    task = Task(", ".join(run.paths), dispatches=run.dispatches)
    task.reasons["peaks"] = "the recording was made elsewhere"
    if len(run.paths) > 1:
        task.notes.append(f"Joined as passes of one run: {task.subject}.")
    if run.has_mean_times:
        task.notes.append("Each launch's time is its kernel's mean, from the file of totals.")
    return task
