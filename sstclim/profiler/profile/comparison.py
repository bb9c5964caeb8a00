"""Sets a profile beside an earlier one, its baseline: each figure before, after, and the change."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from sstclim.config.settings import OPTIONS, flag
from sstclim.core.tables import show_seconds
from sstclim.profiler.counters.passes import base_name
from sstclim.profiler.profile.launches import FLOATING, INSTRUCTIONS, SINGLE_FACTOR
from sstclim.profiler.profile.summary import Summary
from sstclim.profiler.profile.task import RESUMED, Task

Figures = dict[str, tuple[Any, str]]  # each with its unit

WALL_TIME, KERNEL_TIME = "wall time", "time in kernels"

_NO_MATTER = ("output", "report", "shard", "quiet", "verbose")


def compare(
    tasks: Sequence[Task], summary: Summary, baseline: Sequence[Task], earlier: Summary
) -> dict[str, Any]:
    before, after = _figures(earlier), _figures(summary)
    kernels = [
        {"name": new or old, "name_before": old, "figures": _rows(was, now)}
        for old, new, was, now in _paired(_kernels(earlier), _kernels(summary))
    ]
    found: dict[str, Any] = {part: _rows(before[part], after[part]) for part in after}
    changes = _changes(baseline, tasks)
    return {
        "baseline": baseline[0].subject,
        "verdict": " ".join(
            [_verdict(found["job"], changes), *_caveats(baseline, earlier, tasks, summary)]
        ),
        "changes": changes,
        **found,
        "kernels": kernels,
    }


def _figures(summary: Summary) -> dict[str, Figures]:
    job, spread = summary["job"], summary["over_tasks"]
    return {
        "job": {
            WALL_TIME: (job["seconds"], "s"),
            KERNEL_TIME: (_seconds(summary["total"]), "s"),
            "floating point over wall time": (job["per_second"][FLOATING], "FLOPS"),
            "single-factor estimate over wall time": (job["per_second"][SINGLE_FACTOR], "FLOPS"),
        },
        **{
            part: {name: (each["median"], each["unit"]) for name, each in spread[part].items()}
            for part in ("stages", "processor")
        },
    }


def _kernels(summary: Summary) -> dict[str, Figures]:
    return {
        kernel["name"]: {
            "time": (_seconds(kernel), "s"),
            "calls": (kernel["dispatches"], ""),
            "instructions": (kernel["counts"][INSTRUCTIONS], ""),
            "floating point": (kernel["per_second"][FLOATING], "FLOPS"),
            "bandwidth": (kernel["bound"]["bytes_per_second"], "B/s"),
            **{name: (each["value"], each["unit"]) for name, each in kernel["counters"].items()},
            "bound by": (kernel["bound"]["by"], ""),
        }
        for kernel in summary["kernels"]
    }


def _seconds(sums: dict[str, Any]) -> float | None:
    return None if sums["nanoseconds"] is None else sums["nanoseconds"] / 1e9


def _paired(
    before: dict[str, Figures], after: dict[str, Figures]
) -> list[tuple[str | None, str | None, Figures, Figures]]:
    """Pairs kernels by name, or if a template's arguments changed, by the name without them."""

    def unpaired(ours: dict[str, Figures], theirs: dict[str, Figures]) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in ours.keys() - theirs.keys():
            groups.setdefault(base_name(name), []).append(name)
        return groups

    gone, partners = unpaired(before, after), {name: name for name in after if name in before}
    for stem, names in unpaired(after, before).items():
        if len(names) == len(gone.get(stem, ())) == 1:
            partners[names[0]] = gone[stem][0]
    paired = set(partners.values())
    return [
        *((partners.get(n), n, before.get(partners.get(n, ""), {}), after[n]) for n in after),
        *((name, None, figures, {}) for name, figures in before.items() if name not in paired),
    ]


def _rows(before: Figures, after: Figures) -> list[dict[str, Any]]:
    """The change is a share of the earlier figure; for a percentage it is in points."""
    rows = []
    for name, (_, unit) in {**after, **before, **after}.items():
        was, now = (side.get(name, (None,))[0] for side in (before, after))
        change = None
        if isinstance(was, (int, float)) and isinstance(now, (int, float)):
            change = now - was if unit == "%" or now == was else now / was - 1 if was else None
        if (was, now) != (None, None):
            rows.append({"name": name, "unit": unit, "before": was, "after": now, "change": change})
    return rows


def _changes(baseline: Sequence[Task], tasks: Sequence[Task]) -> list[dict[str, Any]]:
    """Lists how the two were set up differently, as far as both say."""

    def setup(members: Sequence[Task]) -> dict[str, Any]:
        task = members[0]
        found = {flag(k): v for k, v in task.setup.items() if k in OPTIONS and k not in _NO_MATTER}
        known = {
            "tasks": len(members),
            "devices": task.setup.get("devices") or next((d.model for d in task.dispatches), ""),
            "profiler": task.profiler,
            "command": task.subject if task.node and not task.spans else "",
        }
        return {**found, **{name: value for name, value in known.items() if value}}

    before, after = setup(baseline), setup(tasks)
    return [
        {"name": name, "before": before[name], "after": value}
        for name, value in after.items()
        if before.get(name, value) != value
    ]


def _caveats(
    baseline: Sequence[Task], earlier: Summary, tasks: Sequence[Task], summary: Summary
) -> Iterator[str]:
    """Says why the two times may not be of the same work."""
    was, now = earlier["job"], summary["job"]
    if bool(baseline[0].spans) != bool(tasks[0].spans):
        yield "Only one of them timed a run of sstclim itself, so the wall times are not alike."
    elif was["seconds"] and now["seconds"] and was["source"] != now["source"]:
        yield (
            f"The wall times are not alike. Before, it was {was['source']}; "
            f"now it is {now['source']}."
        )
    for side, members in ("The baseline", baseline), ("This run", tasks):
        if any(task.reasons.get("work") == RESUMED for task in members):
            yield f"{side} kept work from an earlier run, and so did less than the whole job."


def _verdict(job: list[dict[str, Any]], changes: list[dict[str, Any]]) -> str:
    def shown(value: object) -> str:
        if isinstance(value, list):
            return " ".join(map(str, value[:4])) + (" ..." if len(value) > 4 else "")
        return "unset" if value is None else str(value)

    times = [
        f"the {row['name']} went from {show_seconds(row['before'])} to "
        f"{show_seconds(row['after'])} ({row['change']:+.1%})"
        for row in job
        if row["unit"] == "s" and row["change"] is not None
    ]
    text = f"Against the baseline, {' and '.join(times) or 'no time is known for both'}."
    if changes:
        each = (f"{c['name']} from {shown(c['before'])} to {shown(c['after'])}" for c in changes)
        text += f" What changed: {'; '.join(each)}."
    return f"{text} Each is one run, so a small change may be noise."
