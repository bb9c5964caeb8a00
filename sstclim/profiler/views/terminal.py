"""A profile in plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from sstclim.profiler.figures.summary import Summary
from sstclim.profiler.task import Task
from sstclim.profiler.views.tables import Table, tables

_MOST_KERNELS = 8
_WIDTH, _NAME_WIDTH = 100, 44


def printable(text: str) -> str:
    """A name from a file must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def show(tasks: Sequence[Task], summary: Summary) -> str:
    blocks = [_table(table) for table in tables(tasks, summary, _MOST_KERNELS)]
    blocks += [_wrapped(each, "") for each in (*summary["notes"], summary["verdict"])]
    return "\n\n".join(blocks)


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent * 2,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _short(text: str) -> str:
    """From the middle: kernels of one template differ at either end."""
    half = _NAME_WIDTH // 2
    return text if len(text) <= _NAME_WIDTH else f"{text[: half - 3]}...{text[-half:]}"


def _table(table: Table) -> str:
    rows = [table.header, *([printable(cell) for cell in row] for row in table.rows)]
    if table.header[1] == "kernel":
        rows = [[_short(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [
        "  ".join(
            cell.ljust(width) if column in table.words else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths))
        )
        for row in rows
    ]
    notes = [_wrapped(note, "  ") for note in table.footnotes]
    return "\n".join([table.title, *(f"  {line}".rstrip() for line in lines), *notes])
