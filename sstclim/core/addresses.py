"""Tells URLs and Zarr stores from other paths, and keeps credentials out of all that is shown."""

from __future__ import annotations

import glob
import os
import re
from typing import Any

STORE_MARKS = ("zarr.json", ".zgroup", ".zmetadata", ".zarray")  # a store's folder has one

_URL = re.compile(r"([a-z][a-z0-9+._-]*::)*[a-z][a-z0-9+._-]+://", re.IGNORECASE)
# A password may hold any character, if nobody has encoded it. A port is no password.
_USER = re.compile(r"(?<=://)(?:[^/?@]*:(?!\d*(?:[/?]|$)).*|[^/?]*)@")
_QUERY = re.compile(r"\?(.*)")


class Url(str):
    """Its text lacks the user, password and query, so no message or result can give them away."""

    whole: str

    def __new__(cls, whole: str) -> Url:
        url = super().__new__(cls, _QUERY.sub("", _USER.sub("", whole)).rstrip("/"))
        url.whole = whole
        return url

    def __reduce__(self) -> tuple[Any, ...]:
        return Url, (str(self),)  # a pickled result has no credentials either

    def censor(self, text: str) -> str:
        """Cleans a library's message, which may quote the URL in another encoding, or in part."""
        text = without_credentials(text)
        hidden = [*_USER.findall(self.whole), *_QUERY.findall(self.whole)]
        parts = {part for each in hidden for part in re.split(r"[:@&=/]", each) if len(part) > 3}
        for secret in sorted({*hidden, *parts}.difference([""]), key=len, reverse=True):
            text = text.replace(secret, "...")
        return text


class StoreFolder(str):
    """A path that is known to be a Zarr store, so that no reader has to look at every path."""


def is_store(path: str) -> bool:
    return isinstance(path, (Url, StoreFolder))


def with_credentials(path: str) -> str:
    """Gives an input as it was typed, for another process of ours."""
    return path.whole if isinstance(path, Url) else path


def without_credentials(text: str) -> str:
    """Cleans each URL in a text."""
    return re.sub(r"\w+://[^\s'\"]+", lambda match: str(Url(match[0])), text)


def is_url(path: str) -> bool:
    return "://" in path and _URL.match(path) is not None


def absolute(path: str, folder: str) -> str:
    """Gives a path that holds anywhere, for one that is meant from `folder`."""
    return path if is_url(path) else os.path.join(folder, path)


def as_configured(path: str) -> str:
    """Spells an input for a configuration, so that it means the same from any folder.

    A URL keeps its credentials.
    """
    folder = os.getcwd() if os.path.lexists(path) else glob.escape(os.getcwd())
    return absolute(with_credentials(path), folder).replace("$", "$$")


def store_around(real_path: str) -> str | None:
    """Gives the outermost Zarr store that is this path or holds it."""
    found, folder = None, real_path
    while folder != os.path.dirname(folder):
        if any(os.path.isfile(os.path.join(folder, mark)) for mark in STORE_MARKS):
            found = folder
        folder = os.path.dirname(folder)
    return found
