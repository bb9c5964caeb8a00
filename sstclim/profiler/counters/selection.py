"""Which counters a profiler is asked for, and in which passes.

One counter that a device lacks fails a whole pass, so those are left out beforehand.
"""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sstclim.config.values import nearest, show
from sstclim.core.errors import InputError
from sstclim.profiler.counters.metrics import (
    AMD,
    INSTRUCTION_COUNTERS,
    LAUNCH_PROPERTIES,
    LAUNCHED_THREADS,
    METRICS,
    NVIDIA,
    counter_of,
    counts_by_kind,
    operation_counters,
)
from sstclim.profiler.scratch import scratch_folder

PROCESSOR = "processor"  # stands for all of perf's counters
OWN_NAMES = (*METRICS, "instructions", "operations", PROCESSOR)
PASS_NAME = r"all|units|fetch|write|(kinds|others)-[0-9]+|pmc(-read|-write)?"

_ALONE = {"FETCH_SIZE": "fetch", "WRITE_SIZE": "write"}  # gfx906 counts nothing beside these
_HIPPROF_PASSES = {"fetch": "pmc-read", "write": "pmc-write"}
_MOST_IN_A_PASS = {"kinds": 8, "others": 4}
_ALWAYS = ("block_size", "registers", "occupancy")  # they cost nothing

_LISTINGS = {
    "rocprof": (["--list-basic"], ["--list-derived"]),
    "rocprofv3": (["-L"],),
    "ncu": (["--query-metrics"],),
}
# For a profiler that gives no list.
_LACKING = {
    "gfx942": ("MemUnitBusy", "L2CacheHit", "WriteUnitStalled"),
    "gfx1030": ("VALUUtilization", "VALUBusy"),
    "gfx1100": ("VALUUtilization", "VALUBusy"),
}


class CounterSelection(NamedTuple):
    profiler: str
    architecture: str
    passes: dict[str, list[str]]  # with the vendor's names, as is the next
    left_out: dict[str, str]  # each with the reason


def parse_names(words: Sequence[str]) -> tuple[str, ...]:
    """Reads the words after --counters. One that is not ours is taken for the vendor's."""
    ours = {name.lower(): name for name in OWN_NAMES} | {"ipc": PROCESSOR}
    names = " ".join(words).replace(",", " ").split()
    for name in names or [""]:
        if not re.fullmatch(r"[A-Za-z][\w.]*", name, re.ASCII):
            raise InputError(
                f"--counters: {show(name)} is no counter's name. Put any input before the flag, "
                f"and name the profiler's own counters or {', '.join(OWN_NAMES)}."
            )
    return tuple(dict.fromkeys(ours.get(name.lower().replace("-", "_"), name) for name in names))


def vendors_names(names: Sequence[str]) -> list[str]:
    """Picks the counters that a profile shows only when it is asked to."""
    return [name for name in names if name not in OWN_NAMES]


def divide(
    profiler: str, names: Sequence[str], architecture: str = "", lacking: Sequence[str] = ()
) -> dict[str, list[str]]:
    """Divides the counters among runs of the program. No names stand for all that we use."""
    vendor = NVIDIA if profiler == "ncu" else AMD
    counters = [each for each in _counters(names, vendor, architecture) if each not in lacking]
    if profiler == "ncu":  # it replays each kernel within one run
        return {"all": counters}
    usual, kinds = _counters((), AMD, ""), operation_counters(AMD)
    groups: dict[str, list[str]] = {n: [] for n in ("units", "fetch", "write", *_MOST_IN_A_PASS)}
    for counter in counters:
        if counter in usual:
            groups[_ALONE.get(counter, "units")].append(counter)
        else:
            groups["kinds" if counter in kinds else "others"].append(counter)

    passes: dict[str, list[str]] = {}
    for group, members in groups.items():
        for at, counter in enumerate(members):
            name = group
            if profiler == "hipprof":  # it has three sets of its own
                name = _HIPPROF_PASSES.get(group, "pmc")
            elif group in _MOST_IN_A_PASS:
                name = f"{group}-{at // _MOST_IN_A_PASS[group] + 1}"
            passes.setdefault(name, []).append(counter)
    return passes or {"pmc" if profiler == "hipprof" else "units": []}  # which gives the times


