"""Reads a text file as rows of cells, whatever its separator, and a column as numbers."""

from __future__ import annotations

import csv
import gzip
import math
import re
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from sstclim.core.errors import InputError, show_bytes
from sstclim.core.files import NETCDF_SIGNATURES, UNICODE_OR_WESTERN, decode_text

_SEPARATORS = "\t;|,"  # the comma is last, since it also occurs inside numbers and dates
_MOST_BYTES = 64 << 20  # a century of hourly values is half of this
_MOST_LISTED = 20
_OTHER_FORMATS = (
    (
        (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
        "a workbook or an archive",
        "Save the sheet as CSV, or unpack the archive.",
    ),
    (NETCDF_SIGNATURES, "NetCDF", "Give it a name ending in .nc."),
)
# A time stays with its date, and units in brackets with their heading.
_WORD = re.compile(
    r'"([^"]*)"|(\S{6,20}\s+\d\d?:\d\d\S*(?: [AaPp][Mm]\b)?|\S+(?: [(\[][^()\[\]]*[)\]])?)'
)
_SIX_DIGITS = re.compile(r"(?:\D*\d){6}")  # which every row of a series has, and few titles
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\x1a")) | {0xA0: " ", 0x202F: " "}
_MISSING = {
    *("", "-", "--", "---", "–", "—", ".", "..", "?"),
    *("na", "n/a", "n.a.", "#n/a", "#na", "#nv", "<na>", "nan", "-nan", "nd"),
    *("null", "\\n", "none", "nil", "missing", "mm", "n.d.", "no data", "nodata"),
}
_NUMBER = re.compile(r"'?([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?)(?: ?[°º]c)?", re.ASCII)
# Full-width characters, and the sign of a typeset minus.
_AS_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
_FILL = re.compile(r"-?99+(\.9+)?|-888+(\.8*[89])?|-[67]999|-32768|-?32767|-327\.68")
_THOUSANDS = re.compile(r"'?[+-]?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    line: int  # from 1
    cells: list[str]
    spaced: str = ""  # the line itself, if only spaces divide its cells

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Column(NamedTuple):
    path: str
    name: str
    lines: list[int]
    cells: list[str]

    def only(self, rows: list[int]) -> Column:
        lines, cells = [self.lines[at] for at in rows], [self.cells[at] for at in rows]
        return self._replace(lines=lines, cells=cells)

    def fault(self, at: int, cause: str) -> InputError:
        """Makes the error for one cell. `cause` reads on from the cell's text."""
        where = f"{self.path}, line {self.lines[at]}"
        return InputError(f"{where}: {quoted(self.cells[at])} in column {self.name} {cause}")


def quoted(text: str) -> str:
    return f'"{shortened(text)}"'


def shortened(text: str) -> str:
    text = "".join(each if each.isprintable() else "?" for each in " ".join(text.split()))
    return text if len(text) <= 60 else f"{text[:57]}..."


def listed(names: Iterable[str]) -> str:
    shown = list(names)
    if len(shown) > _MOST_LISTED:
        shown[_MOST_LISTED - 1 : -1] = ["..."]
    return ", ".join(shown)


def column(path: str, name: str, rows: list[Row], at: int) -> Column:
    return Column(path, name, [row.line for row in rows], [row.cell(at) for row in rows])


def read_rows(path: str, first_bytes: int | None = None) -> list[Row]:
    """Gives every row that is not blank, with its cells stripped; or those of its first bytes."""
    lines = _lines(_text(path, first_bytes))
    if first_bytes and lines[1:]:
        lines.pop()  # which may be cut
    body = [line for line in lines if line.strip() and not line.startswith("#")]
    spread = body[:: len(body) // 200 + 1]
    numeric = [line for line in spread if _SIX_DIGITS.match(line)]
    sample = [re.sub(r'"[^"]*"', "", line) for line in (numeric if numeric[2:] else spread)]
    for separator in _SEPARATORS:
        if 2 * sum(separator in line.strip(" ") for line in sample) > len(sample):
            rows = _split(path, lines, separator)
            # Tabs may only pad cells that another mark divides.
            if separator != "\t" or not _is_padding(sample):
                break
    else:
        rows = [
            Row(number, [inside or bare for inside, bare in _WORD.findall(line)], line)
            for number, line in enumerate(lines, start=1)
        ]
    return [row for row in rows if any(row.cells)]


def _lines(text: str) -> list[str]:
    """Splits text into lines. Those of a description between /* and */ at its top are blanked."""
    pieces = text.translate(_INVISIBLE).split("\n")
    lines = [line for piece in pieces for line in piece.rstrip("\r").split("\r")]
    if lines[0].lstrip('"').startswith("/*"):
        ends = (at for at, line in enumerate(lines) if line.rstrip('"\t;, ').endswith("*/"))
        count = next(ends, -1) + 1
        lines[:count] = [""] * count
    return lines


def _is_padding(sample: list[str]) -> bool:
    inner = sum(any("\t" in cell.strip() for cell in re.split("[;|,]", line)) for line in sample)
    return 2 * inner <= len(sample)


def _split(path: str, lines: list[str], separator: str) -> list[Row]:
    # The blank at the end shows a quote that never closes.
    source = [*map(_with_paired_quotes, lines), "", ""]
    reader = csv.reader(
        (f"{line}\n" for line in source), delimiter=separator, skipinitialspace=True
    )
    rows, start = [], 1
    try:
        for cells in reader:
            if cells and reader.line_num == len(source):
                raise csv.Error
            rows.append(Row(start, [cell.strip() for cell in cells]))
            start = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {start}: a quotation mark is never closed. Close it, or remove it."
        ) from None
    return rows


def _with_paired_quotes(line: str) -> str:
    """Keeps a comment's quotes, as in a header that starts with #, only if each encloses a cell."""
    if line.startswith("#") and '"' in re.sub(r'(?<=[\t;|,]) ?"[^"]*"(?![^\t;|, ])', "", line):
        return line.replace('"', "")
    return line


def _text(path: str, first_bytes: int | None) -> str:
    try:
        with open(path, "rb") as file:
            is_packed = file.peek(2).startswith(b"\x1f\x8b")
            source = gzip.GzipFile(fileobj=file) if is_packed else file
            content = source.read(first_bytes or _MOST_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is a damaged gzip file. Download it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    for signatures, kind, way_out in _OTHER_FORMATS:
        if content.startswith(signatures):
            raise InputError(f"{path} is {kind}, not text. {way_out}")
    if len(content) > _MOST_BYTES:
        raise InputError(
            f"{path} is larger than {show_bytes(_MOST_BYTES)}, too much for one place. "
            "Give a grid as NetCDF, or cut out one place's rows."
        )
    text = decode_text(content, UNICODE_OR_WESTERN)
    if "\0" in text:
        raise InputError(
            f"{path} is not text or NetCDF, or is damaged. Export it as CSV in UTF-8, or as NetCDF."
        )
    return text


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    return _match(cell) is not None


def as_number(cell: str) -> float:
    """Gives NaN for anything but a number."""
    match = _match(cell)
    return float(match[1].replace(",", ".")) if match else math.nan


def is_fill(value: float) -> bool:
    """Says whether it is one of the numbers that customarily stand for a missing value."""
    return abs(value) >= 1e20 or (abs(value) >= 99 and bool(_FILL.fullmatch(f"{value:.10g}")))


def read_numbers(column: Column, *, small: bool) -> list[float]:
    """Gives NaN for a missing value. The decimal mark is decided for the column as a whole.

    `small` says that no value can reach 1000, so that 1,234 is 1.234.
    """
    values = []
    marked: dict[str, list[int]] = {",": [], ".": []}
    for at, cell in enumerate(column.cells):
        if is_missing(cell):
            values.append(math.nan)
            continue
        match = _match(cell)
        if match is None or math.isinf(value := float(match[1].replace(",", "."))):
            raise column.fault(
                at, "is not a number. Write one as in 20.94, or NA if the value is missing."
            )
        values.append(value)
        for mark, places in marked.items():
            if mark in cell:
                places.append(at)

    commas, points = marked[","], marked["."]
    if commas and points:
        rare, usual = sorted((commas, points), key=len)
        raise column.fault(
            rare[0],
            f"has another decimal mark than {quoted(column.cells[usual[0]])} on line "
            f"{column.lines[usual[0]]}. Use one mark throughout, and none between thousands.",
        )
    if commas and not small and all(_THOUSANDS.fullmatch(column.cells[at]) for at in commas):
        raise column.fault(
            commas[0],
            "is ambiguous: its comma may mark decimals or thousands. "
            "Save the file with decimal points, and no mark between thousands.",
        )
    return values


def _match(cell: str) -> re.Match[str] | None:
    if not cell.isascii():
        cell = cell.translate(_AS_ASCII)
    return _NUMBER.fullmatch(cell.lower())
