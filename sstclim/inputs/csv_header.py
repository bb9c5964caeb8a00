"""Finds the table in a text file: its header among the titles, its units, and its rows."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from sstclim.core.errors import InputError
from sstclim.inputs.csv_dates import is_date
from sstclim.inputs.csv_headings import CLOCK, DATE_NAMES, YEAR, Heading, is_unit, read_heading
from sstclim.inputs.csv_table import Column, Row, column, is_missing, is_number, quoted, read_rows

EXAMPLE = "A series has a header such as t,temp and rows such as 1982-01-01,20.94."
_MOST_TITLE_RECORDS = 50  # lines of a title that hold a date and a number, or three numbers
_MOST_UNIT_ROWS = 3
_MOST_FOOTER_ROWS = 10
_GLANCED_BYTES = 1 << 16
_SEARCHED_ROWS = 500  # for a header, from the first record on


class Table(NamedTuple):
    path: str
    headings: list[Heading]
    rows: list[Row]

    def column(self, at: int) -> Column:
        return column(self.path, self.headings[at].name or str(at + 1), self.rows, at)

    def all_named(self, pattern: re.Pattern[str]) -> list[int]:
        return [at for at, heading in enumerate(self.headings) if pattern.fullmatch(heading.key)]

    def named(self, pattern: re.Pattern[str]) -> int | None:
        return next(iter(self.all_named(pattern)), None)

    def sample(self, at: int) -> list[str]:
        """Gives some twenty cells, from all over a column."""
        return [row.cell(at) for row in self.rows[:: len(self.rows) // 20 + 1]]


def has_records(path: str) -> bool:
    """Tells a table from a description that lies beside it."""
    rows = read_rows(path, _GLANCED_BYTES)
    return any(_known_headers(rows)) or 2 * sum(map(_is_record, rows[-100:])) > len(rows[-100:])


def read_table(path: str, note: Callable[[str], None]) -> Table:
    rows = read_rows(path)
    header, start = _find_header(path, rows)
    below = rows[start:]
    units = _unit_rows(below) if header else []
    if header:
        _refuse_another_header(path, header, below)
    repeated = [row.cells for row in (header, *units) if row]
    body = [row for row in below if not row.is_comment and row.cells not in repeated]
    if not body:
        raise InputError(f"{path} has no line with a date and a value. {EXAMPLE}")
    body = _without_footer(path, body, note)

    usual = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    if header:
        names = _column_names(header, body, usual)
    else:
        names = [f"column{at + 1}" for at in range(len(body[0].cells))]
    if body[0].spaced and len(names) > usual > 2:
        note(
            f"{path} has {len(names)} headings over {usual} columns, so the last went unused. "
            "If a heading has several words, put it in quotes."
        )
    _check_lengths(path, body, len(names), usual)
    stated = next((row for row in units if _holds_units(row)), units[0] if units else Row(0, []))
    headings = [read_heading(name, stated.cell(at)) for at, name in enumerate(names)]
    if {"doy", "seas"} <= {each.key for each in headings} and not any(map(is_date, body[0].cells)):
        raise InputError(f"{path} is a baseline, not a series. Name the series itself.")
    return Table(path, headings, body)


def _find_header(path: str, rows: list[Row]) -> tuple[Row | None, int]:
    """Gives the header, and the place of the row after it. Whatever stands above is a title."""
    known = list(_known_headers(rows))
    if known:
        with_water = (row for row, count in known if count > 2 and _has_water_temperature(row))
        header = next(with_water, None) or max(reversed(known), key=lambda each: each[1])[0]
        return header, rows.index(header) + 1

    dated = (at for at, row in enumerate(rows) if _is_record(row) and any(map(is_date, row.cells)))
    first = next(dated, None)
    if first is None:
        if header_alone := next((row for row in reversed(rows) if _is_known(row)), None):
            return header_alone, rows.index(header_alone) + 1
        is_empty = all(row.is_comment for row in rows)
        lack = "is empty" if is_empty else "has no line with a date and a value"
        raise InputError(f"{path} {lack}. {EXAMPLE}")

    record, above = rows[first], _without_units(rows[:first])
    plain = next((row for row in reversed(above) if not row.is_comment), None)
    if plain and any(_unmarked(plain)[1:]):
        is_named = read_heading(plain.cells[0]).key in DATE_NAMES  # as in date,1,5,10 for depths
        if is_named or not any(map(is_number, plain.cells)):
            return plain, rows.index(plain) + 1
        return None, rows.index(plain)  # a record with a faulty date
    comment = _fitting_comment(above, record)
    if comment and (_unmarked(comment)[0] == "" or _has_water_temperature(comment)):
        return comment, rows.index(comment) + 1
    return None, first


def _known_headers(rows: list[Row]) -> Iterator[tuple[Row, int]]:
    """Gives each row that names the columns of the records below it, with the number of those.

    A title may look like a record too, or be a small table of its own.
    """
    first = next((at for at, row in enumerate(rows) if _is_record(row)), len(rows))
    above: list[Row] = rows[:first]
    earlier: list[Row] = []
    for are_records, group in itertools.groupby(rows[first : first + _SEARCHED_ROWS], _is_record):
        run = list(group)
        if not are_records:
            above = run
            continue
        header = _known_header(above, run[0])
        is_alike = sum(_kinds(row) == _kinds(run[0]) for row in earlier) > 1
        if header and not is_alike:
            yield header, len(run)
        earlier += run
        if len(earlier) > _MOST_TITLE_RECORDS:
            return


def _known_header(above: list[Row], record: Row) -> Row | None:
    """A comment may be the header, if no other row is."""
    above = _without_units(above)
    plain = [row for row in reversed(above) if not row.is_comment]
    candidates = [*plain, *above[-1:], _fitting_comment(above, record)]
    header = next((row for row in candidates if row and _is_known(row)), None)
    nearest = plain[0] if plain and _is_wordy(plain[0]) else None
    if nearest and not (header and header.is_comment) and len(nearest.cells) >= len(record.cells):
        # A title may start with a word such as "Date" too.
        is_better = header and _fits(nearest, record) and not _fits(header, record)
        if is_better or (_has_water_temperature(nearest) and any(nearest.cells[1:])):
            return nearest
    return header


def _fitting_comment(above: list[Row], record: Row) -> Row | None:
    comments = itertools.takewhile(lambda row: row.is_comment, reversed(above))
    return next((row for row in comments if _fits(row, record)), None)


def _without_units(above: list[Row]) -> list[Row]:
    """Drops the rows of units from those above the first record, if a header is left."""
    for at in range(max(len(above) - _MOST_UNIT_ROWS, 1), len(above)):
        before, row = above[at - 1 : at + 1]
        is_alike = len(row.cells) == len(before.cells) and _is_wordy(before)
        is_header = _has_water_temperature(row) or (_is_known(row) and not _is_known(before))
        is_title = any(_is_known(each) or _has_water_temperature(each) for each in above[at + 1 :])
        if is_alike and _holds_units(row) and not (is_header or is_title):
            return above[:at]
    return above


def _unit_rows(below: list[Row]) -> list[Row]:
    """Gives the rows between the header and the records, as ERDDAP and NDBC write them."""
    wordy = list(itertools.takewhile(lambda row: row.is_comment or _is_wordy(row), below))
    return [row for row in wordy if not row.is_comment or _holds_units(row)][:_MOST_UNIT_ROWS]


def _refuse_another_header(path: str, header: Row, below: list[Row]) -> None:
    """Among the records it would pass for a comment, although its columns or units may differ."""
    if not header.is_comment:
        return
    for row in below:
        is_another = row.cells[0] == header.cells[0] and row.cells != header.cells
        if is_another and _is_known(row) and _has_water_temperature(row):
            raise InputError(
                f"{path}, line {row.line}: another table starts, with other headings. "
                "Save each table in a file of its own, and name them all."
            )


def _is_record(row: Row) -> bool:
    if row.is_comment:
        return False
    others = [cell for cell in row.cells if not is_date(cell)]
    numbers = sum(map(is_number, others))
    if len(others) < len(row.cells):
        return numbers > 0 or any(map(is_missing, others))
    return numbers > 2  # a date over several columns


def _kinds(row: Row) -> list[tuple[bool, bool]]:
    return [(is_date(cell), is_number(cell)) for cell in row.cells]


def _is_wordy(row: Row) -> bool:
    return not any(is_number(cell) or is_date(cell) for cell in row.cells)


def _is_known(row: Row) -> bool:
    """Says whether a row has several headings, and one for the dates among them."""
    if not _is_wordy(row):
        return False
    keys = [read_heading(cell).key for cell in _unmarked(row) if cell]
    return len(keys) > 1 and any(key in (*DATE_NAMES, "doy") or YEAR.fullmatch(key) for key in keys)


def _holds_units(row: Row) -> bool:
    labels = [cell.strip("()[] ") for cell in row.cells]
    return _is_wordy(row) and (any(map(is_unit, labels[1:])) or all(map(is_missing, labels)))


def _has_water_temperature(row: Row) -> bool:
    return any(read_heading(cell).is_water_temperature for cell in row.cells)


def _fits(row: Row, record: Row) -> bool:
    return len(_unmarked(row)) == len(record.cells)


def _unmarked(header: Row) -> list[str]:
    """Gives a header's cells without the mark of a comment."""
    first, *others = header.cells
    if header.spaced and first in ("#", "%"):
        return others
    return [first.lstrip("# "), *others]


