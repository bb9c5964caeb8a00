"""Every setting, defined once: its flag, YAML key and Python keyword all come from its field."""

# ruff: noqa: RUF009  (`_option` returns a dataclass field)

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple

from sstclim.config import values
from sstclim.config.scalars import choice, or_auto, switch, whole
from sstclim.config.values import Region, Shard
from sstclim.days import MonthDay

INPUT, STATISTIC, OUTPUT, MACHINE, MESSAGES = "input", "statistic", "output", "machine", "messages"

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
class Settings:
    """What the user asked for, with the preset applied. None leaves the choice to the run.

    The constructor checks nothing and applies no preset: `from_keywords` does both.
    """

    # fmt: off
    input: tuple[str, ...] = _option(
        (), values.paths, INPUT, "INPUT",
        "a file, a folder (searched recursively) or a quoted glob")
    variable: str | None = _option(
        None, values.name, INPUT, "NAME",
        "the variable to read (default: the one that looks like SST)")
    level: int | None = _option(
        None, whole(0, 1_000_000), INPUT, "N",
        "which depth level, from 0, where there are several")
    region: Region | None = _option(
        None, or_auto(values.region), INPUT, "W E S N",
        "degrees, inclusive; may cross the date line (default: all cells)")
    strict: bool = _switch(INPUT, "a missing or unreadable day is an error")
    skip_bad_files: bool = _switch(INPUT, "leave out truncated, empty or unreadable files")

    years: tuple[int, int] | None = _option(
        None, or_auto(values.years), STATISTIC, "FIRST-LAST",
        "base period, such as 1991-2020 (default: the input's years)")
    days: tuple[MonthDay, MonthDay] | Literal["all"] | None = _option(
        None, or_auto(values.days), STATISTIC, "MM-DD..MM-DD",
        "days to compute, or all (default: each whose window the input covers)")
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

    output: str = _option(
        "climatology", values.path, OUTPUT, "PATH",
        "a folder for a file a day, NAME.nc for one CF file, or NAME.csv for one cell "
        "(default: climatology)", "-o")
    compress: int = _option(
        0, values.deflate_level, OUTPUT, "LEVEL",
        "deflate the CF file, at level 1 unless given (0 to 9)")
    count: bool = _switch(OUTPUT, "also write the number of samples")
    resume: bool = _switch(OUTPUT, "keep finished outputs of the same job and inputs")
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

    def as_dict(self) -> dict[str, Any]:
        """JSON-ready, by YAML key. `from_keywords` reads it back to an equal value."""
        found = {key: getattr(self, key) for key in OPTIONS}
        if isinstance(self.days, tuple):
            found["days"] = "..".join(map(str, self.days))
        if self.shard is not None:
            found["shard"] = str(self.shard)
        return {key: list(v) if isinstance(v, tuple) else v for key, v in found.items()}


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in fields(Settings) if f.metadata}


def flag(key: str) -> str:
    return "INPUT" if key == "input" else "--" + key.replace("_", "-")
