"""A file in the making, under a hidden name.

After the file's last byte comes a journal of the blocks that are safely on the disk, one line each
time: a CRC-32, then `[format, [[top, bottom, left, right, [day, ...]], ...]]`. It is cut off
before the file takes its name. The hidden name holds the fingerprint, so that whoever writes to a
draft writes the same bytes.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sstclim.errors import cannot_write
from sstclim.model import Block
from sstclim.write.identity import Fingerprint, digest

if TYPE_CHECKING:
    from sstclim.write.netcdf import Image

Entry = tuple[Block, list[int]]

_JOURNAL_FORMAT = 1
DRAFT_NAME = re.compile(r"\.(?P<final>.+)\.(?P<job>[0-9a-f]{16})-[0-9a-f]+\.partial", re.S)


def draft_path(path: str, fingerprint: Fingerprint) -> str:
    folder, name = os.path.split(path)
    key = f"{job_key(fingerprint)}-{fingerprint.excluded}"
    return os.path.join(folder, f".{name.lstrip('.')}.{key}.partial")


def job_key(fingerprint: Fingerprint) -> str:
    """What drafts share that differ only in the bad files that they leave out."""
    return digest(fingerprint.settings, fingerprint.inputs)


@contextlib.contextmanager
def writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error) from None


def write_at(descriptor: int, data: bytes, offset: int) -> None:
    rest = memoryview(data)
    while rest:
        written = os.pwrite(descriptor, rest, offset)
        rest, offset = rest[written:], offset + written


def remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


class Draft:
    def __init__(self, path: str, fingerprint: Fingerprint) -> None:
        self.path = path
        self.hidden = draft_path(path, fingerprint)
        self.descriptor = -1
        self.offsets: dict[str, int] = {}
        self.has_journal = False
        self._size = self._end = 0

    def begin(self, image: Image) -> None:
        with writing(self.path):
            if self.descriptor < 0:
                self.descriptor = os.open(self.hidden, os.O_RDWR | os.O_CREAT, 0o666)
            os.ftruncate(self.descriptor, image.size)
            for offset, data in image.pieces:
                write_at(self.descriptor, data, offset)
        self.offsets, self._size, self._end = image.offsets, image.size, image.size

    def take_up(self, image: Image) -> list[Entry]:
        """Opens the draft that an earlier run left, and gives what that run had finished."""
        entries: list[Entry] = []
        with writing(self.path):
            self.descriptor = os.open(self.hidden, os.O_RDWR | os.O_CREAT, 0o666)
            # Another version of a library may have laid the file out otherwise.
            alike = all(os.pread(self.descriptor, len(d), at) == d for at, d in image.pieces)
            length = max(os.fstat(self.descriptor).st_size - image.size, 0) if alike else 0
            end = image.size
            for line in os.pread(self.descriptor, length, image.size).splitlines(keepends=True):
                if line[:9] != b"%08x " % zlib.crc32(line[9:]):
                    break
                version, blocks = json.loads(line[9:])
                if version != _JOURNAL_FORMAT:
                    break
                entries += [(Block(*edges), days) for *edges, days in blocks]
                end += len(line)
            if entries:
                os.ftruncate(self.descriptor, end)
                self.offsets, self._size, self._end = image.offsets, image.size, end
                self.has_journal = True
            else:
                self.begin(image)
        return entries

    def record(self, entries: list[Entry]) -> None:
        """Only for blocks that have been flushed to the disk."""
        blocks = [[*block, days] for block, days in entries]
        text = json.dumps([_JOURNAL_FORMAT, blocks], separators=(",", ":")).encode() + b"\n"
        line = b"%08x " % zlib.crc32(text) + text
        with writing(self.path):
            write_at(self.descriptor, line, self._end)
        self._end += len(line)
        self.has_journal = True

    def publish(self) -> None:
        """Only when all of it has been flushed to the disk."""
        with writing(self.path):
            if self._end != self._size:
                os.ftruncate(self.descriptor, self._size)
            descriptor, self.descriptor = self.descriptor, -1
            try:
                os.close(descriptor)
                os.replace(self.hidden, self.path)
            except OSError:
                remove(self.hidden)
                raise

    def close(self, keep: bool) -> None:
        if self.descriptor >= 0:
            with contextlib.suppress(OSError):
                os.close(self.descriptor)
            self.descriptor = -1
            if not (keep and self.has_journal):
                remove(self.hidden)
