"""Compare a climatology with a reference, day by day."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from pathlib import Path

from sstclim.config.settings import OPTIONS, CommonSettings
from sstclim.core.errors import InputError, NoValuesError
from sstclim.core.layer_axes import Layers, PathToLayer, choose_layer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "result", metavar="RESULT", help="a folder of MMDD.nc files, a CF file, or one cell's CSV"
    )
    parser.add_argument(
        "reference",
        metavar="REFERENCE",
        help="likewise; the result must have each of its days, cells and percentiles",
    )
    parser.add_argument(
        "--max-rmse",
        type=_limit,
        metavar="X",
        help="fail if any day's RMSE is above X (default: 0.005)",
    )
    parser.add_argument(
        "--report-dir",
        default=".",
        metavar="DIR",
        help="where RMSE_clim.txt and RMSE_P90.txt go (default: the current folder)",
    )
    layer = parser.add_mutually_exclusive_group()
    layer.add_argument(
        "--level",
        type=_read_as("level"),
        metavar="N",
        help="compare only this layer of the reference, or else of the result (default: all)",
    )
    layer.add_argument(
        "--depth", type=_read_as("depth"), metavar="METRES", help="or the one nearest to this depth"
    )
    memory = OPTIONS["memory"].help
    parser.add_argument("--memory", type=_read_as("memory"), metavar="SIZE", help=memory)
    detail = parser.add_mutually_exclusive_group()
    detail.add_argument("-q", "--quiet", action="store_true", help="print nothing on a pass")
    detail.add_argument("-v", "--verbose", action="store_true", help="print each day's RMSE too")


def main(args: argparse.Namespace) -> int:
    """The result must have each layer of the reference. Each has its reports in a folder."""
    from sstclim.results.kinds import layers_of, path_to_layer
    from sstclim.results.saved_baseline import open_climatology

    layers, own, status = layers_of(args.reference), layers_of(args.result), 0
    is_chosen = bool(CommonSettings(level=args.level, depth=args.depth).layer_choice)
    if is_chosen or not layers.sizes:
        result, reference = args.result, args.reference
        if is_chosen and layers.sizes:
            reference = _chosen(args, reference, layers)
            result = path_to_layer(result, reference.layer, reference)
        elif is_chosen and own.sizes:
            result = _chosen(args, result, own)
        elif is_chosen or own.sizes:
            with open_climatology(reference) as one:
                layer = one.layer
            choose_layer(reference, layers, args.level, args.depth, layer)  # which may refuse
            result = path_to_layer(result, layer, reference)
        named = result if isinstance(result, PathToLayer) else reference
        if isinstance(named, PathToLayer) and not args.quiet:
            print(f"Comparing layer {named.number} ({named.layer}).")
        return _compare(args, result, reference, args.report_dir)
    if not own.sizes:
        raise InputError(
            f"{args.reference} has {layers}, and {args.result} only one. "
            "Swap them, or choose one with --level."
        )
    numbers = [own.find(layers.layer(n), args.result, args.reference) for n in range(layers.total)]
    for number, ours in enumerate(numbers):
        reference = PathToLayer.of(args.reference, layers, number)
        try:
            open_climatology(reference).close()
        except NoValuesError:
            continue
        result, title = (
            PathToLayer.of(args.result, own, ours),
            f"Layer {number} ({reference.layer})",
        )
        folder = str(Path(args.report_dir, f"layer-{number}"))
        status |= _compare(args, result, reference, folder, f"{title}:\n")
    return status


def _chosen(args: argparse.Namespace, path: str, layers: Layers) -> PathToLayer:
    return PathToLayer.of(path, layers, choose_layer(path, layers, args.level, args.depth))


def _compare(args: argparse.Namespace, ours: str, theirs: str, folder: str, title: str = "") -> int:
    from sstclim.core.outputs import Outputs, write_together
    from sstclim.machine.resources import discover
    from sstclim.results.compare import (
        DEFAULT_MAX_RMSE,
        REPORT,
        compare,
        compared_fields,
        report_name,
        report_text,
    )
    from sstclim.results.saved_baseline import open_climatology

    limit = DEFAULT_MAX_RMSE if args.max_rmse is None else args.max_rmse
    with Outputs() as outputs:
        result = outputs.enter_context(open_climatology(ours))
        reference = outputs.enter_context(open_climatology(theirs))
        names = dict.fromkeys(map(report_name, compared_fields(result, reference)))
        reports = {
            name: outputs.file(str(Path(folder, name)), REPORT, "--report-dir") for name in names
        }
        comparison = compare(result, reference, discover(CommonSettings(memory=args.memory)))
        passed = comparison.passes(limit)
        if not (args.quiet and passed):
            print(title, end="")
        if args.verbose:
            print(comparison.daily_table())
        if not (args.quiet and passed):
            print(comparison.summary(limit), flush=True)
        write_together(
            {reports[report_name(each.percentile)]: report_text(each) for each in comparison.fields}
        )
    if not args.quiet:
        print(f"Each day's RMSE is in {' and '.join(each.path for each in reports.values())}.")
    return 0 if passed else 1


def _read_as(key: str) -> Callable[[str], object]:
    def read(text: str) -> object:
        try:
            return OPTIONS[key].read(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return read


def _limit(text: str) -> float:
    try:
        limit = float(text)
    except ValueError:
        limit = math.nan
    if not limit >= 0:  # NaN too, which no RMSE would ever exceed
        raise argparse.ArgumentTypeError(f"{text!r} is no limit. Give a number such as 0.005.")
    return limit
