"""The values that pass between the stages: where the numbers are, and what they mean."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

CELSIUS = "degree_C"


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
    index: bytes


class DataFile(NamedTuple):
    path: str
    size: int
    mtime_ns: int
    layout: Layout
    storage: Contiguous | Chunked | None  # None: only the NetCDF library can read it
    descriptor: int = -1  # left open since its header was read, or -1


class Source(NamedTuple):
    """Where one day is. Several time steps are averaged."""

    file: DataFile
    steps: tuple[int, ...]
