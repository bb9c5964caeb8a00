"""Tells which level is the surface, how deep each lies, and which one --level or --depth means.

A *level* is one of the things along a further dimension, of which a job reads one: a depth, a
member of an ensemble, a station or an instrument.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from sstclim.core.layer_axes import (
    EXACT_IN_FLOAT,
    Labels,
    Layer,
    Layers,
    Value,
    copied_attributes,
    nearest_depth,
    notes_on_depth,
    shortest,
    show_briefly,
    show_depth,
    show_value,
)
from sstclim.inputs.variables import Refusal, Variable, Wanted, is_vertical

# What tells the instruments of a table apart, be it CSV or NetCDF.
DEPTH_STEP = 0.5  # m; depths nearer than this are one
WATCH_CIRCLE = 0.05  # degrees, within which a moored buoy swings
STRAY_SHARE = 0.01  # of the readings, as from a sensor on deck or pulled down by a current

# In metres. A decibar of sea water is a metre deep, to within 1%.
_LENGTHS = {
    r"m|met(er|re)s?( below.*)?|dbars?|decibars?": 1.0,
    r"cm|centimet(er|re)s?": 0.01,
    r"km|kilomet(er|re)s?": 1000.0,
    r"ft|feet|foot": 0.3048,
}
_UPWARD_DIMENSIONS = ("s_rho", "s_w")  # of ROMS and CROCO, which may have no coordinate
_MOST_LISTED = 12


class Level(NamedTuple):
    label: str = ""  # what tells it from the others, such as "9.573 m"
    depth: float = math.nan  # in metres below the surface, if that is stated
    downward: float = math.nan  # the depth, or else any coordinate that grows with depth


class Choice(NamedTuple):
    """The level that is read."""

    number: int = 0
    level: Level = Level()
    is_one_of_several: bool = False
    notes: tuple[str, ...] = ()
    layers: Layers = Layers()  # all that there are to choose from
    layer: Layer = Layer()  # by which it is found in a result that has several

    def among(self, layers: Layers) -> Choice:
        return self._replace(layers=layers, layer=layers.layer(self.number))

    def __str__(self) -> str:
        """It reads on from the variable's name, and is empty for a plain surface field."""
        if self.is_one_of_several:
            label = f" ({self.level.label})" if self.level.label else ""
            return f" at level {self.number}{label}"
        return f" at {show_depth(self.level.depth)}" if self.level.depth > 0 else ""


def depth_scale(coordinate: Variable, greatest: float) -> float:
    """Gives the metres in one unit of a coordinate, or NaN if its size is no depth."""
    name, units = coordinate.name.lower(), coordinate.text("units").lower()
    says_depth = "depth" in name or coordinate.text("standard_name") == "depth"
    is_height = _is_upward(coordinate) and greatest > 0 and not says_depth
    if is_height or not is_vertical(coordinate) or "coordinate" in coordinate.text("standard_name"):
        return math.nan
    if not units and (says_depth or name in ("z", "zlev", "z_t", "altitude", "st_ocean")):
        return 1.0
    return next((m for spelt, m in _LENGTHS.items() if re.fullmatch(spelt, units)), math.nan)


def _is_upward(coordinate: Variable) -> bool:
    positive = coordinate.text("positive").lower()
    return positive == "up" or (not positive and coordinate.name in _UPWARD_DIMENSIONS)


def levels_of(coordinate: Variable, values: Sequence[float]) -> list[Level]:
    """Depths count without their sign, since many files state the wrong direction."""
    greatest = max(filter(math.isfinite, values), default=0)
    scale, units = depth_scale(coordinate, greatest), coordinate.text("units")
    if not math.isnan(scale):
        depths = [abs(value) * scale for value in values]
        return [Level(show_depth(depth), depth, depth) for depth in depths]
    if not is_vertical(coordinate):
        downward = [math.nan] * len(values)
    elif _is_upward(coordinate):
        downward = [-value for value in values]
    else:
        downward = [abs(value) for value in values]
    labels = (f"{show_briefly(value, 6)} {units}".strip() for value in values)
    return [Level(label, downward=down) for label, down in zip(labels, downward)]


def labels_of(coordinate: Variable, dimension: str, values: Sequence[Value]) -> Labels:
    """Describes a coordinate of layers from its decoded values."""
    described = copied_attributes({key: coordinate.text(key) for key in coordinate.attributes})
    if any(isinstance(value, str) for value in values):
        return Labels(coordinate.name, dimension, tuple(values), "U", described)
    is_plain = coordinate.dtype and {"scale_factor", "add_offset"}.isdisjoint(coordinate.attributes)
    numbers = tuple(
        int(value) if _is_long(value) else shortest(float(value), coordinate.dtype)
        for value in values
    )
    known = list(filter(math.isfinite, numbers))
    dtype = coordinate.dtype[1:] if is_plain and len(known) == len(numbers) else "f8"
    if dtype == "f8" and any(map(_is_long, numbers)):  # beside a missing one
        return Labels(coordinate.name, dimension, tuple(map(show_value, numbers)), "U", described)
    scale = depth_scale(coordinate, max(known, default=0))
    metres = 0.0 if math.isnan(scale) else scale
    return Labels(coordinate.name, dimension, numbers, dtype, described, metres)


