"""The dimensions of an input or a result besides time and the grid: depths, members, stations.

A *layer* is one place along all of them. Layers are numbered as `--level` numbers them, with the
last dimension counting fastest.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Union

from sstclim.core.errors import InputError, warn
from sstclim.core.tables import printable

Value = Union[float, str]

EXACT_IN_FLOAT = 2**53  # a whole number from there on is held as an int

_MOST_LISTED = 6
_SAME_DEGREES = 0.01
_NEAR_METRES, _NEAR_SHARE = 5, 0.1  # beyond the ends of the levels
PLACES = ("lat", "lon")
NOTES = "sstclim_layer"  # a result's variable that says, where need be, how each layer differs


def is_same_depth(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-3, abs_tol=0.01)


def show_value(value: Value) -> str:
    """Labels are compared as they are shown, so a whole number keeps all its digits."""
    if isinstance(value, str):
        return value
    return str(int(value)) if _is_whole(value) else "" if math.isnan(value) else f"{value:.15g}"


def show_briefly(value: float, digits: int) -> str:
    """Rounds only a fraction, since a whole number may be a name."""
    return show_value(value) if _is_whole(value) else f"{value:.{digits}g}"


def _is_whole(value: float) -> bool:
    return abs(value) < 2**64 and value == int(value)


def shortest(value: float, dtype: str) -> float:
    """Gives a float32 of 0.494 as 0.494."""
    return float(f"{value:.7g}") if dtype.endswith("f4") and not _is_whole(value) else value


class Labels(NamedTuple):
    """A coordinate along one of the dimensions."""

    name: str
    dimension: str
    values: tuple[Value, ...]
    dtype: str = "f8"  # as NumPy spells it; "U" for text
    attributes: tuple[tuple[str, str], ...] = ()
    metres: float = 0.0  # in one of its units, if it is a depth


class Layer(NamedTuple):
    """What tells one layer from others, in whichever file it lies."""

    labels: tuple[tuple[str, Value], ...] = ()  # other than its depth and its place
    depth: float = math.nan
    place: tuple[float, ...] = ()  # of a station

    def __str__(self) -> str:
        words = [f"{name} {show_value(value)}" for name, value in self.labels]
        if self.place and not words:
            words.append(f"lat {self.place[0]:g} lon {self.place[1]:g}")
        if not math.isnan(self.depth):
            words.append(f"depth {show_depth(self.depth)}")
        return printable(" and ".join(words))

    def within(self, whole: Layer) -> Layer:
        """Adds what is known of all the layers of its file."""
        labels = tuple({**dict(whole.labels), **dict(self.labels)}.items())
        return Layer(labels, whole.depth if math.isnan(self.depth) else self.depth, self.place)


class Layers(NamedTuple):
    sizes: tuple[tuple[str, int], ...] = ()  # of the dimensions, the slowest first
    coordinates: tuple[Labels, ...] = ()

    @property
    def total(self) -> int:
        return math.prod(self.shape)

    @property
    def dimensions(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.sizes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(size for _, size in self.sizes)

    def places(self, number: int) -> dict[str, int]:
        places = []
        for name, size in self.sizes[::-1]:
            number, place = divmod(number, size)
            places.append((name, place))
        return dict(places[::-1])

    def columns(self) -> list[Labels]:
        """Gives what a table says of its rows' layers. A bare dimension is numbered from 0."""
        found = []
        for name, size in self.sizes:
            own = [each for each in self.coordinates if each.dimension == name]
            found += own or [Labels(name, name, tuple(range(size)), "i4")]
        return found

    def without_places(self) -> Layers:
        """Each layer's own result says where it is."""
        return self._replace(coordinates=tuple(c for c in self.coordinates if c.name not in PLACES))

    def layer(self, number: int) -> Layer:
        places, labels, depth = self.places(number), {}, math.nan
        for each in self.columns():
            value = each.values[places[each.dimension]]
            if each.metres:
                depth = abs(float(value)) * each.metres
            else:
                labels[each.name] = value
        place = tuple(float(labels.pop(name)) for name in PLACES if name in labels)
        return Layer(tuple(labels.items()), depth, place if len(place) == 2 else ())

    def __str__(self) -> str:
        listed = [f"{n}: {self.layer(n)}" for n in range(min(self.total, _MOST_LISTED))]
        more = ", ..." if self.total > _MOST_LISTED else ""
        if not self.sizes:
            return "one layer"
        return (
            f"{self.total} layers along {' and '.join(self.dimensions)} ({', '.join(listed)}{more})"
        )

    def difference(self, other: Layers) -> str:
        """Says how they differ, or nothing if they are the same layers in the same order."""
        if self.sizes != other.sizes:
            return f"{self} against {other}"
        for number in range(self.total):
            ours, theirs = self.layer(number), other.layer(number)
            if (
                dict(ours.labels).keys() != dict(theirs.labels).keys()
                or _agree(ours, theirs) is False
            ):
                return f"layer {number} is of {ours} against {theirs}"
        return ""

    def find(self, sought: Layer, holder: str, seeker: str = "the input") -> int:
        """Gives the number of the one layer that has the same coordinates."""
        layers = [self.layer(number) for number in range(self.total)]
        found = [number for number, each in enumerate(layers) if _agree(each, sought)]
        if len(found) != 1 and sought.place:
            numbers = [n for n, each in enumerate(layers) if _agree(each, sought) is not False]
            found = [n for n in numbers if _is_same_place(layers[n], sought)] or found
        if len(found) == 1:
            return found[0]
        if found or not any(_agree(each, sought) is False for each in layers):
            cause = f"and nothing tells which of them is that of {seeker}"
        else:
            cause = f"but not that of {seeker}, which is of {sought}"
        raise InputError(f"{holder} has {self}, {cause}. Compute one from {seeker}.")


