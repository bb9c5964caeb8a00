"""The rows and numbers of a profiler's CSV file, checked for signs that it was cut off."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterator

from sstclim.profiler.counters.dispatch import Dispatch

Row = dict[str, str]

_GROUPED = re.compile(r"[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?")


class DamageError(Exception):
    """Says what is wrong; whoever opened the file names it."""


def split(line: str, separator: str = ",") -> list[str]:
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [each.strip() for each in fields]


def read_rows(header: list[str], lines: Iterator[str]) -> Iterator[Row]:
    def whole() -> Iterator[str]:
        for line in lines:
            if not line.endswith(("\n", "\r", '"')):
                raise DamageError("its last line has no end (if it is whole, add a line break)")
            yield "\n" if re.match("==[A-Z]+==", line) else line

    # ncu's page of details leaves out the columns of rules where there is no rule.
    least = header.index("Metric Value") + 1 if "Metric Value" in header else len(header)
    for cells in csv.reader(whole(), strict=True, skipinitialspace=True):
        fields = [each.strip() for each in cells]
        if not any(fields) or fields == header:
            continue
        if len(fields) < least or any(fields[len(header) :]):
            raise DamageError(f"it has {len(fields)} fields, and the header {len(header)}")
        yield dict(zip(header, fields))


def first_of(row: Row, *columns: str) -> str:
    return next((row[column] for column in columns if column in row), "")


def read_kernel(name: str) -> str:
    if not name:
        raise DamageError("a kernel has no name")
    return re.sub(r"( \[clone \.kd\]|\.kd)$", "", name)


def read_count(text: str, column: str) -> float | None:
    """None where the profiler says that it has no value."""
    if text.lower() in ("", "n/a", "nan", "-nan", "inf", "no data"):
        return None
    try:
        value = float(text.replace(",", "") if _GROUPED.fullmatch(text) else text)
    except ValueError:
        value = math.nan
    if not 0 <= value < 1e30:
        raise DamageError(f"{column} is {text[:40]!r}, which is no count")
    return value


def read_whole(text: str, column: str) -> int:
    """Timestamps have more digits than a float."""
    if not re.fullmatch(r"[0-9]{1,20}", text):
        raise DamageError(f"{column} is {text[:40]!r}, which is no whole number")
    return int(text)


def all_counted(dispatches: list[Dispatch], by_row: bool) -> Iterator[Dispatch]:
    """A file with a row for each counter can be cut between two lines of its last launch."""
    counts = [len(each.counters) for each in dispatches]
    if by_row and len(counts) > 1 and counts[-1] < min(counts[:-1]):
        raise DamageError("its last launch lacks counters that all others have")
    return iter(dispatches)