def _is_long(value: Value) -> bool:
    return isinstance(value, int) and abs(value) >= EXACT_IN_FLOAT


def depth_labels(name: str, dimension: str, metres: Sequence[float]) -> Labels:
    described = ("standard_name", "depth"), ("units", "m"), ("positive", "down")
    return Labels(name, dimension, tuple(metres), "f8", described, 1.0)


def crossed_levels(layers: Layers) -> list[Level]:
    """Describes the levels of several dimensions at once."""
    found = map(layers.layer, range(layers.total))
    return [Level(str(each), each.depth, each.depth) for each in found]


def unlabelled_levels(dimension: str, count: int) -> list[Level]:
    if dimension in _UPWARD_DIMENSIONS:
        return [Level(downward=count - number) for number in range(count)]
    return [Level()] * count


def placed(level: Level, lat: float, lon: float) -> Level:
    """Adds a station's place to its label."""
    place = "" if math.isnan(lat + lon) else f"lat {lat:g} lon {lon:g}"
    return level._replace(label=" ".join(filter(None, (level.label, place))))


def choose_level(name: str, levels: Sequence[Level], wanted: Wanted, several: str) -> Choice:
    """`several` says what the levels of the variable `name` are, as in "3 levels of thetao"."""
    if wanted.depth is not None:
        return _nearest(name, levels, wanted.depth, several)
    if len(levels) == 1:
        if wanted.level:
            raise Refusal(f"has only one level of {name}. Leave out --level.")
        return Choice(0, levels[0])
    surface = _surface(levels)
    if wanted.level is None or not 0 <= wanted.level < len(levels):
        by_depth = ", or with --depth" if _has_depths(levels) and surface is not None else ""
        hint = "" if surface is None else f" Level {surface} is nearest the surface."
        lack = "" if wanted.level is None else f", and no level {wanted.level}"
        raise Refusal(
            f"has {several}{_listing(levels)}{lack}. {_choose_one(levels)}{by_depth}.{hint} "
            "Or take each with --level all."
        )
    notes: tuple[str, ...] = ()
    if wanted.level == 0 and surface and wanted.names_a_level:
        notes = (f"Level 0 of {name} is not the surface. Level {surface} is nearest to that.",)
    return Choice(wanted.level, levels[wanted.level], True, notes)


def _nearest(name: str, levels: Sequence[Level], depth: float, several: str) -> Choice:
    if not _has_depths(levels):
        surface = 0 if len(levels) == 1 else _surface(levels)
        if depth == 0 and surface is not None:
            return Choice(surface, levels[surface], len(levels) > 1)
        if len(levels) == 1:
            raise Refusal(f"does not say how deep {name} is. Leave out --depth.")
        raise Refusal(
            f"has {several}{_listing(levels)}, but not their depths in metres. "
            f"{_choose_one(levels)}, in place of --depth."
        )
    depths = [level.depth for level in levels if not math.isnan(level.depth)]
    nearest = nearest_depth(depths, depth)
    number, *others = (at for at, level in enumerate(levels) if level.depth == nearest)
    if others:
        raise Refusal(
            f"has {several}{_listing(levels)}, of which {len(others) + 1} are at "
            f"{show_depth(nearest)}. {_choose_one(levels)}, in place of --depth."
        )
    return Choice(number, levels[number], len(levels) > 1, notes_on_depth(name, depths, depth))


def _has_depths(levels: Sequence[Level]) -> bool:
    return any(not math.isnan(level.depth) for level in levels)


def _surface(levels: Sequence[Level]) -> int | None:
    """Gives None unless one level is known to lie above all others."""
    known = sorted(
        (each.downward, at) for at, each in enumerate(levels) if math.isfinite(each.downward)
    )
    return known[0][1] if len(known) > 1 and known[0][0] < known[1][0] else None


def _listing(levels: Sequence[Level]) -> str:
    if not any(level.label for level in levels):
        return ""
    listed = [f"{number}: {level.label}" for number, level in enumerate(levels)]
    if len(listed) > _MOST_LISTED:
        listed[_MOST_LISTED - 2 : -1] = ["..."]
    return f" ({', '.join(listed)})"


def _choose_one(levels: Sequence[Level]) -> str:
    return f"Choose one with --level, from 0 to {len(levels) - 1}"


def are_era5_versions(dimension: str, count: int, wanted: Wanted) -> bool:
    """Says whether to merge ERA5's final and preliminary values, each of which has some steps."""
    return dimension == "expver" and count == 2 and not (wanted.names_a_level or wanted.keep_flags)


ERA5_NOTE = "The two versions along expver are merged: the preliminary one fills the final's gaps."
