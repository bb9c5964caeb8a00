"""Launches from the rows of ncu."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from sstclim.profiler.counters import readings
from sstclim.profiler.counters.csv_rows import (
    DamageError,
    Row,
    all_counted,
    read_count,
    read_kernel,
    read_whole,
)
from sstclim.profiler.counters.dispatch import NVIDIA, Dispatch

_USED = frozenset(readings.counter_names(NVIDIA))
DURATION = "gpu__time_duration.sum"
# ncu scales its figures unless it is given --print-units base.
_UNITS = {
    **{f"{prefix}byte": 1e3**power for power, prefix in enumerate(("", "K", "M", "G", "T"))},
    **{f"{prefix}s": 1e3**power for power, prefix in enumerate(("n", "u", "m", ""))},
    **{f"{prefix}second": 1e3**power for power, prefix in enumerate(("n", "u", "m", ""))},
}
_TITLES = {
    "Duration": DURATION,
    "L2 Hit Rate": "lts__t_sector_hit_rate.pct",
    "Registers Per Thread": "launch__registers_per_thread",
}


def launches(rows: Iterator[Row]) -> Iterator[Dispatch]:
    """The raw page has a row of units, then one for each launch; the other, one for each metric."""
    found: dict[tuple[str, str], Dispatch] = {}
    units: Row = {}
    by_row = False
    for row in rows:
        if not row["ID"]:
            units = row
            continue
        values = row
        if by_row := "Metric Name" in row:
            name = _TITLES.get(row["Metric Name"], row["Metric Name"])
            values, units = {name: row["Metric Value"]}, {name: row["Metric Unit"]}
        host, process = row.get("Host Name", ""), row.get("Process ID", "")
        dispatch = Dispatch(
            read_kernel(row["Kernel Name"]),
            NVIDIA,
            device=row.get("Device", ""),
            model=row.get("device__attribute_display_name", ""),
            node="" if host == "127.0.0.1" else host,
            process=process,
            number=read_whole(row["ID"], "ID"),
        )
        counters = found.setdefault((process, row["ID"]), dispatch).counters
        for name in values.keys() & {*_USED, DURATION}:
            if (value := read_count(values[name], name)) is not None:
                counters[name] = value * _scale(name, units.get(name, ""))
    for each in all_counted(list(found.values()), by_row):
        time = each.counters.pop(DURATION, None)
        yield replace(each, nanoseconds=None if time is None else round(time))


def _scale(name: str, unit: str) -> float:
    """To bytes or nanoseconds."""
    if name != DURATION and "bytes" not in name:
        return 1
    if unit not in _UNITS:
        raise DamageError(f"{name} has the unit {unit!r}; give ncu --print-units base")
    return _UNITS[unit]
