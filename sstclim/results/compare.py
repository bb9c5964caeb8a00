"""Measures how two baselines differ, and gives the verdict and the reports of `validate`."""

from __future__ import annotations

import functools
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from sstclim.core.calendars import MonthDay
from sstclim.core.errors import InputError, counted
from sstclim.core.grid import Block, Grid
from sstclim.core.matching import Match, match
from sstclim.core.outputs import Kind
from sstclim.core.tables import align
from sstclim.machine.resources import Resources
from sstclim.results.blocks import Gatherer, before_reading, cut, fit_reading
from sstclim.results.saved import Floats, ReadingCost
from sstclim.results.saved_baseline import SavedClimatology
from sstclim.results.saved_csv import USUAL_PERCENTILE

# Passes results rounded to 0.01 °C (about 0.002), and fails another percentile type (about 0.01).
DEFAULT_MAX_RMSE = 0.005


class DayAndCell(NamedTuple):
    day: MonthDay
    lat: float
    lon: float

    def __str__(self) -> str:
        return f"on {self.day} at lat {self.lat:g}, lon {self.lon:g}"


@dataclass(frozen=True)
class FieldErrors:
    """Result minus reference for the mean or one percentile, over cells that both sides have."""

    percentile: float | None  # None for the mean
    rmse: dict[MonthDay, float]  # for each day of the reference; NaN if it had nothing to compare
    largest_error: float  # absolute; NaN if there was nothing to compare
    largest_at: DayAndCell | None
    missing_in_result: int  # counted over cells and days, where the other side has a value
    missing_in_reference: int
    first_one_sided: DayAndCell | None

    @property
    def name(self) -> str:
        return "mean" if self.percentile is None else f"P{self.percentile:g}"

    @property
    def measured(self) -> dict[MonthDay, float]:
        return {day: rmse for day, rmse in self.rmse.items() if not math.isnan(rmse)}

    @property
    def mean_rmse(self) -> float:
        return statistics.fmean(self.measured.values() or [math.nan])

    @property
    def max_rmse(self) -> float:
        return max(self.measured.values(), default=math.nan)

    @property
    def worst_day(self) -> MonthDay | None:
        return max(self.measured, key=self.rmse.__getitem__, default=None)


@dataclass(frozen=True)
class Comparison:
    """The reference says what is checked: whatever it has, the result must have too."""

    result_path: str
    reference_path: str
    days: tuple[MonthDay, ...]  # the reference's
    cells: int  # on both grids
    fields: tuple[FieldErrors, ...]  # the mean, then each percentile
    absent_days: tuple[MonthDay, ...]
    absent_percentiles: tuple[float, ...]
    notes: tuple[str, ...]  # what was assumed, and what was left unchecked
    trend: FieldErrors | None = None  # of the slopes a decade, if both have them
    unlike_trends: str = ""  # why the two cannot be the same, whatever their numbers

    def failures(self, max_rmse: float = DEFAULT_MAX_RMSE) -> list[str]:
        """Gives each reason for which the result fails, as a sentence."""
        reasons = [self.unlike_trends] if self.unlike_trends else []
        if self.absent_days:
            reasons.append(f"The result lacks {list_days(self.absent_days)}.")
        reasons += [f"The result lacks P{p:g}." for p in self.absent_percentiles]
        for field in self.fields:
            if field.first_one_sided:
                reasons.append(
                    f"{field.name}: cells are missing on one side only "
                    f"({field.missing_in_result:,} in the result, {field.missing_in_reference:,} "
                    f"in the reference), first {field.first_one_sided}."
                )
            if field.max_rmse > max_rmse:
                reasons.append(
                    f"{field.name}: the RMSE on {field.worst_day} is {field.max_rmse:.6g}, "
                    f"above the limit of {max_rmse:g}."
                )
        if self.trend and self.trend.first_one_sided:
            reasons.append("trend: cells are missing on one side only.")
        if self.trend and self.trend.max_rmse > max_rmse:
            reasons.append(
                f"trend: the RMSE is {self.trend.max_rmse:.6g} a decade, above the limit of "
                f"{max_rmse:g}."
            )
        return reasons

    def passes(self, max_rmse: float = DEFAULT_MAX_RMSE) -> bool:
        return not self.failures(max_rmse)

    def summary(self, max_rmse: float = DEFAULT_MAX_RMSE) -> str:
        """Gives a table of the errors, the notes and the verdict."""
        days = counted(len(self.days) - len(self.absent_days), "day")
        header = ("", "mean RMSE", "max RMSE", "largest error", "one-sided cells")
        rows = [*map(_row, self.fields)]
        if self.trend:
            rows.append(("trend a decade", *_row(self.trend)[1:]))
        lines = [
            f"{self.result_path} against {self.reference_path}: "
            f"{days}, {counted(self.cells, 'cell')}",
            align([header, *rows], indent="  "),
            *(
                f"The largest error of {field.name} is {field.largest_at}."
                for field in self.fields
                if field.largest_error > max_rmse
            ),
            *(f"Note: {note}" for note in self.notes),
        ]
        verdict = [f"FAIL: {reason}" for reason in self.failures(max_rmse)]
        return "\n".join(lines + (verdict or [f"PASS: no day's RMSE is above {max_rmse:g}."]))

    def daily_table(self) -> str:
        """Gives each day's RMSE of each field."""
        header = ("day", *(field.name for field in self.fields))
        rows = [(str(day), *(_show(f.rmse[day]) for f in self.fields)) for day in self.days]
        return align([header, *rows], indent="  ")


