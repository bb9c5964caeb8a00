"""A benchmark's figures as a record, which is printed, saved as JSON and read back."""

from __future__ import annotations

import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sstclim._version import __version__
from sstclim.bench import machine
from sstclim.errors import InputError
from sstclim.write.draft import writing

FORMAT = 1

Record = dict[str, Any]


@dataclass(frozen=True)
class Timing:
    seconds: list[float]
    peak_bytes: int

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def record(
    job: str,
    timings: Mapping[str, Timing],
    ratios: Mapping[str, Mapping[str, float]],
    **figures: object,
) -> Record:
    """`ratios` is by column, then by contender; a column need not hold every contender."""
    results = {
        name: {
            "median_seconds": timing.median,
            "seconds": timing.seconds,
            "peak_bytes": timing.peak_bytes,
            "ratios": {label: column[name] for label, column in ratios.items() if name in column},
        }
        for name, timing in timings.items()
    }
    head = {"format": FORMAT, "version": __version__, "job": job, "hardware": machine.hardware()}
    return {**head, "ratios": list(ratios), "results": results, **figures}


def describe(found: Record) -> str:
    results = found["results"]
    labels = found["ratios"]
    table = [["", "median", "spread", "runs", "peak memory", *labels]]
    for name, result in results.items():
        seconds, ratios = result["seconds"], result["ratios"]
        table.append(
            [
                name,
                f"{result['median_seconds']:.3f} s",
                f"{min(seconds):.3f}-{max(seconds):.3f} s",
                str(len(seconds)),
                f"{result['peak_bytes'] / 1e6:,.0f} MB",
                *(_ratio(label, ratios[label]) if label in ratios else "" for label in labels),
            ]
        )
    parts = [f"\n{found['job']}\non {machine.in_words(found['hardware'])}", aligned(table)]
    return "\n\n".join([*parts, *filter(None, ["\n".join(found.get("notes", ()))])])


def _ratio(label: str, value: float) -> str:
    return f"{value:.0%}" if label.endswith("efficiency") else f"{value:.2f}x"


def aligned(table: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in table
    )


def save(found: Record, path: Path) -> None:
    draft = path.with_name(f".{path.name}.part")
    with writing(str(path)):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(found, indent=2) + "\n")
        draft.replace(path)


def load(path: Path) -> Record:
    way_out = "Name a file that `sstclim bench SUITE --json` wrote."
    try:
        found: Record = json.loads(path.read_bytes())
        if found["format"] != FORMAT and "hardware" in found:
            raise InputError(
                f"{path} has format {found['format']}, and this sstclim reads format {FORMAT}. "
                "Use the version that wrote it."
            )
        describe(found)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {way_out}") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path} holds no benchmark's figures. {way_out}") from None
    return found
