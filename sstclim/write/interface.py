"""Where finished days go."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from sstclim.model import Block
from sstclim.team import Team


class Day(NamedTuple):
    day: int
    fields: list[memoryview]  # each holds a block's cells, row by row


class Output(Protocol):
    @property
    def types(self) -> str:
        """A letter for each field: d (float64), f (float32) or i (int32)."""

    @property
    def resident_bytes(self) -> int:
        """The memory that it will take, beyond its libraries."""

    @property
    def kept_days(self) -> int:
        """How many days `expect` found finished."""

    @property
    def owed_days(self) -> list[int]:
        """The days that it did not."""

    @property
    def is_in_place(self) -> bool:
        """After `finish`: false while the days wait in a part for other shards."""

    def expect(self, blocks: list[Block], team: Team) -> list[tuple[int, ...]]:
        """For each block, the days that are still to be written."""

    def warm_up(self) -> None:
        """Imports what `write` needs. Called on its thread, while the first rows are read."""

    def write(self, block: Block, days: list[Day]) -> None: ...

    def finish(self) -> None:
        """Called once all that was expected is written, and the buffers are freed."""

    def close(self, error: BaseException | None) -> None:
        """Called last, whatever happened, when no thread is writing."""


@contextlib.contextmanager
def closing(output: Output) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        output.close(error)
        raise
    output.close(None)
