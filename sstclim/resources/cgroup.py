"""The limits of this process's control groups and their parents, in cgroup v1 and v2."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from sstclim.resources.process import read_counts, read_text

_NO_LIMIT = 2**62  # v1 writes "none" as a number near 2**63


class Limits(NamedTuple):
    cpus: float | None  # the quota, in CPUs
    free_bytes: int | None  # the limit, less what is in use and cannot be reclaimed


def read_limits(proc: str = "/proc/self") -> Limits:
    groups, mounts = read_text(f"{proc}/cgroup"), read_text(f"{proc}/mountinfo")
    quotas = map(_cpu_quota, _folders("cpu", groups, mounts))
    frees = map(_free_bytes, _folders("memory", groups, mounts))
    return Limits(
        min((quota for quota in quotas if quota is not None), default=None),
        min((free for free in frees if free is not None), default=None),
    )


def _folders(controller: str, groups: str, mounts: str) -> list[str]:
    """The folder of this process's group, and those of its parents as far as they are mounted."""
    paths = {}
    for line in groups.splitlines():
        _, controllers, path = line.split(":", 2)
        paths.update(dict.fromkeys(controllers.split(","), path))
    version_1 = controller in paths
    own = paths.get(controller if version_1 else "")
    if own is None:
        return []
    folders = []
    for line in mounts.splitlines():
        mount, _, source = line.partition(" - ")
        kind, options = source.partition(" ")[0], source.rpartition(" ")[2].split(",")
        if not (kind == "cgroup" and controller in options if version_1 else kind == "cgroup2"):
            continue
        root, point = (_unescape(word) for word in mount.split()[3:5])
        # A container mounts its own group as the top, whatever path the group has on the host.
        inside = (own + "/").startswith(root.rstrip("/") + "/")
        names = [name for name in own[len(root) :].split("/") if name] if inside else []
        folders += [os.path.join(point, *names[:depth]) for depth in range(len(names) + 1)]
    return folders


def _unescape(word: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), word)


def _cpu_quota(folder: str) -> float | None:
    words = read_text(f"{folder}/cpu.max").split() or [
        read_text(f"{folder}/cpu.cfs_{name}_us") for name in ("quota", "period")
    ]
    if len(words) == 2 and all(word.isdigit() and int(word) for word in words):
        return int(words[0]) / int(words[1])
    return None


def _free_bytes(folder: str) -> int | None:
    words = [read_text(f"{folder}/memory.{name}") for name in ("max", "high", "limit_in_bytes")]
    limit = min((int(word) for word in words if word.isdigit()), default=_NO_LIMIT)
    if limit >= _NO_LIMIT:
        return None
    # The page cache gives way under pressure; anonymous memory and tmpfs files do not.
    counts = read_counts(f"{folder}/memory.stat")
    held = ("total_rss", "total_shmem") if "total_rss" in counts else ("anon", "shmem")
    return max(0, limit - sum(counts.get(name, 0) for name in held))
