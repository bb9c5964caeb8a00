"""Every setting, defined once: its flag, YAML key and Python keyword all come from its field.

A command's settings are a class, which inherits the groups that it shares with other commands.
"""

# ruff: noqa: RUF009  (`_option` and `_shared` return dataclass fields)

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from sstclim.config import values
from sstclim.config.values import BlockSize, Shard, choice, or_auto, switch, whole
from sstclim.core.calendars import NEW_YEAR, MonthDay
from sstclim.core.errors import InputError, warn
from sstclim.core.files import is_csv
from sstclim.core.grid import Region
from sstclim.core.periods import Period

# The headings of --help, in their order.
GROUPS = ("input", "statistic", "baseline", "events", "output", "machine", "messages")
INPUT, STATISTIC, BASELINE, EVENTS, OUTPUT, MACHINE, MESSAGES = GROUPS
# The settings that shape a new baseline, and are of no use to a saved one.
YEAR_SET_KEYS = ("moving", "centred", "leave_one_out")
BASELINE_KEYS = (
    *("years", "preset", "window", "method", "smooth", "min_samples", "trend_years"),
    *YEAR_SET_KEYS,
)
# The settings that choose the same thing in two ways.
RIVALS = {
    ("level", "depth"): "a level",
    ("region", "point"): "the cells",
    ("mask", "point"): "the cells",
}

ANOMALY_FIELDS = ("anomaly", "excess", "category")
DHW_FIELDS = ("hotspot", "dhw", "alert", "alert_7day")

Layer = dict[str, Any]  # the settings of a file, or those of the flags, by key

# What a preset changes among the defaults.
PRESETS: dict[str, dict[str, object]] = {
    "contest": {},
    "hobday": {"method": "linear", "smooth": 31},
}
_HYNDMAN_FAN_TYPES = {"5": "hazen", "7": "linear", "8": "median_unbiased"}


class Option(NamedTuple):
    read: Callable[[object], object]
    group: str
    metavar: str  # empty for a switch
    help: str
    short: str


def _option(
    default: object,
    read: Callable[[object], object],
    group: str,
    metavar: str,
    help: str,
    short: str = "",
) -> Any:
    return field(default=default, metadata={"option": Option(read, group, metavar, help, short)})


def _switch(group: str, help: str, short: str = "") -> Any:
    return _option(False, switch, group, "", help, short)


