"""Settles the days that several files hold, as neighbouring downloads often do."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sstclim.core.calendars import Calendar
from sstclim.core.errors import InputError, counted
from sstclim.core.grid import TILE_CELLS, Grid, padded
from sstclim.core.storage import Coding, DataFile, Layout, Source
from sstclim.inputs.chunks import survey
from sstclim.inputs.lattice import Lattice
from sstclim.inputs.listing import supersedes
from sstclim.inputs.reader import Reader
from sstclim.machine.threads import Team, allocate

_VALUES_AT_ONCE = 1 << 20  # of each file
_MOST_THREADS = 4  # each holds a chunk, and no budget has been drawn up yet
_MOST_ROUNDING = 0.01  # that may part two values which count as the same
_FLOAT32_SPACING = 2.0**-23
_FLOAT64_SLACK = 1e-9


class Rivals(NamedTuple):
    """What is needed to compare the files of an archive."""

    instants: Mapping[str, Sequence[int]]  # by path, of the files that have times
    calendar: Calendar
    grid: Grid

    def settle(
        self, sources: dict[int, Source], rivals: list[tuple[int, Source]], threads: int
    ) -> str:
        """Refuses a rival that differs from its day's source. Gives a note on those that agree.

        A rival becomes the source if there is none, or if it has further steps of that day.
        """
        files: dict[str, DataFile] = {}
        shared: dict[tuple[str, str], list[tuple[int, tuple[int, int]]]] = {}
        settled = dict(sources)
        for day, rival in rivals:
            held = settled.setdefault(day, rival)
            if held is rival or supersedes(held.file.path, rival.file.path):
                continue
            files.update({held.file.path: held.file, rival.file.path: rival.file})
            pairs = shared.setdefault((held.file.path, rival.file.path), [])
            pairs += [(day, steps) for steps in self._shared_steps(day, held, rival)]
            if len(rival.steps) > len(held.steps):
                settled[day] = rival

        with contextlib.closing(Team(min(threads, _MOST_THREADS))) as team:
            for (one, other), pairs in shared.items():
                days, steps = zip(*pairs)
                at = _first_difference(team, self.grid, (files[one], files[other]), steps)
                if at is not None:
                    raise self._clash(
                        days[at], one, other, "with different values. Leave one of them out."
                    )
        sources.update(settled)
        if not shared:
            return ""
        count = len({day for pairs in shared.values() for day, _ in pairs})
        one, other = next(iter(shared))
        return (
            f"Files such as {one} and {other} share {counted(count, 'day')} with the same values. "
            "Each day counts once."
        )

    def _shared_steps(self, day: int, held: Source, rival: Source) -> list[tuple[int, int]]:
        """Pairs their steps. One of the two must have all the times of the other."""
        ours, theirs = self._steps_by_instant(held), self._steps_by_instant(rival)
        one, other = held.file.path, rival.file.path
        if not (ours and theirs) and len(held.steps) == len(rival.steps):  # it is dated by its name
            return list(zip(held.steps, rival.steps))
        common = sorted(ours.keys() & theirs.keys())
        if len(common) == min(len(held.steps), len(rival.steps)):
            return [(ours[instant], theirs[instant]) for instant in common]
        way_out = (
            "Leave one out or, if they are parts of one day, join them first with `cdo mergetime`."
        )
        if os.path.basename(one) == os.path.basename(other):
            way_out = "Leave one of them out."
        raise self._clash(day, one, other, f"at different times. {way_out}")

    def _steps_by_instant(self, source: Source) -> dict[int, int]:
        instants = self.instants.get(source.file.path)
        return {instants[step]: step for step in source.steps} if instants else {}

    def _clash(self, day: int, one: str, other: str, how: str) -> InputError:
        return InputError(f"{one} and {other} both hold {self.calendar.date(day)}, {how}")


def _first_difference(
    team: Team, grid: Grid, files: tuple[DataFile, DataFile], steps: Sequence[tuple[int, int]]
) -> int | None:
    """Gives the index of a pair of steps whose values differ by more than their files' rounding."""
    chunking, _ = survey([Source(files[0], (0,))])
    whole = grid.cutout
    tiling = Lattice(whole, chunking.rows, chunking.cols).cut(_VALUES_AT_ONCE, _VALUES_AT_ONCE)
    count = min(max(_VALUES_AT_ONCE // padded(tiling.most_cells), 1), len(steps))
    readers = [
        Reader(
            team,
            {at: Source(file, (step,)) for at, step in enumerate(its)},
            Coding(exact=True),
            count,
        )
        for file, its in zip(files, zip(*steps))
    ]
    for first in range(0, len(steps), count):
        batch = list(range(first, min(first + count, len(steps))))
        for block in tiling.blocks():
            # Fresh memory is zero, so the two agree wherever they are not filled.
            slots = [allocate(8 * count * padded(block.cells)) for _ in files]
            for reader, slot in zip(readers, slots):
                reader.read(whole.within(block), [(slot, batch)])
            if bytes(slots[0]) != bytes(slots[1]):
                place = _first_beyond_rounding(slots, count, [file.layout for file in files])
                if place is not None:
                    return first + place
    return None


def _first_beyond_rounding(
    slots: list[memoryview], steps: int, layouts: list[Layout]
) -> int | None:
    import numpy as np

    ours, theirs = (np.frombuffer(slot, "f8").reshape(-1, steps, TILE_CELLS) for slot in slots)
    decodings = [each.decoding for each in layouts]
    tolerance = 0.0
    if len({(each.dtype[1:], each.scale, each.offset) for each in decodings}) > 1:
        largest = float(np.abs(ours[np.isfinite(ours)]).max(initial=0))
        tolerance = min(sum(_rounding(each, largest) for each in layouts), _MOST_ROUNDING)
    with np.errstate(invalid="ignore"):
        differs = (ours != theirs) & ~(np.abs(ours - theirs) <= tolerance)
    places = np.flatnonzero(differs.any(axis=(0, 2)))
    return int(places[0]) if places.size else None


def _rounding(layout: Layout, largest: float) -> float:
    """Says how far storing may have moved a value that is no larger than this."""
    decoding = layout.decoding
    if decoding.dtype[1] != "f":
        return abs(decoding.scale) / 2 + _FLOAT64_SLACK
    if decoding.dtype[2] == "4":
        return (largest + abs(decoding.offset)) * _FLOAT32_SPACING
    return _FLOAT64_SLACK
