"""The order of every suite: run each contender and check its result, then time them in turns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sstclim.bench import timing
from sstclim.bench.job import Job
from sstclim.bench.results import Timing
from sstclim.bench.timing import Contender


@dataclass(frozen=True)
class Setup:
    job: Job
    scratch: Path
    cores: int
    repeats: int | None = None  # None leaves it to the suite
    peers: Mapping[str, str] = field(default_factory=dict)  # their programs, where given

    @property
    def output(self) -> Path:
        return self.scratch / "output"


class Entry(NamedTuple):
    contender: Contender
    check: Callable[[Contender], float] | None  # gives its error in °C; None if it has no result
    warm_up: bool = True  # if not, the checked run is also its first timed one


class Outcome(NamedTuple):
    timings: dict[str, Timing]
    errors: dict[str, float]

    def medians(self) -> dict[str, float]:
        return {name: each.median for name, each in self.timings.items()}


def race(entries: Sequence[Entry], repeats: int | None, usual: int = 5) -> Outcome:
    """Unless `repeats` is given, an entry that is too slow to be warmed up runs only once."""
    errors, first = {}, {}
    for contender, check, warm_up in entries:
        run = timing.run_once(contender)
        if check:
            errors[contender.name] = error = check(contender)
            timing.say(f"{contender.name} agrees to {error:.4f} °C (first run {run.seconds:.2f} s)")
        if not warm_up:
            first[contender.name] = run
        timing.clear(contender)

    once = {} if repeats else first
    again = [entry.contender for entry in entries if entry.contender.name not in once]
    timings = timing.interleave(again, repeats or usual, first if repeats else None)
    timings.update({name: Timing([run.seconds], run.peak_bytes) for name, run in once.items()})
    return Outcome({each.contender.name: timings[each.contender.name] for each in entries}, errors)
