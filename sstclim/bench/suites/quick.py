"""The numpy suite, on a grid that a laptop gets through in seconds."""

from sstclim.bench.suites.numpy import run

__all__ = ["GRID", "run"]

GRID = (61, 120)
