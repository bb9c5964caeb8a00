"""What the commands share that walk through consecutive days."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sstclim.config.analyses import SweepSettings

if TYPE_CHECKING:
    from sstclim.machine.progress import Observer
    from sstclim.machine.resources import Resources
    from sstclim.sweep.consumer import Consumer


def run_command(settings: SweepSettings, import_consumer: Callable[[], type[Consumer[Any]]]) -> int:
    """The consumer, and NumPy with it, is imported while the input is being indexed."""
    start = time.perf_counter()
    from sstclim.cli.terminal import Terminal
    from sstclim.inputs.archive import open_archive
    from sstclim.machine.resources import discover
    from sstclim.machine.threads import in_background

    resources = discover(settings)
    if settings.level == "all":
        from sstclim.cli.layered import run_each
        from sstclim.layered.run import survey

        consumer = import_consumer()
        consumer.check(settings)
        found = survey(settings, resources)
        if found.layers.sizes:
            run = functools.partial(_sweep_layer, consumer)
            return run_each(settings, found, consumer.outputs, run, resources, start)
        settings = dataclasses.replace(settings, level=None)
    terminal = Terminal(settings, resources.hints)
    indexing = in_background(lambda: open_archive(settings, resources))
    from sstclim.sweep.run import run_sweep

    with contextlib.closing(terminal):
        swept = run_sweep(import_consumer(), settings, indexing.result, resources, terminal)
    if swept.consumer is None:
        terminal.told(f"Shard {resources.shard} has no cells: there are more shards than rows.")
        return 0
    terminal.timed("On the clock", swept.seconds)
    seconds, paths = time.perf_counter() - start, ", ".join(swept.paths)
    if swept.was_joined_elsewhere:
        terminal.told(f"Kept {paths}: the shards of this job have already been joined.")
    else:
        terminal.wrote(swept.consumer.summary(), paths, swept.is_in_place, seconds, resources.shard)
    return 0


def _sweep_layer(
    consumer: type[Consumer[Any]], settings: SweepSettings, resources: Resources, observer: Observer
) -> None:
    from sstclim.inputs.archive import open_archive
    from sstclim.sweep.run import run_sweep

    run_sweep(consumer, settings, lambda: open_archive(settings, resources), resources, observer)
