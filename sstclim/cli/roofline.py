"""Measure the machine's limits, and how near them a job runs."""

from __future__ import annotations

import argparse
import os

from sstclim import config
from sstclim.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Without INPUT, only the machine is measured. --output is never written. "
        "--report FILE.json gets the figures."
    )
    parser.add_argument(
        "--plot",
        metavar="FILE",
        help="FILE.html for the plot and the tables, FILE.svg for the plot",
    )
    config.add_arguments(parser)


def main(args: argparse.Namespace) -> int:
    plot = os.path.expanduser(args.plot or "")
    if plot and (os.path.isdir(plot) or not plot.lower().endswith((".html", ".svg"))):
        raise InputError(f"--plot {plot} is no HTML or SVG file. Name one such as roofline.html.")
    from sstclim import pipeline, report
    from sstclim.profiler.roofline.survey import survey
    from sstclim.profiler.views import roofline_svg, survey_text
    from sstclim.progress import Terminal
    from sstclim.progress.words import headline
    from sstclim.resources import discover

    settings = config.from_arguments(args)
    resources = discover(settings)
    terminal = Terminal(settings, resources.hints)
    # The flag alone: a configuration's `report` is that of the real run.
    path = settings.report if args.report else None
    path = path and report.reserve(path, resources.shard, settings.output)
    plot = plot and report.reserve(plot, resources.shard, settings.output)

    class Warnings(pipeline.Observer):
        def warned(self, message: str) -> None:
            terminal.warned(message)

    found = survey(settings, resources, Warnings())
    job = headline(found.job.plan) if found.job else ""
    if not settings.quiet:
        print(survey_text.for_terminal(found, job))
    if path:
        report.write_json(path, found.as_dict())
    if plot.lower().endswith(".svg"):
        report.write_text(
            plot, roofline_svg.draw(found.ceilings, found.job.points if found.job else [])
        )
    elif plot:
        report.write_text(plot, survey_text.page(found, job))
    return 0