@dataclass(frozen=True)
class CommonSettings:
    """What every command takes that reads temperatures. None leaves a choice to the run.

    A constructor checks nothing and applies no preset: `config.layers` does both.
    """

    # fmt: off
    input: tuple[str, ...] = _option(
        (), values.paths, INPUT, "INPUT",
        "a file, a folder (searched recursively), a quoted glob, or a Zarr store or its URL")
    variable: str | None = _option(
        None, values.name, INPUT, "NAME",
        "the variable to read (default: the one that looks like SST)")
    level: int | Literal["all"] | None = _option(
        None, values.level, INPUT, "N",
        "which depth level, member, station or instrument, from 0; or all, for each of them")
    depth: float | None = _option(
        None, or_auto(values.depth), INPUT, "METRES",
        "the level nearest to this depth; 0 is the surface")
    keep_flags: tuple[int, ...] | None = _option(
        None, or_auto(values.flags), INPUT, "V",
        "use only the values with one of these quality flags (default: all values)")
    daily_stat: Literal["mean", "max", "min"] = _option(
        "mean", choice("mean", "max", "min"), INPUT, "NAME",
        "how a day's steps become its value: mean (default), max or min")
    region: Region | None = _option(
        None, or_auto(values.region), INPUT, "W E S N",
        "degrees, inclusive; may cross the date line (default: all cells)")
    point: tuple[float, float] | None = _option(
        None, or_auto(values.point), INPUT, "LAT LON", "only the cell nearest to this place")
    mask: str | None = _option(
        None, or_auto(values.path), INPUT, "FILE",
        "only the cells in the polygons of a GeoJSON file or shapefile, or not 0 in a NetCDF map")
    mean: bool = _switch(INPUT, "one series: each day's area-weighted mean of the chosen cells")
    max_pad: int = _option(
        0, whole(0, 9999), INPUT, "DAYS",
        "fill gaps of up to this many days on a straight line (default: 0, which fills none)")
    strict: bool = _switch(INPUT, "a day that is absent, unreadable or all missing is an error")
    skip_bad_files: bool = _switch(INPUT, "leave out truncated, empty or unreadable files")

    report: str | None = _option(
        None, values.path, OUTPUT, "FILE.json",
        "write the settings, files, timings and peak memory")

    backend: Literal["auto", "cpu", "gpu", "numpy"] = _option(
        "auto", choice("auto", "cpu", "gpu", "numpy"), MACHINE, "NAME",
        "auto (default: the fastest for this job), cpu, gpu or numpy")
    gpus_per_node: int | None = _option(
        None, or_auto(whole(1, 1024)), MACHINE, "N",
        "use N devices on each node; implies --backend gpu")
    threads: int | None = _option(
        None, or_auto(whole(1, 4096)), MACHINE, "N",
        "threads in this process (default: the CPUs that it may use)")
    memory: int | None = _option(
        None, or_auto(values.size), MACHINE, "SIZE",
        "cap on resident memory, such as 2GB (default: from the cgroup, Slurm or free memory)")
    shard: Shard | None = _option(
        None, or_auto(values.shard), MACHINE, "I/N",
        "do part I (from 0) of N (default: from Slurm's step, else 0/1)")

    quiet: bool = _switch(MESSAGES, "no progress bar and no summary", "-q")
    verbose: bool = _switch(MESSAGES, "say more about each stage", "-v")
    # fmt: on

    config: str | None = field(default=None, compare=False)  # the YAML file that was read

    @classmethod
    def takes(cls, key: str) -> bool:
        """Says whether the command offers this setting. If not, it keeps its default."""
        return True

    @classmethod
    def ignores_in_file(cls, key: str) -> bool:
        """Says whether a configuration file's key of this name is meant for other commands."""
        return False

    @property
    def named_inputs(self) -> tuple[str, ...]:
        return (*self.input, self.mask) if self.mask else self.input

    @property
    def layer_choice(self) -> dict[str, float]:
        """The setting that picks one layer of a result, for a recipe. It is empty for all."""
        if self.depth is not None:
            return {"depth": self.depth}
        return {"level": self.level} if isinstance(self.level, int) else {}

    @property
    def input_choices(self) -> dict[str, Any]:
        """Further settings for a recipe. One at its default is left out, to keep fingerprints."""
        keys = "depth", "keep_flags", "daily_stat", "max_pad"
        chosen = {key: getattr(self, key) for key in keys}
        return {key: each for key, each in chosen.items() if each != getattr(CommonSettings, key)}

    @property
    def sizes(self) -> dict[str, int]:
        """The sizes that are set by hand, under their names in `Tuning`."""
        return {}

    @classmethod
    def reconcile(cls, file: Layer, given: Layer, places: Mapping[str, str]) -> Layer:
        """Lays the `given` settings over the file's. `places` says how each was given."""
        chosen = {**file, **given}
        for loud, soft in ("verbose", "quiet"), ("quiet", "verbose"):
            if given.get(loud):
                chosen[soft] = False
        # A layer never contradicts itself, so where two settings clash the file's gives way.
        if given.get("backend", "gpu") != "gpu":
            chosen["gpus_per_node"] = None
        if chosen.get("gpus_per_node"):
            chosen["backend"] = "gpu"
        for pair in RIVALS:
            for key, other in pair, pair[::-1]:
                if given.get(key) is not None:
                    chosen[other] = None
        return chosen


