"""Cuts cells into blocks along the edges of an input's chunks, so that few are read twice."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from sstclim.core.grid import Block, Cutout

Interval = tuple[int, int]


class Tiling(NamedTuple):
    """Cuts rows and columns into intervals, each pair of which is a block."""

    rows: list[Interval]
    cols: list[Interval]
    visits: float  # how many blocks meet a chunk, on average

    @property
    def most_cells(self) -> int:
        return _longest(self.rows) * _longest(self.cols)

    def blocks(self) -> list[Block]:
        return [Block(*rows, *cols) for rows in self.rows for cols in self.cols]


class Lattice:
    """Where the edges of chunks cross a selection."""

    def __init__(self, selection: Cutout, chunk_rows: int, chunk_cols: int) -> None:
        self._rows = _Side(((selection.top, selection.bottom),), chunk_rows)
        self._cols = _Side(selection.spans, chunk_cols)

    def cut(self, preferred: int, most: int) -> Tiling:
        """Makes blocks of about `preferred` cells, or up to `most` to keep chunks whole."""
        tall, wide, width = self._rows.longest, self._cols.longest, self._cols.length
        if tall * width <= most and (tall == 1 or tall * width <= 8 * preferred):
            rows, cols = max(tall, min(preferred, most) // width), width
        elif tall * wide <= most:
            rows, cols = tall, max(wide, min(preferred, most) // tall)
        else:
            cols = min(wide, most)
            rows = most // cols
        (down, visits_down), (across, visits_across) = self._rows.cut(rows), self._cols.cut(cols)
        return Tiling(down, across, visits_down * visits_across)

    def shares(self, count: int) -> list[Block]:
        """Divides the cells into at most `count` blocks, which share as few chunks as can be.

        They are bands of rows, unless there are too few rows of chunks.
        """
        blocks = []
        for (top, bottom), takers in self._rows.divide(count):
            for cols, sharers in self._cols.divide(takers):
                blocks += [Block(*rows, *cols) for rows in _even(top, bottom, sharers)]
        return blocks

    def cut_around(self, block: Block, parts: Sequence[Block]) -> list[Block]:
        """Cuts a block so that some parts of it can be read alone, and no chunk of them twice."""
        rows = self._rows.around((block.top, block.bottom), [part[:2] for part in parts])
        cols = self._cols.around((block.left, block.right), [part[2:] for part in parts])
        return [Block(*down, *across) for down in rows for across in cols]

    def chunks_met(self, block: Block) -> int:
        return self._rows.met(block.top, block.bottom) * self._cols.met(block.left, block.right)


class _Side:
    """The chunks along one axis. Those of one place each are not listed: there may be a million."""

    def __init__(self, spans: tuple[Interval, ...], step: int) -> None:
        self.length = sum(end - first for first, end in spans)
        self._chunks = _between_edges(spans, step) if step > 1 else []
        self.longest = _longest(self._chunks) if self._chunks else 1
        ends = [0, *(end for _, end in self._chunks)]
        self._edges: Sequence[int] = ends if self._chunks else range(self.length + 1)

    def cut(self, limit: int) -> tuple[list[Interval], float]:
        """Gives intervals of at most `limit`, and how many of them meet a chunk."""
        if self._chunks:
            return _regroup(self._chunks, limit), _pieces(self._chunks, limit)
        return [(at, min(at + limit, self.length)) for at in range(0, self.length, limit)], 1

    def divide(self, count: int) -> list[tuple[Interval, int]]:
        """Gives intervals of whole chunks, each with the number of `count` takers that it gets."""
        edges = self._edges
        chunks = len(edges) - 1
        if count <= chunks:
            return [((edges[first], edges[end]), 1) for first, end in _even(0, chunks, count)]
        takers = [end - first for first, end in _even(0, count, chunks)]
        return list(zip(zip(edges, edges[1:]), takers))

    def around(self, whole: Interval, parts: Sequence[Interval]) -> list[Interval]:
        """Cuts at the parts' outermost ends, and between those at the nearest edges of chunks."""
        edges, first, last = self._edges, min(parts)[0], max(end for _, end in parts)
        inner = {edges[bisect_right(edges, start) - 1] for start, _ in parts}
        inner.update(edges[bisect_left(edges, end)] for _, end in parts)
        cuts = sorted({*whole, first, last, *(at for at in inner if first < at < last)})
        return list(zip(cuts, cuts[1:]))

    def met(self, start: int, end: int) -> int:
        """Counts the chunks that hold some of these places."""
        return bisect_left(self._edges, end) - bisect_right(self._edges, start) + 1


def _even(start: int, end: int, count: int) -> list[Interval]:
    """Cuts an interval into at most `count` that differ in length by at most 1."""
    count = min(count, end - start)
    edges = [start + (end - start) * piece // count for piece in range(count + 1)]
    return list(zip(edges, edges[1:]))


def _between_edges(spans: tuple[Interval, ...], step: int) -> list[Interval]:
    """Gives the selected places in each chunk, counted along the selection."""
    lengths: dict[int, int] = {}
    for first, end in spans:
        for edge in range(first - first % step, end, step):
            lengths[edge] = lengths.get(edge, 0) + min(edge + step, end) - max(edge, first)
    intervals, start = [], 0
    for length in lengths.values():
        intervals.append((start, start + length))
        start += length
    return intervals


def _longest(intervals: list[Interval]) -> int:
    return max(end - start for start, end in intervals)


def _pieces(intervals: list[Interval], limit: int) -> float:
    return sum(-(-(end - start) // limit) for start, end in intervals) / len(intervals)


def _regroup(intervals: list[Interval], limit: int) -> list[Interval]:
    """Joins neighbours up to `limit`, and splits evenly any that is longer."""
    groups: list[Interval] = []
    for start, end in intervals:
        if groups and end - groups[-1][0] <= limit:
            groups[-1] = (groups[-1][0], end)
            continue
        groups += _even(start, end, -(-(end - start) // limit))
    return groups
