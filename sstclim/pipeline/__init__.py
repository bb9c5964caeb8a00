"""Runs a job from its settings to its output."""

from sstclim.pipeline.events import Observer, Plan
from sstclim.pipeline.prepare import make_plan, open_archive, preload_writer, start_backend
from sstclim.pipeline.run import Outcome, run, run_on, warn_of_input

__all__ = [
    "Observer",
    "Outcome",
    "Plan",
    "make_plan",
    "open_archive",
    "preload_writer",
    "run",
    "run_on",
    "start_backend",
    "warn_of_input",
]
