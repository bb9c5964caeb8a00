"""The cells and days of an archive that a job uses, and how their values are held in memory."""

from __future__ import annotations

import dataclasses
import gc
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from sstclim.config.settings import CommonSettings
from sstclim.core.addresses import absolute
from sstclim.core.calendars import LEAP_DAY, Date, absence
from sstclim.core.errors import BadFileError, InputError, NoValuesError, counted
from sstclim.core.grid import Block, Cutout, Grid
from sstclim.core.storage import CELSIUS, Coding, Source
from sstclim.inputs.archive import Archive
from sstclim.inputs.census import Glance, empty_days, is_land, span_of_values
from sstclim.inputs.choosing import Blanking, Cells, cells_of_grid
from sstclim.inputs.device_plan import Inflation, Obstacle, inflation_of
from sstclim.inputs.padding import GapReader, Padding
from sstclim.machine.threads import Team

STEP = 0.002  # °C, of rounded samples; 16 bits then reach ±65.534
_EMPTY_IS_ABSENT = "A day without any value counts as absent."

T = TypeVar("T")
BadFiles = tuple[BadFileError, ...]


class Reading(NamedTuple):
    """What a reader needs to fetch the samples of a selection."""

    sources: Mapping[int, Source]
    cutout: Cutout
    coding: Coding


class Expected(NamedTuple):
    """The days that a job should have. Outside `period`, the input may begin or end as it likes."""

    days: frozenset[int]
    period: range


@dataclass(frozen=True)
class Selection:
    archive: Archive
    cells: Cells
    sources: dict[int, Source]  # by the calendar's day number
    expected: Expected
    bad: BadFiles  # the files that proved bad only when their data was read
    padding: Padding
    held: Reading | None = None  # its samples, once they have been read into memory

    @property
    def absent(self) -> tuple[Date, ...]:
        """The days that the job should have had, and that are absent, unreadable or all missing.

        Once the job has read its days, this costs next to nothing.
        """
        archive, (days, period) = self.archive, self.expected
        unread = days.difference(self.sources)
        lacking = empty_days(archive, days - unread).union(unread)
        if not all(day in period for day in lacking):
            inside = span_of_values(archive)
            lacking = {day for day in lacking if day in period or day in inside}
        return tuple(map(archive.calendar.date, sorted(lacking)))

    @property
    def grid(self) -> Grid:
        return self.cells.grid

    @property
    def description(self) -> str:
        """Says which cells of which variable it holds."""
        whole = "one series" if self.grid.cells == 1 else self.grid.description
        cells = self.cells.chosen.description or whole
        return f"{cells} of {self.archive.subject}"

    @property
    def skipped(self) -> BadFiles:
        return (*self.archive.skipped, *self.bad)

    @property
    def bad_paths(self) -> frozenset[str]:
        return frozenset(error.path for error in self.bad)

    def within(self, block: Block) -> Cutout:
        """Where in the input a block of the selected cells lies."""
        return self.cells.cutout.within(block)

    def reading(self, coding: Coding) -> Reading:
        """Says where to read from: the held samples, which must have this coding, or the input."""
        return self.held or Reading(self.sources, self.cells.cutout, coding)

    def reader(self, team: Team, coding: Coding, places: int) -> GapReader:
        """Gives a reader into slots that have room for so many days."""
        sources, cutout, stored = self.reading(coding)
        if self.archive.means:
            self.archive.means.compute(sources)
        glance, blanking = self.glance(coding, places), Blanking(cutout, self.cells.chosen.inside)
        return GapReader(team, sources, stored, places, glance, self.padding, blanking)

    def inflation(self, coding: Coding, threads: int) -> Inflation | Obstacle:
        """Gives the reading that devices could take over, or what prevents it."""
        if self.padding.longest:
            return Obstacle("--max-pad fills gaps there")
        if self.cells.chosen.inside:
            return Obstacle("--mask is applied there")
        sources, cutout, _ = self.reading(coding)
        return inflation_of(sources.values(), cutout, threads)

    def glance(self, coding: Coding, places: int) -> Glance:
        return Glance(self.archive.census, self.sources, coding, places)

    def of_rows(self, rows: range) -> Selection:
        return dataclasses.replace(self, cells=self.cells.rows(rows))

    def of_block(self, block: Block) -> Selection:
        return dataclasses.replace(self, cells=self.cells.within(block))

    def detached(self) -> Selection:
        """Returns a copy on `Archive.detached`."""
        archive, folder = self.archive.detached(), os.getcwd()
        bad = tuple(BadFileError(absolute(each.path, folder), each.cause) for each in self.bad)
        sources = archive.locate(self.sources)
        return dataclasses.replace(self, archive=archive, sources=sources, bad=bad)

    def warnings(self) -> list[str]:
        """What the user should hear of the input before it is read."""
        skips = [f"Skipped {each.path}, which {each.cause}." for each in self.skipped]
        return [*self.archive.notes, *self._doubts_of_grid(), *self.cells.chosen.warnings, *skips]

    def _doubts_of_grid(self) -> list[str]:
        """A series needs no place, nor does an array that has no coordinates."""
        grid, (_, lat, lon) = self.archive.grid, self.archive.namings
        has_coordinates = grid.cells > 1 and len(grid.lat) and (lat.dimension or lon.dimension)
        if not (has_coordinates and (lacking := grid.lacking_coordinates())):
            return []
        return [
            f"The input lacks {lacking}, so the result does too. If it was copied only in part, "
            "copy it again."
        ]

    def absence_warnings(self, consequence: str) -> list[str]:
        """What the user should hear once it has been read. `consequence` is that of a gap."""
        absent = self.absent
        if not absent:
            return []
        if self.padding.longest:
            longest = counted(self.padding.longest, "day")
            consequence = f"Gaps of up to {longest} are filled first. {consequence}"
        return [f"{absence(absent)}. {_EMPTY_IS_ABSENT} {consequence}"]


