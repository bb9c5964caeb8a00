"""Tells apart the stations, depths and instruments of a table, so that they are never averaged."""

from __future__ import annotations

import functools
import math
import re
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from sstclim.core.errors import counted
from sstclim.core.layer_axes import Labels, layer_in_table, layers_of_table
from sstclim.inputs import csv_headings as names
from sstclim.inputs.clocks import DAY
from sstclim.inputs.csv_header import Table
from sstclim.inputs.csv_table import as_number, is_fill, is_missing, read_numbers, shortened
from sstclim.inputs.levels import (
    DEPTH_STEP,
    STRAY_SHARE,
    WATCH_CIRCLE,
    Choice,
    Level,
    choose_level,
    depth_labels,
)
from sstclim.inputs.variables import Wanted, refusals_about

Label = TypeVar("Label", bound=Hashable)

DEPTH_SHIFT = 5.0  # m, by which a sensor may differ from one deployment to the next
_GREATEST_TIDE = 16.0  # m
_MOST_FIXED_DEPTHS = 10  # that are read in turn, each at a time of its own
_MOST_INSTRUMENTS = 50  # more are likelier to be the numbers of records
_MISSPELT_SHARE = 0.05  # of the readings
# Instruments that take turns do so at least this often, and one is nearly always the warmer.
_LEAST_TURNS, _WARMER_SHARE = 5, 0.9
_VISIT_SECONDS = 2 * 3600  # in which all are read, if that is done once a day


class LevelRows(NamedTuple):
    """The rows of one series in a table."""

    rows: list[int]  # in the order of time
    labels: tuple[str, ...] = ()  # what sets it apart, other than its depth
    depth: float = math.nan
    lat: float = math.nan
    lon: float = math.nan
    notes: tuple[str, ...] = ()
    cells: tuple[tuple[str, str], ...] = ()  # the heading and the whole text behind each label

    def __str__(self) -> str:
        depth = [] if math.isnan(self.depth) else [f"depth {self.depth:g}"]
        return " and ".join([*self.labels, *depth])


def find_levels(
    table: Table, instants: Sequence[int], readings: list[int], values: int, others: list[int]
) -> list[LevelRows]:
    """Divides the rows that have `readings`. `others` are the columns beside dates and `values`."""
    divider = _Divider(table, instants)
    depths = [at for at in others if table.headings[at].is_depth]
    steps: list[Callable[[LevelRows], list[LevelRows]]] = []
    for columns, step in (
        (table.all_named(names.STATION), divider.by_station),
        (depths, divider.by_depth),
        (table.all_named(names.INSTRUMENT), divider.by_instrument),
    ):
        steps += [functools.partial(step, at) for at in columns if at in others]
    steps += [divider.by_place, functools.partial(divider.by_any, others)]
    steps += [
        functools.partial(divider.by_turns, at, values)
        for at in others
        if not table.headings[at].follows_the_temperature
    ]
    levels = [LevelRows(sorted(readings, key=instants.__getitem__))]
    for divide in steps:
        levels = [part for level in levels for part in divide(level)]
    return levels


def choose_rows(
    path: str, name: str, found: list[LevelRows], wanted: Wanted
) -> tuple[LevelRows, Choice]:
    """Chooses one series. A lone one ignores --level, which may be meant for other inputs."""
    described = [Level(str(each), each.depth, each.depth) for each in found]
    several = f"{name} from several places, depths or instruments"
    with refusals_about(path):
        choice = choose_level(
            name, described, wanted if found[1:] else wanted._replace(level=None), several
        )
    # The files of a series are held to one another more loosely than those of a grid.
    columns = _columns(found)
    return found[choice.number], choice._replace(
        level=choice.level._replace(downward=math.nan),
        layers=layers_of_table(len(found), columns, "station"),
        layer=layer_in_table(choice.number, columns),
    )


