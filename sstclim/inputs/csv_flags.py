"""Finds the column of quality flags that belongs to a table's temperature, by its heading."""

from __future__ import annotations

import math
from collections.abc import Callable

from sstclim.inputs.csv_header import Table
from sstclim.inputs.csv_table import as_number, is_missing
from sstclim.inputs.decoding import make_attributes
from sstclim.inputs.flags import choose_flags
from sstclim.inputs.variables import Variable, labelled, refusals_about

_FLAG_WORDS = {"qc", "qf", "flag", "flags", "quality", "qartod"}
_FILLER_WORDS = {*_FLAG_WORDS, "agg", "aggregate", "code", "control", "level"}


def keep_flagged(
    table: Table, chosen: int, rows: list[int], keep: tuple[int, ...], note: Callable[[str], None]
) -> list[int]:
    """Gives those of the `rows` that count. Flags that never vary are not worth a note."""
    cells = {table.headings[at].name: table.column(at).cells for at in _flag_columns(table, chosen)}
    found = {name: {column[row] for row in rows} for name, column in cells.items()}
    tied = [_described(name, each) for name, each in found.items() if keep or len(each) > 1]
    with refusals_about(table.path):
        flags = choose_flags(labelled(table.headings[chosen].name), tied, keep)
    for text in flags.notes:
        note(text)
    for each in flags.variables:
        rows = [row for row in rows if as_number(cells[each.name][row]) in keep]
    return rows


def _flag_columns(table: Table, chosen: int) -> list[int]:
    """Takes `temp_qc` for `temp`, or `SURF_FLAG` for `SURF_TEMP_C`; else a plain `flag`."""
    own = set(table.headings[chosen].key.split("_"))
    named, plain = [], []
    for at, heading in enumerate(table.headings):
        words = set(heading.key.split("_"))
        if at != chosen and words & _FLAG_WORDS:
            if not words - _FILLER_WORDS:
                plain.append(at)
            elif words - _FILLER_WORDS <= own:
                named.append(at)
    return named or [at for at in plain if at == chosen + 1 or len(plain) == 1]


def _described(name: str, cells: set[str]) -> Variable:
    numbers = sorted({as_number(cell) for cell in cells if not is_missing(cell)})
    if any(map(math.isnan, numbers)):
        return Variable(name, "", (), (), {})
    return Variable(name, "<f8", (), (), make_attributes({"flag_values": numbers}))
