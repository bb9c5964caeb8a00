"""The files of a profile. Each task leaves its own part, and the last to finish merges them."""

from __future__ import annotations

import contextlib
import csv
import io
import json
import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from sstclim._version import __version__
from sstclim.errors import InputError
from sstclim.profiler.figures import launches
from sstclim.profiler.figures.launches import AMOUNTS, FLOATING, SINGLE_FACTOR, Launch
from sstclim.profiler.figures.summary import summarise
from sstclim.profiler.task import Task
from sstclim.profiler.views import lanes, page, terminal
from sstclim.write.draft import remove, writing

FORMAT = 1
PAGE, DOCUMENT, TRACE, RECORDS = "profile.html", "profile.json", "trace.json", "kernels.csv"

_KIND = "sstclim profile"
_WRONG_SHAPE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Rendered(NamedTuple):
    text: str  # for the terminal
    files: dict[str, str]


def render(tasks: Sequence[Task]) -> Rendered:
    found = launches.gather(tasks)
    summary = summarise(tasks, found)
    runs, kernels = lanes.of_runs(tasks), lanes.of_kernels(found)
    files = {
        PAGE: page.render(tasks, summary, runs, kernels),
        TRACE: json.dumps(lanes.chrome_trace([*runs, *kernels])) + "\n",
        RECORDS: _records(found),
        DOCUMENT: _document(tasks, summary),
    }
    return Rendered(terminal.show(tasks, summary), files)


def save(folder: str, files: dict[str, str]) -> None:
    """No file takes its name until all are whole."""
    with contextlib.ExitStack() as stack:
        for name, text in files.items():
            stack.callback(remove, hidden := _hidden(folder, name))
            with writing(os.path.join(folder, name)), open(hidden, "wb") as file:
                file.write(text.encode("utf-8", "backslashreplace"))
        for name in files:
            with writing(os.path.join(folder, name)):
                os.replace(_hidden(folder, name), os.path.join(folder, name))


def part_name(rank: int, count: int) -> str:
    return f"task-{rank}-of-{count}.json"


def merge_parts(folder: str, task: Task, count: int) -> list[Task] | None:
    """Leaves this task's part. Gives all tasks if the others have left theirs."""
    save(folder, {part_name(task.rank, count): _document([task], {})})
    try:
        tasks = [load(os.path.join(folder, part_name(n, count)))[0] for n in range(count)]
    except InputError:
        return None
    # A task that has not begun yet may still have an earlier run's part there.
    return tasks if all(each.run_id == task.run_id for each in tasks) else None


def is_json(path: str) -> bool:
    with contextlib.suppress(OSError):
        if os.path.isfile(path):  # a pipe can be read only once
            with open(path, "rb") as file:
                return bool(re.match(rb'\s*\{\s*"', file.read(256)))
    return False


def load(path: str, check: bool = False) -> list[Task]:
    """`check` also tries the figures, for a file that may have been edited."""

    def refuse(word: str) -> float:
        raise ValueError(word)

    try:
        with open(path, encoding="utf-8") as file:
            document = json.load(file, parse_constant=refuse)
        if document.get("kind") != _KIND:
            raise InputError(
                f"{path} is no profile of sstclim's. Name a {DOCUMENT}, or a CSV file."
            )
        if document["format"] != FORMAT:
            raise InputError(
                f"{path} is in format {document['format']!r}, and this sstclim reads format "
                f"{FORMAT}. Use the version that wrote it."
            )
        tasks = [Task.from_dict(each) for each in document["tasks"]]
        if not tasks:
            raise ValueError
        if check:
            render(tasks)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a {DOCUMENT}.") from None
    except _WRONG_SHAPE:
        raise InputError(f"{path} is cut off or damaged. Copy or record it again.") from None
    return tasks


def _document(tasks: Sequence[Task], summary: dict[str, Any]) -> str:
    head = {"kind": _KIND, "format": FORMAT, "version": __version__}
    return json.dumps({**head, **summary, "tasks": [t.as_dict() for t in tasks]}, indent=1) + "\n"


def _records(found: Sequence[Launch]) -> str:
    def text(value: str) -> str:
        """A spreadsheet would take it for a formula."""
        return "'" + value if value.lstrip().startswith(tuple("=+-@")) else value

    def figure(value: float | None, digits: int = 0) -> str:
        return "" if value is None else f"{value:.{digits}f}"

    file = io.StringIO()
    table = csv.writer(file, lineterminator="\n")
    places = ["node", "task", "device", "process", "kernel", "calls"]
    table.writerow([*places, "start", "end", "seconds", *AMOUNTS, "flops", "single_factor_flops"])
    for each in found:
        dispatch, start, seconds, amounts = each.dispatch, each.start, each.seconds, each.amounts
        names = each.node, str(each.task.rank), dispatch.device, dispatch.process, dispatch.kernel
        end = None if start is None or seconds is None else start + seconds
        kinds = FLOATING, SINGLE_FACTOR
        rates = [amounts[k] / seconds if k in amounts and seconds else None for k in kinds]
        table.writerow(
            [
                *(text(terminal.printable(name)) for name in names),
                dispatch.calls,
                *(figure(value, 9) for value in (start, end, seconds)),
                *map(figure, [*map(amounts.get, AMOUNTS), *rates]),
            ]
        )
    return file.getvalue()


def _hidden(folder: str, name: str) -> str:
    return os.path.join(folder, f".{name}.{os.uname().nodename}.{os.getpid()}")