@dataclass(frozen=True)
class Settings(CommonSettings):
    """The settings of `run`, with the preset applied."""

    # fmt: off
    years: tuple[int, int] | None = _option(
        None, or_auto(values.years), STATISTIC, "FIRST-LAST",
        "base period, such as 1991-2020 (default: the input's years)")
    days: tuple[MonthDay, MonthDay] | Literal["all"] | None = _option(
        None, or_auto(values.days), STATISTIC, "MM-DD..MM-DD",
        "days to compute, or all (default: each whose window the input has in some year)")
    window: int = _option(
        11, values.odd_days, STATISTIC, "DAYS",
        "days in each year's sample, odd (default: 11)")
    percentile: tuple[float, ...] = _option(
        (90.0,), values.percentiles, STATISTIC, "P",
        "one or more, from 0 to 100 (default: 90)")
    preset: Literal["contest", "hobday"] = _option(
        "contest", choice(*PRESETS), STATISTIC, "NAME",
        "contest (default), or hobday to match marineHeatWaves: 366 days, linear, smoothed over 31")
    method: Literal["hazen", "linear", "median_unbiased"] = _option(
        "hazen", choice(*_HYNDMAN_FAN_TYPES.values(), aliases=_HYNDMAN_FAN_TYPES),
        STATISTIC, "NAME",
        "hazen or 5 (default; MATLAB), linear or 7 (NumPy, R), median_unbiased or 8 (xclim)")
    smooth: int = _option(
        1, values.smoothing, STATISTIC, "DAYS",
        "running mean of both results, odd (default: 1, which is none)")
    min_samples: int = _option(
        1, whole(1, 365 * 9999), STATISTIC, "N",
        "a result from fewer samples is missing (default: 1)")
    precision: Literal["int16", "exact"] = _option(
        "int16", choice("int16", "exact"), STATISTIC, "NAME",
        "int16 (default; within 0.001 degrees) or exact (float64)")
    detrend: bool = _switch(
        STATISTIC, "take each cell's linear trend out of the baseline, which then moves with it")
    trend_years: tuple[int, int] | None = _option(
        None, or_auto(values.years), STATISTIC, "FIRST-LAST",
        "the years to which that trend is fitted (default: the whole input)")

    output: str = _option(
        "climatology", values.path, OUTPUT, "PATH",
        "a folder for a file a day, NAME.nc for one CF file, or NAME.csv for one cell "
        "(default: climatology)", "-o")
    compress: int = _option(
        0, values.deflate_level, OUTPUT, "LEVEL",
        "deflate the CF file, at level 1 unless given (0 to 9)")
    count: bool = _switch(OUTPUT, "also write the number of samples")
    resume: bool = _switch(OUTPUT, "keep finished outputs of the same job and inputs")

    split: Literal["auto", "days", "cells"] | None = _option(
        None, choice("auto", "days", "cells"), MACHINE, "NAME",
        "what shards divide: days, cells, or auto for whichever reads less (default: auto, but "
        "--shard with a folder finishes its own days)")
    batch_days: int | None = _option(
        None, or_auto(whole(1, 366)), MACHINE, "DAYS",
        "days computed together, rounded to whole windows (default: a saved tuning's, else 33)")
    streams: int | None = _option(
        None, or_auto(whole(1, 16)), MACHINE, "N", "streams on each device (default: likewise, 2)")
    pool_size: int | None = _option(
        None, or_auto(values.size_between("1MiB", "4GiB")), MACHINE, "SIZE",
        "memory for samples and results, for each thread (default: likewise, 32MiB)")
    read_size: int | None = _option(
        None, or_auto(values.size_between("4KiB", "64MiB")), MACHINE, "SIZE",
        "one read of a contiguous file (default: likewise, 256KiB)")
    block_size: BlockSize | None = _option(
        None, or_auto(values.block_size), MACHINE, "THREADS",
        "threads in a block of a device's kernel: 128 for the window's, or window=128,inflate=64 "
        "(default: likewise, those of 128 cells and a wavefront)")
    # fmt: on

    @property
    def sizes(self) -> dict[str, int]:
        window_threads, inflate_threads = self.block_size or BlockSize()
        given = {
            "pool_bytes_a_thread": self.pool_size,
            "batch_days": self.batch_days,
            "read_bytes": self.read_size,
            "streams": self.streams,
            "window_threads": window_threads,
            "inflate_threads": inflate_threads,
        }
        return {name: size for name, size in given.items() if size}

    @classmethod
    def reconcile(cls, file: Layer, given: Layer, places: Mapping[str, str]) -> Layer:
        chosen = super().reconcile(file, given, places)
        _refuse_idle_trend_years(chosen, given, places)
        percentiles = chosen.get("percentile")
        if percentiles and all(0 < percentile < 1 for percentile in percentiles):
            warn(
                f"Percentiles run from 0 to 100, so {percentiles[0]:g} is near the minimum. "
                f"For the {percentiles[0]:g} quantile, give {100 * percentiles[0]:g}."
            )
        return {**PRESETS[chosen.get("preset", "contest")], **chosen}

    def as_dict(self) -> dict[str, Any]:
        """JSON-ready, by YAML key. `from_keywords` reads it back to an equal value."""
        found = {key: getattr(self, key) for key in OPTIONS}
        if isinstance(self.days, tuple):
            found["days"] = "..".join(map(str, self.days))
        for key in "shard", "block_size":
            if found[key] is not None:
                found[key] = str(found[key])
        return {key: list(v) if isinstance(v, tuple) else v for key, v in found.items()}


