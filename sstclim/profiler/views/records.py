"""kernels.csv: a row for each launch."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence

from sstclim.profiler.figures.launches import AMOUNTS, FLOATING, SINGLE_FACTOR, Launch
from sstclim.profiler.views.terminal import printable


def render(found: Sequence[Launch]) -> str:
    def text(value: str) -> str:
        """A spreadsheet would take it for a formula."""
        return "'" + value if value.lstrip().startswith(tuple("=+-@")) else value

    def figure(value: float | None, digits: int = 0) -> str:
        return "" if value is None else f"{value:.{digits}f}"

    file = io.StringIO()
    table = csv.writer(file, lineterminator="\n")
    places = ["node", "task", "device", "process", "kernel", "calls"]
    table.writerow([*places, "start", "end", "seconds", *AMOUNTS, "flops", "single_factor_flops"])
    for each in found:
        dispatch, start, seconds, amounts = each.dispatch, each.start, each.seconds, each.amounts
        names = each.node, str(each.task.rank), dispatch.device, dispatch.process, dispatch.kernel
        end = None if start is None or seconds is None else start + seconds
        kinds = FLOATING, SINGLE_FACTOR
        rates = [amounts[k] / seconds if k in amounts and seconds else None for k in kinds]
        table.writerow(
            [
                *(text(printable(name)) for name in names),
                dispatch.calls,
                *(figure(value, 9) for value in (start, end, seconds)),
                *map(figure, [*map(amounts.get, AMOUNTS), *rates]),
            ]
        )
    return file.getvalue()
