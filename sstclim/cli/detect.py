"""Find marine heatwaves or cold spells."""

from __future__ import annotations

import argparse
from typing import Any

from sstclim.cli.sweeping import run_command
from sstclim.config import arguments
from sstclim.config.analyses import DetectSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_arguments(parser, DetectSettings)


def main(args: argparse.Namespace) -> int:
    return run_command(arguments.read_arguments(DetectSettings, args), _consumer)


def _consumer() -> Any:
    from sstclim.heatwaves.detection import Detection

    return Detection
