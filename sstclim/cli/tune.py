"""Find the fastest sizes for a job on this machine."""

from __future__ import annotations

import argparse
import math
from typing import TYPE_CHECKING

from sstclim.cli.run import start_measuring
from sstclim.config import arguments
from sstclim.core.errors import InputError
from sstclim.core.outputs import Outputs

if TYPE_CHECKING:
    from sstclim.baseline.planning import Plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "--output is never written. --report FILE.json gets the candidates."
    parser.add_argument(
        "--budget",
        metavar="SECONDS",
        type=float,
        default=120.0,
        help="how long the search may take; allow about 100 runs of the job (default: 120)",
    )
    arguments.add_arguments(parser)


def main(args: argparse.Namespace) -> int:
    if not 0 < args.budget < math.inf:
        raise InputError(
            f"--budget: {args.budget:g} is no length of time. Give seconds, such as 60."
        )
    from sstclim.baseline.messages import headline
    from sstclim.profiler.tune import run, trials
    from sstclim.results.report import as_json

    with Outputs() as outputs:
        settings, resources, warn, report = start_measuring(args, outputs)

        def announce(plan: Plan) -> None:
            if not settings.quiet:
                print(headline(plan._replace(resources=resources)))
                print(f"Tuning for up to {args.budget:g} s.\n", flush=True)

        findings = run.tune(settings, resources, args.budget, warn, announce)
        if any(each.rejected == trials.DIFFERS for each in findings.candidates):
            warn("A candidate changed the result, which is a bug in sstclim. Report it.")
        if not settings.quiet:
            print(run.describe(findings))
        if report:
            report.write(as_json(findings.as_dict()))
    return 0
