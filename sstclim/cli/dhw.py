"""Write the heat stress on corals."""

from __future__ import annotations

import argparse
from typing import Any

from sstclim.cli.sweeping import run_command
from sstclim.config import arguments
from sstclim.config.analyses import DhwSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_arguments(parser, DhwSettings)


def main(args: argparse.Namespace) -> int:
    return run_command(arguments.read_arguments(DhwSettings, args), _consumer)


def _consumer() -> Any:
    from sstclim.corals.stress import HeatStress

    return HeatStress
