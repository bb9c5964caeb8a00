"""Launches from the rows of rocprof, rocprofv3 and hipprof."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from sstclim.profiler.counters import readings
from sstclim.profiler.counters.csv_rows import (
    DamageError,
    Row,
    all_counted,
    first_of,
    read_count,
    read_kernel,
    read_whole,
)
from sstclim.profiler.counters.dispatch import AMD, Dispatch

_USED = frozenset(readings.counter_names(AMD))
_RENAMED = {
    **dict.fromkeys(("arch_vgpr", "VGPR_Count", "Arch_VGPR"), "vgpr"),
    **dict.fromkeys(("Accum_VGPR_Count", "Accum_VGPR"), "accum_vgpr"),
    "FetchSize": "FETCH_SIZE",
    "WriteSize": "WRITE_SIZE",
}


def totals(rows: Iterator[Row]) -> Iterator[Dispatch]:
    shares = []
    for number, row in enumerate(rows):
        calls, time = (read_whole(row[column], column) for column in ("Calls", "TotalDurationNs"))
        shares.append(read_count(row.get("Percentage", ""), "Percentage"))
        if calls and row["Name"] != "Total":  # hipprof's last line
            yield Dispatch(
                read_kernel(row["Name"]), AMD, number=number, calls=calls, nanoseconds=time
            )
    if shares and None not in shares and (total := sum(filter(None, shares))) < 99:
        raise DamageError(f"its kernels make up only {total:.1f}% of the time")


def launches(rows: Iterator[Row]) -> Iterator[Dispatch]:
    """A row for each launch, or from rocprofv3 one for each launch and counter."""
    found: dict[object, Dispatch] = {}
    names: dict[str, str] = {}
    for position, row in enumerate(rows):
        number = first_of(row, "Index", "Dispatch_Id", "Dispatch_ID", "Correlation_Id")
        dispatch = Dispatch(
            read_kernel(first_of(row, "KernelName", "Kernel_Name")),
            AMD,
            device=first_of(row, "gpu-id", "Agent_Id", "GPU_ID").replace("Agent ", ""),
            process=first_of(row, "pid", "Process_Id", "PID"),
            number=read_whole(number, "the launch's number") if number else position,
        )
        begin, end = (
            first_of(row, "BeginNs", "Start_Timestamp"),
            first_of(row, "EndNs", "End_Timestamp"),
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
    return all_counted(list(found.values()), by_row=any(isinstance(key, tuple) for key in found))


def _used_as(column: str, row: Row) -> str:
    """`TCC_HIT[3]` is one unit's share of `TCC_HIT_sum`."""
    name = _RENAMED.get(column) or re.sub(r"\[[0-9]+\]$", "_sum", column)
    return name if name in _USED and (name == column or name not in row) else ""
