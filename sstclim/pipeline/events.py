"""What a run tells whoever is watching."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import NamedTuple

from sstclim.engines import Backend
from sstclim.model import Span
from sstclim.plan import Job, Schedule
from sstclim.resources import Resources


class Plan(NamedTuple):
    job: Job
    resources: Resources
    backend: Backend
    schedule: Schedule


class Observer:
    """Watches nothing; a subclass takes the events that it wants."""

    timeline: list[Span] | None = None  # a list here is filled with what each thread and stream did

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Puts on the timeline a part of the run during which nothing is read or computed."""
        start = time.monotonic()
        yield
        if self.timeline is not None:
            self.timeline.append(Span("main", name, start, time.monotonic()))

    def warned(self, message: str) -> None:
        pass

    def planned(self, plan: Plan, output_types: str) -> None:
        pass

    def advanced(self, done: int, total: int) -> None:
        """In cells times days."""
