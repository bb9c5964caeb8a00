#!/usr/bin/env python3
"""Check `sstclim detect` against marineHeatWaves' events, on a grid and three series of OISST."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from against_marineheatwaves import SERIES, write_point
from checking import Difference, check_backends, data_file, read_columns, run_sstclim

JOB = ("--years", "1983-2012", "--precision", "exact")
EQUAL = {"date_start": "U10", "date_peak": "U10", "date_end": "U10", "duration": "i4"}
MEASURES = (
    *("intensity_max", "intensity_mean", "intensity_cumulative", "intensity_var"),
    *("rate_onset", "rate_decline"),
)
CATEGORIES = ("moderate", "strong", "severe", "extreme")
ALL_MEASURES = (
    *MEASURES,
    *(f"duration_{name}" for name in CATEGORIES),
    *(
        f"intensity_{name}_{quantity}"
        for quantity in ("relThresh", "abs")
        for name in ("max", "mean", "cumulative", "var")
    ),
)
MAX_ERROR = 1e-4


def numbers(fields: np.ndarray) -> np.ndarray:
    """An event that peaks on the record's last day has an empty rate of decline."""
    return np.where(fields == "", "nan", fields).astype(np.float64)


def check_events(
    label: str,
    result: Path,
    reference: Path,
    on_grid: bool = False,
    measures: Sequence[str] = MEASURES,
) -> bool:
    """On a grid, the reference's cells only."""
    types = {**EQUAL, "category": "i4", **dict.fromkeys(("lat", "lon") * on_grid, "f8")}
    found, expected = (
        read_columns(path, **types, **dict.fromkeys(measures, "U32"))
        for path in (result, reference)
    )
    if on_grid:
        ours, theirs = (table["lat"] + 1j * table["lon"] for table in (found, expected))
        kept = np.isin(ours, theirs)
        found = {name: column[kept] for name, column in found.items()}
        order = np.lexsort((expected["date_start"], expected["lon"], expected["lat"]))
        expected = {name: column[order] for name, column in expected.items()}
    counts = len(found["duration"]), len(expected["duration"])
    unequal = [name for name in types if not np.array_equal(found[name], expected[name])]
    if unequal or not counts[1]:
        print(f"FAIL  {label:<28} {counts[0]:,} events for {counts[1]:,}; {unequal} differ")
        return False
    difference = Difference()
    for name in measures:
        difference.add(*(numbers(table[name]) for table in (found, expected)))
    return difference.report(f"{label}, {counts[0]:,} events", max_error=MAX_ERROR)


def check_backend(backend: str, data: Path, command: str | None, work: Path) -> bool:
    job, result = (*JOB, "--backend", backend), work / "events.csv"
    run_sstclim(command, data_file(data, "oisst_tasman_1982_2016.nc"), result, *job, verb="detect")
    reference = data_file(data, "expected/tasman_heatwaves.csv")
    passed = check_events(f"{backend} Tasman", result, reference, on_grid=True)
    for name in SERIES:
        point = work / f"sst_{name}.nc"
        write_point(data_file(data, f"series/sst_{name}.csv"), point)
        for kind, flags in ("heatwaves", ()), ("cold_spells", ("--cold",)):
            run_sstclim(command, point, result, *job, *flags, verb="detect")
            reference = data_file(data, f"expected/{name}_{kind}.csv")
            passed &= check_events(f"{backend} {name} {kind}", result, reference)
    return passed


if __name__ == "__main__":
    sys.exit(check_backends(__doc__, check_backend))
