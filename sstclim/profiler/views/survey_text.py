"""A survey as tables, for the terminal and for a page."""

from __future__ import annotations

from html import escape
from typing import NamedTuple

from sstclim.errors import show_bytes
from sstclim.profiler.ceilings.rates import PRECISIONS, Ceilings, show_rate
from sstclim.profiler.roofline import roofs
from sstclim.profiler.roofline.survey import Placement, Survey
from sstclim.profiler.views import roofline_svg
from sstclim.profiler.views.columns import align

_STYLE = (
    "body{font:15px/1.4 sans-serif;color:#222;background:#fff;max-width:900px;margin:2em auto;"
    "padding:0 1em}h2{font-size:1.1em;margin:1.6em 0 .4em}div{overflow-x:auto}"
    "table{border-collapse:collapse}td,th{padding:3px 14px 3px 0;text-align:left;"
    "border-bottom:1px solid #ddd}.n{text-align:right;white-space:nowrap}"
)


class _Table(NamedTuple):
    title: str
    rows: list[tuple[str, ...]]  # the heads first
    numbers: range  # the columns that hold them
    remark: str = ""


def for_terminal(survey: Survey, headline: str) -> str:
    return "\n\n".join(
        "\n".join(filter(None, (table.title, align(table.rows, table.numbers), table.remark)))
        for table in _tables(survey, headline)
    )


def page(survey: Survey, headline: str) -> str:
    parts = [roofline_svg.draw(survey.ceilings, survey.job.points if survey.job else [])]
    for title, (heads, *rows), numbers, remark in _tables(survey, headline):
        lines = [_cells("th", heads, numbers), *(_cells("td", row, numbers) for row in rows)]
        parts.append(f"<h2>{escape(title)}</h2><div><table>{''.join(lines)}</table></div>")
        parts += [f"<p>{escape(remark)}</p>"] * bool(remark)
    return (
        '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width"><title>sstclim roofline</title>'
        f"<style>{_STYLE}</style><h1>Roofline</h1>\n" + "\n".join(parts) + "\n</html>\n"
    )


def _cells(tag: str, row: tuple[str, ...], numbers: range) -> str:
    kinds = (' class="n"' * (index in numbers) for index in range(len(row)))
    return f"<tr>{''.join(f'<{tag}{k}>{escape(c)}</{tag}>' for k, c in zip(kinds, row))}</tr>"


def _tables(survey: Survey, headline: str) -> list[_Table]:
    tables = [_ceilings(each) for each in survey.ceilings]
    return [*tables, _stages(survey.job, headline), _floor(survey.job)] if survey.job else tables


def _ceilings(machine: Ceilings) -> _Table:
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
    rows: list[tuple[str, ...]] = [("ceiling", "rate", "from")]
    for label, key, unit in wanted:
        field, _, dtype = key.partition(".")
        rate = getattr(machine, field)[dtype] if dtype else getattr(machine, field)
        shown = show_rate(rate, unit) if rate else "unavailable"
        rows.append((label, shown, machine.methods.get(key) or machine.unavailable.get(key, "")))
    return _Table(machine.name, rows, range(1, 2))


def _stages(job: Placement, headline: str) -> _Table:
    rows: list[tuple[str, ...]] = [
        ("stage", "seconds", "moved", "bandwidth", "integer", "floating", "of roof", "roof")
    ]
    for name, work, seconds, least, roof in job.stages:
        integer, floating = work.integer_operations, work.floating_operations
        rows.append(
            (
                name,
                f"{seconds:.3g}",
                show_bytes(work.bytes),
                show_rate(work.bytes / seconds, "B/s"),
                show_rate(integer / seconds, "op/s") if integer else "",
                show_rate(floating / seconds, "FLOP/s") if floating else "",
                f"{least / seconds:.0%}" if least else "",
                roof,
            )
        )
    sea = job.sea_cells / job.plan.job.grid.cells
    remark = f"Compute's operations are those of the sea, which is {sea:.0%} of the cells."
    if job.plan.backend.devices:
        remark += (
            " Its seconds include the copies.\nKernel is one batch on one device without them, "
            "on random samples with no land."
        )
    return _Table(headline, rows, range(1, 7), remark)


def _floor(job: Placement) -> _Table:
    rows: list[tuple[str, ...]] = [("resource", "needed", "rate", "seconds")]
    for each in job.limits:
        rate = show_rate(each.rate, f"{each.unit}/s") if each.rate else "unavailable"
        seconds = f"{each.seconds:.3g}" if each.seconds else ""
        rows.append((each.resource, show_rate(each.amount, each.unit), rate, seconds))
    remark = f"The job took {job.seconds:.3g} s, without starting and indexing."
    floor = roofs.floor(job.limits)
    if floor and floor.seconds:
        remark += (
            f" That is {job.seconds / floor.seconds:.1f} times its floor of {floor.seconds:.3g} s, "
            f"set by {floor.resource}."
        )
    return _Table("Floor", rows, range(1, 4), remark)
