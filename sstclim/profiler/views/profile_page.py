"""A profile as one HTML page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape

from sstclim._version import __version__
from sstclim.profiler.counters.operations import INTEGER
from sstclim.profiler.figures.launches import FLOATING, SINGLE_FACTOR
from sstclim.profiler.figures.summary import Summary
from sstclim.profiler.roofline.roofs import Point
from sstclim.profiler.task import Task
from sstclim.profiler.views import charts, roofline_svg
from sstclim.profiler.views.lanes import Track
from sstclim.profiler.views.markup import note, page, section, wide
from sstclim.profiler.views.profile_tables import estimate_warning, tables

_MOST_KERNELS = 30


def render(
    tasks: Sequence[Task], summary: Summary, runs: Sequence[Track], kernels: Sequence[Track]
) -> str:
    parts = [
        *map(note, dict.fromkeys(task.subject for task in tasks)),
        f'<p class="verdict">{escape(summary["verdict"])}</p>',
        *map(note, summary["notes"]),
        "<h2>Timeline</h2>",
        *_timelines(runs, kernels),
        *map(section, tables(tasks, summary, _MOST_KERNELS)),
        "<h2>Roofline</h2>",
        *_roofline(tasks, summary),
        "<h2>Operations in each second</h2>",
        *(list(_series(summary)) or [note("Unavailable: it needs times and counted operations.")]),
        *map(note, estimate_warning(tasks)),
        note(f"sstclim {__version__}. profile.json has every figure."),
    ]
    return page("sstclim profile", parts)


def _timelines(runs: Sequence[Track], kernels: Sequence[Track]) -> Iterator[str]:
    if runs:
        yield charts.timeline(runs, of_kernels=False)
    elif kernels:
        yield charts.timeline(kernels, of_kernels=True)
    else:
        yield note("Unavailable: no kernel has a start and an end.")
        return
    yield note("Point at a bar for its time. To zoom, open trace.json in a trace viewer.")


def _roofline(tasks: Sequence[Task], summary: Summary) -> Iterator[str]:
    task = max(tasks, key=lambda each: each.seconds if each.spans else 0)
    points = [Point(**each) for each in summary["roofline"]]
    if task.ceilings or points:
        yield wide(roofline_svg.draw(task.ceilings, points))
    if not task.ceilings:
        yield note(f"The roofs are unavailable: {task.reasons.get('peaks', 'not measured')}.")
    if not points:
        yield note("Nothing is placed: that needs times, bytes and floating-point operations.")
    elif not task.work:
        yield note("Kernels are numbered as in the table. Bytes are FETCH_SIZE plus WRITE_SIZE.")


def _series(summary: Summary) -> Iterator[str]:
    for source, title in ("algorithm", "Counted from the algorithm"), ("counters", "From counters"):
        columns = summary["series"][source]
        floats = {FLOATING: "floating point", SINGLE_FACTOR: "single-factor estimate"}
        drawn = [
            charts.series(wanted, unit)
            for labels, unit in ((floats, "FLOPS"), ({INTEGER: "integer operations"}, "op/s"))
            if (wanted := {label: columns[k] for k, label in labels.items() if k in columns})
        ]
        if drawn:
            yield f"<h3>{title}, over all tasks and devices</h3>{''.join(drawn)}"