def _refuse_idle_trend_years(chosen: Layer, given: Layer, places: Mapping[str, str]) -> None:
    """Only turning `detrend` off by name makes a file's `trend_years` give way."""
    is_turned_off = "detrend" in given and "trend_years" not in given
    if chosen.get("trend_years") and not (chosen.get("detrend") or is_turned_off):
        where = places.get("trend_years", "The configuration's trend_years")
        raise InputError(f"{where}: it is for a trend, and none is fitted. Add --detrend.")


def options_of(kind: type[CommonSettings]) -> dict[str, Option]:
    """The options of a command by their keys, group by group."""
    offered = (each for each in fields(kind) if each.metadata and kind.takes(each.name))
    options = {each.name: each.metadata["option"] for each in offered}
    return dict(sorted(options.items(), key=lambda item: GROUPS.index(item[1].group)))


OPTIONS = options_of(Settings)


def flag(key: str) -> str:
    return "INPUT" if key == "input" else "--" + key.replace("_", "-")


def _shared(key: str, **changes: Any) -> Any:
    """A setting of `run`, with another default, group or help."""
    default = changes.pop("default", getattr(Settings, key))
    return field(default=default, metadata={"option": OPTIONS[key]._replace(**changes)})


@dataclass(frozen=True)
class SweepSettings(CommonSettings):
    """What every command takes that walks through consecutive days."""

    # fmt: off
    period: Period | None = _option(
        None, or_auto(values.period), INPUT, "DATES",
        "the days to report: 2016, 2010-2012, 2010-10-01..2011-06-30 (either end may be left "
        "out) or last (default: all)")
    output: str = _shared("output", default="", metavar="FILE", help="where the result goes")
    shard: Shard | None = _shared(
        "shard", help="do part I (from 0) of N of the cells (default: from Slurm's step, else 0/1)")
    # fmt: on

    @property
    def first_day_of_year(self) -> MonthDay:
        return NEW_YEAR

    @property
    def season(self) -> tuple[MonthDay, MonthDay] | None:
        return None

    @classmethod
    def reconcile(cls, file: Layer, given: Layer, places: Mapping[str, str]) -> Layer:
        # One file may serve several commands, and these keys in it are those of `run`.
        of_run = "output", "report", "gpus_per_node", "days", "compress"
        file = {key: value for key, value in file.items() if key not in of_run}
        return super().reconcile(file, given, places)


@dataclass(frozen=True)
class ExtractSettings(SweepSettings):
    # fmt: off
    output: str = _shared(
        "output", default="extract.nc", metavar="FILE",
        help="NAME.nc, or NAME.csv for one cell (default: extract.nc)")
    compress: int = _shared("compress", help="deflate the maps, at level 1 unless given (0 to 9)")
    # fmt: on


@dataclass(frozen=True)
class TrendSettings(SweepSettings):
    """The input is a result, so of the flags that choose temperatures only a few apply."""

    # fmt: off
    input: tuple[str, ...] = _shared("input", help="the yearly maps of `detect --yearly`")
    level: int | Literal["all"] | None = _shared(
        "level", help="which layer of maps that have several, from 0 (default: all)")
    depth: float | None = _shared("depth", help="the layer nearest to this depth")
    period: Period | None = _option(
        None, or_auto(values.period), INPUT, "YEARS",
        "the years to fit, such as 1993-2020 (default: all)")
    method: Literal["ols", "sen"] = _option(
        "ols", choice("ols", "sen"), STATISTIC, "NAME",
        "ols (default; least squares), or sen (the Theil-Sen slope, with the Mann-Kendall test)")
    min_coverage: float = _option(
        0.9, values.real(0, 1), STATISTIC, "SHARE",
        "leave out a year with values on less than this part of its days (default: 0.9)")
    output: str = _shared(
        "output", default="trend.nc", metavar="FILE",
        help="NAME.nc, or NAME.csv for one cell (default: trend.nc)")
    backend: Literal["auto", "cpu", "gpu", "numpy"] = _shared(
        "backend", read=choice("auto", "cpu", "numpy"),
        help="auto (default), cpu or numpy, which all fit with NumPy on the threads")
    # fmt: on

    @classmethod
    def takes(cls, key: str) -> bool:
        shared = "region", "point", "mask", "report", "threads", "memory", "shard"
        return key in (*shared, "quiet", "verbose") or key in TrendSettings.__annotations__

    @classmethod
    def ignores_in_file(cls, key: str) -> bool:
        # They served the temperatures.
        return key in ("input", "level", "depth", "region", "point", "mask", "method", "backend")


