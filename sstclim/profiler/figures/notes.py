"""What a reader must know before trusting a profile's sums."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from sstclim.profiler.counters import operations
from sstclim.profiler.figures import launches
from sstclim.profiler.figures.launches import Launch
from sstclim.profiler.task import Task


def gather(tasks: Sequence[Task], found: Sequence[Launch]) -> list[str]:
    own = (note for task in tasks for note in task.notes)
    return list(
        dict.fromkeys([*own, *_of_tasks(tasks), *_of_counts(found), *_of_time(tasks, found)])
    )


def _of_tasks(tasks: Sequence[Task]) -> Iterator[str]:
    present = Counter(task.run_id for task in tasks)
    if len(tasks) > 1 and (len(present) > 1 or "" in present):
        yield (
            f"The files are taken for {len(tasks)} separate tasks, and are added up. Passes of one "
            "run are joined only if they launch the same kernels and count different things."
        )
    for task in tasks:
        if present[task.run_id] < task.task_count:
            yield f"The sums have only {present[task.run_id]} of the {task.task_count} tasks."
        if task.dispatches and not task.has_all_launches:
            yield f"Task {task.rank} may lack some launches: {task.reasons['kernels']}."


def _of_counts(found: Sequence[Launch]) -> Iterator[str]:
    alike = {tuple(each.dispatch.counters): each.dispatch for each in found}.values()
    if unseen := dict.fromkeys(kind for each in alike for kind in operations.unseen(each)):
        yield f"Not counted, and so left out of the floating-point figures: {', '.join(unseen)}."


def _of_time(tasks: Sequence[Task], found: Sequence[Launch]) -> Iterator[str]:
    if any(launches.is_laid_end_to_end(each.dispatch) for each in found):
        yield (
            "ncu records how long a kernel takes and not when it starts, so the launches are laid "
            "end to end: starts, ends and the series leave out the time between kernels."
        )
    started = [task for task in tasks if any(each.start_ns for each in task.dispatches)]
    if len(started) > 1 and not all(task.epoch_ns for task in started):
        yield "The recordings share no clock, so each begins at second 0 of the series."
    began = [task.began for task in tasks if task.spans] or [0]
    ends = ((each.start or 0) + (each.seconds or 0) for each in found)
    if max([max(began) - min(began), *ends]) > launches.MOST_SECONDS:
        yield f"The times span more than {launches.MOST_SECONDS:,} s, so there is no series."
