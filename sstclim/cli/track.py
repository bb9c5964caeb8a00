"""Follow heatwaves as objects in space and time."""

from __future__ import annotations

import argparse
import contextlib
import time

from sstclim.config import arguments
from sstclim.config.analyses import TrackSettings
from sstclim.config.values import Shard
from sstclim.core.errors import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_arguments(parser, TrackSettings)


def main(args: argparse.Namespace) -> int:
    start = time.perf_counter()
    settings = arguments.read_arguments(TrackSettings, args)
    from sstclim.cli.terminal import Terminal
    from sstclim.machine.resources import discover

    resources = discover(settings)
    terminal = Terminal(settings, resources.hints)
    if resources.shard.index:
        terminal.told(f"Task {resources.shard} has nothing to do: one task tracks all objects.")
        return 0
    from sstclim.tracking.run import run_tracking

    with contextlib.closing(terminal):
        tracked = run_tracking(settings, resources, terminal)
    terminal.timed("On the clock", tracked.seconds)
    found, paths = counted(tracked.count, "object"), ", ".join(tracked.paths)
    terminal.wrote(found, paths, True, time.perf_counter() - start, Shard(0, 1))
    return 0
