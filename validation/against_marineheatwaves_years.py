#!/usr/bin/env python3
"""Check `--metrics all`, `--yearly` and `trend` against marineHeatWaves, on two series of OISST."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
from against_marineheatwaves_events import (
    ALL_MEASURES,
    CATEGORIES,
    JOB,
    MAX_ERROR,
    check_events,
    numbers,
)
from checking import Difference, check_backends, data_file, read, read_columns, run_sstclim

SERIES = ("WA", "Med")
# Our yearly fields, and marineHeatWaves' names for them. Its total_icum is left out, because it
# gives an event to the year in which that ends.
FIELDS = {
    "count": "count",
    "days": "total_days",
    "duration": "duration",
    "intensity_max": "intensity_max_max",
    "intensity_max_mean": "intensity_max",
    "intensity_mean": "intensity_mean",
    **{f"{name}_days": f"{name}_days" for name in CATEGORIES},
}


def check_years(label: str, result: Path, reference: Path) -> bool:
    theirs = "years_start", "intensity_cumulative", *FIELDS.values()
    table = read_columns(reference, **dict.fromkeys(theirs, "U32"))
    expected = {name: numbers(column) for name, column in table.items()}
    (years,) = read(result, "year")
    if not np.array_equal(years, expected["years_start"]):
        print(f"FAIL  {label:<28} the years differ")
        return False
    difference = Difference()
    for found, name in zip(read(result, *FIELDS), FIELDS.values()):
        difference.add(found.ravel(), expected[name])
    # Its intensity_cumulative is the mean over the year's events, and ours their sum.
    total = np.nan_to_num(expected["intensity_cumulative"] * expected["count"])
    difference.add(read(result, "intensity_cumulative")[0].ravel(), total)
    return difference.report(f"{label} yearly fields", max_error=MAX_ERROR)


def check_trends(label: str, result: Path, reference: Path) -> bool:
    found = read_columns(result, field="U32", trend="U32", error="U32")
    expected = read_columns(reference, metric="U32", trend="U32", dtrend="U32")
    ours = [found["field"].tolist().index(name) for name in FIELDS]
    theirs = [expected["metric"].tolist().index(name) for name in FIELDS.values()]
    difference = Difference()
    for name, its_name in ("trend", "trend"), ("error", "dtrend"):
        difference.add(numbers(found[name][ours]), numbers(expected[its_name][theirs]))
    return difference.report(f"{label} trends", max_error=MAX_ERROR)


def check_backend(backend: str, data: Path, command: str | None, work: Path) -> bool:
    job, passed = (*JOB, "--metrics", "all", "--backend", backend), True
    events, yearly, trends = work / "events.csv", work / "yearly.nc", work / "trends.csv"
    for name in SERIES:
        label, series = f"{backend} {name}", data_file(data, f"series/sst_{name}.csv")
        run_sstclim(command, series, events, *job, "--yearly", yearly.name, verb="detect")
        reference = data_file(data, f"analysis/mhw_{name}_events.csv")
        passed &= check_events(label, events, reference, measures=ALL_MEASURES)
        passed &= check_years(label, yearly, data_file(data, f"analysis/mhw_{name}_block1.csv"))
        run_sstclim(command, yearly, trends, verb="trend")
        passed &= check_trends(label, trends, data_file(data, f"analysis/mhw_{name}_trend.csv"))
    run_sstclim(
        command, data_file(data, "series/sst_WA.csv"), events, *job, "--cold", verb="detect"
    )
    reference = data_file(data, "analysis/mhw_WA_cold_events.csv")
    return passed & check_events(f"{backend} WA cold", events, reference, measures=ALL_MEASURES)


if __name__ == "__main__":
    sys.exit(check_backends(__doc__, check_backend))