class HasSelection:
    """Gives a baseline's job and a sweep's record short names for parts of their selection."""

    selection: Selection

    @property
    def archive(self) -> Archive:
        return self.selection.archive

    @property
    def grid(self) -> Grid:
        return self.selection.grid

    @property
    def sources(self) -> dict[int, Source]:
        return self.selection.sources


def choose_cells(archive: Archive, settings: CommonSettings) -> Cells:
    grid = archive.grid
    if archive.chosen:
        cells = Cells(grid.cutout, grid, archive.chosen)
    else:
        cells = cells_of_grid(grid, settings)
    if "point" in cells.chosen.recipe and is_land(archive, cells.cutout):
        raise NoValuesError(
            f"The input has no value in {cells.chosen.description}, which is the nearest to the "
            "point; it may be land. Choose a --point further out to sea."
        )
    return cells


def excused_days(archive: Archive) -> set[int]:
    """Gives the leap days of an archive that is dated by name. The contest layout has none."""
    if not archive.dated_by_name:
        return set()
    calendar, first, last = archive.calendar, archive.days[0], archive.days[-1]
    years = range(calendar.date(first).year, calendar.date(last).year + 1)
    days = (calendar.day(year, 3, 1) - 1 for year in years)
    return {day for day in days if calendar.date(day)[1:] == LEAP_DAY}


def select(
    archive: Archive,
    settings: CommonSettings,
    cells: Cells,
    needed: Collection[int],
    expected: Expected,
    bad: BadFiles,
    may_be_empty: bool = False,
) -> Selection:
    """Locates the `needed` days, which include any that padding reads."""
    bad_paths = {error.path for error in bad}
    located = archive.locate(sorted(needed))
    sources = {day: each for day, each in located.items() if each.file.path not in bad_paths}
    if not sources and not may_be_empty:
        first = min(bad_paths or [error.path for error in archive.skipped], default="the input")
        raise InputError(
            f"No file that these days need can be read, {first} among them. "
            "Download the data again."
        )
    padding = Padding(settings.max_pad, archive.span)
    selection = Selection(archive, cells, sources, expected, bad, padding)
    refuse_gaps_if_strict(selection, settings)
    return selection


def refuse_gaps_if_strict(selection: Selection, settings: CommonSettings) -> None:
    if settings.strict and (absent := selection.absent):
        raise InputError(
            f"{absence(absent)}. {_EMPTY_IS_ABSENT} Fill the gap, or leave out --strict."
        )


def skipping_bad_files(settings: CommonSettings, attempt: Callable[[BadFiles], T]) -> T:
    """A file that proves bad only when its data is read is skipped by starting again without it."""
    bad: BadFiles = ()
    while True:
        try:
            return attempt(bad)
        except BadFileError as error:
            is_known = any(error.path == each.path for each in bad)
            if settings.strict:
                raise InputError(
                    f"{error.path} {error.cause}. Download it again, or leave out --strict and "
                    "pass --skip-bad-files."
                ) from None
            if not settings.skip_bad_files or is_known:
                raise
            bad += (BadFileError(error.path, error.cause),)  # its traceback holds the buffers
            bad = tuple(sorted(bad, key=lambda each: each.path))  # threads meet them in any order
        gc.collect()  # or they would count against the next attempt


def choose_coding(precision: str, units: str, sources: Iterable[Source]) -> Coding:
    if precision == "exact":
        return Coding(exact=True)
    shared = _shared_packing(sources)
    if shared:
        return shared
    return Coding(exact=False, scale=STEP) if units == CELSIUS else Coding(exact=True)


def for_padding(coding: Coding, units: str) -> Coding:
    """Gives a coding that also holds filled values, which lie between the files' own numbers."""
    if coding.shift is None:
        return coding
    steps = coding.scale / STEP, coding.offset / STEP
    loses_nothing = units == CELSIUS and all(abs(each - round(each)) < 1e-6 for each in steps)
    return Coding(exact=False, scale=STEP) if loses_nothing else Coding(exact=True)


def _shared_packing(sources: Iterable[Source]) -> Coding | None:
    # By identity first: thousands of days share a few layouts, which are slow to hash.
    kinds = {(id(file.layout), len(steps)): file.layout.decoding for file, steps in sources}
    decodings = set(kinds.values())
    if any(steps > 1 for _, steps in kinds) or {d.dtype[1:] for d in decodings} - {"i2", "u2"}:
        return None
    packings = {(each.dtype[1:], each.scale, each.offset) for each in decodings}
    if len(packings) != 1:
        return None
    kind, scale, offset = packings.pop()
    largest = 32767 if kind == "i2" else 65535
    # The smallest code means missing. Where files mean that by their largest, all move up by one.
    free = all(largest in each.missing or largest > each.valid_max for each in decodings)
    # Where they spare neither end, an unsigned 0 is far likelier to occur than 65535.
    free |= kind == "u2" and not all(0 in each.missing for each in decodings)
    shift = 32767 - largest + free
    # Codes must grow with the values, so under a negative scale they are negated too.
    return Coding(False, abs(scale), offset - shift * scale, shift) if scale else None
