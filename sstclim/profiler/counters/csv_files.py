"""Reads the CSV files of rocprof, hipprof, rocprofv3 and ncu, by column name."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from sstclim.errors import InputError
from sstclim.profiler.counters import readings
from sstclim.profiler.counters.csv_rows import (
    DamageError,
    Row,
    read_count,
    read_rows,
    read_whole,
    split,
)
from sstclim.profiler.counters.dispatch import AMD, NVIDIA, Dispatch

Reader = Callable[[Iterator[Row]], Iterator[Dispatch]]

_USED = {vendor: frozenset(readings.counter_names(vendor)) for vendor in (AMD, NVIDIA)}
_RENAMED = {
    **dict.fromkeys(("arch_vgpr", "VGPR_Count", "Arch_VGPR"), "vgpr"),
    **dict.fromkeys(("Accum_VGPR_Count", "Accum_VGPR"), "accum_vgpr"),
    "FetchSize": "FETCH_SIZE",
    "WriteSize": "WRITE_SIZE",
}
DURATION = "gpu__time_duration.sum"
# ncu scales its figures unless it is given --print-units base.
_UNITS = {
    **{f"{prefix}byte": 1e3**power for power, prefix in enumerate(("", "K", "M", "G", "T"))},
    **{f"{prefix}s": 1e3**power for power, prefix in enumerate(("n", "u", "m", ""))},
    **{f"{prefix}second": 1e3**power for power, prefix in enumerate(("n", "u", "m", ""))},
}
_NCU_TITLES = {
    "Duration": DURATION,
    "L2 Hit Rate": "lts__t_sector_hit_rate.pct",
    "Registers Per Thread": "launch__registers_per_thread",
}
# The runtime's calls and copies have files of totals with the same columns as the kernels'.
_NO_KERNEL = re.compile(
    r"(__)?hip[A-Z]\w+|hsa_\w+|Copy(Host|Device)\w+|MEMORY_COPY\w*|H(IP|SA)_\w*API|KERNEL_DISPATCH"
)
_AGAIN = "Copy or record it again."


class NoKernelsError(InputError):
    """The file is whole, and no launch is in it."""


class OtherTableError(InputError):
    """A profiler wrote it, about something other than kernels."""

    def __init__(self, path: str) -> None:
        super().__init__(
            f"{path} lists devices, copies or calls to the runtime, and no kernels. "
            "Name the kernels' trace, totals or counters."
        )


class File(NamedTuple):
    dispatches: list[Dispatch]
    columns: frozenset[str]  # with the counters that have rows instead, whether of use or not


def read(path: str) -> File:
    line_number, columns = 0, set()

    def counting(file: Iterator[str]) -> Iterator[str]:
        nonlocal line_number
        for line in file:
            line_number += 1
            yield line

    def noting(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            columns.add(_first(row, "Counter_Name", "Metric Name"))
            yield row

    try:
        with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
            lines = counting(file)
            reader, header = _find_header(path, lines)
            dispatches = list(reader(noting(read_rows(header, lines))))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a profiler's file.") from None
    except KeyError as error:
        raise InputError(f"{path} lacks the column {error}. {_AGAIN}") from None
    except (DamageError, csv.Error) as error:
        where = f"{path} is cut off or damaged at line {line_number}"
        raise InputError(f"{where}: {error}. {_AGAIN}") from None
    if not dispatches:
        raise NoKernelsError(f"{path} has a header and no kernel. {_AGAIN}")
    if reader is _totals and all(_NO_KERNEL.fullmatch(each.kernel) for each in dispatches):
        raise OtherTableError(path)
    return File(dispatches, frozenset({*header, *columns}))


def _reader(header: list[str]) -> Reader | None:
    columns = set(header)
    if "Kernel Name" in columns:
        return _ncu if "ID" in columns else None
    if {"Name", "Calls", "TotalDurationNs"} <= columns:
        return _totals
    return _rocprof if columns & {"KernelName", "Kernel_Name"} else None


def _find_header(path: str, lines: Iterator[str]) -> tuple[Reader, list[str]]:
    """ncu's messages, and the program's own output, may come before it."""
    complaint = ""
    for line in lines:
        if "\0" in line:
            break
        if line.startswith("==ERROR==") or "No kernels were profiled" in line:
            complaint = complaint or line.rpartition("== ")[2].strip()
        if "Name" not in line and "_Id" not in line:
            continue
        if reader := _reader(header := split(line)):
            return reader, header
        if {"Agent_Type", "Direction", "Function"} & set(header):
            raise OtherTableError(path)
        if any(_reader(split(line, separator)) for separator in ";\t"):
            raise InputError(
                f"{path} has semicolons or tabs between its columns, as a spreadsheet saves them. "
                "Name the profiler's own file: a spreadsheet also rounds its times."
            )
    if complaint:
        raise NoKernelsError(f"{path} holds no kernel; ncu said: {complaint}")
    raise InputError(
        f"{path} is no CSV file of rocprof, rocprofv3, hipprof or ncu: it has no column of kernel "
        "names. Name the profiler's own output (ncu needs --csv), or a profile.json."
    )


def _first(row: Row, *columns: str) -> str:
    return next((row[column] for column in columns if column in row), "")


def _kernel(name: str) -> str:
    if not name:
        raise DamageError("a kernel has no name")
    return re.sub(r"( \[clone \.kd\]|\.kd)$", "", name)


def _totals(rows: Iterator[Row]) -> Iterator[Dispatch]:
    shares = []
    for number, row in enumerate(rows):
        calls, time = (read_whole(row[column], column) for column in ("Calls", "TotalDurationNs"))
        shares.append(read_count(row.get("Percentage", ""), "Percentage"))
        if calls and row["Name"] != "Total":  # hipprof's last line
            yield Dispatch(_kernel(row["Name"]), AMD, number=number, calls=calls, nanoseconds=time)
    if shares and None not in shares and (total := sum(filter(None, shares))) < 99:
        raise DamageError(f"its kernels make up only {total:.1f}% of the time")


def _rocprof(rows: Iterator[Row]) -> Iterator[Dispatch]:
    """A row for each launch, or from rocprofv3 one for each launch and counter."""
    found: dict[object, Dispatch] = {}
    names: dict[str, str] = {}
    for position, row in enumerate(rows):
        number = _first(row, "Index", "Dispatch_Id", "Dispatch_ID", "Correlation_Id")
        dispatch = Dispatch(
            _kernel(_first(row, "KernelName", "Kernel_Name")),
            AMD,
            device=_first(row, "gpu-id", "Agent_Id", "GPU_ID").replace("Agent ", ""),
            process=_first(row, "pid", "Process_Id", "PID"),
            number=read_whole(number, "the launch's number") if number else position,
        )
        begin, end = (
            _first(row, "BeginNs", "Start_Timestamp"),
            _first(row, "EndNs", "End_Timestamp"),
        )
        if (begin or end) and (finish := read_whole(end, "a kernel's end")):
            start = read_whole(begin, "a kernel's start")
            if finish < start:
                raise DamageError(f"launch {dispatch.number} ends before it starts")
            dispatch = replace(dispatch, start_ns=start, nanoseconds=finish - start)

        names = names or {name: used for name in row if (used := _used_as(name, row))}
        counters: dict[str, float] = {}
        for column, name in names.items():
            if (value := read_count(row[column], column)) is not None:
                counters[name] = counters.get(name, 0) + value
        key = (dispatch.process, dispatch.number) if "Counter_Name" in row else position
        held = found.setdefault(key, replace(dispatch, counters=counters)).counters
        if "Counter_Name" in row:
            name = _RENAMED.get(row["Counter_Name"], row["Counter_Name"])
            if (value := read_count(row["Counter_Value"], name)) is not None:
                held[name] = held.get(name, 0) + value
    return _all_counted(list(found.values()), by_row=any(isinstance(key, tuple) for key in found))


def _used_as(column: str, row: Row) -> str:
    """`TCC_HIT[3]` is one unit's share of `TCC_HIT_sum`."""
    name = _RENAMED.get(column) or re.sub(r"\[[0-9]+\]$", "_sum", column)
    return name if name in _USED[AMD] and (name == column or name not in row) else ""