def _column_names(header: Row, body: list[Row], usual: int) -> list[str]:
    names = _unmarked(header)
    if header.spaced and len(names) > usual:
        names = _spaced_names(header, body[0], usual)
    elif len(names) > usual:
        names = _rejoined(names)
    is_numbered = usual == len(names) + 1 and all(row.cells[0].isdigit() for row in body)
    if is_numbered and not is_date(body[0].cells[0]) and is_date(body[0].cell(1)):
        names = ["", *names]  # R's write.table gives its row names no heading
    return names[: max((at for at, name in enumerate(names, start=1) if name), default=1)]


def _rejoined(pieces: list[str]) -> list[str]:
    """Mends headings such as `Temp, °C` that were split because they lack quotes."""
    names = pieces[:1]
    for piece in pieces[1:]:
        is_open = names[-1].count("(") > names[-1].count(")")
        if is_open or is_unit(piece.partition("(")[0].strip()) or re.match("GMT ?[+-]", piece):
            names[-1] += f", {piece}"
        else:
            names.append(piece)
    return names


def _spaced_names(header: Row, record: Row, count: int) -> list[str]:
    """Joins the words of headings, where spaces divide both."""
    names = _unmarked(header)
    for at, cell in enumerate(record.cells):
        is_clock = at + 1 < len(names) and CLOCK.fullmatch(read_heading(names[at + 1]).key)
        if is_clock and ":" in cell and is_date(cell):  # the record's time is in its date's cell
            del names[at + 1]
            break
    apart = re.split(r"\s{2,}", header.spaced.lstrip("#% ").rstrip())
    return apart if len(names) != count == len(apart) > 1 else names


