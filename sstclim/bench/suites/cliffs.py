"""Whether a job near the contest's costs much more for each byte of its input."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sstclim.bench import results, workspace
from sstclim.bench.agreement import SpotCheck
from sstclim.bench.job import SSTCLIM, Job
from sstclim.bench.race import Entry, Setup, race
from sstclim.bench.timing import Contender

GRID = (361, 720)
COST = "cost per input byte"

_GAPS = 0.05
_WIDE_WINDOW = 31
_LIMIT, _MEDIAN_LIMIT = 1.5, 2.5


class _Case(NamedTuple):
    job: Job
    inputs: list[Path]  # hold just the files that it needs, so that none pays for another's headers
    limit: float = _LIMIT


def _write_cases(plain: Job, scratch: Path) -> tuple[dict[str, _Case], list[str]]:
    first, last = plain.years
    added = max(len(plain.year_range) // 3, 1)
    wide, long = replace(plain, window=_WIDE_WINDOW), replace(plain, years=(first - added, last))
    notes = workspace.require_room(scratch, plain.room(wide.input_files + long.input_files))

    archive = plain.write(scratch / "archive")
    extra, dates = (wide.window - plain.window) // 2, wide.dates(margins=True)
    margins = wide.write(scratch / "margins", dates[:extra])
    wide.write(margins, dates[-extra:])
    earlier = replace(plain, years=(first - added, first - 1)).write(scratch / "earlier")
    cases = {
        "plain": _Case(plain, [archive]),
        f"{_GAPS:.0%} missing": _Case(plain, [plain.write(scratch / "gaps", gaps=_GAPS)]),
        f"{wide.window}-day window": _Case(wide, [archive, margins]),
        f"{len(long.year_range)} years": _Case(long, [archive, earlier]),
        "P99": _Case(replace(plain, percentile=99), [archive]),
        "P50": _Case(replace(plain, percentile=50), [archive], _MEDIAN_LIMIT),
    }
    return cases, notes


def run(setup: Setup) -> results.Record:
    cases, notes = _write_cases(setup.job, setup.scratch)
    entries = [
        Entry(
            Contender(name, (*SSTCLIM, *job.arguments(inputs, setup.output)), setup.output),
            SpotCheck(job, inputs),
        )
        for name, (job, inputs, _) in cases.items()
    ]
    outcome = race(entries, setup.repeats)
    sizes = {name: case.job.input_bytes for name, case in cases.items()}
    per_byte = {name: seconds / sizes[name] for name, seconds in outcome.medians().items()}
    costs = {name: each / per_byte["plain"] for name, each in per_byte.items()}
    limits = {name: case.limit for name, case in cases.items() if name != "plain"}
    over = [name for name, limit in limits.items() if costs[name] > limit]
    notes.append(f"Over the limit: {', '.join(over)}." if over else "All are within their limits.")
    return results.record(
        f"Variations of the contest job: {setup.job}",
        outcome.timings,
        {COST: costs, "limit": limits},
        input_bytes=sizes,
        errors=outcome.errors,
        notes=notes,
    )