def _ncu(rows: Iterator[Row]) -> Iterator[Dispatch]:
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
            name = _NCU_TITLES.get(row["Metric Name"], row["Metric Name"])
            values, units = {name: row["Metric Value"]}, {name: row["Metric Unit"]}
        host, process = row.get("Host Name", ""), row.get("Process ID", "")
        dispatch = Dispatch(
            _kernel(row["Kernel Name"]),
            NVIDIA,
            device=row.get("Device", ""),
            model=row.get("device__attribute_display_name", ""),
            node="" if host == "127.0.0.1" else host,
            process=process,
            number=read_whole(row["ID"], "ID"),
        )
        counters = found.setdefault((process, row["ID"]), dispatch).counters
        for name in values.keys() & {*_USED[NVIDIA], DURATION}:
            if (value := read_count(values[name], name)) is not None:
                counters[name] = value * _scale(name, units.get(name, ""))
    for each in _all_counted(list(found.values()), by_row):
        time = each.counters.pop(DURATION, None)
        yield replace(each, nanoseconds=None if time is None else round(time))


def _scale(name: str, unit: str) -> float:
    """To bytes or nanoseconds."""
    if name != DURATION and "bytes" not in name:
        return 1
    if unit not in _UNITS:
        raise DamageError(f"{name} has the unit {unit!r}; give ncu --print-units base")
    return _UNITS[unit]


def _all_counted(dispatches: list[Dispatch], by_row: bool) -> Iterator[Dispatch]:
    """A file with a row for each counter can be cut between two lines of its last launch."""
    counts = [len(each.counters) for each in dispatches]
    if by_row and len(counts) > 1 and counts[-1] < min(counts[:-1]):
        raise DamageError("its last launch lacks counters that all others have")
    return iter(dispatches)
