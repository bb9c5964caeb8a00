"""Sorts the rows of a table of observations by instrument, so that no two are ever averaged."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sstclim.core.layer_axes import (
    Labels,
    layer_in_table,
    layers_of_table,
    nearest_depth,
    shortest,
    show_briefly,
    show_depth,
)
from sstclim.inputs.geometries import Geometry, Link, names_a_station
from sstclim.inputs.levels import (
    DEPTH_STEP,
    STRAY_SHARE,
    WATCH_CIRCLE,
    Choice,
    Level,
    choose_level,
    depth_labels,
    depth_scale,
    labels_of,
    placed,
)
from sstclim.inputs.netcdf_library import as_texts
from sstclim.inputs.variables import Refusal, Variable, Wanted

MOST_ROWS = 20_000_000
MOST_INSTRUMENTS = 10_000

# A column with more values than these was measured, and only a gap in them parts two instruments.
_MOST_STATED_PLACES = 8
_SAME_DEGREES, _GAP_DEGREES = 5e-5, 0.01
_MOST_SWING_DEGREES = 5 * WATCH_CIRCLE  # of a named buoy, over all its deployments
_SLACK_METRES = 1e-4
_MOST_QUIET_METRES = 2  # by which a depth may vary without a note

Rows = NDArray[np.int64]
# Gives all of a variable: as text, or as numbers with NaN where they are missing.
Load = Callable[[Variable], NDArray[Any]]


class Track(Refusal):
    """The rows are of no one place."""


class Series(NamedTuple):
    """The rows of one instrument."""

    places: dict[str, Rows]  # of each row, along each dimension
    choice: Choice
    lat: float
    lon: float

    def column(self, variable: Variable, values: NDArray[Any]) -> NDArray[Any]:
        return _column(self.places, variable, values)


def choose_series(geometry: Geometry, load: Load, stamps: NDArray[Any], wanted: Wanted) -> Series:
    """`stamps` are the time's values, in any units. Rows without one only pad the table."""
    field = geometry.field
    places = _places(geometry, load)
    places = _of_rows(places, np.flatnonzero(_column(places, geometry.time, stamps == stamps)))
    if not len(places[field.dimensions[0]]):
        raise Refusal(f"has no row of {field.name} with a date. Leave it out of the input.")
    table = _Table(geometry, places, load)
    groups = table.instruments()
    levels = [table.level_of(rows) for rows in groups]

    times = _column(places, geometry.time, stamps)
    notes = []
    if (rows := table.in_succession(groups, levels, wanted, times)) is not None:
        groups, levels = [rows], [table.level_of(rows)]
        notes.append(f"Instruments that took over from each other make one series of {field.name}.")
    several = f"{field.name} from {len(levels)} instruments or stations, which are never averaged"
    choice = choose_level(field.name, levels, wanted, several)
    rows = groups[choice.number]
    columns = table.columns(groups)
    choice = choice._replace(
        notes=(*choice.notes, *notes, *table.notes_on(rows)),
        layers=layers_of_table(len(groups), columns, (*geometry.instances, "station")[0]),
        layer=layer_in_table(choice.number, columns),
    )
    return Series(
        _of_rows(places, rows), choice, _middle(table.lat[rows]), _middle(table.lon[rows])
    )