def list_days(days: Sequence[MonthDay]) -> str:
    listed = days if len(days) <= 4 else (days[0], days[1], "...", days[-1])
    return f"{counted(len(days), 'day')} ({', '.join(map(str, listed))})"


def _show(error: float) -> str:
    return "-" if math.isnan(error) else f"{error:.6f}"


def _row(field: FieldErrors) -> tuple[str, ...]:
    errors = map(_show, (field.mean_rmse, field.max_rmse, field.largest_error))
    return field.name, *errors, f"{field.missing_in_result + field.missing_in_reference:,}"


def report_name(percentile: float | None) -> str:
    """Gives the contest's name for a field's report: RMSE_clim.txt, RMSE_P90.txt or the like."""
    field = "clim" if percentile is None else f"P{percentile:g}".replace(".", "p")
    return f"RMSE_{field}.txt"


def report_text(field: FieldErrors) -> str:
    """Gives a line for each day of the reference. A day without an RMSE reads `nan`."""
    return "".join(f"{rmse:.4f}\n" for rmse in field.rmse.values())


def _is_report(file: BinaryIO) -> bool:
    """The contest's format has no room for a mark, so the lines must be just as we write them."""
    return re.fullmatch(rb"((\d+\.\d{4}|nan|inf)\n){1,367}", file.read(1 << 20)) is not None


REPORT = Kind("a report of each day's RMSE", _is_report)


def compare(
    result: SavedClimatology, reference: SavedClimatology, resources: Resources
) -> Comparison:
    """Compares each day, cell and percentile of the reference with the result's.

    What only the result has is noted and left unchecked.
    """
    sides, cols = [result, reference], max(result.grid.cols, reference.grid.cols)
    cells = _match_cells(result, reference, before_reading(resources, sides, cols))
    levels = _match_percentiles(result, reference)
    tallies = [_Tally(percentile, reference) for percentile in compared_fields(result, reference)]
    pairs = [(0, 0), *((1 + level.in_result, 1 + level.in_reference) for level in levels)]
    in_result = set(result.days)
    grid, most_cells = reference.grid, fit_reading(resources, sides, cols)
    cost = ReadingCost.of_all([side.cost for side in sides])
    trend = None if None in (result.origin, reference.origin) else _Tally(None, reference)
    # All days of a block go together, since a chunk may hold many.
    for block in cut(grid.rows, grid.cols, most_cells, cost.chunk_rows, cost.chunk_cols):
        same_cells = Gatherer(result.grid, cells.of(block), most_cells)
        if trend:
            ours, theirs = same_cells.gather(result.read_trend, 1), reference.read_trend(block)
            trend.add(reference.days[0], block, 10 * ours.ravel(), 10 * theirs.ravel())
        for day in sorted(in_result.intersection(reference.days)):
            ours = same_cells.gather(functools.partial(result.read_block, day), result.fields)
            theirs = reference.read_block(day, block)
            for tally, (our_field, their_field) in zip(tallies, pairs):
                tally.add(day, block, ours[our_field].ravel(), theirs[their_field].ravel())

    fields = tuple(tally.errors() for tally in tallies)
    compared = {level.percentile for level in levels}
    return Comparison(
        result.path,
        reference.path,
        days=reference.days,
        cells=cells.found,
        fields=fields,
        absent_days=tuple(day for day in reference.days if day not in in_result),
        absent_percentiles=tuple(p for p in reference.percentiles or () if p not in compared),
        notes=tuple(dict.fromkeys(_notes(result, reference, cells, fields))),
        trend=trend.errors() if trend else None,
        unlike_trends=unlike_trends(result, reference),
    )


def unlike_trends(one: SavedClimatology, other: SavedClimatology) -> str:
    """Says why the maps of two baselines mean different things; empty if they do not."""
    if one.origin == other.origin:
        return ""
    if one.origin is None or other.origin is None:
        plain, detrended = (one, other) if one.origin is None else (other, one)
        return f"{detrended.path} is detrended, and {plain.path} is not."
    return (
        f"{one.path} is detrended to the time {one.origin:g}, and {other.path} to {other.origin:g}."
    )


def compared_fields(result: SavedClimatology, reference: SavedClimatology) -> list[float | None]:
    """Gives None for the mean, and then each percentile that both have."""
    return [None, *(level.percentile for level in _match_percentiles(result, reference))]


class _Level(NamedTuple):
    percentile: float
    in_result: int
    in_reference: int


