"""The limits of one processor or device, and how a rate is timed and shown."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Clock = Callable[[], float]

PRECISIONS = ("float32", "float64")

_TRIAL_SECONDS = 0.03  # long against starting threads or a kernel
_TRIALS = 4


@dataclass(frozen=True)
class Ceilings:
    """Rates are per second. One that is None has its reason in `unavailable`.

    `unavailable` and `methods` are keyed by field, such as "theoretical_flops.float64".
    """

    name: str
    kind: str  # "cpu" or "device"
    memory_bytes_per_second: float | None  # bytes read plus bytes written, as STREAM counts them
    flops: dict[str, float | None]  # of a matrix multiply
    theoretical_flops: dict[str, float | None]  # of the vector units
    int16_operations_per_second: float | None  # minima and maxima
    to_device_bytes_per_second: float | None = None
    from_device_bytes_per_second: float | None = None
    vector_flops: dict[str, float | None] = field(default_factory=dict)  # without matrix units
    unavailable: dict[str, str] = field(default_factory=dict)
    methods: dict[str, str] = field(default_factory=dict)

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def peak(self, kind: str) -> float | None:
        """The roof over sstclim's "integer" or "floating" operations, which use no matrix unit."""
        if kind == "integer":
            return self.int16_operations_per_second
        return self.vector_flops.get("float64") or self.flops.get("float64")


def best_rate(
    work: Callable[[int], object], amount: float, clock: Clock = time.perf_counter
) -> float:
    """The best of a few trials of `work(repeats)`, which does `amount` for each repeat."""

    def seconds(repeats: int) -> float:
        start = clock()
        work(repeats)
        return clock() - start

    work(1)  # pays for page faults, libraries and compilation
    repeats = 1
    while (first := seconds(repeats)) < _TRIAL_SECONDS:
        repeats *= 8 if first < _TRIAL_SECONDS / 8 else 2
    return amount * repeats / min(first, *(seconds(repeats) for _ in range(_TRIALS - 1)))


def show_rate(rate: float, unit: str) -> str:
    """Three figures, in decimal units: `3.01 TB/s`."""
    rate = float(f"{rate:.3g}")
    for prefix, size in (("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if rate >= size:
            return f"{rate / size:.3g} {prefix}{unit}"
    return f"{rate:.3g} {unit}"
