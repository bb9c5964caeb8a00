"""Show a baseline, a heatwave and their pictures, on a made-up ocean."""

from __future__ import annotations

import argparse
import os
import re
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING

from sstclim.cli.run import compute
from sstclim.cli.sweeping import run_command
from sstclim.config.analyses import DetectSettings
from sstclim.config.layers import from_keywords, read_keywords
from sstclim.config.settings import CommonSettings
from sstclim.core.calendars import MonthDay
from sstclim.core.errors import InputError, ResourceError
from sstclim.core.outputs import Kind, Output, Outputs, starts_like
from sstclim.plots import canvas
from sstclim.plots.request import Request

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ABOUT = b"Made by `sstclim demo`, which overwrites it. The data is synthetic.\n"
_BASELINE_NAMES = ("archive", "climatology", "reference.nc", "climatology.png")
_HEATWAVE_NAMES = ("buoy.csv", "heatwaves.csv", "heatwave.png")
_BUOY = -43.0, 160.0
_YEARS = (1991, 2020)
_ROWS, _COLS = 46, 90


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default="sstclim-demo", metavar="DIR", help="default: sstclim-demo"
    )


def main(args: argparse.Namespace) -> int:
    folder = os.path.join(os.curdir, args.folder) if args.folder.startswith("-") else args.folder
    with Outputs() as outputs:
        _claim(outputs, folder)
        passed = _show_a_baseline(outputs, folder)
        _show_a_heatwave(outputs, folder)

    def quoted(name: str) -> str:
        return shlex.quote(os.path.join(folder, name))

    buoy, years = quoted("buoy.csv"), "--years {}-{}".format(*_YEARS)
    print(
        f"\nNext, try:\n"
        f"  sstclim plot {quoted('heatwaves.csv')}\n"
        f"  sstclim detect {buoy} {years} --cold -o {quoted('cold-spells.csv')}\n"
        f"  sstclim run {quoted('archive')} --percentile 10 90 -o {quoted('extremes.nc')}\n"
        f"  sstclim plot {quoted('climatology')} --point 30 -40\n"
        f"  sstclim detect YOUR-FILES {years} -o events.csv"
    )
    return 0 if passed else 1


def _show_a_baseline(outputs: Outputs, folder: str) -> bool:
    archive, result, reference, path = (os.path.join(folder, name) for name in _BASELINE_NAMES)
    job = {"input": archive, "years": _YEARS, "days": "07-01..07-15", "shard": "0/1"}
    plainly = {"backend": "numpy", "precision": "exact", "quiet": True}
    picture = outputs.file(path, canvas.PICTURE, "DIR")
    print(f"1. Writing 30 synthetic summers of {_ROWS} x {_COLS} cells to {archive}")
    _write_archive(archive)

    print("\n2. Computing their baseline")
    compute(from_keywords(**job, output=result))
    _draw(picture, "the threshold of 15 July", lambda: _map_of(result))

    print("\n3. Checking it against plain NumPy in float64")
    compute(from_keywords(**job, **plainly, output=reference))
    return _check(result, reference)


def _show_a_heatwave(outputs: Outputs, folder: str) -> None:
    from sstclim.heatwaves.detection import Detection
    from sstclim.profiler.synthetic import SYNTHETIC_SERIES, series_table

    buoy, table, path = (os.path.join(folder, name) for name in _HEATWAVE_NAMES)
    picture = outputs.file(path, canvas.PICTURE, "DIR")
    print(f"\n4. Finding the heatwaves of a synthetic buoy, {buoy}")
    outputs.file(buoy, SYNTHETIC_SERIES, "DIR").write(series_table(*_BUOY, _YEARS))
    job = {"input": buoy, "years": _YEARS, "output": table, "shard": "0/1"}
    settings = read_keywords(DetectSettings, job)
    run_command(settings, lambda: Detection)
    _draw(picture, "the heatwave with the highest peak", lambda: _strongest_event_of(settings))


def _claim(outputs: Outputs, folder: str) -> None:
    """Marks the folder as the demo's. Without that mark, even sstclim's results are the user's."""
    kind = Kind("the note of a demo", starts_like(re.escape(_ABOUT) + rb"\Z"))
    mark = outputs.file(os.path.join(folder, "ABOUT.txt"), kind, "DIR")
    if not (os.path.exists(mark.path) and os.path.getsize(mark.path)):
        for path in (os.path.join(folder, name) for name in (*_BASELINE_NAMES, *_HEATWAVE_NAMES)):
            if os.path.lexists(path):
                raise InputError(
                    f"{path} exists, and the demo would overwrite it. Name another folder."
                )
    mark.write(_ABOUT)


def _write_archive(path: str) -> None:
    from sstclim.profiler.synthetic import write_archive

    first, last = MonthDay(6, 26), MonthDay(7, 20)
    write_archive(path, rows=_ROWS, cols=_COLS, years=_YEARS, first=first, last=last)


def _check(result: str, reference: str) -> bool:
    from sstclim.machine.resources import discover
    from sstclim.results.compare import compare
    from sstclim.results.saved_baseline import open_climatology

    with open_climatology(result) as ours, open_climatology(reference) as theirs:
        comparison = compare(ours, theirs, discover(CommonSettings()))
    print(comparison.summary())
    return comparison.passes()


def _draw(picture: Output, subject: str, draw: Callable[[], Figure]) -> None:
    try:
        canvas.require_matplotlib()
    except ResourceError as error:
        print(f"Its picture is left out. {error}")
        return
    with canvas.styled():
        canvas.save(draw(), picture)
    print(f"Drew {picture.path}, of {subject}")


def _map_of(baseline: str) -> Figure:
    from sstclim.plots.baselines import baseline_picture

    return baseline_picture(Request((baseline,), day=MonthDay(7, 15), field="thresh"))


def _strongest_event_of(settings: DetectSettings) -> Figure:
    from sstclim.plots.heatwaves import events_picture

    return events_picture(Request(settings.input), settings)
