"""Defaults, then the preset, then the file, then flags or keywords: each overrides the last."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from sstclim.config import values
from sstclim.config.advice import meant_setting
from sstclim.config.settings import (
    RIVALS,
    CommonSettings,
    Option,
    Settings,
    all_options,
    flag,
    options_of,
)
from sstclim.config.values import plain, show
from sstclim.core.errors import InputError

Kind = TypeVar("Kind", bound=CommonSettings)


class Given(NamedTuple):
    """One setting as the user gave it. `where` opens its error messages."""

    key: str
    value: object
    where: str


def from_keywords(**keywords: object) -> Settings:
    """The settings of `run`."""
    return read_keywords(Settings, keywords)


def read_keywords(kind: type[Kind], keywords: Mapping[str, object]) -> Kind:
    """Settings for a Python function. None is the same as leaving a keyword out."""
    given = [Given(key, value, key) for key, value in keywords.items() if key != "config"]
    return combine(kind, keywords.get("config"), given)


def combine(kind: type[Kind], config: object, given: Sequence[Given]) -> Kind:
    """The settings of the YAML file `config`, if there is one, overridden by `given`."""
    options = options_of(kind)
    upper = _read_layer(given, options, suggested=[*options, "config"])
    path, lower = _read_file(
        config, {k: v for k, v in options.items() if not kind.ignores_in_file(k)}
    )
    places = {each.key: each.where for each in given}
    return kind(**kind.reconcile(lower, upper, places), config=path)


def _read_file(config: object, options: Mapping[str, Option]) -> tuple[str | None, dict[str, Any]]:
    """Its path and its settings, less those that only another command has."""
    if config is None:
        return None, {}
    from sstclim.config.yaml_file import read_entries

    try:
        path = values.path(config)
    except ValueError as error:
        raise InputError(f"config: {error}") from None
    others = all_options().keys() - options.keys()
    path_keys = [key for key, option in options.items() if values.takes_paths(option.read)]
    entries = (Given(*entry) for entry in read_entries(path, path_keys) if entry[0] not in others)
    return path, _read_layer(entries, options, suggested=all_options())


def _read_layer(
    given: Iterable[Given], options: Mapping[str, Option], suggested: Iterable[str]
) -> dict[str, Any]:
    """`suggested` are the keys that a mistyped one may stand for."""
    layer: dict[str, Any] = {}
    places = {}
    for key, value, where in given:
        if key not in options:
            raise InputError(f"{where}: no such setting. {_way_out(key, options, suggested)}")
        if value is None:
            continue
        try:
            layer[key] = options[key].read(plain(value))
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
    for (key, other), what in RIVALS.items():
        if layer.get(key) is not None and layer.get(other) is not None:
            rival = flag(key) if places[key] == flag(key) else key
            raise InputError(f"{places[other]}: {rival} chooses {what} too. Drop one of the two.")
    if layer.get("quiet") and layer.get("verbose"):
        raise InputError(f"{places['quiet']}: it contradicts verbose. Drop one of the two.")
    return layer


def _way_out(key: str, options: Mapping[str, Option], suggested: Iterable[str]) -> str:
    if key in all_options():
        return "It belongs to another of sstclim's functions. Leave it out."
    meant = meant_setting(key, suggested)
    return f"Did you mean {meant}?" if meant else f"There are: {', '.join(options)}."
