"""The settings of `detect`. Those that it shares with `run` take their definition from there."""

# ruff: noqa: RUF009  (`_option` and `_shared` return dataclass fields)

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from sstclim.config import values
from sstclim.config.scalars import whole
from sstclim.config.settings import OPTIONS, OUTPUT, PRESETS, Option, Settings, _option, _switch
from sstclim.config.values import Region, Shard

BASELINE, EVENTS = "baseline", "events"
# Of no use to a saved baseline.
BASELINE_KEYS = ("years", "preset", "window", "method", "smooth", "min_samples")


def _shared(key: str, **changes: Any) -> Any:
    default = changes.pop("default", getattr(Settings, key))
    return field(default=default, metadata={"option": OPTIONS[key]._replace(**changes)})


@dataclass(frozen=True)
class DetectSettings:
    """What the user asked of `detect`. None leaves the choice to the run."""

    # fmt: off
    input: tuple[str, ...] = _shared("input")
    variable: str | None = _shared("variable")
    level: int | None = _shared("level")
    region: Region | None = _shared("region")
    strict: bool = _shared("strict")
    skip_bad_files: bool = _shared("skip_bad_files")

    climatology: str | None = _option(
        None, values.path, BASELINE, "PATH",
        "a saved climatology: NAME.nc, NAME.csv or a folder (default: compute one from --years)")
    years: tuple[int, int] | None = _shared(
        "years", group=BASELINE, help="base period, such as 1991-2020, for a computed climatology")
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

    cold: bool = _switch(EVENTS, "find cold spells, below the threshold")
    min_duration: int = _option(
        5, whole(1, 9999), EVENTS, "DAYS",
        "an event is at least this many days in a row (default: 5)")
    max_gap: int = _option(
        2, whole(0, 9999), EVENTS, "DAYS",
        "events this far apart or less are joined (default: 2)")

    output: str = _shared(
        "output", default="events.nc", metavar="FILE",
        help="the table of events, NAME.nc or NAME.csv (default: events.nc)")
    yearly: str | None = _option(
        None, values.path, OUTPUT, "FILE.nc",
        "also write yearly maps: count, days, largest and cumulative intensity")
    categories: str | None = _option(
        None, values.path, OUTPUT, "FILE.nc", "also write a map of categories for each day")
    report: str | None = _shared("report")

    backend: Literal["auto", "cpu", "gpu", "numpy"] = _shared(
        "backend", help="auto (default), cpu or numpy; gpu only serves a computed baseline")
    threads: int | None = _shared("threads")
    memory: int | None = _shared("memory")
    shard: Shard | None = _shared(
        "shard", help="do part I (from 0) of N of the cells (default: from Slurm's step, else 0/1)")

    quiet: bool = _shared("quiet")
    verbose: bool = _shared("verbose")
    # fmt: on

    config: str | None = field(default=None, compare=False)  # the YAML file that was read

    @property
    def baseline(self) -> Settings:
        """As `run` would have them, to read this input and compute its baseline."""
        shared = {key: getattr(self, key) for key in DETECT_OPTIONS if key in OPTIONS}
        given = {key: value for key, value in shared.items() if value is not None}
        return Settings(**given, config=self.config)


DETECT_OPTIONS: dict[str, Option] = {
    each.name: each.metadata["option"] for each in fields(DetectSettings) if each.metadata
}
