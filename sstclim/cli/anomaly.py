"""Write each day's anomaly, excess and category."""

from __future__ import annotations

import argparse
from typing import Any

from sstclim.cli.sweeping import run_command
from sstclim.config import arguments
from sstclim.config.analyses import AnomalySettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_arguments(parser, AnomalySettings)


def main(args: argparse.Namespace) -> int:
    return run_command(arguments.read_arguments(AnomalySettings, args), _consumer)


def _consumer() -> Any:
    from sstclim.heatwaves.anomalies import Anomalies

    return Anomalies
