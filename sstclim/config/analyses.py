"""The settings of the commands that analyse days or results: `detect`, `anomaly` and the rest."""

# ruff: noqa: RUF009  (the functions in the defaults return dataclass fields)

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from sstclim.config import values
from sstclim.config.settings import (
    ANOMALY_FIELDS,
    BASELINE,
    BASELINE_KEYS,
    DHW_FIELDS,
    EVENTS,
    INPUT,
    OPTIONS,
    OUTPUT,
    PRESETS,
    STATISTIC,
    YEAR_SET_KEYS,
    CommonSettings,
    Layer,
    Settings,
    on_or_off,
    options_of,
    refuse_idle_trend_years,
    setting,
)
from sstclim.config.values import Shard, choice, or_auto, whole
from sstclim.core.calendars import NEW_YEAR, MonthDay
from sstclim.core.errors import InputError
from sstclim.core.files import is_csv
from sstclim.core.periods import Period


def _shared(key: str, **changes: Any) -> Any:
    """A setting of `run`, with another default, group or help."""
    default = changes.pop("default", getattr(Settings, key))
    return field(default=default, metadata={"option": OPTIONS[key]._replace(**changes)})


def _year_start() -> Any:
    """The setting that goes with --yearly, in each command that has it."""
    help = "the day on which the years of those maps begin (default: 01-01)"
    return setting(NEW_YEAR, values.year_start, OUTPUT, "MM-DD", help)


@dataclass(frozen=True)
class SweepSettings(CommonSettings):
    """What every command takes that walks through consecutive days."""

    # fmt: off
    period: Period | None = setting(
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
    period: Period | None = setting(
        None, or_auto(values.period), INPUT, "YEARS",
        "the years to fit, such as 1993-2020 (default: all)")
    method: Literal["ols", "sen"] = setting(
        "ols", choice("ols", "sen"), STATISTIC, "NAME",
        "ols (default; least squares), or sen (the Theil-Sen slope, with the Mann-Kendall test)")
    min_coverage: float = setting(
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
    climatology: str | None = setting(
        None, values.path, BASELINE, "PATH",
        "a saved climatology: NAME.nc, NAME.csv or a folder (default: compute one from --years)")
    years: tuple[int, int] | None = _shared(
        "years", group=BASELINE, help="base period, such as 1991-2020, for a computed climatology")
    detrend: bool = _shared("detrend", group=BASELINE)
    trend_years: tuple[int, int] | None = _shared("trend_years", group=BASELINE)
    moving: int | None = setting(
        None, or_auto(whole(1, 365)), BASELINE, "N",
        "judge each year by the baseline of the N years before it, instead of --years")
    centred: bool = on_or_off(BASELINE, "the years of --moving lie around the judged one")
    leave_one_out: bool = on_or_off(BASELINE, "judge each of the --years by the others")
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

    threshold: float | None = setting(
        None, or_auto(values.number), EVENTS, "VALUE",
        "find events beyond this fixed temperature, which needs no baseline")
    days: tuple[MonthDay, MonthDay] | Literal["all"] | None = _shared(
        "days", group=EVENTS, help="search only this season (default: each day with a baseline)")
    cold: bool = on_or_off(EVENTS, "find cold spells, below the threshold")
    min_duration: int = setting(
        5, whole(1, 9999), EVENTS, "DAYS",
        "an event is at least this many days in a row (default: 5)")
    max_gap: int = setting(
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
        refuse_idle_trend_years(chosen, given, places)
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
    yearly: str | None = setting(
        None, values.path, OUTPUT, "FILE.nc",
        "also write yearly maps: the events' count, duration and intensity, and days by category")
    year_start: MonthDay = _year_start()
    area: str | None = setting(
        None, values.path, OUTPUT, "FILE.csv",
        "also write each day's share of the area in events, and its mean anomaly")
    metrics: Literal["basic", "all"] = setting(
        "basic", choice("basic", "all"), OUTPUT, "NAME",
        "basic (default), or all to add marineHeatWaves' other columns to the table")
    categories: str | None = setting(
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
    fields: tuple[str, ...] = setting(
        ANOMALY_FIELDS, values.some_of(*ANOMALY_FIELDS), OUTPUT, "NAME",
        "any of anomaly, excess and category (default: all)")
    compress: int = _shared("compress", help="deflate the maps, at level 1 unless given (0 to 9)")
    # fmt: on


@dataclass(frozen=True)
class DhwSettings(SweepSettings):
    # fmt: off
    mmm: float | str | None = setting(
        None, or_auto(values.temperature_or_path), BASELINE, "VALUE|FILE",
        "the maximum of the monthly means: degrees C, or an earlier result "
        "(default: computed from 1985-2012, as NOAA does)")
    years: tuple[int, int] | None = _shared(
        "years", group=BASELINE, help="compute it from the plain monthly means of these years")

    output: str = _shared(
        "output", default="dhw.nc", metavar="FILE",
        help="NAME.nc, or NAME.csv for one cell (default: dhw.nc; none with --yearly)")
    fields: tuple[str, ...] = setting(
        DHW_FIELDS, values.some_of(*DHW_FIELDS), OUTPUT, "NAME",
        "any of hotspot, dhw, alert and alert_7day (default: all)")
    compress: int = _shared(
        "compress", help="deflate the daily maps, at level 1 unless given (0 to 9)")
    yearly: str | None = setting(
        None, values.path, OUTPUT, "FILE.nc", "write each year's largest dhw and highest alert")
    year_start: MonthDay = _year_start()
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

    radius: float = setting(
        1.0, values.real(1, 200), EVENTS, "CELLS",
        "close and then open each day with a disc of this radius (default: 1, which does nothing)")
    min_cells: int = setting(
        1, whole(0, 10**10), EVENTS, "N", "drop a day's patches of fewer cells")
    min_area: float = setting(
        0.0, values.real(0, 6e8), EVENTS, "KM2", "drop a day's patches of a smaller area")
    overlap: float | None = setting(
        None, or_auto(values.real(0, 1)), EVENTS, "SHARE",
        "patches of successive days must share this part of the smaller one, from 0 to 1 "
        "(default: they need only touch)")

    output: str = _shared(
        "output", default="objects.nc", metavar="FILE",
        help="the table of objects, NAME.nc or NAME.csv (default: objects.nc)")
    daily: str | None = setting(
        None, values.path, OUTPUT, "FILE",
        "also write the tracks, a row for each object and day: NAME.csv or NAME.nc")
    labels: str | None = setting(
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
