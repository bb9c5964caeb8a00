"""Defaults, then the preset, then the file, then flags or keywords: each overrides the last."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

from sstclim.config import values
from sstclim.config.scalars import plain, show, suggest
from sstclim.config.settings import OPTIONS, PRESETS, Settings
from sstclim.errors import InputError, SstclimWarning

# Words that mean a setting but are too far from its name for difflib.
_SYNONYMS = {
    "baseline": "years",
    "base_period": "years",
    "period": "years",
    "season": "days",
    "quantile": "percentile",
    "pctile": "percentile",
    "source": "input",
    "data": "input",
    "files": "input",
    "gpus": "gpus_per_node",
    "workers": "threads",
    "cpus": "threads",
    "bbox": "region",
    "depth": "level",
    "var": "variable",
}


class Given(NamedTuple):
    """One setting as the user gave it. `where` opens its error messages."""

    key: str
    value: object
    where: str


def from_keywords(**keywords: object) -> Settings:
    """Settings for the Python API. None is the same as leaving a keyword out."""
    config = keywords.pop("config", None)
    return combine(config, (Given(key, value, key) for key, value in keywords.items()))


def combine(config: object, given: Iterable[Given]) -> Settings:
    """The settings of the YAML file `config`, if there is one, overridden by `given`."""
    upper = _read_layer(given)
    lower: dict[str, Any] = {}
    path = None
    if config is not None:
        from sstclim.config.yaml_file import read_entries

        try:
            path = values.path(config)
        except ValueError as error:
            raise InputError(f"config: {error}") from None
        lower = _read_layer(Given(*entry) for entry in read_entries(path))
    chosen = {**lower, **upper}

    # A layer never contradicts itself, so where two settings clash the file's gives way.
    if upper.get("backend", "gpu") != "gpu":
        chosen["gpus_per_node"] = None
    for loud, soft in (("verbose", "quiet"), ("quiet", "verbose")):
        if upper.get(loud):
            chosen[soft] = False
    if chosen.get("gpus_per_node"):
        chosen["backend"] = "gpu"

    settings = Settings(**{**PRESETS[chosen.get("preset", "contest")], **chosen, "config": path})
    if all(0 < percentile < 1 for percentile in settings.percentile):
        first = settings.percentile[0]
        warnings.warn(
            f"Percentiles run from 0 to 100, so {first:g} is near the minimum. "
            f"For the {first:g} quantile, give {100 * first:g}.",
            SstclimWarning,
            stacklevel=3,
        )
    return settings


def _read_layer(given: Iterable[Given]) -> dict[str, Any]:
    layer: dict[str, Any] = {}
    places = {}
    for key, value, where in given:
        if key not in OPTIONS:
            raise InputError(f"{where}: no such setting. {_way_out(key)}")
        if value is None:
            continue
        try:
            layer[key] = OPTIONS[key].read(plain(value))
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
        places[key] = where
    if layer.get("gpus_per_node"):
        if layer.get("backend") in ("cpu", "numpy"):
            raise InputError(
                f"{places['gpus_per_node']}: it needs the gpu backend, "
                f"but the backend is {show(layer['backend'])}. Drop one of the two."
            )
        layer["backend"] = "gpu"
    if layer.get("quiet") and layer.get("verbose"):
        raise InputError(f"{places['quiet']}: it contradicts verbose. Drop one of the two.")
    return layer


def _way_out(key: str) -> str:
    return suggest(_SYNONYMS.get(key, key), OPTIONS) or f"There are: {', '.join(OPTIONS)}."
