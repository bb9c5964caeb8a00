"""One launch of a kernel, whichever profiler recorded it, and the joining of several passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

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

    @property
    def end_ns(self) -> int | None:
        if self.start_ns is None or self.nanoseconds is None:
            return None
        return self.start_ns + self.nanoseconds


def contents(dispatches: Iterable[Dispatch]) -> set[str]:
    """What a recording holds. Two passes of one run differ in this; two tasks do not."""
    found: set[str] = set()
    for each in dispatches:
        found.update(each.counters, ["time"] * (each.nanoseconds is not None))
    return found


def launches(dispatches: Iterable[Dispatch]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for each in dispatches:
        counts[each.kernel] += each.calls
    return counts


def join(first: Sequence[Dispatch], second: Sequence[Dispatch]) -> list[Dispatch]:
    """Adds another pass's counters to each launch; the first pass's times stand.

    Process numbers and the order of threads change from pass to pass, so the nth launch of a kernel
    is paired with its nth launch, on the same device if the passes agree on that. A kernel that was
    launched more or less often gains nothing.
    """
    ours, theirs = launches(first), launches(second)
    ways: tuple[Callable[[Dispatch], Hashable], ...] = (
        lambda each: (each.kernel, each.device),
        lambda each: each.kernel,
    )
    key = ways[Counter(map(ways[0], first)) != Counter(map(ways[0], second))]
    waiting: dict[Hashable, list[Dispatch]] = {}
    for each in reversed(_in_order(second)):
        waiting.setdefault(key(each), []).append(each)

    joined = []
    for each in _in_order(first):
        if ours[each.kernel] == theirs[each.kernel]:
            other = waiting[key(each)].pop()
            timed = other if each.nanoseconds is None else each
            each = replace(
                each,
                process=each.process or other.process,
                start_ns=timed.start_ns,
                nanoseconds=timed.nanoseconds,
                counters={**other.counters, **each.counters},
            )
        joined.append(each)
    return joined


def group_passes(files: Mapping[str, list[Dispatch]]) -> list[tuple[list[str], list[Dispatch]]]:
    """Joins the files that launch the same kernels and count different things."""
    runs: list[tuple[list[str], list[Dispatch]]] = []
    for path, recording in sorted(files.items(), key=lambda item: _is_totals(item[1])):
        for paths, run in runs:
            if launches(run) != launches(recording):
                continue
            if _is_totals(recording):
                if _is_totals(run) or "time" not in contents(run):
                    continue
            elif any(contents(files[each]) == contents(recording) for each in paths):
                continue
            else:
                run[:] = join(run, recording)
            paths.append(path)  # a file of totals only repeats what the run's own times say
            break
        else:
            runs.append(([path], list(recording)))
    return runs


def _is_totals(dispatches: Sequence[Dispatch]) -> bool:
    return any(each.calls > 1 for each in dispatches)


def _in_order(dispatches: Sequence[Dispatch]) -> list[Dispatch]:
    return sorted(dispatches, key=lambda each: (len(each.process), each.process, each.number))
