"""Measure the machine's limits, and how near them a job runs."""

from __future__ import annotations

import argparse
import os

from sstclim.cli.run import start_measuring
from sstclim.config import arguments
from sstclim.core.errors import InputError
from sstclim.core.outputs import Outputs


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
    arguments.add_arguments(parser)


def main(args: argparse.Namespace) -> int:
    plot_path = os.path.expanduser(args.plot or "")
    if plot_path and not plot_path.lower().endswith((".html", ".svg")):
        raise InputError(
            f"--plot {plot_path} is no HTML or SVG file. Name one such as roofline.html."
        )
    from sstclim.baseline.messages import headline
    from sstclim.profiler.roofline.plot import ROOFLINE
    from sstclim.profiler.roofline.survey import as_page, as_svg, as_text, survey
    from sstclim.results.report import as_json, claim_own

    with Outputs() as outputs:
        settings, resources, warn, report = start_measuring(args, outputs)
        plot = None
        if plot_path:
            shard = resources.shard
            plot = claim_own(outputs, plot_path, shard, settings.output, ROOFLINE, "--plot")
        found = survey(settings, resources, warn)
        job = headline(found.job.plan) if found.job else ""
        if not settings.quiet:
            print(as_text(found, job))
        if report:
            report.write(as_json(found.as_dict()))
        if plot:
            plot.write(as_svg(found) if plot_path.lower().endswith(".svg") else as_page(found, job))
    written = [each.path for each in (plot, report) if each]
    if written and not settings.quiet:
        print(f"\nWrote {' and '.join(written)}.")
    return 0
