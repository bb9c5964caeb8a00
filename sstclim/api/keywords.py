"""The keywords of the Python functions: their types, signatures and help.

Editors and type checkers need the names spelt out, so here they stand a second time. A test holds
them to `config.settings`, from which their help and their reading come.
"""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar

from sstclim.config.advice import for_python
from sstclim.config.settings import CommonSettings, options_of
from sstclim.plots.look import PROJECTIONS

if TYPE_CHECKING:
    from datetime import date

    from xarray import DataArray, Dataset

    from sstclim.api.baseline import Climatology
    from sstclim.api.calling import Path, Paths

Function = TypeVar("Function", bound=Callable[..., Any])


class _Common(TypedDict, total=False):
    input: Paths | None
    config: Path | None
    level: int | Literal["all"] | None
    depth: float | None
    region: Sequence[float] | str | None
    mask: Path | None
    threads: int | None
    memory: int | str | None
    quiet: bool | None
    verbose: bool | None


class _Output(TypedDict, total=False):
    output: Path | None
    compress: int | None


class _Temperatures(_Common, total=False):
    variable: str | None
    keep_flags: int | Sequence[int] | None
    daily_stat: Literal["mean", "max", "min"] | None
    point: Sequence[float] | str | None
    mean: bool | None
    max_pad: int | None
    strict: bool | None
    skip_bad_files: bool | None
    backend: Literal["auto", "cpu", "gpu", "numpy"] | None
    gpus_per_node: int | None


class _Period(TypedDict, total=False):
    period: str | int | date | tuple[str | int | date | None, ...] | slice | range | None


class _Years(TypedDict, total=False):
    years: Sequence[int] | int | str | slice | None


class _Baseline(_Temperatures, _Years, total=False):
    days: Sequence[str] | str | None
    window: int | None
    percentile: float | Sequence[float] | None
    preset: Literal["contest", "hobday"] | None
    method: Literal["hazen", "linear", "median_unbiased", 5, 7, 8] | None
    smooth: int | None
    min_samples: int | None
    precision: Literal["int16", "exact"] | None
    detrend: bool | None
    trend_years: Sequence[int] | str | slice | None


class _Threshold(_Baseline, _Period, total=False):
    climatology: Path | Climatology | Dataset | None
    moving: int | None
    centred: bool | None
    leave_one_out: bool | None
    threshold: float | None
    cold: bool | None
    min_duration: int | None
    max_gap: int | None


class ClimatologyKeywords(_Baseline, _Output, total=False):
    count: bool | None
    report: Path | None
    shard: tuple[int, int] | str | None
    split: Literal["auto", "days", "cells"] | None
    batch_days: int | None
    streams: int | None
    pool_size: int | str | None
    read_size: int | str | None
    block_size: int | str | Mapping[str, int] | None


class DetectKeywords(_Threshold, _Output, total=False):
    yearly: bool | Path | None
    year_start: str | None
    area: bool | Path | None
    metrics: Literal["basic", "all"] | None
    categories: bool | Path | None


class AnomalyKeywords(_Threshold, _Output, total=False):
    fields: Sequence[str] | str | None


class ExtractKeywords(_Temperatures, _Period, _Output, total=False):
    pass


class DhwKeywords(_Temperatures, _Period, _Years, _Output, total=False):
    mmm: float | Path | Dataset | DataArray | None
    fields: Sequence[str] | str | None
    yearly: bool | Path | None
    year_start: str | None


class TrendKeywords(_Common, _Period, total=False):
    point: Sequence[float] | str | None
    method: Literal["ols", "sen"] | None
    min_coverage: float | None
    output: Path | None
    backend: Literal["auto", "cpu", "numpy"] | None


class TrackKeywords(_Common, _Period, _Output, total=False):
    strict: bool | None
    radius: float | None
    min_cells: int | None
    min_area: float | None
    overlap: float | None
    daily: bool | Path | None
    labels: bool | Path | None
    backend: Literal["auto", "cpu", "numpy"] | None


