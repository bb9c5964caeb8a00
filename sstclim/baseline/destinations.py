"""Where the finished days of a baseline go."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sstclim.core.grid import Block, Grid
from sstclim.machine.threads import Patch, Team


class Day(NamedTuple):
    day: int
    fields: list[memoryview]  # each holds a block's cells, row by row; any trend comes last


class Joined(NamedTuple):
    """What a shard made of hidden files, by smoothing their terms or copying their maps."""

    days: int = 0
    bytes_read: int = 0
    bytes_written: int = 0


class Destination:
    """Files or arrays. The methods are called in the order in which they stand."""

    types: str  # a letter for each field but a trend: d (float64), f (float32) or i (int32)
    result_types = ""  # those of the output, if it is not made of these fields as they are
    resident_bytes = 0  # the memory that it will take, beyond its libraries
    kept_days = 0  # how many days `expect` found finished
    owed_days: Sequence[int] = ()  # the days that it found unfinished
    kept_share = 0.0  # of all cells on all days, so parts of days count too
    is_in_place = True  # false if, after `finish`, the days may wait for other shards
    ends_job = False  # true if `finish` found that every shard's work is in the output
    joined = Joined()

    def look(self) -> None:
        """Replaces `claim` when the job is only planned. It locks nothing and writes nothing."""

    def claim(self) -> None:
        """Makes sure that the output may be written, and keeps other runs away until `close`."""

    def recut(self, blocks: list[Block]) -> list[Block]:
        """Cuts up any block that --resume finds partly finished, so that only the rest is done."""
        return blocks

    def foresee(self, blocks: list[Block]) -> list[tuple[int, ...]] | None:
        """Says what `expect` would return under --resume, and changes nothing. None means all."""
        return None

    def expect(self, blocks: list[Block], team: Team) -> list[tuple[int, ...]]:
        """Returns, for each block, the days that are still to be written."""
        raise NotImplementedError

    def warm_up(self) -> None:
        """Imports what `write` needs. It runs on that thread, while the first rows are read."""

    def prepare_a_little(self) -> bool:
        """Does some work that `write` is then spared, on its thread. Says whether more is left."""
        return False

    def write(self, block: Block, days: list[Day]) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Is called once all that was expected is written, and the buffers are freed."""

    def has_values(self) -> bool:
        """Whether the finished job's output has a value. It is asked only after `ends_job`."""
        return True

    def close(self, error: BaseException | None) -> None:
        """Is called last, whatever happened, when no thread is writing."""


@contextlib.contextmanager
def claimed(destination: Destination) -> Iterator[None]:
    try:
        destination.claim()
        yield
    except BaseException as error:
        destination.close(error)
        raise
    destination.close(None)


def patch(grid: Grid, block: Block, data: memoryview, dtype: str, start: int) -> Patch:
    """Says how a block's cells go into a map that begins at byte `start`."""
    size = struct.calcsize(dtype)
    offset = start + (block.top * grid.cols + block.left) * size
    return data, offset, block.cols * size, block.rows, grid.cols * size
