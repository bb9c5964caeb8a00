"""What the operating system says of this process and its machine."""

from __future__ import annotations

import os
import resource
import sys

# Descriptors left for outputs, libraries, imports and the device runtime.
_SPARE_DESCRIPTORS = 128
_MACOS_MOST_DESCRIPTORS = 10240  # OPEN_MAX: it refuses more although the hard limit is infinite


def read_text(path: str) -> str:
    """A kernel file; empty where this system has none."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).strip()
    except OSError:
        return ""


def read_counts(path: str) -> dict[str, int]:
    """The `name value [kB]` lines of a kernel file, with sizes in bytes."""
    lines = [line.split() for line in read_text(path).splitlines()]
    return {
        words[0].rstrip(":"): int(words[1]) * (1024 if words[-1] == "kB" else 1)
        for words in lines
        if len(words) > 1 and words[1].isdigit()
    }


def resident_bytes() -> int:
    """Resident memory now; without /proc, the peak so far, which is never less."""
    return read_counts("/proc/self/status").get("VmRSS") or peak_resident_bytes()


def peak_resident_bytes() -> int:
    # On Linux getrusage carries the parent's peak across fork and exec; VmHWM does not.
    if peak := read_counts("/proc/self/status").get("VmHWM"):
        return peak
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def available_bytes() -> int:
    """Memory that can be had without swapping; without /proc, half of what is installed."""
    counts = read_counts("/proc/meminfo")
    if "MemFree" in counts:
        return counts.get("MemAvailable", counts["MemFree"] + counts.get("Inactive(file)", 0))
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def machine_cpus() -> int:
    return os.cpu_count() or 1


def affinity_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else machine_cpus()


def raise_open_file_limit(wanted: int) -> int:
    """Make room for `wanted` more open files if allowed; return how many (at most that) fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return wanted
    reserved = _open_descriptors() + _SPARE_DESCRIPTORS
    target = reserved + wanted
    if hard != resource.RLIM_INFINITY:
        target = min(target, hard)
    for limit in (target, min(target, _MACOS_MOST_DESCRIPTORS)):
        if limit <= soft:
            break
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
        except (OSError, ValueError):
            continue
        soft = limit
    return max(0, min(wanted, soft - reserved))


def _open_descriptors() -> int:
    try:
        return len(os.listdir("/proc/self/fd" if sys.platform == "linux" else "/dev/fd"))
    except OSError:
        return _SPARE_DESCRIPTORS
