"""A file for each machine and shape of job, with the sizes that were fastest."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sstclim._version import __version__
from sstclim.errors import cannot_write
from sstclim.model import Chunked, Contiguous, DataFile, InMemory, Tuning
from sstclim.plan import Job
from sstclim.resources import Resources
from sstclim.resources.processor import processor_name
from sstclim.team import instruction_set
from sstclim.tuning import VARIABLE

KIND, FORMAT = "sstclim tuning", 1

Key = dict[str, Any]

_MOST_CHARACTERS = 1 << 20
_STORED: dict[type, str] = {Contiguous: "contiguous", InMemory: "memory"}
_RANGES = {
    "threads": (1, 4096),
    "pool_bytes_a_thread": (1 << 20, 1 << 32),
    "batch_days": (1, 366),
    "read_bytes": (4 << 10, 64 << 20),
    "streams": (1, 16),
}


class Choice(NamedTuple):
    threads: int
    tuning: Tuning

    def as_dict(self) -> dict[str, int]:
        return {"threads": self.threads, **self.tuning._asdict()}

    def applied_to(self, resources: Resources, source: str) -> Resources:
        threads = min(self.threads, resources.threads)
        return dataclasses.replace(
            resources, threads=threads, tuning=self.tuning, tuning_source=source
        )


def key_of(job: Job, threads: int, backend: str, devices: Sequence[str], types: str) -> Key:
    """Without the host's name, so that like nodes share a tuning; and without the days, so that
    one season or shard can be tuned for all.

    A file is found by this, so any change to its wording loses the tunings that users have saved.
    """
    settings, statistic = job.settings, job.statistic
    forms = Counter(_form(source.file) for source in job.sources.values())
    single = settings.output.lower().endswith(".nc")
    return {
        "machine": {
            "processor": processor_name(),
            "instruction_set": instruction_set(),
            "threads": threads,
            "backend": backend,
            "devices": sorted(devices),
        },
        "job": {
            "grid": [job.grid.rows, job.grid.cols],
            "years": statistic.years,
            "window": statistic.window,
            "percentiles": list(statistic.percentiles),
            "smooth": settings.smooth,
            "sample_bytes": job.coding.sample_bytes,
            "input": max(sorted(forms), key=forms.__getitem__, default="none"),
            "output": f"{types} in " + (f"a file, level {settings.compress}" if single else "days"),
        },
    }


def _form(file: DataFile) -> str:
    storage = file.storage
    if isinstance(storage, Chunked):
        return f"{file.layout.decoding.dtype} in chunks {storage.shape}, filters {storage.filters}"
    return f"{file.layout.decoding.dtype} {_STORED.get(type(storage), 'library')}"


def path_of(folder: str, key: Key) -> str:
    name = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:16]
    return os.path.join(folder, f"{name}.json")


def load(path: str, key: Key, warn: Callable[[str], None]) -> Choice | None:
    """A file that cannot be used costs a warning, and no more."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            saved = json.loads(file.read(_MOST_CHARACTERS))
        if saved["format"] > FORMAT:
            cause = "is from a newer sstclim"
        elif saved["key"] != key:
            cause = "is for another machine or job"
        else:
            return _choice(saved["choice"])
    except FileNotFoundError:
        return None
    except OSError as error:
        cause = f"cannot be read ({error.strerror})"
    except (ValueError, KeyError, TypeError, RecursionError):
        cause = "is damaged"
    warn(
        f"The tuning file {path} {cause}, and is ignored. "
        f"Delete it, run `sstclim tune` again, or set {VARIABLE}=off."
    )
    return None


def _choice(sizes: dict[str, Any]) -> Choice:
    for name, (least, most) in _RANGES.items():
        if type(sizes[name]) is not int or not least <= sizes[name] <= most:
            raise ValueError(name)
    return Choice(sizes["threads"], Tuning(*(sizes[name] for name in Tuning._fields)))


def save(path: str, key: Key, choice: Choice, evidence: dict[str, Any]) -> None:
    """By renaming, which needs no lock: of several nodes that save at once, one wins whole."""
    head = {"kind": KIND, "format": FORMAT, "version": __version__}
    saved = {**head, "key": key, "choice": choice.as_dict(), "evidence": evidence}
    hidden = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}")
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(hidden, "x", encoding="utf-8") as file:
            file.write(json.dumps(saved, indent=2) + "\n")
            file.flush()
            os.fsync(file.fileno())
        os.replace(hidden, path)
    except OSError as error:
        raise cannot_write(path, error) from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(hidden)