@dataclass(frozen=True)
class ThresholdSettings(SweepSettings):
    """What a sweep takes that sets each day against a baseline, and finds events."""

    # fmt: off
    climatology: str | None = _option(
        None, values.path, BASELINE, "PATH",
        "a saved climatology: NAME.nc, NAME.csv or a folder (default: compute one from --years)")
    years: tuple[int, int] | None = _shared(
        "years", group=BASELINE, help="base period, such as 1991-2020, for a computed climatology")
    detrend: bool = _shared("detrend", group=BASELINE)
    trend_years: tuple[int, int] | None = _shared("trend_years", group=BASELINE)
    moving: int | None = _option(
        None, or_auto(whole(1, 365)), BASELINE, "N",
        "judge each year by the baseline of the N years before it, instead of --years")
    centred: bool = _switch(BASELINE, "the years of --moving lie around the judged one")
    leave_one_out: bool = _switch(BASELINE, "judge each of the --years by the others")
    percentile: tuple[float, ...] | None = _shared(
        "percentile", default=None, group=BASELINE,
        help="of the threshold (default: the saved one; else 90, or 10 with --cold)")
    preset: Literal["contest", "hobday"] = _shared(
        "preset", default="hobday", group=BASELINE, help="hobday (default) or contest")
    window: int = _shared("window", group=BASELINE)
    method: Literal["hazen", "linear", "median_unbiased"] = _shared(
        "method", default=PRESETS["hobday"]["method"], group=BASELINE,
        help="hazen, linear (default) or median_unbiased")
    smooth: int = _shared(
        "smooth", default=PRESETS["hobday"]["smooth"], group=BASELINE,
        help="running mean of the baseline, odd (default: 31)")
    min_samples: int = _shared("min_samples", group=BASELINE)
    precision: Literal["int16", "exact"] | None = _shared(
        "precision", default=None, group=BASELINE,
        help="int16 or exact (default: that of the saved climatology, else int16)")

    threshold: float | None = _option(
        None, or_auto(values.number), EVENTS, "VALUE",
        "find events beyond this fixed temperature, which needs no baseline")
    days: tuple[MonthDay, MonthDay] | Literal["all"] | None = _shared(
        "days", group=EVENTS, help="search only this season (default: each day with a baseline)")
    cold: bool = _switch(EVENTS, "find cold spells, below the threshold")
    min_duration: int = _option(
        5, whole(1, 9999), EVENTS, "DAYS",
        "an event is at least this many days in a row (default: 5)")
    max_gap: int = _option(
        2, whole(0, 9999), EVENTS, "DAYS",
        "events this far apart or less are joined (default: 2)")
    # fmt: on

    @classmethod
    def reconcile(cls, file: Layer, given: Layer, places: Mapping[str, str]) -> Layer:
        shaping = [key for key in given if key in BASELINE_KEYS]
        if shaping and "climatology" in given:
            raise InputError(
                f"{places[shaping[0]]}: it shapes a new baseline, but a saved climatology is "
                "named too. Drop one of the two."
            )
        of_baseline = [key for key in given if key in (*BASELINE_KEYS, "climatology", "percentile")]
        of_baseline += ["detrend"] if given.get("detrend") else []
        is_fixed = given.get("threshold") is not None
        if of_baseline and is_fixed:
            raise InputError(
                f"{places[of_baseline[0]]}: it is for a baseline, but a fixed threshold is given "
                "too. Drop one of the two."
            )
        unused = ["preset", "climatology"] if shaping else ["preset"]
        if of_baseline:
            unused.append("threshold")
        elif is_fixed or file.get("threshold") is not None:
            unused.append("climatology")
        if "climatology" in given or is_fixed:
            unused += YEAR_SET_KEYS
        elif given.get("years") or given.get("leave_one_out"):
            unused += "moving", "centred"
        elif given.get("moving"):
            unused += "years", "leave_one_out"
        elif file.get("moving"):
            unused.append("years")  # which are those of `run`
        is_fixed_by_file = file.get("threshold") is not None and not of_baseline
        if is_fixed or is_fixed_by_file or any(map(given.get, ("climatology", *YEAR_SET_KEYS))):
            unused += "detrend", "trend_years"
        file = {key: value for key, value in file.items() if key not in unused}
        chosen = super().reconcile(file, given, places)
        _refuse_idle_trend_years(chosen, given, places)
        if chosen.get("preset") == "contest":
            return {**{key: getattr(Settings, key) for key in PRESETS["hobday"]}, **chosen}
        return chosen

    @property
    def named_inputs(self) -> tuple[str, ...]:
        named = super().named_inputs
        return (*named, self.climatology) if self.climatology else named

    @property
    def has_year_sets(self) -> bool:
        """Whether each year is judged by base years of its own."""
        return bool(self.moving or self.leave_one_out)

    @property
    def season(self) -> tuple[MonthDay, MonthDay] | None:
        return self.days if isinstance(self.days, tuple) else None

    @property
    def baseline(self) -> Settings:
        """The settings with which `run` would compute this baseline."""
        shared = {key: getattr(self, key) for key in options_of(type(self)) if key in OPTIONS}
        given = {key: value for key, value in shared.items() if value is not None}
        given.pop("compress", None)  # which is of the sweep's own maps
        return Settings(**given, config=self.config)


