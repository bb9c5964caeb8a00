"""How `roofline` and `tune` begin: both take a run's arguments, and leave its files alone."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import NamedTuple

from sstclim import config, report
from sstclim.progress import Terminal
from sstclim.resources import Resources, discover


class Start(NamedTuple):
    settings: config.Settings
    resources: Resources
    warn: Callable[[str], None]
    report_path: str | None


def start(args: argparse.Namespace) -> Start:
    settings = config.from_arguments(args)
    resources = discover(settings)
    # The flag alone: a configuration's `report` is that of the real run.
    path = settings.report if args.report else None
    path = path and report.reserve(path, resources.shard, settings.output)
    return Start(settings, resources, Terminal(settings, resources.hints).warned, path)
