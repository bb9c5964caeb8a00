"""Fit a trend to each yearly field, with its significance."""

from __future__ import annotations

import argparse
import contextlib
import time

from sstclim.config import arguments
from sstclim.config.analyses import TrendSettings
from sstclim.core.errors import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_arguments(parser, TrendSettings)


def main(args: argparse.Namespace) -> int:
    start = time.perf_counter()
    settings = arguments.read_arguments(TrendSettings, args)
    from sstclim.cli.terminal import Terminal
    from sstclim.machine.progress import Observer
    from sstclim.machine.resources import Resources, discover
    from sstclim.trends.run import TRENDS, Fitted, run_trend
    from sstclim.trends.years import open_yearly, path_to_level, yearly_layers

    resources = discover(settings)
    layers = yearly_layers(settings)

    def fit(its: TrendSettings, resources: Resources, observer: Observer) -> Fitted | None:
        paths = path_to_level(its, layers)
        return run_trend(its, lambda: open_yearly(paths), resources, observer)

    if layers.sizes and not settings.layer_choice:
        from sstclim.cli.layered import run_each
        from sstclim.layered.run import Survey, identity_of

        found = Survey(layers, settings.input, identity_of(settings.input))
        return run_each(settings, found, {"output": TRENDS}, fit, resources, start)
    terminal = Terminal(settings, resources.hints)
    with contextlib.closing(terminal):
        fitted = fit(settings, resources, terminal)
    if fitted is None:
        terminal.told(f"Shard {resources.shard} has no cells: there are more shards than rows.")
    elif fitted.was_joined_elsewhere:
        terminal.told(f"Kept {settings.output}: the shards of this job have already been joined.")
    else:
        years = f"{fitted.years[0]}-{fitted.years[-1]}"
        what = f"the trends of {counted(fitted.fields, 'field')} over {years}"
        seconds = time.perf_counter() - start
        terminal.wrote(what, settings.output, fitted.is_in_place, seconds, resources.shard)
    return 0
