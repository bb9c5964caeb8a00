"""A profile as one HTML page, which loads nothing and runs nothing."""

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
from sstclim.profiler.views.tables import Table, tables

_MOST_KERNELS = 30
_HEAD = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>sstclim profile</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 1100px;
  margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { margin-bottom: .2em } h2 { font-size: 1.15em; margin: 1.8em 0 .5em }
h3 { font-size: 1em; margin: 1em 0 .2em }
.verdict { background: #eef5fa; border-left: 4px solid #0072b2; padding: .7em 1em }
.note { color: #555; font-size: 13px; margin: .25em 0 }
.scroll { overflow-x: auto; margin-bottom: .4em }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; border-bottom: 1px solid #e4e4e4; text-align: right;
  white-space: nowrap; vertical-align: top }
th { border-color: #888 } .words { text-align: left } .absent { color: #767676 }
.long { white-space: normal; min-width: 22em }
.legend { list-style: none; padding: 0; margin: 0; display: flex; flex-wrap: wrap; gap: 0 1.4em;
  font-size: 13px }
.legend i { display: inline-block; width: .85em; height: .85em; margin-right: .4em }
</style></head><body>"""


def render(
    tasks: Sequence[Task], summary: Summary, runs: Sequence[Track], kernels: Sequence[Track]
) -> str:
    parts = [
        _HEAD,
        "<h1>sstclim profile</h1>",
        *map(_note, dict.fromkeys(task.subject for task in tasks)),
        f'<p class="verdict">{escape(summary["verdict"])}</p>',
        *map(_note, summary["notes"]),
        "<h2>Timeline</h2>",
        *_timelines(runs, kernels),
        *map(_table, tables(tasks, summary, _MOST_KERNELS)),
        "<h2>Roofline</h2>",
        *_roofline(tasks, summary),
        "<h2>Operations in each second</h2>",
        *(list(_series(summary)) or [_note("Unavailable: it needs times and counted operations.")]),
        f"<p></p>{_note(f'sstclim {__version__}. profile.json has every figure.')}</body></html>\n",
    ]
    return "\n".join(parts)


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def _timelines(runs: Sequence[Track], kernels: Sequence[Track]) -> Iterator[str]:
    if runs:
        yield charts.timeline(runs, of_kernels=False)
    elif kernels:
        yield charts.timeline(kernels, of_kernels=True)
    else:
        yield _note("Unavailable: no kernel has a start and an end.")
        return
    yield _note("Point at a bar for its time. To zoom, open trace.json in a trace viewer.")


def _table(table: Table) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        parts = []
        for column, cell in enumerate(cells):
            classes = ["words"] * (column in table.words) + ["long"] * (len(cell) > 44)
            classes += ["absent"] * cell.startswith("unavailable [")
            parts.append(f'<{tag} class="{" ".join(classes)}">{escape(cell)}</{tag}>')
        return f"<tr>{''.join(parts)}</tr>"

    rows = row(table.header, "th") + "".join(row(cells, "td") for cells in table.rows)
    notes = "".join(map(_note, table.footnotes))
    return f'<h2>{table.title}</h2><div class="scroll"><table>{rows}</table></div>{notes}'


def _roofline(tasks: Sequence[Task], summary: Summary) -> Iterator[str]:
    task = max(tasks, key=lambda each: each.seconds if each.spans else 0)
    points = [Point(**each) for each in summary["roofline"]]
    if task.ceilings or points:
        yield roofline_svg.draw(task.ceilings, points)
    if not task.ceilings:
        yield _note(f"The roofs are unavailable: {task.reasons.get('peaks', 'not measured')}.")
    if not points:
        yield _note("Nothing is placed: that needs times, bytes, and operations by kind.")
    elif not task.work:
        yield _note("Kernels are numbered as in the table. Bytes are FETCH_SIZE plus WRITE_SIZE.")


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
