"""What a result's attributes say of its making."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sstclim.days import Calendar
from sstclim.errors import InputError

NEWEST_FORMAT = 1

_CALENDARS = {
    **{calendar.value: calendar for calendar in Calendar},
    "gregorian": Calendar.STANDARD,
    "proleptic_gregorian": Calendar.STANDARD,
    "365_day": Calendar.NOLEAP,
    "366_day": Calendar.ALL_LEAP,
}


class Provenance(NamedTuple):
    """Each is None if the result does not say."""

    settings: dict[str, Any] | None
    calendar: Calendar | None
    rounded: bool | None


def check_format(path: str, attributes: Mapping[str, Any]) -> None:
    """Before anything else is read: a later format may name its variables otherwise."""
    version = attributes.get("sstclim_format", NEWEST_FORMAT)
    if not isinstance(version, (int, np.integer)) or version > NEWEST_FORMAT:
        writer = attributes.get("sstclim_version", "of a later version")
        raise InputError(
            f"{path} is in format {version}, from sstclim {writer}, and this sstclim reads "
            f"formats up to {NEWEST_FORMAT}. Upgrade sstclim, or compute the file again."
        )


def read_provenance(path: str, attributes: Mapping[str, Any]) -> Provenance:
    check_format(path, attributes)
    rounded = attributes.get("sstclim_rounded")
    return Provenance(
        _settings(path, attributes),
        _CALENDARS.get(str(attributes.get("sstclim_calendar", "")).lower()),
        None if rounded is None else bool(rounded),
    )


def _settings(path: str, attributes: Mapping[str, Any]) -> dict[str, Any] | None:
    if "sstclim_settings" not in attributes:
        return None
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        settings = json.loads(attributes["sstclim_settings"])
        if isinstance(settings, dict):
            return settings
    raise InputError(f"{path} has a damaged attribute sstclim_settings. Compute the file again.")
