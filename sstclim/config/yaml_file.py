"""Reads the YAML file as keys whose values are text, or lists of text.

PyYAML parses it into events, and no value is given a type here. So YAML's own guesses
(010 is eight, 1:30 is ninety, `no` is false) never apply, and nothing nested is ever built.
"""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator

import yaml

from sstclim.config.values import show, text
from sstclim.core.errors import InputError, show_bytes
from sstclim.core.files import UNICODE, decode_text

FORMAT_VERSION = 1
LARGEST_FILE = 4_000_000  # room to list 100 years of daily files
_NULLS = ("", "~", "null", "Null", "NULL")
_FORM = "Write one `key: value` a line."
_QUOTE = "Put a value that starts with * or & in quotes."


def read_entries(path: str, path_keys: Container[str]) -> list[tuple[str, object, str]]:
    """Gives each key, its value (None if it is blank), and its place for messages.

    The environment's variables are filled in within the values of `path_keys`.
    """
    source = _read_text(path)
    events = yaml.parse(source, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        return [
            (key, _expand(value, where) if key in path_keys else value, where)
            for key, value, where in _entries(path, events)
        ]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, source, error) from None
    except yaml.YAMLError:
        raise InputError(f"{path} has control characters. Save it as plain UTF-8 text.") from None


def _read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the configuration {path}: {error.strerror}. Check the path."
        ) from None
    if len(data) > LARGEST_FILE:
        raise InputError(
            f"{path} is over {show_bytes(LARGEST_FILE)}, too large for a configuration. "
            "Name the input by folder or glob."
        )
    # A byte that is not UTF-8 does no harm in a comment; `_scalar` refuses it anywhere else.
    source = decode_text(data, UNICODE)
    # Text pasted from a web page has no-break spaces where YAML needs plain ones.
    return re.sub(r"(?:^|(?<=[\s:,-]))\xa0", " ", source)


def _entries(path: str, events: Iterator[yaml.Event]) -> Iterator[tuple[str, object, str]]:
    lines: dict[str, int] = {}
    for event in events:
        if isinstance(event, yaml.MappingStartEvent):
            if lines:
                raise InputError(f"{_place(path, event)}: a second document starts. Remove `---`.")
            while not isinstance(event := next(events), yaml.MappingEndEvent):
                key, where = _key(path, event)
                if key in lines:
                    raise InputError(f"{where}: it is also set on line {lines[key]}. Keep one.")
                lines[key] = _line(event)
                value = _value(events, where)
                if key == "version":
                    _check_version(value, where)
                else:
                    yield key, value, where
        elif isinstance(event, yaml.NodeEvent) and getattr(event, "value", None) != "":
            raise InputError(f"{_place(path, event)}: this is not a setting. {_FORM}")


def _line(event: yaml.Event) -> int:
    return int(event.start_mark.line) + 1 if event.start_mark else 1


def _place(path: str, event: yaml.Event) -> str:
    return f"{path}, line {_line(event)}"


def _key(path: str, event: yaml.Event) -> tuple[str, str]:
    """Gives a key as the settings spell it, and its place for messages."""
    place = _place(path, event)
    typed = _scalar(event, place) or ""
    key = text(typed).lstrip("-").replace("-", "_").replace(" ", "_")
    is_plain = key.isidentifier() and len(key) < 40
    return key, f"{place}, {typed if is_plain else show(typed)}"


def _value(events: Iterator[yaml.Event], where: str) -> object:
    event = next(events)
    _refuse_markup(event, where)
    if not isinstance(event, yaml.SequenceStartEvent):
        return _scalar(event, where)
    members = []
    while not isinstance(event := next(events), yaml.SequenceEndEvent):
        member = _scalar(event, where)
        if member is None:
            raise InputError(f"{where}: the list has a blank item. Fill it in, or remove it.")
        members.append(member)
    return members


def _refuse_markup(event: yaml.Event, where: str) -> None:
    if isinstance(event, yaml.NodeEvent) and event.anchor is not None:
        raise InputError(f"{where}: YAML's anchors and aliases are not read. {_QUOTE}")
    if getattr(event, "tag", None) is not None:
        raise InputError(f"{where}: YAML's tags are not read. Remove it, or quote the value.")


def _scalar(event: yaml.Event, where: str) -> str | None:
    _refuse_markup(event, where)
    if not isinstance(event, yaml.ScalarEvent):
        raise InputError(f"{where}: settings do not nest. {_FORM} A value may be a flat list.")
    if not event.style and event.value.startswith(("“", "‘", "„")):
        raise InputError(f"{where}: YAML does not know curly quotes. Use straight ones.")
    if "\ufffd" in event.value:
        raise InputError(f"{where}: this is not UTF-8. Save the file as UTF-8.")
    return None if not event.style and event.value in _NULLS else str(event.value)


def _check_version(value: object, where: str) -> None:
    if value not in (str(FORMAT_VERSION), f"{FORMAT_VERSION}.0"):
        raise InputError(
            f"{where}: this sstclim reads format {FORMAT_VERSION}, not {show(value)}. "
            "Correct the number, or upgrade sstclim."
        )


def _expand(value: object, where: str) -> object:
    """Fills in $NAME and ${NAME}, as the shell does for a flag. `$$` is a dollar sign."""

    def fill(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name and not os.environ.get(name):
            raise InputError(f"{where}: ${name} is not set. Set it, or write $$ for a dollar sign.")
        return os.environ[name] if name else "$"

    if isinstance(value, list):
        return [_expand(member, where) for member in value]
    if isinstance(value, str):
        return re.sub(r"\$(?:\$|([A-Za-z_]\w*)|\{(\w+)\})", fill, value)
    return value


def _syntax_error(path: str, source: str, error: yaml.MarkedYAMLError) -> InputError:
    # The context is where the broken piece began, unless that piece is the whole mapping.
    whole_file = "block mapping" in (error.context or "")
    mark = (None if whole_file else error.context_mark) or error.problem_mark
    number = mark.line if mark else 0
    line = "".join(source.splitlines()[number : number + 1])
    if "\t" in line:
        way_out = "Use spaces, not tabs."
    elif re.search(r"(^|[\s\[,])[*&]", line):
        way_out = _QUOTE
    elif line.startswith("```"):
        way_out = "Remove the ``` lines."
    elif "\\" in line:
        way_out = "Put a path with backslashes in single quotes."
    else:
        way_out = _FORM
    return InputError(f"{path}, line {number + 1}: not valid YAML ({error.problem}). {way_out}")
