"""The command line's flags. argparse only collects their text; `layers` reads it."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sstclim.config.layers import Given, Kind, combine
from sstclim.config.settings import (
    ANOMALY_FIELDS,
    DHW_FIELDS,
    INPUT,
    OUTPUT,
    CommonSettings,
    Settings,
    flag,
    options_of,
)
from sstclim.config.values import is_switch_word
from sstclim.core.errors import InputError, warn

DEFAULT_FILE = "sstclim.yaml"
FILE_VARIABLE = "SSTCLIM_CONFIG"

_SHAPES: dict[str, dict[str, Any]] = {
    "percentile": {"nargs": "+", "action": "append"},
    "keep_flags": {"nargs": "+", "action": "append"},
    "fields": {"nargs": "+", "action": "append"},
    "compress": {"nargs": "?", "action": "append", "const": "1"},
    "region": {"nargs": 4, "metavar": ("W", "E", "S", "N")},
    "point": {"nargs": 2, "metavar": ("LAT", "LON")},
}


def add_arguments(
    parser: argparse.ArgumentParser,
    kind: type[CommonSettings] = Settings,
    outputs: bool = True,
    without: Collection[str] = (),
) -> None:
    """Adds INPUT, --config and a flag for each setting. One that is not given parses to None.

    `outputs` is False for a command that has output flags of its own. `without` are the keys of
    other flags to which it gives its own meaning.
    """
    options = {k: each for k, each in options_of(kind).items() if outputs or each.group != OUTPUT}
    options = {key: each for key, each in options.items() if key not in without}
    parser.set_defaults(setting_keys=tuple(options))
    titles = dict.fromkeys(option.group for option in options.values())
    groups = {title: parser.add_argument_group(title) for title in titles}
    groups[INPUT].add_argument("input", nargs="*", metavar="INPUT", help=options["input"].help)
    groups[INPUT].add_argument(
        "--config",
        metavar="FILE",
        help=f"YAML with these flags as keys (default: ${FILE_VARIABLE}, else ./{DEFAULT_FILE}); "
        "flags win, and --no-SWITCH turns a switch off",
    )
    for key, option in options.items():
        if key == "input":
            continue
        add = groups[option.group].add_argument
        names = [option.short, flag(key)] if option.short else [flag(key)]
        if option.metavar:
            add(*names, help=option.help, **{"metavar": option.metavar, **_SHAPES.get(key, {})})
        else:
            add(*names, help=option.help, action="store_const", const=True)
            off = flag(f"no_{key}")
            add(off, dest=key, help=argparse.SUPPRESS, action="store_const", const=False)
    if "compress" in options:
        parser.add_argument(
            "--no-compress",
            dest="compress",
            help=argparse.SUPPRESS,
            action="append_const",
            const="0",
        )


def from_arguments(namespace: argparse.Namespace) -> Settings:
    """The settings of `run`."""
    return read_arguments(Settings, namespace)


def read_arguments(kind: type[Kind], namespace: argparse.Namespace) -> Kind:
    given = list(_given(namespace, namespace.setting_keys))
    return combine(kind, _config_file(namespace.config), given)


def _config_file(named: str | None) -> str | None:
    if named is not None:
        return named
    if named := os.environ.get(FILE_VARIABLE):
        if not os.path.exists(os.path.expanduser(named)):
            raise InputError(
                f"${FILE_VARIABLE} names {named}, which does not exist. Correct it, or unset it."
            )
        return named
    if os.path.lexists(DEFAULT_FILE):
        return DEFAULT_FILE
    if os.path.lexists("sstclim.yml"):
        warn(f"sstclim.yml is not read. Rename it to {DEFAULT_FILE}, or pass --config sstclim.yml.")
    return None


def _given(namespace: argparse.Namespace, keys: Iterable[str]) -> Iterator[Given]:
    found = {key: getattr(namespace, key) for key in keys}
    # argparse lets a flag of variable length take the INPUT that follows it; hand that back.
    inputs = list(found["input"] or ())
    for key in "percentile", "keep_flags", "fields":
        numbers, is_input = [], _is_no_field if key == "fields" else _is_input
        for words in found.get(key) or ():
            end = next((i for i in range(1, len(words)) if is_input(words[i])), len(words))
            numbers += words[:end]
            inputs += words[end:]
        found[key] = numbers or None
    level = None
    for word in found.get("compress") or ():
        level = word
        if _is_input(word) and (os.path.lexists(word) or not is_switch_word(word)):
            inputs.append(word)
            level = "1"
    found.update(input=inputs or None, compress=level)
    return (Given(key, value, flag(key)) for key, value in found.items() if value is not None)


def _is_no_field(word: str) -> bool:
    """Whether a word after --fields is a path. A folder may well be named like a field."""
    is_path = os.path.lexists(word) or not re.fullmatch(r"[\w, -]*", word)
    return is_path and word not in (*ANOMALY_FIELDS, *DHW_FIELDS)


def _is_input(word: str) -> bool:
    """Whether a word is a path. One of digits may be either: contest files are named YYYYMMDD."""
    if not re.fullmatch(r"[-+.,]*[0-9][-+.,0-9 ]*", word):
        return True
    return not re.fullmatch(r"[0-9]{1,3}", word) and os.path.lexists(word)
