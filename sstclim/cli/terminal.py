"""What a person at a terminal sees: warnings, the progress bar and the summary."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from sstclim.config.settings import CommonSettings
from sstclim.config.values import Shard
from sstclim.core.errors import show_bytes
from sstclim.machine.limits import peak_resident_bytes
from sstclim.machine.progress import Observer, ProgressBar

if TYPE_CHECKING:
    from sstclim.baseline.planning import Plan


class Terminal(Observer):
    def __init__(self, settings: CommonSettings, hints: Iterable[str] = ()) -> None:
        self._settings = settings
        self._said: set[str] = set()
        self._bar = ProgressBar(settings.quiet)
        for hint in hints:
            self.warned(hint)

    def warned(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.close()
            print(f"sstclim: warning: {message}", file=sys.stderr, flush=True)

    def planned(self, plan: Plan, output_types: str) -> None:
        from sstclim.baseline.messages import cost_of_own_days, describe_plan, headline, memory_cost

        self.close()
        if self._settings.quiet:
            return
        print(
            describe_plan(plan, output_types) if self._settings.verbose else headline(plan),
            flush=True,
        )
        if memory_cost(plan) and not self._settings.verbose:
            print(f"Within {show_bytes(plan.resources.memory)} of memory, {memory_cost(plan)}.")
        if cost := cost_of_own_days(plan.job):
            print(cost)

    def advanced(self, done: int, total: int) -> None:
        self._bar.show(done, total)

    def close(self) -> None:
        self._bar.close()

    def told(self, line: str) -> None:
        self.close()
        if not self._settings.quiet:
            print(line, flush=True)

    def timed(self, title: str, stages: Mapping[str, float]) -> None:
        if self._settings.verbose:
            listed = ", ".join(f"{stage} {seconds:.3f} s" for stage, seconds in stages.items())
            self.told(f"{title}: {listed or 'nothing'}")

    def wrote(
        self, what: str, place: str, is_in_place: bool, seconds: float, shard: Shard, also: str = ""
    ) -> None:
        if not is_in_place:
            place = f"a part of {place}, which the last shard will complete,"
        peak = show_bytes(peak_resident_bytes())
        who = f" as shard {shard} on {os.uname().nodename}" if shard.count > 1 else ""
        self.told(f"Wrote {what} to {place} in {seconds:.2f} s{who}{also}; peak memory {peak}")
