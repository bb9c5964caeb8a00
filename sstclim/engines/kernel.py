"""What the compiled engines are given to compute a statistic.

A statistic becomes one or two `Tail` structures (hip/tail.h), each with its comparator networks. A
comparator (i, j) leaves the larger value at i. A device also gets source text made for the tail.
"""

from __future__ import annotations

import functools
import struct
from bisect import bisect_left
from itertools import chain
from typing import NamedTuple

from sstclim.core.grid import TILE_CELLS
from sstclim.core.storage import Coding
from sstclim.engines import Statistic
from sstclim.machine.device_session import with_includes

Network = tuple[tuple[int, int], ...]

NAME = "slide_window"

_LIST_REGISTERS = 200  # of 255 (NVIDIA) or 256 (AMD) a thread; the rest is addresses and sums
_TALLY_BYTES = 16


def top_network(size: int, keep: int) -> Network:
    """Brings the `keep` largest of `size` values to the front, in order.

    It is Batcher's merge exchange, less the comparators that cannot affect those places.
    """
    comparators: list[tuple[int, int]] = []
    top = 1 << max((size - 1).bit_length() - 1, 0)
    bit = top
    while bit:
        reach, distance, side = top, bit, 0
        while distance:
            comparators += [(i, i + distance) for i in range(size - distance) if i & bit == side]
            reach, distance, side = reach // 2, reach - bit, bit
        bit //= 2

    needed = set(range(keep))
    kept = []
    for pair in reversed(comparators):
        if not needed.isdisjoint(pair):
            needed.update(pair)
            kept.append(pair)
    return tuple(reversed(kept))


def valley_network(size: int) -> Network:
    """Sorts values that first fall and then rise.

    It is a bitonic merge, as if infinities stood in front to make up a power of two. They never
    move, so their comparators are left out.
    """
    whole = 1 << (size - 1).bit_length()
    padding = whole - size
    distances = (whole >> level for level in range(1, whole.bit_length()))
    return tuple(
        (i - padding, i + distance - padding)
        for distance in distances
        for i in range(padding, whole)
        if not i & distance
    )


class Tail(NamedTuple):
    """The percentiles on one side of the median, which share a list of `keep` extreme samples."""

    years: int
    window: int
    keep: int
    row_network: Network
    valley_network: Network
    packed: bytes

    @property
    def comparisons(self) -> int:
        """For each cell and day, a row is sorted and then merged into a prefix and a suffix."""
        return 2 * (len(self.row_network) + 2 * len(self.valley_network)) + 5 * self.keep


class _Quantile(NamedTuple):
    """Among n samples it lies `n * slope + intercept` places from the kept end."""

    slope: float
    intercept: float
    field: int

    def place(self, n: int) -> int:
        """Gives the outer of its two order statistics, by the same arithmetic as the engines."""
        return int(max(min(n * self.slope + self.intercept, n - 1), 0))


@functools.lru_cache(maxsize=8)
def tails(statistic: Statistic, coding: Coding) -> tuple[Tail, ...]:
    sides: dict[bool, list[_Quantile]] = {}
    for field, percentile in enumerate(statistic.percentiles, start=1):
        low = percentile < 50
        share = (percentile if low else 100 - percentile) / 100
        # The three methods are symmetric, so they read the same from either end.
        intercept = {"hazen": -0.5, "linear": -share, "median_unbiased": (share - 2) / 3}
        sides.setdefault(low, []).append(_Quantile(share, intercept[statistic.method], field))
    return tuple(
        _tail(statistic, coding, low, quantiles, first=index == 0)
        for index, (low, quantiles) in enumerate(sides.items())
    )


def _tail(
    statistic: Statistic, coding: Coding, low: bool, quantiles: list[_Quantile], first: bool
) -> Tail:
    years, window = statistic.years, statistic.window
    most = years * window
    keep = max(quantile.place(most) for quantile in quantiles) + 2
    row, valley = top_network(years, keep), valley_network(keep)

    class Places:
        """Lists the shallowest quantile's place for each n, which never falls as n grows."""

        def __getitem__(self, n: int) -> int:
            return min(quantile.place(n) for quantile in quantiles)

        def __len__(self) -> int:
            return most + 1

    head = struct.pack(  # in the order of the fields of `Tail` in hip/tail.h
        "=2d13i4x",
        -coding.scale if low else coding.scale,
        coding.offset,
        *(years, window, keep, low),
        min(statistic.min_samples, most + 1),
        bisect_left(Places(), keep - 2),
        statistic.fields,
        0 if first else -1,  # the field of the mean, which only the first tail writes
        statistic.fields - 1 if first and statistic.count else -1,  # and that of the count
        *(len(quantiles), len(row), len(valley)),
        first and statistic.totals,
    )
    wanted = b"".join(struct.pack("=2dq", *quantile) for quantile in quantiles)
    comparators = struct.pack(f"={2 * (len(row) + len(valley))}i", *chain(*row, *valley))
    return Tail(years, window, keep, row, valley, head + wanted + comparators)


# The device kernel


def tile_threads(exact: bool) -> int:
    """Counts the threads that hold one tile's cells. By default they make a block."""
    return TILE_CELLS if exact else TILE_CELLS // 2


def in_registers(tail: Tail, exact: bool) -> bool:
    """Tells whether the two working lists fit in registers. If not, the general kernel runs."""
    return (tail.keep + max(tail.years, tail.keep)) * (2 if exact else 1) <= _LIST_REGISTERS


def workspace_per_tile(tail: Tail, exact: bool) -> int:
    entries = tail.window * tail.keep
    if not in_registers(tail, exact):
        entries += tail.keep + max(tail.years, tail.keep)
    return (tail.window * _TALLY_BYTES + entries * (8 if exact else 4)) * tile_threads(exact)


def source(tail: Tail, exact: bool, block_threads: int = 0, beside_inflater: bool = False) -> str:
    """Gives one self-contained text, so that a cache which is keyed on it sees any change."""
    macros: dict[str, object] = {"EXACT": int(exact), "BLOCK": block_threads or tile_threads(exact)}
    macros["INFLATING"] = int(beside_inflater)
    if in_registers(tail, exact):
        macros["KEEP"], macros["YEARS"], macros["WINDOW"] = tail.keep, tail.years, tail.window
        macros["ROW_NETWORK(X)"] = _calls(tail.row_network)
        macros["VALLEY_NETWORK(X)"] = _calls(tail.valley_network)
    defines = "".join(f"#define SSTCLIM_{name} {value}\n" for name, value in macros.items())
    return defines + with_includes("kernel.hip")


def _calls(network: Network) -> str:
    return " ".join(f"X({larger}, {smaller})" for larger, smaller in network)
