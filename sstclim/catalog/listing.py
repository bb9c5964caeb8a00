"""From files, folders and globs to the paths that may hold data. No data file is touched."""

from __future__ import annotations

import errno
import glob
import os
import stat
from collections.abc import Iterator, Sequence

from sstclim.catalog.names import COMPRESSED, is_plainly_not_data, is_table
from sstclim.errors import InputError


def list_files(inputs: Sequence[str]) -> list[str]:
    """Each path once, sorted, and spelt as the user spelt it."""
    if not inputs:
        raise InputError("No input was given. Name a file, a folder or a quoted glob.")
    paths = [path for given in inputs for path in _expand(os.path.expanduser(given))]
    # Only several inputs can spell one path in two ways.
    found = dict(zip(map(os.path.abspath, paths) if len(inputs) > 1 else paths, paths))
    for key in [key for key in found if key.endswith(COMPRESSED)]:
        if key.rpartition(".")[0] in found:  # it has been unpacked
            del found[key]
    return sorted(found.values())


def _expand(given: str) -> Iterator[str]:
    try:
        mode = os.stat(given).st_mode
    except OSError as error:
        if not any(mark in given for mark in "*?["):
            reason = "does not exist" if error.errno == errno.ENOENT else f"fails: {error.strerror}"
            raise InputError(f"The input {given} {reason}. Check the path.") from None
        yield from _matches(given)
        return
    if stat.S_ISDIR(mode):
        yield from _walk(given, {os.path.realpath(given)})
    elif _may_be_meant(os.path.basename(given)):
        yield given


def _matches(pattern: str) -> Iterator[str]:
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
            yield from _walk(path, {os.path.realpath(path)})
        elif _may_be_meant(name):
            yield path


def _may_be_meant(name: str) -> bool:
    """For a file that was named, which the shell also does for all of `folder/*`."""
    return not is_plainly_not_data(name) or is_table(name)


def _walk(folder: str, roots: set[str]) -> Iterator[str]:
    """`roots` holds the real paths of the trees being walked, so that no link leads back in."""
    for entry in _entries(folder):
        if not entry.is_dir():
            if not is_plainly_not_data(entry.name):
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
