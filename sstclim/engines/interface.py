"""What every engine does: slide a window down rows of the pool."""

from __future__ import annotations

from typing import NamedTuple, Protocol


class Run(NamedTuple):
    """Consecutive rows, and a place for the result of each whole window in them.

    A row is [tile][year][TILE_CELLS] samples, and a day [field][tiles * TILE_CELLS] float64.
    """

    rows: list[memoryview]
    days: list[memoryview]


class Engine(Protocol):
    def allocate(self, size: int) -> memoryview:
        """Memory for rows and days, valid until `close`."""

    def compute(self, tiles: int, runs: list[Run]) -> None: ...

    def close(self) -> None: ...
