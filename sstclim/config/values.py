"""Readers of values as people type them or Python holds them: numbers, lists, `06-01..08-31`.

Each reader takes text or a Python value, and raises ValueError with the cause and the way out.
"""

from __future__ import annotations

import functools
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Literal, NamedTuple

from sstclim.core.addresses import Url, is_url, without_credentials
from sstclim.core.calendars import MonthDay
from sstclim.core.grid import Region
from sstclim.core.periods import End, Period

# Word processors turn a hyphen into one of these.
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))
# Stricter than float(), which also takes "nan", "1_0" and other scripts' digits.
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
_SWITCH_WORDS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
_MOST_ITEMS = 1_000_000
_NEAR, _VERY_NEAR = 0.75, 0.85  # difflib's ratios for one wrong letter in four, and in seven
_MOST_FLAGS = 256

MOST_PERCENTILES = 101
MOST_SHARDS = 1_000_000
BLOCK_THREADS = (32, 64, 128, 256, 512, 1024)
_TO = r"\s*(?:\.\.+|…|:|\bto\b|,|\s)\s*"
_MONTH_DAY = r"([0-9]{1,2})-([0-9]{1,2})"
# A time of day is passed over. A year has four digits, so a date with its day first is refused.
_DATE = r"([0-9]{4})(?:[-/.]([0-9]{1,2})(?:[-/.]([0-9]{1,2})(?:[ t][0-9]{2}:[0-9:.]+z?)?)?)?"
_PERIODS = "Write 2016, 2010-2012 or 2010-10-01..2011-06-30, where either end may be left out."
_LONGEST_TEXT = 100  # more than any notation here needs; keeps the patterns' backtracking short


def show(value: object) -> str:
    """A value for a message: short, on one line, and quoted unless it is a number."""
    bare = isinstance(value, str) and re.fullmatch(NUMBER, value)
    shown = str(value) if bare else without_credentials(" ".join(repr(value).split()))
    return shown if len(shown) <= 60 else shown[:57] + "..."


def nearest(word: str, known: Iterable[str]) -> str:
    """Gives the known word that `word` misspells, shortens or lengthens; or nothing."""
    import difflib

    word, names = word[:60], list(known)
    of_its_letter = [name for name in names if name[0] == word[:1]]
    for close in (
        [name for name in names if len(word) > 2 and name.startswith(word)],
        difflib.get_close_matches(word, of_its_letter, n=1, cutoff=_NEAR),
        difflib.get_close_matches(word, names, n=1, cutoff=_VERY_NEAR),
        [name for name in names if sorted(name) == sorted(word)],
        [name for name in names if len(word) > 3 and word in name.split("_")],
        [name for name in names if word.startswith(f"{name}_")],  # output_dir
    ):
        if len(close) == 1:
            return close[0]
    return ""


def plain(value: object) -> object:
    """The Python value of a NumPy scalar or array, or of an xarray or pandas one."""
    if hasattr(value, "dtype"):
        value = getattr(value, "values", value)
        if str(getattr(value, "dtype", "")) == "float32" and getattr(value, "ndim", 1) == 0:
            return float(str(value))  # 99.9, not 99.90000152587891
        if str(getattr(value, "dtype", "")).startswith("datetime64"):
            return value.astype(str).tolist()  # type: ignore[attr-defined]  # or it gives numbers
        if hasattr(value, "tolist"):
            return list(value) if getattr(value, "ndim", 0) == 1 else value.tolist()  # type: ignore[call-overload]
    return value


def text(value: object) -> str:
    """Lower case with plain dashes and no outer space; empty for what is not text."""
    return value.translate(_DASHES).strip().lower() if isinstance(value, str) else ""


def items(value: object) -> list[object]:
    """A list's members; any other value is a list of one."""
    if isinstance(value, (str, bytes, os.PathLike, Mapping)) or not isinstance(value, Iterable):
        return [value]
    members = [plain(member) for member in islice(value, _MOST_ITEMS + 1)]
    if len(members) > _MOST_ITEMS:
        raise ValueError(f"the list is too long. Give at most {_MOST_ITEMS:,} items.")
    return members


