"""One launch of a kernel, whichever profiler recorded it."""

from __future__ import annotations

from dataclasses import dataclass, field

AMD, NVIDIA = "amd", "nvidia"


@dataclass(frozen=True)
class Dispatch:
    kernel: str
    vendor: str
    device: str = ""
    model: str = ""  # of the device
    node: str = ""
    process: str = ""
    number: int = 0  # in the order of launching
    calls: int = 1  # more in a file of totals
    start_ns: int | None = None  # on the profiler's clock
    nanoseconds: int | None = None
    counters: dict[str, float] = field(default_factory=dict)  # under the vendor's names