def _counters(names: Sequence[str], vendor: str, architecture: str) -> list[str]:
    found = [LAUNCHED_THREADS] if vendor == NVIDIA else []
    for name in (*(names or OWN_NAMES), *_ALWAYS):
        if name == "operations" and (vendor == NVIDIA or counts_by_kind(architecture)):
            found += operation_counters(vendor)
        elif name in ("operations", "instructions"):
            found.append(INSTRUCTION_COUNTERS[vendor])
        elif name != PROCESSOR:
            found.append(counter_of(name, vendor) if name in METRICS else name)
    return [each for each in dict.fromkeys(found) if each and each not in LAUNCH_PROPERTIES]


def within(passes: dict[str, list[str]], most: int | None) -> dict[str, list[str]]:
    """Gives the first `most` passes. If it must, it tries a few unknown counters in the first."""
    if most and len(passes) > most and {"units", "others-1"} <= passes.keys():
        passes = {**passes, "units": passes["units"] + passes["others-1"]}
        del passes["others-1"]
    return dict(list(passes.items())[:most])


def require_enough_passes(profiler: str, names: Sequence[str], most: int | None) -> None:
    passes = divide(profiler, names)
    if names and most and _flat(passes) != _flat(within(passes, most)):
        raise InputError(
            f"{profiler} needs {len(passes)} passes for these --counters, and --passes allows "
            f"{most}. Allow more, or name fewer: FETCH_SIZE and WRITE_SIZE take one each."
        )


def select(
    profiler: str, names: Sequence[str] = (), most_passes: int | None = None
) -> CounterSelection:
    """Asks the device what it can count, and chooses among that."""
    architecture = _architecture(profiler)
    wanted = _flat(divide(profiler, names, architecture))
    lacking = _lacking(profiler, architecture, wanted)
    passes = within(divide(profiler, names, architecture, list(lacking)), most_passes)
    left_out = {
        each: "left out by --passes" if each in wanted else "left out by --counters"
        for each in (wanted | _flat(divide(profiler, (), architecture))) - _flat(passes)
    }
    return CounterSelection(
        profiler, architecture, passes, dict(sorted({**left_out, **lacking}.items()))
    )


def _flat(passes: dict[str, list[str]]) -> set[str]:
    return {counter for counters in passes.values() for counter in counters}


def _lacking(profiler: str, architecture: str, wanted: set[str]) -> dict[str, str]:
    """Gives the counters that the device does not have, each with a reason."""
    listed = {
        word
        for arguments in _LISTINGS.get(profiler, ())
        for word in re.findall(r"\w+", _answer([profiler, *arguments]))
    }
    if listed.isdisjoint(("SQ_WAVES", "gpu__time_duration")):  # which every real list has
        known = wanted.intersection(_LACKING.get(architecture, ()))
        return dict.fromkeys(known, f"{architecture} lacks it")
    lacking = {}
    for counter in wanted:
        # ncu lists names without their suffixes, and none of those that take no suffix.
        is_unlisted = profiler == "ncu" and "__" in counter and "." not in counter
        if counter.partition(".")[0] not in listed and not is_unlisted:
            near = "" if counter in METRICS else nearest(counter, [*listed, *OWN_NAMES])
            guess = f"; the nearest name is {near}" if near else ""
            lacking[counter] = f"{architecture or 'the device'} lacks it{guess}"
    return lacking


def _architecture(profiler: str) -> str:
    """Gives the AMD design, such as gfx906; or nothing, if it is unknown or the devices differ."""
    said = "" if profiler == "ncu" else _answer(["rocminfo"])
    names = set(re.findall(r"Name:\s+(gfx[0-9a-f]+)\s", said))
    return names.pop() if len(names) == 1 else ""


def _answer(command: list[str]) -> str:
    """Gives what a tool prints, and any files that it writes. rocprof's lists end with status 1."""
    with scratch_folder("sstclim-pass") as folder:
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, cwd=folder, timeout=60
            )
        except (OSError, subprocess.TimeoutExpired):
            return ""
        written = [path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()]
    return b"\n".join([done.stdout, *written]).decode(errors="replace")