def number(value: object) -> float:
    if isinstance(value, str):
        if re.fullmatch(NUMBER, text(value)):
            value = float(text(value))
        elif re.fullmatch(r"-?\d+,\d+", text(value)):
            raise ValueError(f"{show(value)} is not a number. Write decimals with a point.")
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        raise ValueError(f"{show(value)} is not a number.")
    if abs(value) > 1e300 or math.isnan(value):
        raise ValueError("the value is not a finite number.")
    return value + 0.0  # without a negative zero


def numbers(value: object) -> list[float]:
    """A list of numbers, or text that separates them by spaces or commas."""
    found: list[object] = []
    for member in items(value):
        if not isinstance(member, str):
            found.append(member)
        elif len(words := member.split()) > 1:
            found += [word.rstrip(",") for word in words if word != ","]
        elif re.fullmatch(r"\d+,\d", member.strip()):
            one, two = (member.strip().replace(",", mark) for mark in ". ")
            raise ValueError(f"{show(member)} could be one number or two. Write {one} or {two}.")
        else:
            found += member.split(",")
    return [number(member) for member in found]


def whole(least: int, most: int) -> Callable[[object], int]:
    def read(value: object) -> int:
        try:
            found = number(value)
        except ValueError:
            found = math.nan
        if not (least <= found <= most and found == int(found)):
            raise ValueError(f"{show(value)} is not a whole number from {least} to {most}.")
        return int(found)

    return read


class OneOfAll(int):
    """The `level` of a run that is one of those of `--level all`."""


def level(value: object) -> int | str:
    if value == "all" or isinstance(value, OneOfAll):
        return value if isinstance(value, OneOfAll) else "all"
    try:
        return whole(0, 1_000_000)(value)
    except ValueError as error:
        raise ValueError(f"{str(error).rstrip('.')}, nor all.") from None


def real(least: float, most: float) -> Callable[[object], float]:
    def read(value: object) -> float:
        found = number(value)
        if not least <= found <= most:
            raise ValueError(f"{found:g} is not from {least:,.0f} to {most:,.0f}.")
        return found

    return read


def switch(value: object) -> bool:
    word = text(str(value)) if isinstance(value, (str, int)) else ""
    if word not in _SWITCH_WORDS:
        raise ValueError(f"{show(value)} is neither true nor false.")
    return _SWITCH_WORDS[word]


def is_switch_word(value: object) -> bool:
    return isinstance(value, bool) or text(value) in _SWITCH_WORDS


def choice(*names: str, aliases: Mapping[str, str] | None = None) -> Callable[[object], str]:
    known = {**{name: name for name in names}, **(aliases or {})}

    def read(value: object) -> str:
        word = text(str(value)).replace("-", "_")
        if word not in known:
            listed = f"{', '.join(names[:-1])} or {names[-1]}"
            meant = nearest(word, names)
            question = f" Did you mean {meant}?" if meant else ""
            raise ValueError(f"{show(value)} is not {listed}.{question}")
        return known[word]

    return read


def some_of(*names: str) -> Callable[[object], tuple[str, ...]]:
    """Reads a list of these names, and gives them in this order."""

    def read(value: object) -> tuple[str, ...]:
        words = [word for each in items(value) for word in str(each).replace(",", " ").split()]
        chosen = set(map(choice(*names), words))
        if not chosen:
            raise ValueError(f"the list is empty. Choose from {', '.join(names)}.")
        return tuple(each for each in names if each in chosen)

    return read


def or_auto(read: Callable[[object], object]) -> Callable[[object], object]:
    """Also take `auto`, with which a flag returns a key of the file to its default."""
    return functools.wraps(read)(lambda value: None if text(value) == "auto" else read(value))


class Shard(NamedTuple):
    """Part `index` (from 0) of `count`."""

    index: int  # type: ignore[assignment]  # hides tuple.index
    count: int  # type: ignore[assignment]  # hides tuple.count

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


