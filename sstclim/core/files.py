"""Reading and writing at a low level: bytes, arrays, text, NetCDF, and scratch files.

Every command imports this as it starts, so each library is imported only where it is used.
"""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

from sstclim.core.errors import InputError, cannot_write

if TYPE_CHECKING:
    import netCDF4
    from numpy.typing import NDArray

# Neither netCDF4 nor h5py is thread-safe, and they may share one HDF5: call both under this.
LIBRARY_LOCK = threading.RLock()

UNICODE = ("utf_8", "utf_16", "utf_32")  # the last two with a byte-order mark
UNICODE_OR_WESTERN = (*UNICODE, "utf_16_le", "utf_16_be", "cp1252", "latin_1")

HDF5_SIGNATURE = b"\x89HDF"
NETCDF_SIGNATURES = (HDF5_SIGNATURE, b"CDF\x01", b"CDF\x02", b"CDF\x05")

_MOST_BYTES_A_CALL = 1 << 30  # macOS refuses to read or write 2 GiB, where Linux does a part


@contextlib.contextmanager
def writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error) from None


def write_at(descriptor: int, data: bytes | memoryview, offset: int) -> None:
    rest = memoryview(data)
    while rest:
        written = os.pwrite(descriptor, rest[:_MOST_BYTES_A_CALL], offset)
        rest, offset = rest[written:], offset + written


def read_at(descriptor: int, buffer: memoryview, offset: int) -> None:
    """Fills a buffer of bytes."""
    while buffer:
        count = os.preadv(descriptor, [buffer[:_MOST_BYTES_A_CALL]], offset)
        if not count:
            raise OSError(errno.EIO, "it ends too soon")
        buffer, offset = buffer[count:], offset + count


def open_netcdf(path: str, mode: Literal["r", "w"] = "r") -> netCDF4.Dataset:
    """Opens a file with the NetCDF library, whatever bytes its path is made of."""
    import netCDF4

    # The library takes some relative paths for URLs. Latin-1 passes every byte through unchanged.
    path_bytes = os.fsencode(os.path.abspath(path))
    try:
        return netCDF4.Dataset(path_bytes.decode("latin-1"), mode, encoding="latin-1")
    except UnicodeDecodeError as error:
        if error.object != path_bytes:
            raise
    # The library failed to open it, and then failed to put the path into its message.
    with open(path, "rb"):
        raise OSError("NetCDF cannot open it")


def is_csv(path: str) -> bool:
    return path.lower().endswith(".csv")


def is_pipe(path: str) -> bool:
    """Says whether it is a pipe, a socket or a device, in which a reader cannot go back."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def refuse_pipe(path: str) -> None:
    if is_pipe(path):
        raise InputError(
            f"{path} is a pipe or a device, and sstclim needs a file that it can read in any "
            "order. Save the data to a file, and name that."
        )


def remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def absent_folders(folder: str) -> list[str]:
    """Lists an absolute path and its parents, from the deepest, as far as they do not exist."""
    return [] if os.path.lexists(folder) else [folder, *absent_folders(os.path.dirname(folder))]


def remove_if_empty(folders: list[str]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def digest(*parts: object) -> str:
    """Gives a short hash of the parts' `repr`. Stored fingerprints depend on it."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def decode_text(content: bytes, encodings: Sequence[str]) -> str:
    """Decodes with the likeliest of `encodings`. A byte that none can read becomes U+FFFD."""
    if content.isascii() and b"\0" not in content:  # this spares most runs an import of 22 ms
        return content.decode()
    from charset_normalizer import from_bytes

    # A table of numbers is no prose, so it must not be rejected for looking like none.
    match = from_bytes(
        content, cp_isolation=list(encodings), threshold=1.0, preemptive_behaviour=False
    ).best()
    return str(match) if match else content.decode("utf-8-sig", errors="replace")


class Scratch(contextlib.ExitStack):  # type: ignore[type-arg, unused-ignore]
    """Files without a name, for what memory cannot hold. They vanish however the process ends."""

    def __init__(self, folder: str | None = None) -> None:
        import tempfile

        super().__init__()
        self._folder = folder or tempfile.gettempdir()
        self.name = f"a temporary file in {self._folder}"

    def descriptor(self) -> int:
        import tempfile

        with writing(self.name):
            file = tempfile.TemporaryFile(dir=self._folder, prefix=".sstclim-")  # noqa: SIM115
        self.callback(file.close)
        return file.fileno()


def write_array(descriptor: int, array: NDArray[Any], offset: int) -> None:
    write_at(descriptor, array.ravel().view("u1").data, offset)


def read_array(descriptor: int, array: NDArray[Any], offset: int) -> None:
    """Fills a contiguous array."""
    read_at(descriptor, array.reshape(-1).view("u1").data, offset)
