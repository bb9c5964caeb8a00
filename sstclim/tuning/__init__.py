"""What `sstclim tune` has saved. Every run imports this, so the rest is imported late."""

from __future__ import annotations

import os

VARIABLE = "SSTCLIM_TUNING"


def folder() -> str | None:
    """Where the tuning files are; None if the user has turned them off."""
    named = os.environ.get(VARIABLE)
    if named:
        return None if named.lower() == "off" else os.path.expanduser(named)
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(cache, "sstclim", "tuning")


def has_folder() -> bool:
    place = folder()
    return place is not None and os.path.isdir(place)
