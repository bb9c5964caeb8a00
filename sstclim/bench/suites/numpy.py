"""The contest job by sstclim and by a straightforward NumPy script."""

from __future__ import annotations

import dataclasses
import sys

from sstclim.bench import agreement, results, timing, workspace
from sstclim.bench.job import SSTCLIM
from sstclim.bench.race import Entry, Setup, race
from sstclim.bench.timing import PROGRAMS, Contender

GRID = (181, 360)


def run(setup: Setup) -> results.Record:
    job, output = setup.job, setup.output
    window_bytes = 8 * job.cells * job.window * len(job.year_range)
    notes = workspace.require_room(
        setup.scratch, job.room() + job.output_bytes, job.input_bytes + 2 * window_bytes
    )
    archive = job.write(setup.scratch / "archive")
    ours = Contender("sstclim", (*SSTCLIM, *job.arguments([archive], output)), output)
    script = Contender(
        "NumPy script", (sys.executable, PROGRAMS / "plain_numpy.py", archive), output
    )
    kept = dataclasses.replace(ours, folder=setup.scratch / "kept")
    spot_check = agreement.SpotCheck(job, [archive])

    def check_and_keep(contender: Contender) -> float:
        error = spot_check(contender)
        contender.folder.rename(kept.folder)
        return error

    def check_every_cell(contender: Contender) -> float:
        return max(
            agreement.difference(
                f"{day}.nc from sstclim",
                agreement.read_day(kept, job, day),
                agreement.read_day(contender, job, day),
            )
            for day in job.names()
        )

    timing.run_once(Contender("", (sys.executable, "-c", "import netCDF4"), output))
    entries = [Entry(ours, check_and_keep), Entry(script, check_every_cell, warm_up=False)]
    outcome = race(entries, setup.repeats)
    medians = outcome.medians()
    speed = {name: medians[script.name] / seconds for name, seconds in medians.items()}
    notes.append(
        f"sstclim is {speed[ours.name]:.1f} times as fast as the script, which uses one core. "
        f"They agree to {outcome.errors[script.name]:.4f} °C in every cell."
    )
    return results.record(
        f"The contest job: {job}",
        outcome.timings,
        {"speed-up": speed},
        errors=outcome.errors,
        notes=notes,
    )