@dataclass(frozen=True)
class DetectSettings(ThresholdSettings):
    # fmt: off
    output: str = _shared(
        "output", default="events.nc", metavar="FILE",
        help="the table of events, NAME.nc or NAME.csv (default: events.nc)")
    yearly: str | None = _option(
        None, values.path, OUTPUT, "FILE.nc",
        "also write yearly maps: the events' count, duration and intensity, and days by category")
    year_start: MonthDay = _option(
        NEW_YEAR, values.year_start, OUTPUT, "MM-DD",
        "the day on which the years of those maps begin (default: 01-01)")
    area: str | None = _option(
        None, values.path, OUTPUT, "FILE.csv",
        "also write each day's share of the area in events, and its mean anomaly")
    metrics: Literal["basic", "all"] = _option(
        "basic", choice("basic", "all"), OUTPUT, "NAME",
        "basic (default), or all to add marineHeatWaves' other columns to the table")
    categories: str | None = _option(
        None, values.path, OUTPUT, "FILE.nc", "also write a map of categories for each day")
    compress: int = _shared(
        "compress", help="deflate the daily maps, at level 1 unless given (0 to 9)")
    # fmt: on

    @property
    def first_day_of_year(self) -> MonthDay:
        return self.year_start

    @classmethod
    def reconcile(cls, file: Layer, given: Layer, places: Mapping[str, str]) -> Layer:
        chosen = super().reconcile(file, given, places)
        # A file's `output` is the table's only if it cannot be where `run` puts the baseline.
        output: str = file.get("output", "")
        is_elsewhere = os.path.abspath(file.get("climatology", output)) != os.path.abspath(output)
        if output and (is_elsewhere or is_csv(output)):
            chosen.setdefault("output", output)
        return chosen


@dataclass(frozen=True)
class AnomalySettings(ThresholdSettings):
    # fmt: off
    output: str = _shared(
        "output", default="anomaly.nc", metavar="FILE",
        help="NAME.nc, or NAME.csv for one cell (default: anomaly.nc)")
    fields: tuple[str, ...] = _option(
        ANOMALY_FIELDS, values.some_of(*ANOMALY_FIELDS), OUTPUT, "NAME",
        "any of anomaly, excess and category (default: all)")
    compress: int = _shared("compress", help="deflate the maps, at level 1 unless given (0 to 9)")
    # fmt: on


