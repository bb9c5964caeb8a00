"""File objects for HDF5 to write into."""

from __future__ import annotations

import io
import os
from typing import Any

from sstclim.write.draft import write_at


class SparseFile(io.RawIOBase):
    """A file in memory that stores only what was written."""

    def __init__(self) -> None:
        self._writes: list[tuple[int, bytes]] = []
        self._at = self.size = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._at, os.SEEK_END: self.size}[whence]
        return self._at

    def truncate(self, size: int | None = None) -> int:
        self.size = self._at if size is None else size
        return self.size

    def write(self, data: Any) -> int:
        self._writes.append((self._at, bytes(data)))
        self._at += len(data)
        self.size = max(self.size, self._at)
        return len(data)

    def readinto(self, buffer: Any) -> int:
        memoryview(buffer).cast("B")[:] = self._between(self._at, self._at + len(buffer))
        self._at += len(buffer)
        return len(buffer)

    def _beneath(self, start: int, end: int) -> bytes:
        return bytes(end - start)

    def _between(self, start: int, end: int) -> bytes:
        content = bytearray(self._beneath(start, end))
        for at, data in self._writes:
            first, last = max(at, start), min(at + len(data), end)
            if first < last:
                content[first - start : last - start] = data[first - at : last - at]
        return bytes(content)

    def pieces(self) -> list[tuple[int, bytes]]:
        ranges: list[list[int]] = []
        for at, data in sorted(self._writes):
            if ranges and at <= ranges[-1][1]:
                ranges[-1][1] = max(ranges[-1][1], at + len(data))
            else:
                ranges.append([at, at + len(data)])
        return [(start, self._between(start, min(end, self.size))) for start, end in ranges]


class GuardedFile(SparseFile):
    """A file on disk. HDF5 cannot close a file once a write has failed, and may crash at exit, so
    it is told of no failure: what follows one stays in memory until `check` raises it."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._failure: OSError | None = None

    def write(self, data: Any) -> int:
        if not self._failure:
            try:
                write_at(self._descriptor, bytes(data), self._at)
            except OSError as error:
                self._failure = error
        written = super().write(data)
        if not self._failure:
            self._writes.clear()
        return written

    def _beneath(self, start: int, end: int) -> bytes:
        return os.pread(self._descriptor, end - start, start).ljust(end - start, b"\0")

    def check(self) -> None:
        if self._failure:
            raise self._failure
