"""What can go wrong, sorted by who can put it right. A message names the cause and the way out."""

from __future__ import annotations

import errno
import os
import sys
import warnings
from collections.abc import Callable
from contextvars import ContextVar

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = {name: name for name in ("cftime", "deflate", "h5py", "netCDF4", "numpy", "tqdm")}
_LIBRARIES.update(charset_normalizer="charset-normalizer", yaml="PyYAML")

# The way out of each failure that is the fault of no file.
SHORTAGES: dict[int | None, str] = {
    errno.EMFILE: "Raise the limit with `ulimit -n`.",
    errno.ENFILE: "Run again when other programs have closed some.",
    errno.ENOMEM: "Lower --memory or --threads.",
}

# Rewords each warning. The Python functions set it, since their callers have no flags.
WORDING: ContextVar[Callable[[str], str]] = ContextVar("wording", default=str)
# Takes each warning instead of Python's `warnings`, while one of several layers is computed.
LISTENER: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


class SstclimError(Exception):
    """Base of every error that sstclim raises on purpose."""

    exit_status = 3


class InputError(SstclimError, ValueError):
    """Bad settings or bad data."""

    exit_status = 2


class BadFileError(InputError):
    """One data file is truncated, empty or unreadable; the run could go on without it."""

    def __init__(self, path: str, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause
        self.is_only_file = False  # of the input

    def __str__(self) -> str:
        other_way = "" if self.is_only_file else ", or pass --skip-bad-files"
        return f"{self.path} {self.cause}. Download it again{other_way}."


class NoValuesError(InputError):
    """There is nothing to compute from, as below the sea floor. Other layers may have values."""


class ResourceError(SstclimError, RuntimeError):
    """The machine failed the run: disk, device or memory."""

    exit_status = 3


class MemoryBudgetError(ResourceError):
    """A step would not fit in the memory that the job may take."""


class SstclimWarning(UserWarning):
    """The result stands, but the user should know how it came about."""


def warn(message: str) -> None:
    """Issues a Python warning, as if from the line that called into the package."""
    if listener := LISTENER.get():
        return listener(message)
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(WORDING.get()(message), SstclimWarning, stacklevel=level)


def cannot_read(path: str, error: Exception, cause: str = "cannot be read") -> BadFileError:
    """Gives the error for an input that cannot be read.

    Where the file is not to blame it raises ResourceError, so --skip-bad-files drops no good file.
    """
    reason = getattr(error, "strerror", None) or error
    if isinstance(error, OSError) and error.errno in SHORTAGES:
        raise ResourceError(f"Cannot read {path}: {reason}. {SHORTAGES[error.errno]}") from None
    return BadFileError(path, f"{cause} ({reason})")


def cannot_write(path: str, error: OSError) -> ResourceError:
    """Gives the error for an output that the operating system refused."""
    reason = os.strerror(error.errno) if error.errno else str(error)
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    way_out = "Free some space, or choose another place." if full else "Choose another place."
    way_out = SHORTAGES.get(error.errno, way_out)
    return ResourceError(f"Cannot write {path}: {reason}. {way_out}")


def broken_library(error: BaseException) -> ResourceError | None:
    """Explains an error, of any type, if a library raised it while being imported."""
    modules, trace = [], error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_name == "<module>":
            modules.append(trace.tb_frame.f_globals.get("__name__", ""))
        trace = trace.tb_next
    if isinstance(error, ImportError):
        modules.append(error.name or "")
    for module in reversed(modules):
        if package := _LIBRARIES.get(module.partition(".")[0]):
            cause = str(error).strip().rpartition("\n")[2]
            return ResourceError(
                f"Cannot load {package} ({cause}). Run `pip install --force-reinstall {package}`."
            )
    return None


def show_bytes(count: float) -> str:
    """Writes a size for a message, in decimal units: `8.3 MB`."""
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count:.0f} bytes"


def show_share(part: float, whole: float) -> str:
    """Writes a percentage, with a decimal below 10 and above 99."""
    percent = 100 * part / whole
    return f"{percent:.0f}%" if 10 <= percent <= 99 or part == whole else f"{percent:.1f}%"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
