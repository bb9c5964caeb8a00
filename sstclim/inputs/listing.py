"""Finds the paths that may hold data, and reads what their names say: a date, or "preliminary"."""

from __future__ import annotations

import datetime
import errno
import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence

from sstclim.core.addresses import STORE_MARKS, StoreFolder, Url, is_store, is_url
from sstclim.core.errors import InputError
from sstclim.core.files import NETCDF_SIGNATURES, is_pipe, refuse_pipe

_MOST_PIPES = 100  # among more named files, a look at each would slow the indexing
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".Z")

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


def _is_plainly_not_data(name: str) -> bool:
    """Tells hidden and temporary files, documents, checksums and scripts by their names."""
    if name.isdigit() or (name[-3:] == ".nc" and name[0] != "."):
        return False
    if name.startswith((".", "#")) or name.endswith("~"):
        return True
    _, dot, extension = name.rpartition(".")
    return bool(dot) and extension.lower() in _OTHER_EXTENSIONS


def _is_table(path: str) -> bool:
    """Says whether it may hold a point series as text."""
    return path[-4:].lower() in _TABLES and not os.path.basename(path).startswith((".", "~$"))


def claims_data(path: str) -> bool:
    """Says whether the name promises NetCDF, so that any other content makes a bad file."""
    name = os.path.basename(path)
    if name.endswith(_COMPRESSED):
        name = name.rpartition(".")[0]
    if name.lower().endswith(_NETCDF):
        return True
    dated = date_in_name(name)
    return dated is not None and dated[1].endswith("*")


def date_in_name(path: str) -> tuple[int, str] | None:
    """Gives the day of the one date in the name, and the name with `*` in that date's place."""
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
    """Says whether `other` is the preliminary twin of `path`."""
    name, other_name = os.path.basename(path), os.path.basename(other)
    return name != other_name and name == other_name.replace("_preliminary", "")


def list_files(inputs: Sequence[str]) -> tuple[list[str], list[str]]:
    """Gives the files that may hold data, and all that were named, by themselves or by a glob.

    Each path comes once, sorted, and spelt as the user spelt it.
    """
    if not inputs:
        raise InputError("No input was given. Name a file, a folder or a quoted glob.")
    named: list[str] = []
    urls = [each if isinstance(each, Url) else Url(each) for each in inputs if is_url(each)]
    if len({url.whole for url in urls}) > len(set(urls)):
        twice = next(url for url in urls if urls.count(url) > 1)
        raise InputError(f"{twice} is given twice, and spelt in two ways. Leave one out.")
    local = (os.path.expanduser(given) for given in inputs if not is_url(given))
    paths = [*(path for given in local for path in _expand(given, named)), *urls]
    named += urls
    if len(named) <= _MOST_PIPES:
        _refuse_pipes(named, are_all=len(paths) <= len(named))
    return _distinct(paths, len(inputs)), _distinct(named, len(inputs))


def _refuse_pipes(named: list[str], are_all: bool) -> None:
    """Only a table that is named as one can be read in one pass. A stray pipe is passed over."""
    pipes = [path for path in named if is_pipe(path) and not _is_table(path)]
    for path in pipes:
        if (
            (are_all and pipes == named)
            or claims_data(path)
            or path.startswith(("/dev/", "/proc/"))
        ):
            refuse_pipe(path)


def _distinct(paths: list[str], inputs: int) -> list[str]:
    # Only several inputs can spell one path in two ways.
    found = dict(zip(map(os.path.abspath, paths) if inputs > 1 else paths, paths))
    for key in [key for key in found if key.endswith(_COMPRESSED)]:
        if key.rpartition(".")[0] in found:  # it has been unpacked
            del found[key]
    return sorted(found.values())


def sort_out_tables(paths: list[str], named: list[str]) -> tuple[list[str], bool, list[str]]:
    """Gives the paths to read, whether they are tables or NetCDF, and notes on those left out.

    A named file may have any ending. But the shell names all of `folder/*`, so the likeliest
    files are read: NetCDF, else CSV, else other text, else what is seldom data, such as a log.
    """
    if stores := list(filter(is_store, paths)):
        return _sort_out_stores(stores, [path for path in paths if not is_store(path)], named)
    if len(named) == 1 and paths in ([], named):
        return named, _is_lone_table(named[0]), []
    others = [path for path in paths if not _is_table(path)]
    series = [path for path in paths if _is_table(path) and not path.lower().endswith(".txt")]
    claimed = next(filter(claims_data, others), None)
    is_text = claimed is not None and claimed in named and _holds_series(claimed)
    if (claimed and not is_text) or any(map(_is_netcdf, others)):
        reason = "a CSV series cannot be joined with NetCDF files."
        return others, False, [f"Left out {path}: {reason}" for path in series]

    visible = [path for path in named if not os.path.basename(path).startswith((".", "~$"))]
    texts = [path for path in paths if _is_table(path)]
    ranks = (texts, sorted(set(visible).intersection(paths)), visible)
    likeliest = (list(filter(_holds_series, rank)) for rank in ranks)
    chosen = series or next(filter(None, likeliest), texts)
    if not chosen:
        return paths, False, []
    way_out = "If it is part of the series, give all its parts the ending .csv."
    left_out = sorted(set(paths).difference(chosen))
    return chosen, True, [f"Left out {path}. {way_out}" for path in left_out]


