"""What a stacked result says of its making, and what it notes of single layers."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from sstclim.core.layer_axes import Layers
from sstclim.results.labels import FINGERPRINT
from sstclim.results.product import DEPTH, LAYER_LABELS
from sstclim.results.saved_layers import LAYERED_FORMAT, LAYERS

_SETTINGS = "sstclim_settings"
_ENDS = {"time_coverage_start": min, "time_coverage_end": max}


def common(each: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Gives the entries in which all agree."""
    found = {}
    for key, value in each[0].items():
        values = [other.get(key) for other in each]
        if all(isinstance(other, dict) for other in values):
            found[key] = common(values)  # type: ignore[arg-type]
        elif all(repr(other) == repr(value) for other in values):
            found[key] = value
    return found


def for_all_levels(recipe: Mapping[str, Any]) -> dict[str, Any]:
    nested = {key: for_all_levels(each) for key, each in recipe.items() if isinstance(each, dict)}
    return {**recipe, **nested, **({"level": "all"} if "level" in recipe else {})}


def stack_attributes(
    layers: Layers,
    attributes: Sequence[Mapping[str, Any] | None],
    steps: Sequence[Mapping[str, list[int]]],
) -> tuple[dict[str, Any], list[str]]:
    """Gives the global attributes, and a note in JSON for each layer; or none if all are alike.

    `steps` are the days of the year, or the years, of each layer that lacks some of the whole's.
    """
    has_depths = any(each.metres for each in layers.coordinates)
    dropped = (FINGERPRINT, LAYER_LABELS, DEPTH) if has_depths else (FINGERPRINT, LAYER_LABELS)
    own, recipes = {}, []
    for number, each in enumerate(attributes):
        if each is not None:
            recipes.append(for_all_levels(json.loads(each.get(_SETTINGS, "{}"))))
            own[number] = {key: value for key, value in each.items() if key not in dropped}
            own[number][_SETTINGS] = json.dumps(recipes[-1])
    present = list(own.values())
    shared, notes = common(present), []
    for number, its_steps in enumerate(steps):
        note: dict[str, Any] = {"empty": True}
        if number in own:
            unlike = {k: np.asarray(v).tolist() for k, v in own[number].items() if k not in shared}
            note = {
                key: each for key, each in (("attributes", unlike), ("steps", its_steps)) if each
            }
        notes.append(json.dumps(note))
    ends = {
        key: end(each[key] for each in present) for key, end in _ENDS.items() if key in present[0]
    }
    version = max(LAYERED_FORMAT, *(int(np.max(each.get("sstclim_format", 1))) for each in present))
    marks = {"sstclim_format": version, LAYERS: " ".join(layers.dimensions)}
    whole = {**shared, **ends, _SETTINGS: json.dumps(common(recipes)), **marks}
    return whole, notes if set(notes) != {"{}"} else []


def may_lie_elsewhere(layers: Layers, present: Collection[int]) -> bool:
    """Whether a layer without a result may be another station, and so lack the others' place."""
    names = [layers.layer(number).labels for number in range(layers.total)]
    return not {names[number] for number in present}.issuperset(names)


def over_layers(layers: Layers, columns: Sequence[Sequence[float]]) -> tuple[tuple[str, ...], Any]:
    """Lays out columns of a value for each layer, along the dimensions where any of them changes.

    A latitude along the stations beside one longitude for all would be read as a grid.
    """
    arrays, dims = np.reshape(columns, (-1, *layers.shape)), list(layers.dimensions)
    for axis in range(len(dims), 0, -1):
        first = np.broadcast_to(arrays.take([0], axis), arrays.shape)
        if np.array_equal(arrays, first, equal_nan=True):
            arrays = arrays.take(0, axis)
            del dims[axis - 1]
    return tuple(dims), arrays