class _Picture(TypedDict, total=False):
    kind: Literal["events", "yearly", "categories", "area"] | None
    day: str | date | None
    field: str | None
    id: int | None
    title: str | None
    limits: tuple[float, float] | None
    cmap: str | None
    size: tuple[float, float] | None
    dpi: float | None
    projection: str | None
    coastline: bool | None
    category_lines: bool | None


class PictureKeywords(_Picture, _Period, total=False):
    point: Sequence[float] | str | None
    region: Sequence[float] | str | None
    percentile: float | Sequence[float] | None
    level: int | None
    depth: float | None


class PlotKeywords(_Picture, _Threshold, total=False):
    pass


PICTURE_HELP = {
    "kind": "which part of a result of `detect` to draw (default: the categories of a `day`, the "
    "events at a `point`, else the first of yearly, area, categories and events that it has)",
    "day": "the day of a map: 07-15 for a baseline, 2011-02-28 for daily results, or last",
    "period": "what to show: 2011, 2010-2012 or 2010-10-01..2011-06-30",
    "point": "draw the series of the cell nearest to this latitude and longitude",
    "region": "the part of a map to show, or the cells of a `mean`: west, east, south and north",
    "field": "the variable to draw, such as thresh, days or intensity_max",
    "percentile": "which of a baseline's thresholds to draw",
    "id": "one object of `track`",
    "level": "which layer, from 0, where there are several",
    "depth": "the layer nearest to this depth in metres",
    "title": "a title of your own; an empty one gives none",
    "limits": "the low and high end of a map's colours, or of a chart's vertical axis",
    "cmap": "the name of a colour map of matplotlib",
    "size": "width and height in inches",
    "dpi": "dots an inch",
    "projection": f"{', '.join(PROJECTIONS)}; it needs cartopy",
    "coastline": "False leaves out the outline of a map's land",
    "category_lines": "with a cell's temperatures, draw where categories II, III and IV begin",
}

# Where a flag's help would mislead a caller in Python. `{}` is that help.
_IN_PYTHON = {
    "input": "the files, if `source` is not given",
    "config": "a YAML file with these keywords as keys; a keyword wins",
    "region": "west, east, south and north, in {}",
    "point": "only the cell nearest to this latitude and longitude",
    "output": "also write the result, as the command would (default: nothing is written)",
    "climatology": "a result of `sstclim.climatology`, or its path (default: one from `years`)",
    **dict.fromkeys(("yearly", "area", "categories", "daily"), "True to have, or a path to {}"),
    "labels": "True for a map of the objects' ids for each day, or a path to write them instead",
    "memory": "cap on what the call adds to the process, such as 2GB (default: what is free)",
    "shard": "do part I (from 0) of N, given as (I, N)",
    "quiet": "no progress bar",
    "verbose": "has no effect in Python",
}


def help_of(kind: type[CommonSettings]) -> dict[str, str]:
    """Words each flag's help for Python, in the order of `--help`."""
    helps = {
        key: for_python(each.help).replace("level 1 unless given", "this level")
        for key, each in options_of(kind).items()
    }
    return {
        key: _IN_PYTHON.get(key, "{}").format(text.removeprefix("also "))
        for key, text in {**helps, "config": ""}.items()
    }


def with_keywords(keywords: Any, helps: Mapping[str, str]) -> Callable[[Function], Function]:
    """Spells out a function's last parameter, `**settings`, in its signature and its docstring.

    The function stays as it is, so a mistyped keyword still gets our error with a suggestion.
    """
    types = {key: each.__forward_arg__ for key, each in keywords.__annotations__.items()}
    names = [key for key in helps if key in types]

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        own = list(signature.parameters.values())[:-1]
        named = [
            inspect.Parameter(
                key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=types[key]
            )
            for key in names
        ]
        function.__signature__ = signature.replace(parameters=[*own, *named])  # type: ignore[attr-defined]
        lines = [inspect.getdoc(function) or "", "", "Other Parameters", "----------------"]
        for key in names:
            lines.append(f"{key} : {types[key].removesuffix(' | None')}")
            lines.append(textwrap.indent(textwrap.fill(helps[key], 84), "    "))
        function.__doc__ = "\n".join(lines)
        return function

    return spell_out