def choose_layer(
    holder: str,
    layers: Layers,
    level: object,
    depth: float | None = None,
    whole: Layer = Layer(),  # noqa: B008
) -> int:
    """Gives the number of the layer of a result that --level or --depth means.

    `whole` is what the result says of all its layers, which may be their one depth.
    """
    way_out = f"Choose one with --level, from 0 to {layers.total - 1}"
    if depth is None:
        if isinstance(level, int) and level < layers.total:
            return level
        if not layers.sizes and not isinstance(level, int):
            return 0
        raise InputError(f"{holder} has {layers}. {way_out}.")
    depths = [layers.layer(number).within(whole).depth for number in range(layers.total)]
    known = [each for each in depths if not math.isnan(each)]
    if not known:
        if layers.total > 1:
            raise InputError(
                f"{holder} has {layers}, but not their depths. {way_out}, in place of --depth."
            )
        if depth:
            raise InputError(f"{holder} does not say how deep it is. Leave out --depth.")
        return 0
    nearest = nearest_depth(known, depth)
    if (count := depths.count(nearest)) > 1:
        raise InputError(
            f"{holder} has {layers}, of which {count} are at {show_depth(nearest)}. {way_out}, in "
            "place of --depth."
        )
    for note in notes_on_depth(holder, known, depth):
        warn(note)
    return depths.index(nearest)


def show_depth(metres: float) -> str:
    return f"{round(metres, 3):g} m"


def nearest_depth(depths: Sequence[float], wanted: float) -> float:
    """Of two that are equally near, it gives the shallower."""
    return min(depths, key=lambda each: (abs(each - wanted), each))


def notes_on_depth(name: str, depths: Sequence[float], wanted: float) -> tuple[str, ...]:
    """Tells of a depth that lies far beyond the first or the last."""
    nearest = nearest_depth(depths, wanted)
    is_far = abs(nearest - wanted) > max(_NEAR_METRES, _NEAR_SHARE * wanted)
    if not is_far or min(depths) < wanted < max(depths):
        return ()
    return (f"{name} has no level near {show_depth(wanted)}; it is read at {show_depth(nearest)}.",)


