"""What the checks share: running the `sstclim` command, and measuring how two arrays differ."""

from __future__ import annotations

import argparse
import csv
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import netCDF4
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def stop(message: str) -> NoReturn:
    """Exit with status 2: the check could not be made, which is not the same as failing it."""
    print(message, file=sys.stderr)
    sys.exit(2)


def add_command_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backends", nargs="+", default=["auto"], metavar="NAME", help="each is checked in turn"
    )
    parser.add_argument(
        "--sstclim", metavar="PATH", help="the command (default: beside this Python, or on PATH)"
    )


def check_backends(description: str, check: Callable[[str, Path, str | None, Path], bool]) -> int:
    """The exit status of a script that runs `check(backend, data, command, empty folder)`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data folder of validation/README.md")
    add_command_arguments(parser)
    args = parser.parse_args()

    passed = True
    for backend in args.backends:
        with tempfile.TemporaryDirectory() as work:
            passed &= check(backend, args.data, args.sstclim, Path(work))
    return 0 if passed else 1


def data_file(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        stop(f"{folder / name} does not exist. Give the data folder of validation/README.md.")
    return folder / name


def run_sstclim(
    command: str | None, source: Path, output: Path, *flags: str, verb: str = "run"
) -> None:
    """Run in the output's folder, so that no configuration of the user's changes the job."""
    search = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    program = shutil.which(command) if command else shutil.which("sstclim", path=search)
    if program is None:
        stop(f"Cannot find {command or 'sstclim'}. Install sstclim, or pass --sstclim PATH.")
    line = [os.path.abspath(program), verb, str(source.resolve()), *flags, "-o", output.name, "-q"]
    environment = {name: value for name, value in os.environ.items() if name != "SSTCLIM_CONFIG"}
    status = subprocess.run(line, cwd=output.parent, env=environment).returncode
    if status:
        stop(f"`{' '.join(line)}` ended with status {status}, so nothing was checked.")


def read(path: Path, *names: str) -> list[Floats]:
    try:
        with netCDF4.Dataset(path) as file:
            return [np.ma.filled(file[name][...].astype(np.float64), np.nan) for name in names]
    except (OSError, IndexError, RuntimeError) as error:
        stop(f"Cannot read {', '.join(names)} from {path}: {error}")


def read_columns(path: Path, **types: str) -> dict[str, np.ndarray]:
    try:
        with path.open(newline="") as stream:
            rows = list(csv.DictReader(stream))
        return {name: np.array([row[name] for row in rows], kind) for name, kind in types.items()}
    except (KeyError, ValueError, TypeError):
        stop(f"{path} is no whole table of {', '.join(types)}. Copy it again.")


def positions(wanted: Floats, among: Floats) -> NDArray[np.intp]:
    """Where each of the reference's coordinates is among the result's."""
    found: NDArray[np.intp] = np.abs(wanted[:, None] - among).argmin(axis=1)
    if not np.allclose(among[found], wanted, rtol=0, atol=1e-4):
        print("FAIL: the result lacks some of the reference's days, cells or percentiles.")
        sys.exit(1)
    return found


@dataclass
class Difference:
    """Result minus reference, over all that has been added."""

    count: int = 0
    squares: float = 0.0
    largest: float = 0.0
    one_sided: int = 0

    def add(self, result: Floats, reference: Floats) -> Difference:
        we_lack, they_lack = np.isnan(result), np.isnan(reference)
        errors = np.abs(result - reference)[~(we_lack | they_lack)]
        self.count += errors.size
        self.squares += float(np.square(errors).sum())
        self.largest = max(self.largest, float(errors.max(initial=0)))
        self.one_sided += int(np.count_nonzero(we_lack != they_lack))
        return self

    def report(self, label: str, *, max_error: float, max_rmse: float = math.inf) -> bool:
        """Print a line, and say whether it passed. To have compared nothing is to fail."""
        rmse = math.sqrt(self.squares / self.count) if self.count else math.nan
        passed = rmse <= max_rmse and self.largest <= max_error and not self.one_sided
        print(
            f"{'pass' if passed else 'FAIL'}  {label:<28} RMSE {rmse:.2e}, "
            f"largest error {self.largest:.2e}, {self.count:,} values, "
            f"{self.one_sided:,} missing on one side",
            flush=True,
        )
        return passed


def check_grid(label: str, result: Path, reference: Path, max_error: float) -> bool:
    """Compare two CF files on the reference's days and cells."""
    axes = ("doy", "lat", "lon")
    where = np.ix_(*map(positions, read(reference, *axes), read(result, *axes)))
    passed = True
    for name in ("seas", "thresh"):
        difference = Difference().add(read(result, name)[0][where], read(reference, name)[0])
        passed &= difference.report(f"{label} {name}", max_error=max_error)
    return passed