@dataclass(frozen=True)
class DhwSettings(SweepSettings):
    # fmt: off
    mmm: float | str | None = _option(
        None, or_auto(values.temperature_or_path), BASELINE, "VALUE|FILE",
        "the maximum of the monthly means: degrees C, or an earlier result "
        "(default: computed from 1985-2012, as NOAA does)")
    years: tuple[int, int] | None = _shared(
        "years", group=BASELINE, help="compute it from the plain monthly means of these years")

    output: str = _shared(
        "output", default="dhw.nc", metavar="FILE",
        help="NAME.nc, or NAME.csv for one cell (default: dhw.nc; none with --yearly)")
    fields: tuple[str, ...] = _option(
        DHW_FIELDS, values.some_of(*DHW_FIELDS), OUTPUT, "NAME",
        "any of hotspot, dhw, alert and alert_7day (default: all)")
    compress: int = _shared(
        "compress", help="deflate the daily maps, at level 1 unless given (0 to 9)")
    yearly: str | None = _option(
        None, values.path, OUTPUT, "FILE.nc", "write each year's largest dhw and highest alert")
    year_start: MonthDay = _option(
        NEW_YEAR, values.year_start, OUTPUT, "MM-DD",
        "the day on which the years of those maps begin (default: 01-01)")
    # fmt: on

    @classmethod
    def reconcile(cls, file: Layer, given: Layer, places: Mapping[str, str]) -> Layer:
        if given.get("mmm") is not None and given.get("years"):
            raise InputError(
                f"{places['years']}: it is for a computed mmm, but one is given too. "
                "Drop one of the two."
            )
        chosen = super().reconcile(file, given, places)
        if given.get("years"):
            chosen["mmm"] = None
        return {"output": "", **chosen} if chosen.get("yearly") else chosen

    @classmethod
    def ignores_in_file(cls, key: str) -> bool:
        return key in ("years", "yearly", "fields")  # a baseline's, `detect`'s and `anomaly`'s

    @property
    def first_day_of_year(self) -> MonthDay:
        return self.year_start

    @property
    def named_inputs(self) -> tuple[str, ...]:
        named = super().named_inputs
        return (*named, self.mmm) if isinstance(self.mmm, str) else named


@dataclass(frozen=True)
class TrackSettings(SweepSettings):
    """The input is a result, so of the flags that choose temperatures only a few apply."""

    # fmt: off
    input: tuple[str, ...] = _shared(
        "input", help="the daily categories of `detect --categories` or of `anomaly`")
    level: int | Literal["all"] | None = _shared(
        "level", help="which layer of categories that have several, from 0 (default: all)")
    depth: float | None = _shared("depth", help="the layer nearest to this depth")
    strict: bool = _shared("strict", help="a gap in the days is an error")

    radius: float = _option(
        1.0, values.real(1, 200), EVENTS, "CELLS",
        "close and then open each day with a disc of this radius (default: 1, which does nothing)")
    min_cells: int = _option(
        1, whole(0, 10**10), EVENTS, "N", "drop a day's patches of fewer cells")
    min_area: float = _option(
        0.0, values.real(0, 6e8), EVENTS, "KM2", "drop a day's patches of a smaller area")
    overlap: float | None = _option(
        None, or_auto(values.real(0, 1)), EVENTS, "SHARE",
        "patches of successive days must share this part of the smaller one, from 0 to 1 "
        "(default: they need only touch)")

    output: str = _shared(
        "output", default="objects.nc", metavar="FILE",
        help="the table of objects, NAME.nc or NAME.csv (default: objects.nc)")
    daily: str | None = _option(
        None, values.path, OUTPUT, "FILE",
        "also write the tracks, a row for each object and day: NAME.csv or NAME.nc")
    labels: str | None = _option(
        None, values.path, OUTPUT, "FILE.nc", "also write a map of the objects' ids for each day")
    compress: int = _shared(
        "compress", default=1, help="deflate the labels at this level, 0 to 9 (default: 1)")

    backend: Literal["auto", "cpu", "gpu", "numpy"] = _shared(
        "backend", read=choice("auto", "cpu", "numpy"),
        help="auto (default) or cpu; or numpy, the slow and plain twin, which needs SciPy")
    # fmt: on

    @classmethod
    def takes(cls, key: str) -> bool:
        shared = "region", "mask", "period", "report", "threads", "memory", "quiet", "verbose"
        return key in shared or key in TrackSettings.__annotations__

    @classmethod
    def ignores_in_file(cls, key: str) -> bool:
        # They served the temperatures.
        return key in ("input", "level", "depth", "region", "mask", "backend", "compress")


def all_options() -> dict[str, Option]:
    """The options of every command, any of which a configuration file may hold."""
    options: dict[str, Option] = {}
    kinds = [CommonSettings]
    for kind in kinds:
        options = {**options_of(kind), **options}
        kinds += kind.__subclasses__()
    return options