def _columns(levels: list[LevelRows]) -> list[Labels]:
    """Gives the levels' labels, under names that NetCDF allows. A label such as 007 stays text."""
    found = []
    for heading in dict.fromkeys(heading for level in levels for heading, _ in level.cells):
        name = re.sub(r"\W+", "_", heading).strip("_") or "station"
        texts = tuple(dict(level.cells).get(heading, "") for level in levels)
        found.append(Labels(name, name, texts, "U"))
    depths = [level.depth for level in levels]
    if not all(map(math.isnan, depths)):
        found.append(depth_labels("depth", "depth", depths))
    return found


class _Divider:
    """Each way to divide a level gives it back whole if it holds one series."""

    def __init__(self, table: Table, instants: Sequence[int]) -> None:
        self._table, self._instants = table, instants
        self._column = functools.cache(table.column)
        self._labels = functools.cache(self._read_labels)
        self._spellings = functools.cache(self._read_spellings)
        self._lat = _degrees(table, table.named(names.LATITUDE), 90)
        self._lon = _degrees(table, table.named(names.LONGITUDE), 360)

    def by_station(self, at: int, level: LevelRows, names_places: bool = True) -> list[LevelRows]:
        groups = _grouped(level.rows, self._labels(at).__getitem__)
        if self._numbers_samples(groups, level) or "" in groups:
            return [level]
        usual = max(groups, key=lambda label: len(groups[label]))
        odd = len(level.rows) - len(groups[usual])
        is_renamed = odd > 0 and names_places and self._has_one_position(level)
        is_alias = is_renamed or odd <= _MISSPELT_SHARE * len(level.rows)
        if odd and is_alias and not self._share(groups.values(), DAY):
            note = (
                f"{self._table.path} has another {self._column(at).name} than "
                f"{shortened(self._spellings(at)[usual])} in {counted(odd, 'row')}, taken for the "
                "same place."
            )
            level, groups = level._replace(notes=(*level.notes, note)), {usual: level.rows}
        return self._labelled(at, groups, level)

    def by_instrument(self, at: int, level: LevelRows) -> list[LevelRows]:
        """One instrument that replaces another continues its series."""
        labels, cells = self._labels(at), self._column(at).cells
        groups = _grouped(level.rows, labels.__getitem__)
        is_sparse = 2 * sum(not cells[row] for row in level.rows) > len(level.rows)
        if len(groups) == 1 or is_sparse or "false" in groups:  # a column of a logger's events
            return [level]
        changes = sum(labels[a] != labels[b] for a, b in zip(level.rows, level.rows[1:]))
        returns = len(groups) <= min(changes, _MOST_INSTRUMENTS)
        alternate = returns and self._share(groups.values(), DAY)
        is_repeated = self._share(groups.values(), 1) and not self._is_one_a_row(groups, level)
        return self._labelled(at, groups, level) if alternate or is_repeated else [level]

    def by_depth(self, at: int, level: LevelRows) -> list[LevelRows]:
        labels = self._labels(at)
        depth_of = {label: _depth(label) for label in {labels[row] for row in level.rows}}
        if any(map(math.isnan, depth_of.values())):  # such as `surface` and `bottom`
            return self.by_station(at, level, names_places=False)
        depths = {row: depth_of[labels[row]] for row in level.rows}
        is_wandering = len(depth_of) > _MOST_FIXED_DEPTHS and not self._repeats(level.rows)
        if is_wandering and names.TIDE.fullmatch(self._table.headings[at].key):
            return [level]
        least, most = min(depths.values()), max(depths.values())
        if is_wandering and most - least <= _GREATEST_TIDE and not self._repeats(level.rows, DAY):
            groups = {0: level.rows}
        elif self._is_profiled(level.rows, depths):
            groups = _grouped(level.rows, lambda row: round(depths[row] / DEPTH_STEP))
        else:
            cluster_of = dict(_clusters(sorted(set(depths.values()))))
            groups = _grouped(level.rows, lambda row: cluster_of[depths[row]])

        def middle(rows: list[int]) -> float:
            return statistics.median_low(depths[row] for row in rows)

        main = [rows for rows in groups.values() if len(rows) > STRAY_SHARE * len(level.rows)]
        middles = list(map(middle, main))
        is_one = bool(main) and max(middles) - min(middles) <= DEPTH_SHIFT
        if not is_one or self._share(main, DAY) or self._share(groups.values(), 1):
            return [level._replace(rows=groups[k], depth=middle(groups[k])) for k in sorted(groups)]
        if least < most and self._repeats(level.rows) < len(level.rows) // 4:
            note = (
                f"The {self._column(at).name} in {self._table.path} varies from {least:g} to "
                f"{most:g}; its rows were taken for those of one sensor that moves."
            )
            level = level._replace(notes=(*level.notes, note))
        return [level._replace(depth=middle(level.rows))]

    def by_place(self, level: LevelRows) -> list[LevelRows]:
        lat, lon = self._lat, self._lon
        lats, lons = ([d[row] for row in level.rows if row in d] for d in (lat, lon))
        spread = max((max(each) - min(each) for each in (lats, lons) if each), default=0)
        if spread:
            groups = _grouped(level.rows, lambda row: (lat.get(row, 0), lon.get(row, 0)))
            if spread > WATCH_CIRCLE or self._repeats(level.rows) >= len(level.rows) / 4:
                return [self._placed(level, groups[place]) for place in sorted(groups)]
            note = (
                f"The position in {self._table.path} varies by {spread:.2g}°; its rows were taken "
                "for those of one mooring."
            )
            level = level._replace(notes=(*level.notes, note))
        y, x = (statistics.median_low(each) if each else math.nan for each in (lats, lons))
        return [level._replace(lat=y, lon=x)]

    def _placed(self, level: LevelRows, rows: list[int]) -> LevelRows:
        lat, lon = (each.get(rows[0], math.nan) for each in (self._lat, self._lon))
        known = [f"{name} {x:.7g}" for name, x in (("lat", lat), ("lon", lon)) if not math.isnan(x)]
        label = " ".join(known) or "no position"
        return level._replace(rows=rows, labels=(*level.labels, label), lat=lat, lon=lon)

    def by_any(self, columns: list[int], level: LevelRows) -> list[LevelRows]:
        """Where many times repeat, a column of any name may be what tells their rows apart."""
        repeats = self._repeats(level.rows)
        if repeats < len(level.rows) / 4:
            return [level]
        divisions = {at: _grouped(level.rows, self._labels(at).__getitem__) for at in columns}
        for at, groups in sorted(divisions.items(), key=lambda each: len(each[1])):
            is_few = 2 * len(groups) <= len(level.rows)
            if is_few and 10 * sum(map(self._repeats, groups.values())) < repeats:
                return self._labelled(at, groups, level)
        return [level]

    def by_turns(self, at: int, values: int, level: LevelRows) -> list[LevelRows]:
        """Where no time repeats, a column of any name may label instruments that take turns.

        The wind or the tide changes within a day too, but the water does not jump with it.
        """
        if not 1 < len(set(self._column(at).cells)) <= _MOST_INSTRUMENTS:
            return [level]
        labels, instants = self._labels(at), self._instants
        turns = defaultdict(list)
        for a, b in zip(level.rows, level.rows[1:]):
            if labels[a] != labels[b] and instants[a] // DAY == instants[b] // DAY:
                first, second = (a, b) if labels[a] < labels[b] else (b, a)
                turns[labels[first], labels[second]].append((first, second))
        days = _grouped(level.rows, lambda row: instants[row] // DAY).values()
        spans = [instants[day[-1]] - instants[day[0]] for day in days]
        # Day and night take turns as well, but only twice a day.
        a_day = 0.5 if statistics.median(spans) <= _VISIT_SECONDS else 3
        pairs = max(turns.values(), key=len, default=[])
        if len(pairs) < max(a_day * len(days), _LEAST_TURNS):
            return [level]
        numbers = [as_number(cell) for cell in self._column(values).cells]
        warmer = sum(numbers[first] > numbers[second] for first, second in pairs)
        colder = sum(numbers[first] < numbers[second] for first, second in pairs)
        groups = _grouped(level.rows, labels.__getitem__)
        is_often = 4 * len(groups) * len(pairs) >= len(level.rows)
        is_apart = max(warmer, colder) >= _WARMER_SHARE * len(pairs)
        return self._labelled(at, groups, level) if is_often and is_apart else [level]

    def _read_labels(self, at: int) -> list[str]:
        """An empty cell has the label above it, as in a sheet that names each block once."""
        cells = self._column(at).cells
        label_of = {cell: _label(cell) for cell in set(cells)}
        labels = [next(filter(None, map(label_of.get, cells)), "")]
        for cell in cells:
            labels.append(label_of[cell] or labels[-1])
        return labels[1:]

    def _labelled(self, at: int, groups: dict[str, list[int]], level: LevelRows) -> list[LevelRows]:
        column, spelt = self._column(at), self._spellings(at)
        return [
            level._replace(
                rows=groups[label],
                labels=(*level.labels, f"{column.name} {shortened(spelt[label])}"),
                cells=(*level.cells, (column.name, spelt[label])),
            )
            for label in sorted(groups, key=_natural_order)
        ]

    def _read_spellings(self, at: int) -> dict[str, str]:
        return {_label(cell): cell for cell in dict.fromkeys(self._column(at).cells)}

    def _has_one_position(self, level: LevelRows) -> bool:
        places = {(self._lat.get(row), self._lon.get(row)) for row in level.rows}
        return len(places) == 1 and None not in places.pop()

    def _numbers_samples(self, groups: dict[str, list[int]], level: LevelRows) -> bool:
        """Says whether each visit to one place has a name of its own, as on a cruise."""
        return self._is_one_a_row(groups, level) and not self._repeats(level.rows)

    def _is_one_a_row(self, groups: dict[str, list[int]], level: LevelRows) -> bool:
        return len(groups) > max(len(level.rows) / 2, 2)

    def _repeats(self, rows: list[int], period: int = 1) -> int:
        """Counts the readings that fall in the same second, or day, as an earlier one."""
        return len(rows) - len({self._instants[row] // period for row in rows})

    def _share(self, groups: Iterable[list[int]], period: int) -> bool:
        """Says whether two groups have readings in the same day, or second."""
        periods = [{self._instants[row] // period for row in rows} for rows in groups]
        return sum(map(len, periods)) > len(set().union(*periods))

    def _is_profiled(self, rows: list[int], depths: dict[int, float]) -> bool:
        """Says whether on most days the depth changes faster than a tide, a metre an hour."""
        days = _grouped(rows, lambda row: self._instants[row] // DAY).values()
        fast = 0
        for day in days:
            hours = (self._instants[day[-1]] - self._instants[day[0]]) / 3600
            seen = sorted({depths[row] for row in day})
            is_continuous = len(seen) > 2 * len({start for _, start in _clusters(seen)})
            fast += is_continuous and seen[-1] - seen[0] > 1 + hours
        return 2 * fast > len(days)


def _grouped(rows: list[int], label: Callable[[int], Label]) -> dict[Label, list[int]]:
    groups = defaultdict(list)
    for row in rows:
        groups[label(row)].append(row)
    return groups


def _clusters(depths: list[float]) -> Iterator[tuple[float, int]]:
    """Numbers the runs of ascending depths that lie close together."""
    number = 0
    for above, depth in zip([depths[0], *depths], depths):
        if depth - above >= DEPTH_STEP:
            number += 1
        yield depth, number


def _depth(label: str) -> float:
    depth = abs(as_number(label.removesuffix("m").strip()))
    return depth if math.isfinite(depth) else math.nan


def _label(cell: str) -> str:
    """Gives what a cell's spellings have in common, or nothing if it is a mark for missing."""
    number = as_number(cell)
    if is_missing(cell) or (is_fill(number) and number != 99):
        return ""
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".")


def _natural_order(label: str) -> tuple[float, str]:
    number = as_number(label)
    return math.inf if math.isnan(number) else number, label


def _degrees(table: Table, at: int | None, limit: float) -> dict[int, float]:
    """Gives a latitude or longitude for the rows that have one."""
    if at is None:
        return {}
    column = table.column(at)
    values = read_numbers(column, small=True)
    for row, value in enumerate(values):
        if abs(value) > limit and not is_fill(value):
            raise column.fault(row, f"is not between -{limit} and {limit} degrees. Correct it.")
    return {row: value for row, value in enumerate(values) if abs(value) <= limit}
