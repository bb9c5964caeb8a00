"""Tries to open each file in another process, before the NetCDF library opens it in this one.

The library can crash or spin on a damaged header, even some time after it has reported an error.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import sys
from typing import TYPE_CHECKING

from sstclim.core.errors import BadFileError, ResourceError
from sstclim.core.files import LIBRARY_LOCK
from sstclim.machine.ulimits import out_of_threads

if TYPE_CHECKING:
    import subprocess

# It reads lines with a path in hexadecimal, and answers each with a fault or an empty line.
_TRIAL_PROGRAM = """
import os, signal, sys
sys.path[:] = sys.argv[1:]
import netCDF4
print(flush=True)
for line in sys.stdin:
    signal.alarm(60)
    path = bytes.fromhex(line)
    try:
        with netCDF4.Dataset(path.decode("latin-1"), encoding="latin-1") as dataset:
            for holder in (dataset, *dataset.variables.values()):
                holder.ncattrs()
    except Exception as error:
        reason = str(getattr(error, "strerror", None) or error)
        if isinstance(error, UnicodeDecodeError) and error.object == path:
            reason = ""  # netCDF4 could not put this path into its message
        print(ascii(reason)[1:-1] or "it gives no reason", flush=True)
        os._exit(0)
    signal.alarm(0)
    print(flush=True)
"""

_process: subprocess.Popen[str] | None = None


def try_opening(path: str) -> None:
    """Raises BadFileError unless the library can open the file. One process serves for many."""
    try:
        status = os.stat(path)
    except OSError:
        return _try_opening(path)
    _try_once(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.lru_cache(1 << 16)  # or each layer's run would start a process
def _try_once(path: str, *version: int) -> None:
    _try_opening(path)


def _try_opening(path: str) -> None:
    global _process
    with LIBRARY_LOCK:
        try:
            if _process is None or _process.poll() is not None:
                stop_trials()
                _process = _start()
            fault = _reply(_process, os.fsencode(os.path.abspath(path)).hex() + "\n")
            if fault:
                raise BadFileError(path, f"cannot be read by the NetCDF library ({fault})")
        except BaseException:
            stop_trials()
            raise


@atexit.register
def stop_trials() -> None:
    global _process
    with LIBRARY_LOCK:
        process, _process = _process, None
    if process is not None:
        with contextlib.suppress(BrokenPipeError), process:
            process.kill()


def _start() -> subprocess.Popen[str]:
    from subprocess import DEVNULL, PIPE, Popen

    command = [sys.executable, "-c", _TRIAL_PROGRAM, *map(str, sys.path)]
    try:
        process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True)
    except BlockingIOError:
        raise out_of_threads("a process for the NetCDF library") from None
    except OSError as error:
        raise ResourceError(
            f"Cannot start {sys.executable}: {error.strerror}. Check the limit on processes."
        ) from None
    if _reply(process, ""):
        with process:
            process.kill()
        raise ResourceError("Cannot load netCDF4. Run `pip install --force-reinstall netCDF4`.")
    return process


def _reply(process: subprocess.Popen[str], request: str) -> str:
    assert process.stdin is not None
    assert process.stdout is not None
    with contextlib.suppress(BrokenPipeError):
        process.stdin.write(request)
        process.stdin.flush()
    return (process.stdout.readline() or "it crashes or hangs").strip()
