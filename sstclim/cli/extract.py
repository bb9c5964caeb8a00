"""Write the chosen cells and days to one file, which is valid input."""

from __future__ import annotations

import argparse
from typing import Any

from sstclim.cli.sweeping import run_command
from sstclim.config import arguments
from sstclim.config.analyses import ExtractSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_arguments(parser, ExtractSettings)


def main(args: argparse.Namespace) -> int:
    return run_command(arguments.read_arguments(ExtractSettings, args), _consumer)


def _consumer() -> Any:
    from sstclim.sweep.extraction import Extraction

    return Extraction
