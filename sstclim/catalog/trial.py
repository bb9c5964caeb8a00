"""A trial opening of a file in another process, before the NetCDF library opens it in this one.

The library can crash or spin on a damaged header, even some time after it has reported an error.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
from typing import TYPE_CHECKING

from sstclim.errors import BadFileError, ResourceError
from sstclim.library_lock import LIBRARY_LOCK

if TYPE_CHECKING:
    import subprocess

# A line in, with a path in hexadecimal; a line out, which is empty if all went well.
_PROGRAM = """
import os, signal, sys
sys.path[:] = sys.argv[1:]
import netCDF4
print(flush=True)
for line in sys.stdin:
    signal.alarm(60)
    try:
        with netCDF4.Dataset(os.fsdecode(bytes.fromhex(line))) as dataset:
            for holder in (dataset, *dataset.variables.values()):
                holder.ncattrs()
    except Exception as error:
        print(ascii(str(getattr(error, "strerror", None) or error))[1:-1] or "error", flush=True)
        os._exit(0)
    signal.alarm(0)
    print(flush=True)
"""

_process: subprocess.Popen[str] | None = None


def try_opening(path: str) -> None:
    """BadFileError unless the library can open the file. The process serves until `stop`."""
    global _process
    with LIBRARY_LOCK:
        try:
            if _process is None or _process.poll() is not None:
                stop()
                _process = _start()
            fault = _reply(_process, os.fsencode(os.path.abspath(path)).hex() + "\n")
            if fault:
                raise BadFileError(path, f"cannot be read by the NetCDF library ({fault})")
        except BaseException:
            stop()
            raise


@atexit.register
def stop() -> None:
    global _process
    with LIBRARY_LOCK:
        process, _process = _process, None
    if process is not None:
        with contextlib.suppress(BrokenPipeError), process:
            process.kill()


def _start() -> subprocess.Popen[str]:
    from subprocess import DEVNULL, PIPE, Popen

    command = [sys.executable, "-c", _PROGRAM, *map(str, sys.path)]
    try:
        process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True)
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