def shared_labels(one: Layer, other: Layer) -> list[tuple[str, Value, Value, bool]]:
    """Gives each name that both have, with its two values and whether they are the same."""
    theirs = {name.casefold(): value for name, value in other.labels}
    both = ((n, ours, theirs[n.casefold()]) for n, ours in one.labels if n.casefold() in theirs)
    return [(n, a, b, show_value(a).casefold() == show_value(b).casefold()) for n, a, b in both]


def doubts_of_labels(holder: str, saved: Layer, read: Layer) -> list[str]:
    """Tells of a saved result that is of another member or station than the input."""
    unlike = [(name, a, b) for name, a, b, is_same in shared_labels(saved, read) if not is_same]
    if not unlike:
        return []
    theirs = Layer(tuple((name, value) for name, value, _ in unlike))
    ours = Layer(tuple((name, value) for name, _, value in unlike))
    return [
        f"{holder} is of {theirs}, and the input is read at {ours}. Unless you mean that, compute "
        "it again from this one."
    ]


def _agree(one: Layer, other: Layer) -> bool | None:
    """Gives None if they have no coordinate in common."""
    verdicts = [is_same for *_, is_same in shared_labels(one, other)]
    if not math.isnan(one.depth + other.depth):
        verdicts.append(is_same_depth(one.depth, other.depth))
    return all(verdicts) if verdicts else None


def _is_same_place(one: Layer, other: Layer) -> bool:
    apart = [abs((a - b + 180) % 360 - 180) for a, b in zip(one.place, other.place)]
    return len(apart) == 2 and all(each <= _SAME_DEGREES for each in apart)


def layers_of_table(count: int, columns: Sequence[Labels], dimension: str) -> Layers:
    """Arranges the series of a table, of which each column has a value for every one.

    If there is a series for every combination, as of stations and depths, each column gives a
    dimension. Else they lie along one: that of a column which tells all apart, or `dimension`.
    """
    if count < 2:
        return Layers()
    varying = [each for each in columns if len(set(map(show_value, each.values))) > 1]
    slowest_first = sorted(varying, key=_first_change, reverse=True)
    distinct = [each._replace(values=tuple(dict.fromkeys(each.values))) for each in slowest_first]
    crossed = Layers(
        tuple((each.dimension, len(each.values)) for each in distinct), tuple(distinct)
    )
    if crossed.total == count and len(set(crossed.dimensions)) == len(distinct):
        places = map(crossed.places, range(count))
        if all(
            few.values[at[few.dimension]] == each.values[number]
            for number, at in enumerate(places)
            for few, each in zip(distinct, slowest_first)
        ):
            return crossed
    telling = (each.dimension for each in varying if len(set(each.values)) == count)
    dimension = next(telling, "layer" if varying else dimension)
    return Layers(((dimension, count),), tuple(c._replace(dimension=dimension) for c in varying))


def _first_change(column: Labels) -> int:
    first = show_value(column.values[0])
    return next(at for at, value in enumerate(column.values) if show_value(value) != first)


def layer_in_table(number: int, columns: Sequence[Labels]) -> Layer:
    """Describes one series by all the columns, even those in which it is like the others."""
    own = tuple(each._replace(dimension="", values=(each.values[number],)) for each in columns)
    return Layers((("", 1),), own).layer(0) if own else Layer()


class PathToLayer(str):
    """The path of a result with layers. Whatever opens it sees only one of them."""

    number: int
    layer: Layer

    @classmethod
    def of(cls, path: str, layers: Layers, number: int) -> PathToLayer:
        made = cls(path)
        made.number, made.layer = number, layers.layer(number)
        return made


def copied_attributes(attributes: Mapping[str, object]) -> tuple[tuple[str, str], ...]:
    """Gives those that a result's coordinate takes from the input's."""
    keys = "standard_name", "long_name", "units", "calendar", "axis", "positive"
    texts = ((key, attributes.get(key)) for key in keys)
    return tuple((key, text) for key, text in texts if isinstance(text, str) and text)