class _Table:
    """The columns that say where, and by what, each row was measured."""

    def __init__(self, geometry: Geometry, places: dict[str, Rows], load: Load) -> None:
        self._field, self._geometry = geometry.field, geometry

        def numbers(variable: Variable | None) -> NDArray[np.float64]:
            if variable is None:
                return np.full(len(places[self._field.dimensions[0]]), np.nan)
            return _column(places, variable, load(variable)).astype(np.float64)

        self.lat, self.lon = numbers(geometry.lat), numbers(geometry.lon)
        self._east = (self.lon - _middle(self.lon) + 180) % 360  # without a seam among the rows
        self._depth, self._is_in_metres = numbers(geometry.depth), False
        if geometry.depth:
            scale = depth_scale(geometry.depth, float(np.nanmax(self._depth, initial=0)))
            if not math.isnan(scale):
                self._depth, self._is_in_metres = np.abs(self._depth) * scale, True
        self._instances = [places[each] for each in geometry.instances]
        self._names = [_coded(places, each, load(each)) for each in geometry.names]

    def instruments(self) -> list[Rows]:
        keys = [*self._instances, *(codes for codes, _ in self._names)]
        if not self._names:
            keys += [_clusters_of_degrees(self.lat), _clusters_of_degrees(self._east)]
        groups = []
        for rows in _group(keys or [np.zeros(len(self.lat), np.int64)]):
            groups += [rows[each] for each in _group([_clusters_of_depths(self._depth[rows])])]
            if len(groups) > max(min(len(self.lat) // 2, MOST_INSTRUMENTS), _MOST_STATED_PLACES):
                raise _track(self._field)
        return groups

    def level_of(self, rows: Rows) -> Level:
        words = [_shown(labels[codes[rows[0]]]) for codes, labels in self._names]
        depth = _middle(self._depth[rows])
        if self._is_in_metres and not math.isnan(depth):
            level = Level(" ".join([*words, show_depth(depth)]), depth, depth)
        else:
            level = Level(" ".join(words if math.isnan(depth) else [*words, f"{depth:g}"]))
        return placed(level, _middle(self.lat[rows]), _middle(self.lon[rows]))

    def columns(self, groups: list[Rows]) -> list[Labels]:
        """Gives what the table says of each instrument, other than its place."""
        geometry, firsts = self._geometry, [rows[0] for rows in groups]

        def dimension_of(variable: Variable) -> str:
            own = [each for each in variable.dimensions if each in geometry.instances]
            return own[0] if len(own) == 1 else variable.name

        found = []
        for variable, (codes, labels) in zip(geometry.names, self._names):
            own = labels[codes[firsts]]
            values = own.tolist() if own.dtype.kind in "iuf" else as_texts(own)
            found.append(labels_of(variable, dimension_of(variable), values))
        named = {each.dimension for each in found}
        if geometry.depth:
            depths = [shortest(_middle(self._depth[rows]), geometry.depth.dtype) for rows in groups]
            name, along = geometry.depth.name, dimension_of(geometry.depth)
            labels_of_depth = depth_labels if self._is_in_metres else Labels
            found.append(labels_of_depth(name, along, tuple(depths)))
            named.add(along)
        # Stations without names are told apart by their numbers, where depths do not do that.
        for dimension, places in zip(geometry.instances, self._instances):
            if dimension not in named and len(geometry.instances) > 1:
                found.insert(0, Labels(dimension, dimension, tuple(places[firsts].tolist()), "i4"))
        return found

    def in_succession(
        self, groups: list[Rows], levels: list[Level], wanted: Wanted, times: NDArray[Any]
    ) -> Rows | None:
        """Joins the instruments that may be meant, if they took over from each other."""
        depths = [level.depth for level in levels if not math.isnan(level.depth)]
        if wanted.depth is not None and depths:
            nearest = nearest_depth(depths, wanted.depth)
            runs = [rows for rows, level in zip(groups, levels) if level.depth == nearest]
        elif not wanted.names_a_level and self._differs_only_in_instruments():
            runs = groups
        else:
            return None
        spans = sorted((times[rows].min(), times[rows].max()) for rows in runs)
        if len(runs) < 2 or any(start <= end for (_, end), (start, _) in zip(spans, spans[1:])):
            return None
        rows = np.concatenate(runs)
        return rows if self._swing(rows) <= WATCH_CIRCLE else None

    def _differs_only_in_instruments(self) -> bool:
        named = zip(self._geometry.names, self._names)
        stations = [codes for variable, (codes, _) in named if names_a_station(variable)]
        is_one_station = not any(np.ptp(each) for each in (*self._instances, *stations))
        return bool(self._names) and is_one_station and not _clusters_of_depths(self._depth).any()

    def notes_on(self, rows: Rows) -> list[str]:
        """Refuses rows that are of no one place."""
        name, swing, notes = self._field.name, self._swing(rows), []
        if swing > _MOST_SWING_DEGREES:
            raise _track(self._field)
        if swing > _SAME_DEGREES:
            notes.append(f"The position of {name} varies by {swing:.2g}°; it counts as one place.")
        if self._is_in_metres and (rise := _spread(self._depth[rows])) > _MOST_QUIET_METRES:
            notes.append(f"The depth of {name} varies by {rise:.3g} m; it counts as one sensor's.")
        return notes

    def _swing(self, rows: Rows) -> float:
        return max(_spread(self.lat[rows]), _spread(self._east[rows]))


def _track(field: Variable) -> Track:
    return Track(f"holds {field.name} along a track, and not at one place. Put it on a grid first.")


def _places(geometry: Geometry, load: Load) -> dict[str, Rows]:
    """Gives each row's place along each dimension. Rows of no instrument are left out."""
    field = geometry.field
    if math.prod(field.shape) > MOST_ROWS:
        raise Refusal(
            f"claims {math.prod(field.shape):,} rows of {field.name}; the limit is {MOST_ROWS:,}. "
            "If the file is sound, split it."
        )
    places = dict(zip(field.dimensions, np.indices(field.shape).reshape(len(field.shape), -1)))
    for link in geometry.links:
        places[link.instance] = _follow(link, places[link.sample], load)
        places = _of_rows(places, np.flatnonzero(places[link.instance] >= 0))
    return places


def _follow(link: Link, samples: Rows, load: Load) -> Rows:
    """Gives each sample's instance, or -1."""
    if link.owners:
        return np.asarray(np.nan_to_num(load(link.owners), nan=-1).astype(np.int64)[samples])
    if link.counts:
        ends = np.cumsum(np.nan_to_num(load(link.counts)).clip(0))
        instances = np.searchsorted(ends, samples, "right")
        return np.where(instances < len(ends), instances, -1)
    return samples


def _of_rows(places: dict[str, Rows], rows: Rows) -> dict[str, Rows]:
    return {dimension: each[rows] for dimension, each in places.items()}


def _column(places: dict[str, Rows], variable: Variable, values: NDArray[Any]) -> NDArray[Any]:
    """A last dimension that the rows lack, as that of time bounds, is kept."""
    along = [places[each] for each in variable.dimensions[: values.ndim] if each in places]
    if not along:
        return np.broadcast_to(values.ravel()[0], len(next(iter(places.values()))))
    try:
        return np.asarray(values[tuple(along)])
    except IndexError:
        raise Refusal(
            f"has rows that belong to no entry of {variable.name}. Correct its index of "
            "instruments, which counts from 0."
        ) from None


def _coded(
    places: dict[str, Rows], variable: Variable, values: NDArray[Any]
) -> tuple[Rows, NDArray[Any]]:
    """Numbers each row's name, and gives the names."""
    if values.dtype.kind == "O":
        values = values.astype(str)
    labels, codes = np.unique(values, return_inverse=True)
    return _column(places, variable, codes.reshape(values.shape)), labels


def _shown(name: Any) -> str:
    if isinstance(name, (bytes, str)):
        text = name.decode(errors="replace") if isinstance(name, bytes) else name
        return "".join(filter(str.isprintable, text)).strip()[:40]
    return show_briefly(name.item(), 10)


def _clusters_of_degrees(degrees: NDArray[np.float64]) -> Rows:
    stated = _clusters(degrees, _SAME_DEGREES)
    return stated if stated.max() < _MOST_STATED_PLACES else _clusters(degrees, _GAP_DEGREES)


def _clusters_of_depths(depths: NDArray[np.float64]) -> Rows:
    """A few stray readings belong to the only sensor that there is."""
    runs = _clusters(depths, DEPTH_STEP - _SLACK_METRES)
    is_one = np.count_nonzero(np.bincount(runs) > STRAY_SHARE * len(runs)) == 1
    return np.zeros_like(runs) if is_one else runs


def _clusters(values: NDArray[np.float64], gap: float) -> Rows:
    """Numbers the runs of values without a gap. Missing ones join the only run, or make one."""
    distinct = np.unique(values[np.isfinite(values)])
    starts = distinct[1:][np.diff(distinct) > gap]
    runs = np.searchsorted(starts, values, "right")
    return np.where(np.isfinite(values) | (not starts.size), runs, starts.size + 1)


def _group(keys: list[Rows]) -> list[Rows]:
    """Gives the rows of each combination of keys, in the order of the keys."""
    order = np.lexsort(keys[::-1])
    changes = np.zeros(len(order) - 1, bool)
    for key in keys:
        changes |= np.diff(key[order]) != 0
    return np.split(order, np.flatnonzero(changes)[:MOST_INSTRUMENTS] + 1)


def _middle(values: NDArray[np.float64]) -> float:
    known = np.sort(values[np.isfinite(values)])
    return float(known[(len(known) - 1) // 2]) if known.size else math.nan


def _spread(values: NDArray[np.float64]) -> float:
    known = values[np.isfinite(values)]
    return float(np.ptp(known)) if known.size else 0.0