def _without_footer(path: str, body: list[Row], note: Callable[[str], None]) -> list[Row]:
    """Drops a total or a source. A line that starts with a digit may be a damaged record."""
    dated = [at for at, cell in enumerate(body[0].cells) if is_date(cell)]

    def is_footer(row: Row) -> bool:
        if row.cells[0][:1].isdigit():
            return False
        if not dated and not is_number(body[0].cells[0]):
            return not _is_record(row)
        return not any(is_date(row.cell(at)) for at in dated)

    count = len(list(itertools.takewhile(is_footer, reversed(body))))
    if not 0 < count <= min(_MOST_FOOTER_ROWS, len(body) - count):
        return body
    note(
        f"{path} ends in lines without a date, which were left out: from line "
        f"{body[-count].line}, {quoted(' '.join(body[-count].cells))}."
    )
    return body[:-count]


def _check_lengths(path: str, body: list[Row], width: int, usual: int) -> None:
    """Refuses a row whose cells may have slipped.

    Notes may stand beside the table, past an empty column. A row may end before the columns that
    are mostly empty, as those of a logger's events are.
    """
    sample = body[:: len(body) // 200 + 1]
    filled = Counter(at for row in sample for at, cell in enumerate(row.cells[:width]) if cell)
    needed = max((at + 1 for at, count in filled.items() if 2 * count >= len(sample)), default=0)
    whole = next(row for row in body if len(row.cells) == usual)
    for row in body:
        if row.cell(width):
            raise InputError(
                f"{path}, line {row.line}: {quoted(row.cells[width])} lies beyond "
                f"the header's {width} columns. If a decimal comma has split a number, save the "
                "file with decimal points or with semicolons; else name the column."
            )
        if len(row.cells) < min(needed, usual) and not _lacks_only_its_end(row, whole):
            raise InputError(
                f"{path}, line {row.line}: {quoted(' '.join(row.cells))} has {len(row.cells)} of "
                f"{width} columns. Complete it, with NA for a missing value, or remove the line."
            )


def _lacks_only_its_end(row: Row, whole: Row) -> bool:
    """In a table of fixed widths, the places of the cells show that a short row has not slipped."""
    if not row.spaced or "  " not in whole.spaced or len(row.cells) != len(whole.cells) - 1:
        return False
    ends, all_ends = ([m.end() for m in re.finditer(r"\S+", r.spaced)] for r in (row, whole))
    widths = [end - start for start, end in zip([0, *all_ends], all_ends)]
    return ends == all_ends[:-1] and widths[-1] != widths[-2]