class _Tally:
    """One field's errors so far. Of equal places it names the earliest day's first cell."""

    def __init__(self, percentile: float | None, reference: SavedClimatology) -> None:
        self._percentile = percentile
        self._grid = reference.grid
        self._squares = dict.fromkeys(reference.days, 0.0)
        self._counts = dict.fromkeys(reference.days, 0)
        self._worst: tuple[float, MonthDay, int] | None = None  # its error is negated
        self._missing_in_result = self._missing_in_reference = 0
        self._first_one_sided: tuple[MonthDay, int] | None = None

    def add(self, day: MonthDay, block: Block, ours: Floats, theirs: Floats) -> None:
        we_lack, they_lack = np.isnan(ours), np.isnan(theirs)
        one_sided = we_lack != they_lack
        if one_sided.any():
            self._missing_in_result += int(np.count_nonzero(one_sided & we_lack))
            self._missing_in_reference += int(np.count_nonzero(one_sided & they_lack))
            first = day, self._cell(block, int(one_sided.argmax()))
            self._first_one_sided = min(first, self._first_one_sided or first)

        shared = np.flatnonzero(~(we_lack | they_lack))
        if shared.size == 0:
            return
        with np.errstate(invalid="ignore", over="ignore"):
            errors = np.abs(ours[shared] - theirs[shared])
            errors[np.isnan(errors)] = math.inf  # infinity on both sides must not pass for missing
            self._squares[day] += float(np.square(errors).sum())
        self._counts[day] += shared.size
        at = errors.argmax()
        worst = -float(errors[at]), day, self._cell(block, int(shared[at]))
        self._worst = min(worst, self._worst or worst)

    def _cell(self, block: Block, at: int) -> int:
        row, col = divmod(at, block.cols)
        return (block.top + row) * self._grid.cols + block.left + col

    def errors(self) -> FieldErrors:
        worst, one_sided = self._worst, self._first_one_sided
        return FieldErrors(
            self._percentile,
            {
                day: math.sqrt(self._squares[day] / count) if count else math.nan
                for day, count in self._counts.items()
            },
            -worst[0] if worst else math.nan,
            _place(self._grid, *worst[1:]) if worst else None,
            self._missing_in_result,
            self._missing_in_reference,
            _place(self._grid, *one_sided) if one_sided else None,
        )


def _place(grid: Grid, day: MonthDay, cell: int) -> DayAndCell:
    row, col = (cell, cell) if grid.curvilinear else divmod(cell, grid.cols)
    return DayAndCell(day, grid.lat[row], grid.lon[col])


def _match_cells(
    result: SavedClimatology, reference: SavedClimatology, resources: Resources
) -> Match:
    cells = match(reference.grid, result.grid, resources.require)
    if not cells.found:
        raise InputError(
            f"{result.path} ({_show_grid(result.grid)}) and {reference.path} "
            f"({_show_grid(reference.grid)}) have no cell in common. Compute both on one grid."
        )
    return cells


def _show_grid(grid: Grid) -> str:
    return f"{grid.rows} × {grid.cols} cells from lat {grid.lat[0]:g}, lon {grid.lon[0]:g}"


def _match_percentiles(result: SavedClimatology, reference: SavedClimatology) -> list[_Level]:
    stated = result.percentiles or reference.percentiles or ()
    unstated = stated if len(stated) == 1 else (USUAL_PERCENTILE,)
    ours, theirs = result.percentiles or unstated, reference.percentiles or unstated
    levels = [_Level(p, ours.index(p), level) for level, p in enumerate(theirs) if p in ours]
    if not levels:
        raise InputError(
            f"{result.path} holds {_show_percentiles(result)}, but {reference.path} holds "
            f"{_show_percentiles(reference)}. Compute both with the same --percentile."
        )
    return levels


def _show_percentiles(saved: SavedClimatology) -> str:
    return ", ".join(f"P{p:g}" for p in saved.percentiles or ()) or "one that it does not name"


def _notes(
    result: SavedClimatology,
    reference: SavedClimatology,
    cells: Match,
    fields: tuple[FieldErrors, ...],
) -> Iterator[str]:
    for side in (result, reference):
        yield from side.assumptions
        if side.percentiles is None:
            yield f"{side.path} does not name its percentile. Taken as {fields[1].name}."

    if absent := reference.grid.cells - cells.found:
        yield f"The result's grid lacks {counted(absent, 'cell')} of the reference's."
    compared = {field.percentile for field in fields}
    extra = [f"P{p:g}" for p in result.percentiles or () if p not in compared]
    if days := sorted(set(result.days) - set(reference.days)):
        extra.append(list_days(days))
    if unchecked := result.grid.cells - cells.distinct:
        extra.append(counted(unchecked, "cell"))
    if extra:
        yield f"Not in the reference, and so not checked: {'; '.join(extra)}."
    if not any(field.measured for field in fields):
        yield "No cell has a value on both sides, so no number was compared."
