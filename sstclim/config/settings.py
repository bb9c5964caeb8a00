"""Every setting, defined once: its flag, YAML key and Python keyword all come from its field.

A command's settings are a class, which inherits the groups that it shares with other commands.
Those of `run` are here, and the others in `analyses`.
"""

# ruff: noqa: RUF009  (`setting` returns a dataclass field)

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from sstclim.config import values
from sstclim.config.values import BlockSize, Shard, choice, or_auto, switch, whole
from sstclim.core.calendars import MonthDay
from sstclim.core.errors import InputError, warn
from sstclim.core.grid import Region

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


def setting(
    default: object,
    read: Callable[[object], object],
    group: str,
    metavar: str,
    help: str,
    short: str = "",
) -> Any:
    return field(default=default, metadata={"option": Option(read, group, metavar, help, short)})


def on_or_off(group: str, help: str, short: str = "") -> Any:
    return setting(False, switch, group, "", help, short)


@dataclass(frozen=True)
class CommonSettings:
    """What every command takes that reads temperatures. None leaves a choice to the run.

    A constructor checks nothing and applies no preset: `config.layers` does both.
    """

    # fmt: off
    input: tuple[str, ...] = setting(
        (), values.paths, INPUT, "INPUT",
        "a file, a folder (searched recursively), a quoted glob, or a Zarr store or its URL")
    variable: str | None = setting(
        None, values.name, INPUT, "NAME",
        "the variable to read (default: the one that looks like SST)")
    level: int | Literal["all"] | None = setting(
        None, values.level, INPUT, "N",
        "which depth level, member, station or instrument, from 0; or all, for each of them")
    depth: float | None = setting(
        None, or_auto(values.depth), INPUT, "METRES",
        "the level nearest to this depth; 0 is the surface")
    keep_flags: tuple[int, ...] | None = setting(
        None, or_auto(values.flags), INPUT, "V",
        "use only the values with one of these quality flags (default: all values)")
    daily_stat: Literal["mean", "max", "min"] = setting(
        "mean", choice("mean", "max", "min"), INPUT, "NAME",
        "how a day's steps become its value: mean (default), max or min")
    region: Region | None = setting(
        None, or_auto(values.region), INPUT, "W E S N",
        "degrees, inclusive; may cross the date line (default: all cells)")
    point: tuple[float, float] | None = setting(
        None, or_auto(values.point), INPUT, "LAT LON", "only the cell nearest to this place")
    mask: str | None = setting(
        None, or_auto(values.path), INPUT, "FILE",
        "only the cells in the polygons of a GeoJSON file or shapefile, or not 0 in a NetCDF map")
    mean: bool = on_or_off(INPUT, "one series: each day's area-weighted mean of the chosen cells")
    max_pad: int = setting(
        0, whole(0, 9999), INPUT, "DAYS",
        "fill gaps of up to this many days on a straight line (default: 0, which fills none)")
    strict: bool = on_or_off(INPUT, "a day that is absent, unreadable or all missing is an error")
    skip_bad_files: bool = on_or_off(INPUT, "leave out truncated, empty or unreadable files")

    report: str | None = setting(
        None, values.path, OUTPUT, "FILE.json",
        "write the settings, files, timings and peak memory")

    backend: Literal["auto", "cpu", "gpu", "numpy"] = setting(
        "auto", choice("auto", "cpu", "gpu", "numpy"), MACHINE, "NAME",
        "auto (default: the fastest for this job), cpu, gpu or numpy")
    gpus_per_node: int | None = setting(
        None, or_auto(whole(1, 1024)), MACHINE, "N",
        "use N devices on each node; implies --backend gpu")
    threads: int | None = setting(
        None, or_auto(whole(1, 4096)), MACHINE, "N",
        "threads in this process (default: the CPUs that it may use)")
    memory: int | None = setting(
        None, or_auto(values.size), MACHINE, "SIZE",
        "cap on resident memory, such as 2GB (default: from the cgroup, Slurm or free memory)")
    shard: Shard | None = setting(
        None, or_auto(values.shard), MACHINE, "I/N",
        "do part I (from 0) of N (default: from Slurm's step, else 0/1)")

    quiet: bool = on_or_off(MESSAGES, "no progress bar and no summary", "-q")
    verbose: bool = on_or_off(MESSAGES, "say more about each stage", "-v")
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
    years: tuple[int, int] | None = setting(
        None, or_auto(values.years), STATISTIC, "FIRST-LAST",
        "base period, such as 1991-2020 (default: the input's years)")
    days: tuple[MonthDay, MonthDay] | Literal["all"] | None = setting(
        None, or_auto(values.days), STATISTIC, "MM-DD..MM-DD",
        "days to compute, or all (default: each whose window the input has in some year)")
    window: int = setting(
        11, values.odd_days, STATISTIC, "DAYS",
        "days in each year's sample, odd (default: 11)")
    percentile: tuple[float, ...] = setting(
        (90.0,), values.percentiles, STATISTIC, "P",
        "one or more, from 0 to 100 (default: 90)")
    preset: Literal["contest", "hobday"] = setting(
        "contest", choice(*PRESETS), STATISTIC, "NAME",
        "contest (default), or hobday to match marineHeatWaves: 366 days, linear, smoothed over 31")
    method: Literal["hazen", "linear", "median_unbiased"] = setting(
        "hazen", choice(*_HYNDMAN_FAN_TYPES.values(), aliases=_HYNDMAN_FAN_TYPES),
        STATISTIC, "NAME",
        "hazen or 5 (default; MATLAB), linear or 7 (NumPy, R), median_unbiased or 8 (xclim)")
    smooth: int = setting(
        1, values.smoothing, STATISTIC, "DAYS",
        "running mean of both results, odd (default: 1, which is none)")
    min_samples: int = setting(
        1, whole(1, 365 * 9999), STATISTIC, "N",
        "a result from fewer samples is missing (default: 1)")
    precision: Literal["int16", "exact"] = setting(
        "int16", choice("int16", "exact"), STATISTIC, "NAME",
        "int16 (default; within 0.001 degrees) or exact (float64)")
    detrend: bool = on_or_off(
        STATISTIC, "take each cell's linear trend out of the baseline, which then moves with it")
    trend_years: tuple[int, int] | None = setting(
        None, or_auto(values.years), STATISTIC, "FIRST-LAST",
        "the years to which that trend is fitted (default: the whole input)")

    output: str = setting(
        "climatology", values.path, OUTPUT, "PATH",
        "a folder for a file a day, NAME.nc for one CF file, or NAME.csv for one cell "
        "(default: climatology)", "-o")
    compress: int = setting(
        0, values.deflate_level, OUTPUT, "LEVEL",
        "deflate the CF file, at level 1 unless given (0 to 9)")
    count: bool = on_or_off(OUTPUT, "also write the number of samples")
    resume: bool = on_or_off(OUTPUT, "keep finished outputs of the same job and inputs")

    split: Literal["auto", "days", "cells"] | None = setting(
        None, choice("auto", "days", "cells"), MACHINE, "NAME",
        "what shards divide: days, cells, or auto for whichever reads less (default: auto, but "
        "--shard with a folder finishes its own days)")
    batch_days: int | None = setting(
        None, or_auto(whole(1, 366)), MACHINE, "DAYS",
        "days computed together, rounded to whole windows (default: a saved tuning's, else 33)")
    streams: int | None = setting(
        None, or_auto(whole(1, 16)), MACHINE, "N", "streams on each device (default: likewise, 2)")
    pool_size: int | None = setting(
        None, or_auto(values.size_between("1MiB", "4GiB")), MACHINE, "SIZE",
        "memory for samples and results, for each thread (default: likewise, 32MiB)")
    read_size: int | None = setting(
        None, or_auto(values.size_between("4KiB", "64MiB")), MACHINE, "SIZE",
        "one read of a contiguous file (default: likewise, 256KiB)")
    block_size: BlockSize | None = setting(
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
        refuse_idle_trend_years(chosen, given, places)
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


def refuse_idle_trend_years(chosen: Layer, given: Layer, places: Mapping[str, str]) -> None:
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


def all_options() -> dict[str, Option]:
    """The options of every command, any of which a configuration file may hold."""
    from sstclim.config.analyses import SweepSettings  # which `run` starts faster without

    options = options_of(Settings)
    kinds = [SweepSettings]
    for kind in kinds:
        options = {**options_of(kind), **options}
        kinds += kind.__subclasses__()
    return options
