"""Stages under the roofs, and the least time that a job can take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sstclim.profiler.ceilings.rates import Ceilings
from sstclim.profiler.roofline.workload import Work


class Point(NamedTuple):
    stage: str
    kind: str  # of operation: "integer" or "floating"
    operations_per_byte: float
    operations_per_second: float


class Limit(NamedTuple):
    """One resource, and how much of it a job needs."""

    resource: str
    amount: float
    unit: str  # "B", "op" or "FLOP"
    rate: float | None

    @property
    def seconds(self) -> float | None:
        return self.amount / self.rate if self.rate else None


class Traffic(NamedTuple):
    """Bytes that cross a link, and its measured rate if it is to a file."""

    bytes: int
    rate: float | None = None


def points(work: Mapping[str, Work], seconds_by_stage: Mapping[str, float]) -> list[Point]:
    """A point for each kind of operation that a stage does; one that only moves bytes has none.

    A stage's seconds are those of the whole processor or device: thread seconds over threads.
    """
    return [
        Point(stage, kind, operations / each.bytes, operations / seconds_by_stage[stage])
        for stage, each in work.items()
        for kind, operations in _by_kind(each).items()
        if operations and each.bytes and seconds_by_stage.get(stage, 0) > 0
    ]


def least_seconds(work: Work, sharing: Sequence[Ceilings]) -> tuple[float, str] | None:
    """The time that the roofline allows this work, and the roof that sets it."""
    known = [(each.seconds, each.resource) for each in _limits(work, sharing, "")]
    return max(((seconds, roof) for seconds, roof in known if seconds), default=None)


def limits(
    work: Mapping[str, Work],
    cpu: Ceilings,
    devices: Sequence[Ceilings],
    files: tuple[Traffic, Traffic],
    link: tuple[int, int],
) -> list[Limit]:
    """What the job needs of each resource. `files` and `link` are bytes in, then bytes out."""
    on_cpu = [each for stage, each in work.items() if stage != "compute" or not devices]
    found = [
        Limit("reading files", files[0].bytes, "B", files[0].rate),
        Limit("writing files", files[1].bytes, "B", files[1].rate),
        *_limits(Work(*map(sum, zip(*on_cpu))), [cpu], "processor "),
    ]
    if devices:
        found += [
            Limit("to device", link[0], "B", _sum([d.to_device_bytes_per_second for d in devices])),
            Limit(
                "from device", link[1], "B", _sum([d.from_device_bytes_per_second for d in devices])
            ),
            *_limits(work["compute"], devices, "device "),
        ]
    return [each for each in found if each.amount]


def floor(needs: Sequence[Limit]) -> Limit | None:
    """Were all else hidden behind it, the job would still take as long as this."""
    return max((each for each in needs if each.seconds), key=lambda e: e.seconds or 0, default=None)


def _by_kind(work: Work) -> dict[str, int]:
    return {"integer": work.integer_operations, "floating": work.floating_operations}


def _sum(rates: Sequence[float | None]) -> float | None:
    return sum(filter(None, rates)) if all(rates) else None


def _limits(work: Work, sharing: Sequence[Ceilings], owner: str) -> list[Limit]:
    memory = _sum([each.memory_bytes_per_second for each in sharing])
    integer, floating = (_sum([each.peak(kind) for each in sharing]) for kind in _by_kind(work))
    return [
        Limit(f"{owner}memory", work.bytes, "B", memory),
        Limit(f"{owner}int16", work.integer_operations, "op", integer),
        Limit(f"{owner}float64", work.floating_operations, "FLOP", floating),
    ]