def _match(pattern: str, value: object) -> re.Match[str] | None:
    typed = text(value)
    return re.fullmatch(pattern, typed) if len(typed) <= _LONGEST_TEXT else None


def name(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise ValueError(f"{show(value)} is not a name.")
    return value.strip()


def path(value: object) -> str:
    if not isinstance(value, (str, bytes, os.PathLike)):
        raise ValueError(f"{show(value)} is not a path.")
    found = os.fsdecode(value)
    if not found.strip():
        raise ValueError("the path is empty.")
    if is_url(found):
        raise ValueError(f"{Url(found)} is a URL, which only a Zarr input may be. Name a file.")
    if re.search(r"[\x00-\x1f]", found):
        raise ValueError(f"{show(found)} has a control character. Write folders with /, not \\.")
    try:
        os.fsencode(found)
    except UnicodeEncodeError:
        raise ValueError(
            f"{show(found)} cannot be a file's name in this locale. Set LC_ALL=C.UTF-8."
        ) from None
    return os.path.expanduser(found)


def temperature_or_path(value: object) -> float | str:
    if not isinstance(value, (int, float)) and not re.fullmatch(rf"{NUMBER}|\d+,\d+", text(value)):
        return path(value)
    degrees = number(value)
    if not -3 <= degrees <= 45:
        raise ValueError(f"{degrees:g} is not from -3 to 45. Give degrees Celsius.")
    return degrees


def paths(value: object) -> tuple[str, ...]:
    return tuple(map(_path_or_url, items(value)))


def takes_paths(read: Callable[[object], object]) -> bool:
    """Says whether one of these readers is for a path, with or without `or_auto`."""
    return getattr(read, "__wrapped__", read) in (path, paths, temperature_or_path)


def _path_or_url(value: object) -> str:
    if isinstance(value, Url):
        return value
    if not (isinstance(value, str) and is_url(value)):
        return path(value)
    return path(value[len("file://") :]) if value.startswith("file://") else Url(value.strip())


def years(value: object) -> tuple[int, int]:
    # A slice includes its end, as in xarray's `sel`; a range does not.
    members = [value.start, value.stop] if isinstance(value, slice) else items(value)
    if len(members) == 1 and isinstance(members[0], str):
        match = _match(rf"([0-9]+)(?:(?:\s*[-/]\s*|{_TO})([0-9]+))?", members[0])
        members = [year for year in match.groups() if year] if match else []
    if not members:
        raise ValueError(f"{show(value)} is not a range of years. Write it as 1991-2020.")
    found = [whole(1, 9999)(member) for member in members]
    first, last = found[0], found[-1]
    strided = isinstance(value, (range, slice)) and value.step not in (None, 1)
    if strided or (len(found) > 2 and found != list(range(first, last + 1))):
        raise ValueError("the years are not consecutive. Give the first and last, as 1991-2020.")
    if first > last:
        raise ValueError(f"{first}-{last} runs backward. Write both years in full, earliest first.")
    return first, last


def _month_day(value: object) -> MonthDay:
    match = _match(_MONTH_DAY, value)
    parts = list(match.groups()) if match else items(value)
    if len(parts) != 2:
        raise ValueError(f"{show(value)} is not a day of the year. Write it as 06-01 (MM-DD).")
    month, day = (whole(0, 99)(part) for part in parts)
    # 30 February is a day of the 360_day calendar.
    if not (1 <= month <= 12 and 1 <= day <= (30 if month in (2, 4, 6, 9, 11) else 31)):
        raise ValueError(f"no calendar has {MonthDay(month, day)}. Write the month first (MM-DD).")
    return MonthDay(month, day)


def year_start(value: object) -> MonthDay:
    start = _month_day(value)
    if start.month == 2 and start.day > 28:
        raise ValueError(f"not every year has {start}. Choose 03-01.")
    return start


def days(value: object) -> tuple[MonthDay, MonthDay] | Literal["all"]:
    members = [value] if isinstance(value, MonthDay) else items(value)
    if len(members) == 1 and isinstance(members[0], str):
        if text(members[0]) == "all":
            return "all"
        match = _match(rf"(\d+-\d+)(?:(?:\s+-\s+|{_TO})(\d+-\d+))?", members[0])
        members = [day for day in match.groups() if day] if match else []
    if len(members) not in (1, 2):
        raise ValueError(f"{show(value)} is not a range of days. Write 06-01..08-31, or all.")
    return _month_day(members[0]), _month_day(members[-1])


def _end_of_period(value: object) -> End:
    """It takes whatever prints as a date does: a year, a datetime, a Timestamp, a cftime."""
    typed = "" if value is None else text(str(value))
    if not typed:
        return ()
    match = _match(_DATE, typed) or _match(r"([0-9]{4})([0-9]{2})([0-9]{2})", typed)
    if not match:
        raise ValueError(f"{show(value)} is no year, month or date. {_PERIODS}")
    end = tuple(int(number) for number in match.groups() if number)
    if not all(1 <= number <= most for number, most in zip(end[1:], (12, 31))):
        raise ValueError(
            f"{show(value)} is no month or date. Write the year first, and every year in full, "
            "as in 2015-2016 or 2015-12-31."
        )
    return end


def period(value: object) -> Period:
    """A slice includes its end, as in xarray's `sel`; a range does not."""
    if isinstance(value, range):
        value = years(value)
    members = [value.start, value.stop] if isinstance(value, slice) else items(value)
    if len(members) == 1 and isinstance(members[0], str):
        if text(members[0]) == "last":
            return Period(is_newest_day=True)
        for pattern in r"([0-9]{4})\s*[-/]\s*([0-9]{4})", r"(.*?)\s*(?:\.\.+|…|\bto\b|,)\s*(.*)":
            if match := _match(pattern, members[0]):
                members = list(match.groups())
                break
    ends = [_end_of_period(plain(member)) for member in members[:3]]
    if len(ends) not in (1, 2) or not any(ends) or getattr(value, "step", None) not in (None, 1):
        raise ValueError(f"{show(value)} is not a period. {_PERIODS}")
    first, last = ends[0], ends[-1]
    if first[: len(last)] > last[: len(first)]:
        raise ValueError(f"{Period(first, last)} runs backward. Write the earlier end first.")
    return Period(first, last)


def odd_days(value: object) -> int:
    length = whole(1, 365)(value)
    if length % 2 == 0:
        raise ValueError(
            f"{length} is even, so it has no centre. Use an odd number: "
            f"{length - 1} or {length + 1}."
        )
    return length


def smoothing(value: object) -> int:
    if value is False or text(value) in ("none", "no", "off", "false"):
        return 1
    return odd_days(whole(0, 365)(value) or 1)


def percentiles(value: object) -> tuple[float, ...]:
    found = numbers(value)
    if not 1 <= len(found) <= MOST_PERCENTILES:
        raise ValueError(f"there are {len(found)} values. Give 1 to {MOST_PERCENTILES}.")
    for position, percentile in enumerate(found):
        if not 0 <= percentile <= 100:
            raise ValueError(f"{percentile:g} is not from 0 to 100.")
        if percentile in found[:position]:
            raise ValueError(f"{percentile:g} is there twice. Give each once.")
    return tuple(found)


def depth(value: object) -> float:
    metres = number(text(value).removesuffix("m").strip() if isinstance(value, str) else value)
    if not 0 <= metres <= 12_000:
        raise ValueError(f"{metres:g} is not from 0 to 12000. Give metres below the surface.")
    return metres


def flags(value: object) -> tuple[int, ...]:
    found: list[object] = []
    for member in items(value):
        found += member.replace(",", " ").split() if isinstance(member, str) else [member]
    if not 1 <= len(found) <= _MOST_FLAGS:
        raise ValueError(f"there are {len(found)} values. Give 1 to {_MOST_FLAGS}.")
    return tuple(sorted(set(map(whole(-(2**31), 2**32), found))))


def region(value: object) -> Region:
    if isinstance(value, (set, frozenset)):
        raise ValueError("a set has no order. Give a tuple: west, east, south, north.")
    found = numbers(value)
    if len(found) != 4:
        raise ValueError(f"{show(value)} is not four numbers. Give west, east, south, north.")
    box = Region(*found)
    for degrees, kind, limit in zip(box, ["longitude"] * 2 + ["latitude"] * 2, (360, 360, 90, 90)):
        if abs(degrees) > limit:
            raise ValueError(f"{degrees:g} is no {kind}. The order is west, east, south, north.")
    if box.south > box.north:
        raise ValueError(
            f"south ({box.south:g}) is above north ({box.north:g}). "
            "The order is west, east, south, north."
        )
    return box


def point(value: object) -> tuple[float, float]:
    if isinstance(value, (set, frozenset)):
        raise ValueError("a set has no order. Give a tuple: latitude, longitude.")
    found = numbers(value)
    if len(found) != 2 or abs(found[0]) > 90 or abs(found[1]) > 360:
        raise ValueError(
            f"{' '.join(f'{each:g}' for each in found[:4])} is no place. Give the latitude (-90 to "
            "90) and then the longitude, in degrees north and east."
        )
    return found[0], found[1]


def size(value: object) -> int:
    """Bytes. `G` is read as GB, not GiB: of the two, the smaller is the safe cap."""
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        count = number(value)
    elif match := _match(rf"({NUMBER})\s*(?:([kmgt])(i?))?b?", value):
        digits, prefix, binary = match.groups()
        power = " kmgt".index(prefix or " ")
        count = float(digits) * (1024 if binary else 1000) ** power
    else:
        raise ValueError(f"{show(value)} is not a size. Write it as 2GB, 1.5G or 512MiB.")
    if not 1 <= count <= 1e15:
        raise ValueError(f"{show(value)} is not from 1 byte to 1000 TB. Write it as 2GB, say.")
    return round(count)


def size_between(least: str, most: str) -> Callable[[object], int]:
    def read(value: object) -> int:
        if not size(least) <= size(value) <= size(most):
            raise ValueError(f"{show(value)} is not from {least} to {most}. Give it with its unit.")
        return size(value)

    return read


class BlockSize(NamedTuple):
    """The threads in a block of two of a device's kernels. None leaves one at its default."""

    window: int | None = None
    inflate: int | None = None

    def __str__(self) -> str:
        return ",".join(f"{kernel}={size}" for kernel, size in self._asdict().items() if size)


def block_size(value: object) -> BlockSize:
    """A bare number is for the window's kernel."""
    members = items(value)
    if isinstance(value, Mapping):
        members = [f"{kernel}={threads}" for kernel, threads in value.items()]
    typed = ",".join(str(each) for each in members)
    match = _match(r"(?:(?:[a-z]+\s*=\s*)?[0-9]+(?:[\s,]+|$))+", typed)
    found = re.findall(r"(?:([a-z]+)\s*=\s*)?([0-9]+)", match[0]) if match else []
    sizes = {kernel or "window": int(threads) for kernel, threads in found}
    if not found or len(sizes) < len(found) or sizes.keys() - BlockSize._fields:
        raise ValueError(f"{show(value)} is no block size. Write 128, or window=128,inflate=64.")
    for threads in sizes.values():
        if threads not in BLOCK_THREADS:
            raise ValueError(f"{threads} is not a power of two from 32 to 1024.")
    return BlockSize(**sizes)


def shard(value: object) -> Shard:
    match = _match(r"([0-9]+)\s*/\s*([0-9]+)", value)
    parts = list(match.groups()) if match else items(value)
    if len(parts) != 2:
        raise ValueError(f"{show(value)} is not I/N. Write 0/4 for the first of four parts.")
    index, count = whole(0, MOST_SHARDS)(parts[0]), whole(1, MOST_SHARDS)(parts[1])
    if index >= count:
        raise ValueError(f"there is no part {index} of {count}. They count from 0 to {count - 1}.")
    return Shard(index, count)


def deflate_level(value: object) -> int:
    if is_switch_word(value):
        return int(switch(value))
    return whole(0, 9)(value)
