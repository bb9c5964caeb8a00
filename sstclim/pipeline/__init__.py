"""Runs a job from its settings to its output."""

from sstclim.pipeline.events import Observer, Plan
from sstclim.pipeline.planning import make_plan
from sstclim.pipeline.run import Outcome, run, run_on, warn_of_input

__all__ = ["Observer", "Outcome", "Plan", "make_plan", "run", "run_on", "warn_of_input"]
