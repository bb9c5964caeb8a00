"""What a file's name says: whether it holds data, for which day, and whether it is final."""

from __future__ import annotations

import datetime
import os
import re

COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".Z")

_NETCDF = (".nc", ".nc3", ".nc4", ".cdf", ".netcdf", ".h5", ".hdf5", ".he5")
_TABLES = (".csv", ".tsv", ".txt")
_OTHER_EXTENSIONS = {
    *("aria2", "bak", "crdownload", "download", "lock", "part", "partial", "swp", "temp", "tmp"),
    *("md5", "sha1", "sha256", "sha512"),
    *("csv", "htm", "html", "jpg", "md", "pdf", "png", "rst", "svg", "tsv", "txt", "xml"),
    *("cfg", "err", "ini", "json", "log", "out", "toml", "yaml", "yml"),
    *("ipynb", "m", "py", "r", "sh"),
    *("tar", "tgz", "zip"),
}
_DATE = re.compile(r"(?<!\d)([12]\d{3})([-_.]?)(\d\d)\2(\d\d)(?:\d\d){0,3}(?!\d)", re.ASCII)


def is_plainly_not_data(name: str) -> bool:
    """Hidden and temporary files, documents, checksums and scripts."""
    if name.isdigit() or (name[-3:] == ".nc" and name[0] != "."):
        return False
    if name.startswith((".", "#")) or name.endswith("~"):
        return True
    _, dot, extension = name.rpartition(".")
    return bool(dot) and extension.lower() in _OTHER_EXTENSIONS


def is_table(path: str) -> bool:
    """Whether it may hold a point series as text."""
    return path[-4:].lower() in _TABLES and not os.path.basename(path).startswith((".", "~$"))


def claims_data(path: str) -> bool:
    """Whether other content than NetCDF under this name is a fault, and no stray file."""
    name = os.path.basename(path)
    if name.endswith(COMPRESSED):
        name = name.rpartition(".")[0]
    if name.lower().endswith(_NETCDF):
        return True
    dated = date_in_name(name)
    return dated is not None and dated[1].endswith("*")


def date_in_name(path: str) -> tuple[int, str] | None:
    """The day of the one date in the name, and the name with `*` in that date's place."""
    name = path[path.rfind(os.sep) + 1 :]
    if len(name) == 8 and name.isdecimal():
        day = _day(name)
        return (day, "*") if day else None
    matches = _DATE.finditer(name)
    dates = {day: match for match in matches if (day := _day("".join(match.group(1, 3, 4))))}
    if len(dates) != 1:
        return None
    day, match = dates.popitem()
    return day, f"{name[: match.start()]}*{name[match.end() :]}"


def _day(yyyymmdd: str) -> int:
    number = int(yyyymmdd)
    try:
        return datetime.date(number // 10000, number // 100 % 100, number % 100).toordinal()
    except ValueError:
        return 0


def supersedes(path: str, other: str) -> bool:
    """Whether `other` is the preliminary twin of `path`."""
    name, other_name = os.path.basename(path), os.path.basename(other)
    return name != other_name and name == other_name.replace("_preliminary", "")