def _sort_out_stores(
    stores: list[str], files: list[str], named: list[str]
) -> tuple[list[str], bool, list[str]]:
    """A store that merely lies among other data is likely a copy of them, or a result."""
    chosen = [path for path in stores if path in named]
    named_files = [path for path in named if not is_store(path)]
    files, are_tables, notes = sort_out_tables(files, named_files)
    if not (are_tables or any(map(claims_data, files)) or any(map(_is_netcdf, files))):
        chosen = stores
    elif chosen and are_tables:
        notes += [f"Left out {path}: a table cannot be joined with Zarr." for path in files]
        files, are_tables = [], False
    way_out = "If that Zarr store is part of the input, name it."
    notes += [f"Left out {path}. {way_out}" for path in stores if path not in chosen]
    return sorted([*files, *chosen]), are_tables, notes


def _is_lone_table(path: str) -> bool:
    if path.lower().endswith((".yaml", ".yml")):
        raise InputError(f"{path} is a configuration, and no input. Give it with --config.")
    if claims_data(path):
        return _holds_series(path)
    return not _is_netcdf(path) if os.path.isfile(path) else _is_table(path)


def _is_netcdf(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        start = file.read(4)
        offset = 512  # HDF5 may follow a user block of this size, or of twice or four times that
        while start and not start.startswith(NETCDF_SIGNATURES):
            start, offset = os.pread(file.fileno(), 4, offset), 2 * offset
    return bool(start)


def _holds_series(path: str) -> bool:
    if not os.path.isfile(path) or _is_netcdf(path):
        return False
    from sstclim.inputs.csv_header import has_records

    try:
        return has_records(path)
    except InputError:
        return _is_table(path)  # so that its fault is told


def _expand(given: str, named: list[str]) -> Iterator[str]:
    """Gives the files that may hold data, and adds to `named` any that is not from a folder."""
    try:
        mode = os.stat(given).st_mode
    except OSError as error:
        if not any(mark in given for mark in "*?["):
            reason = "does not exist" if error.errno == errno.ENOENT else f"fails: {error.strerror}"
            raise InputError(f"The input {given} {reason}. Check the path.") from None
        yield from _matches(given, named)
        return
    if stat.S_ISDIR(mode):
        yield from _in_folder(given, named)
    else:
        named.append(given)
        if _may_be_meant(os.path.basename(given)):
            yield given


def _matches(pattern: str, named: list[str]) -> Iterator[str]:
    paths = glob.glob(pattern, recursive=True)
    if not paths:
        raise InputError(f"Nothing matches {pattern}. Check the pattern.")
    # One listing of each parent tells which matches are folders, without a stat for each.
    folders = {
        os.path.join(parent, entry.name)
        for parent in {os.path.dirname(path) for path in paths}
        for entry in _entries(parent or os.curdir)
        if entry.is_dir()
    }
    for path in paths:
        parent, name = os.path.split(path)
        if name in ("", os.curdir, os.pardir) or os.path.join(parent, name) in folders:
            yield from _in_folder(path, named)
        else:
            named.append(path)
            if _may_be_meant(name):
                yield path


def _in_folder(folder: str, named: list[str]) -> list[str]:
    paths = list(_walk(folder, {os.path.realpath(folder)}))
    if paths == [folder.rstrip(os.sep)]:  # it is a store
        named += paths
    return paths


def _may_be_meant(name: str) -> bool:
    """A named file may still be a stray one, since the shell names all of `folder/*`."""
    return not _is_plainly_not_data(name) or _is_table(name)


def _walk(folder: str, roots: set[str]) -> Iterator[str]:
    """`roots` holds the real paths of the trees being walked, so that no link leads back in."""
    entries = _entries(folder)
    if any(entry.name in STORE_MARKS for entry in entries):
        yield StoreFolder(folder.rstrip(os.sep))
        return
    for entry in entries:
        if not entry.is_dir():
            if not _is_plainly_not_data(entry.name):
                yield entry.path
        elif entry.name.startswith((".", "__MACOSX")) or entry.name == "lost+found":
            continue
        elif not entry.is_symlink():
            yield from _walk(entry.path, roots)
        else:
            target = os.path.realpath(entry.path)
            shared = [(os.path.commonpath((target, root)), root) for root in roots]
            if not any(common in (target, root) for common, root in shared):
                roots.add(target)
                yield from _walk(entry.path, roots)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError as error:
        raise InputError(
            f"Cannot list {folder}: {error.strerror}. Check its permissions, or leave it out."
        ) from None
