"""The values that pass between the stages: where the numbers are, and what they mean."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

CELSIUS = "degree_C"
TILE_CELLS = 128  # a pool row is [tile][year][TILE_CELLS] samples, as in hip/tail.h


@dataclass(frozen=True)
class Grid:
    """`rows` × `cols` cells in the input's order; cell `i` is row `i // cols`, column `i % cols`.

    On a regular grid `lat` has a value per row and `lon` one per column. On a curvilinear grid
    both have a value per cell.
    """

    rows: int
    cols: int
    lat: Sequence[float]
    lon: Sequence[float]
    curvilinear: bool = False

    @property
    def cells(self) -> int:
        return self.rows * self.cols


@dataclass(frozen=True)
class Decoding:
    """From stored numbers to values: `raw * scale + offset`, in float64.

    Kelvin's 273.15 is already in `offset`. `missing` and the valid range are in stored units.
    NaN is always missing.
    """

    dtype: str  # as NumPy spells it, with the byte order: "<f8", ">i2", "|u1"
    scale: float = 1.0
    offset: float = 0.0
    missing: tuple[float, ...] = ()
    valid_min: float = -math.inf
    valid_max: float = math.inf


@dataclass(frozen=True)
class Layout:
    """How a variable lies in a file. Files of one archive mostly share one."""

    variable: str
    shape: tuple[int, ...]
    axes: str  # a letter per dimension: t(ime), y, x, or z for one that is held at `level`
    decoding: Decoding
    level: int = 0


class Contiguous(NamedTuple):
    """Each time step is one run of bytes, row by row, so `pread` can fetch any range of cells."""

    offset: int  # of the first cell of step 0, from the start of the file
    step_bytes: int  # from one time step to the next


DEFLATE, SHUFFLE, FLETCHER32 = 1, 2, 3  # HDF5's numbers for the filters that are undone natively


class Chunked(NamedTuple):
    """HDF5 chunks. An edge chunk is stored whole, although part of it lies outside the variable."""

    shape: tuple[int, ...]
    filters: tuple[int, ...]  # in the order in which the writer applied them
    fill: bytes  # one value as stored: what a chunk that was never written holds
    # Three native uint64 a chunk, in row-major order of the chunks: its offset from the start of
    # the file, its stored size (0 if never written), and a mask with bit i set if it skipped
    # filter i. Every chunk lies inside the file.
    index: bytes  # type: ignore[assignment]  # hides tuple.index


class InMemory(NamedTuple):
    """A C-contiguous NumPy array of the layout's shape and type."""

    array: Any


class DataFile(NamedTuple):
    path: str
    size: int
    mtime_ns: int
    layout: Layout
    storage: Contiguous | Chunked | InMemory | None  # None: only the NetCDF library can read it
    descriptor: int = -1  # left open since its header was read, or -1


class Source(NamedTuple):
    """Where one day is. Several time steps are averaged."""

    file: DataFile
    steps: tuple[int, ...]


class Block(NamedTuple):
    """A rectangle of cells, which are held row by row. `bottom` and `right` are exclusive."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def rows(self) -> int:
        return self.bottom - self.top

    @property
    def cols(self) -> int:
        return self.right - self.left

    @property
    def cells(self) -> int:
        return self.rows * self.cols

    @property
    def tiles(self) -> int:
        return -(-self.cells // TILE_CELLS)


class Selection(NamedTuple):
    """The input's rows `top` to `bottom`, and ascending spans of its columns, set side by side."""

    top: int
    bottom: int
    spans: tuple[tuple[int, int], ...]

    def within(self, block: Block) -> Selection:
        """Where in the input a block of the selected cells lies."""
        spans, start = [], 0
        for left, right in self.spans:
            first, end = max(block.left - start, 0), min(block.right - start, right - left)
            if first < end:
                spans.append((left + first, left + end))
            start += right - left
        return Selection(self.top + block.top, self.top + block.bottom, tuple(spans))


class Chunking(NamedTuple):
    """The piece of an input that costs as much to read in part as in whole."""

    steps: int = 1  # days
    rows: int = 1
    cols: int = 1
    scratch_bytes: int = 0  # that a thread needs to read one


class Tuning(NamedTuple):
    """Sizes that change the speed of a run, and never its result."""

    # More only costs page faults, once each thread has reads that are long enough to be cheap.
    pool_bytes_a_thread: int = 32 << 20
    batch_days: int = 33
    read_bytes: int = 256 << 10  # stays in the second-level cache
    streams: int = 2  # on each device


@dataclass(frozen=True)
class Coding:
    """What the pool holds: float64 values, or 16-bit codes for `code * scale + offset`."""

    exact: bool
    scale: float = 1.0
    offset: float = 0.0
    shift: int | None = None  # if the files' own numbers pass through: code = ±(number + shift)

    @property
    def sample_bytes(self) -> int:
        return 8 if self.exact else 2

    @property
    def dtype(self) -> str:
        return "f8" if self.exact else "i2"

    @property
    def missing(self) -> float:
        """The sample that stands for no value. It is below all others."""
        return -math.inf if self.exact else -32768


class Span(NamedTuple):
    """A stretch of work on one thread or stream, in the seconds of `time.monotonic`."""

    lane: str
    stage: str
    start: float
    end: float
    bytes: int = 0


@dataclass(frozen=True)
class Statistic:
    """What an engine computes. A day's *fields* are the mean, each percentile, then any count."""

    years: int
    window: int
    percentiles: tuple[float, ...]
    method: str
    min_samples: int = 1
    count: bool = False

    @property
    def fields(self) -> int:
        return 1 + len(self.percentiles) + self.count
