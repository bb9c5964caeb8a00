"""Draw a result, or one cell's events."""

from __future__ import annotations

import argparse
import dataclasses
import os

from sstclim.config.analyses import DetectSettings
from sstclim.config.arguments import add_arguments as add_settings
from sstclim.config.arguments import read_arguments
from sstclim.config.settings import flag
from sstclim.core.errors import InputError
from sstclim.core.layer_axes import PathToLayer
from sstclim.core.outputs import Outputs
from sstclim.plots import animate, canvas, draw
from sstclim.plots.look import PROJECTIONS, Look
from sstclim.plots.request import Request, read_day, read_id, read_period

_PICTURES = """pictures:
  sstclim plot INPUT --years 1991-2020 --point LAT LON
                                             a cell's temperatures and events
  sstclim plot INPUT --years 1991-2020 --mask FILE --mean
                                             the same, of a region's mean
  sstclim plot YEARLY.nc --period 2016       a map of heatwave days
  sstclim plot TREND.nc --field days         the trend in a decade, dotted where p < 0.05
  sstclim plot AREA.csv                      the share of the area in each category
  sstclim plot EVENTS.csv --point LAT LON    a cell's events as lollipops
  sstclim plot CATEGORIES.nc --day 2016-03-01
  sstclim plot ANOMALY.nc --day last         the newest day's anomaly
  sstclim plot DHW.nc --day last             degree heating weeks, with their alert levels
  sstclim plot DHW.nc --point LAT LON        a cell's heat stress; likewise its anomalies
  sstclim plot LABELS.nc --id 12             an object's footprint, track and area
  sstclim plot LABELS.nc --day 2016-03-01    a day's objects
  sstclim plot LABELS.nc --period 2016 -o objects.gif
  sstclim plot BASELINE --day 07-15          maps of the mean and the threshold
  sstclim plot BASELINE --point LAT LON      one cell's baseline through the year
  sstclim plot BASELINE OTHER --day 07-15    maps of BASELINE minus OTHER
  sstclim plot BASELINE REFERENCE            each day's RMSE
  sstclim plot RMSE_clim.txt RMSE_P90.txt    the same, from the reports of validate

The flags after `look` are those of `sstclim detect`, for the first two pictures. Of them,
--point, --region, --level, --depth, --percentile and --memory also serve pictures of results."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "sstclim plot INPUT ... [options]"
    parser.description, parser.formatter_class = _PICTURES, argparse.RawDescriptionHelpFormatter
    add = parser.add_argument_group("picture").add_argument
    add("--day", metavar="MM-DD", help="the day of a map; with its year for daily results; or last")
    add(
        "--period",
        metavar="DATES",
        help="what to show: 2011, 2010-2012 or 2010-10-01..2011-06-30; either end may be left out",
    )
    add("--id", metavar="N", help="one object of `sstclim track`, from its --labels file")
    add(
        "--field",
        metavar="NAME",
        help="seas or thresh (default: both), or trend; of yearly maps and trends, days (default), "
        "count or another field; of events, intensity_max (default), duration or the like; "
        "of `anomaly` and `dhw`, any of their fields",
    )
    add(
        "-o",
        "--output",
        dest="picture",
        default="plot.png",
        metavar="FILE",
        help="NAME.png, NAME.pdf, NAME.svg or, to animate objects, NAME.gif (default: plot.png)",
    )
    _add_look(parser)
    add_settings(parser, DetectSettings, outputs=False, without=("period",))


def _add_look(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("look").add_argument
    add("--title", metavar="TEXT", help="a title of your own; '' gives none")
    add(
        "--limits",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="of a map's colours, or of a chart's vertical axis",
    )
    add("--cmap", metavar="NAME", help="a colour map of matplotlib, such as magma or RdBu_r")
    add("--size", nargs=2, type=float, metavar=("WIDTH", "HEIGHT"), help="in inches")
    add("--dpi", type=float, metavar="N", help="dots an inch (default: 130, or 90 for a GIF)")
    add("--projection", metavar="NAME", help=f"{', '.join(PROJECTIONS)}; it needs cartopy")
    add(
        "--coastline",
        action=argparse.BooleanOptionalAction,
        help="outline a map's cells without a value, as is the default",
    )
    add(
        "--category-lines",
        action="store_true",
        help="with a cell's temperatures, draw where categories II, III and IV begin",
    )


def main(args: argparse.Namespace) -> int:
    output = os.path.expanduser(args.picture)
    if not output.lower().endswith((".png", ".pdf", ".svg", ".gif")):
        raise InputError(f"-o {output} is no name for a picture. Give NAME.png, .pdf or .svg.")
    request, depth = _request(args)
    canvas.require_matplotlib()
    with Outputs() as outputs, canvas.styled(request.look):
        picture = outputs.file(output, canvas.PICTURE, "--output")
        request = _in_one_layer(request, depth, args.quiet)
        if output.lower().endswith(".gif"):
            picture.write(animate(request))
        else:
            canvas.save(draw(request, lambda: read_arguments(DetectSettings, args)), picture)
    if not args.quiet:
        print(f"Wrote {output}")
    return 0


def _in_one_layer(request: Request, depth: float | None, quiet: bool) -> Request:
    from sstclim.plots.layers import in_one_layer

    request = in_one_layer(request, depth)
    for path in request.files:
        if isinstance(path, PathToLayer) and not quiet:
            print(f"Drawing layer {path.number} ({path.layer}) of {path}")
    return request


def _request(args: argparse.Namespace) -> tuple[Request, float | None]:
    """Gives what the flags ask for, and --depth."""
    # The flags alone: a configuration file's region and percentile are those of a computation.
    given = read_arguments(
        DetectSettings, argparse.Namespace(**{**vars(args), "config": os.devnull})
    )
    own = ("input", "point", "region", "percentile", "memory", "quiet")
    others = [key for key in (*args.setting_keys, "config") if key not in own]
    if given.level == "all":
        raise InputError("A picture shows one layer. Choose it with --level N or --depth.")
    request = Request(
        given.input,
        day=None if args.day is None else read_day(args.day),
        period=None if args.period is None else read_period(args.period),
        point=given.point,
        region=given.region,
        field=args.field,
        percentile=given.percentile,
        id=None if args.id is None else read_id(args.id),
        level=given.level,
        memory=given.memory,
        look=Look(**{each.name: getattr(args, each.name) for each in dataclasses.fields(Look)}),
        others=tuple(flag(key) for key in others if getattr(args, key) is not None),
    )
    return request, given.depth
