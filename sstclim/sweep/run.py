"""A sweep from start to end: claim the outputs, read each band's days into a consumer, publish."""

from __future__ import annotations

import contextlib
import importlib
import os
import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from sstclim._version import __version__
from sstclim.config import values
from sstclim.config.analyses import SweepSettings
from sstclim.config.settings import BASELINE_KEYS, INPUT, MACHINE, MESSAGES, flag, options_of
from sstclim.core.errors import counted, show_bytes
from sstclim.core.files import Scratch, digest
from sstclim.core.outputs import Output, Outputs
from sstclim.core.periods import show_dates
from sstclim.engines.backends import on_host
from sstclim.inputs.archive import Archive
from sstclim.inputs.selection import BadFiles, refuse_gaps_if_strict, skipping_bad_files
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources
from sstclim.machine.threads import in_background
from sstclim.results.labels import Fingerprint
from sstclim.results.parts import share_of
from sstclim.results.report import Report, as_json, claim_own, describe_job
from sstclim.results.stores import ArrayStore
from sstclim.sweep.consumer import Consumer, Sweep
from sstclim.sweep.mean import averaged
from sstclim.sweep.reading import read_into
from sstclim.sweep.record import Record, make_record, rows_by_shard
from sstclim.sweep.results import Results
from sstclim.sweep.schedule import Schedule, plan

ConsumerType = TypeVar("ConsumerType", bound=Consumer[Any])

_STAGES = ("catalog", "baseline", "search", "write")


@dataclass
class Swept(Generic[ConsumerType]):
    """What came of a sweep."""

    consumer: ConsumerType | None = None  # None in a shard that has no cells
    arrays: dict[str, ArrayStore] = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    is_in_place: bool = True  # false while the results wait in parts for other shards
    was_joined_elsewhere: bool = False  # by another shard, or in an earlier run
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(_STAGES, 0.0))
    _since: float = field(default_factory=time.perf_counter)

    def lap(self, stage: str) -> None:
        start, self._since = self._since, time.perf_counter()
        self.seconds[stage] += self._since - start


def run_sweep(
    consumer_type: type[ConsumerType],
    settings: SweepSettings,
    open_archive: Callable[[], AbstractContextManager[Archive]],
    resources: Resources,
    observer: Observer,
    in_memory: Collection[str] = (),
    **arguments: Any,
) -> Swept[ConsumerType]:
    """Writes the files that the settings name, and keeps the products that are wanted `in_memory`.

    Any further `arguments` go to the consumer.
    """
    swept, shard = Swept[ConsumerType](), resources.shard
    consumer_type.check(settings)

    def attempt(bad: BadFiles) -> Record:
        whole = make_record(archive, settings, consumer_type.reach(settings), bad)
        if settings.period:
            for message in settings.period.warnings(archive.calendar, whole.input_days):
                observer.warned(message)
        for message in whole.selection.warnings():
            observer.warned(message)
        shares = rows_by_shard(whole.grid.rows, shard.count)
        if shard.index not in shares:
            return whole
        record = whole.of_rows(shares[shard.index])
        results = Results(files, in_memory, shares.keys(), resources, observer)
        folder = next((os.path.dirname(each.real_path) for each in files.values()), None)
        with Scratch(folder) as scratch, contextlib.closing(results):
            swept.lap("catalog")
            sweep = Sweep(settings, record, resources, results, scratch, observer)
            consumer = consumer_type(sweep, **arguments)
            if consumer.record.days != record.days:
                refuse_gaps_if_strict(consumer.record.selection, settings)
            record = consumer.record
            results.label(_fingerprint(consumer), record.selection.bad_paths)
            swept.lap("baseline")
            consumer.open_products()
            schedule = plan(consumer)
            _announce(consumer, schedule)
            read_into(consumer, schedule)
            for message in record.selection.absence_warnings(consumer_type.absent_days_are):
                observer.warned(message)
            swept.lap("search")
            consumer.finish()
            swept.is_in_place = results.publish()
            swept.was_joined_elsewhere = results.was_joined_elsewhere
            swept.consumer, swept.arrays = consumer, results.arrays
            swept.lap("write")
        return record

    with Outputs(observer.warned, settings.named_inputs) as outputs:
        files = _claim(outputs, consumer_type, settings, resources)
        swept.paths = [each.path for each in files.values()]
        report = settings.report and claim_own(outputs, settings.report, shard, settings.output)
        if any(path.lower().endswith(".nc") for path in swept.paths):
            loading = in_background(lambda: importlib.import_module("sstclim.results.hdf5"))
            outputs.callback(loading.exception)  # waits for it
        with open_archive() as opened:
            archive = averaged(opened, settings, resources, observer)
            record = skipping_bad_files(settings, attempt)
            if report:
                report.write(as_json(_report(consumer_type, swept, settings, record, resources)))
    return swept


def _claim(
    outputs: Outputs,
    consumer_type: type[ConsumerType],
    settings: SweepSettings,
    resources: Resources,
) -> dict[str, Output]:
    job = [
        getattr(settings, key)
        for key, option in options_of(type(settings)).items()
        if option.group not in (MACHINE, MESSAGES) and key != "report"
    ]
    share = share_of(resources.shard, job)
    return {
        key: outputs.file(path, kind, flag(key), share)
        for key, kind in consumer_type.outputs.items()
        if (path := getattr(settings, key))
    }


def _fingerprint(consumer: Consumer[Any]) -> Fingerprint:
    """Files go by their names alone, since nodes may mount them in different places."""
    record, selection = consumer.record, consumer.record.selection
    located = record.archive.locate(record.input_days) if selection.bad else record.input_sources
    files = {(file.path, file.size, file.mtime_ns) for file, _ in located.values()}
    inputs = sorted((os.path.basename(path), *rest) for path, *rest in files)
    skipped = sorted(map(os.path.basename, selection.bad_paths))
    # A setting may shape the files and be no part of the recipe, as --precision may.
    asked = {
        key: getattr(consumer.settings, key)
        for key, option in options_of(type(consumer.settings)).items()
        if option.group not in (INPUT, MACHINE, MESSAGES)
        and option.read is not values.path
        and getattr(consumer.settings, key) != getattr(type(consumer.settings), key)
    }
    settings = digest(__version__, consumer.recipe(), asked, consumer.identity)
    return Fingerprint(settings, digest(inputs), digest(skipped)[:8])


def _announce(consumer: Consumer[Any], schedule: Schedule) -> None:
    record, resources, observer = consumer.record, consumer.sweep.resources, consumer.sweep.observer
    shard, verb = resources.shard, consumer.verb
    opening = f"Shard {shard}: {verb}" if shard.count > 1 else verb.capitalize()
    backend = schedule.devices.backend if schedule.devices else consumer.backend
    observer.told(
        f"{opening} {show_dates(*record.period_dates)}, {record.selection.description}"
        f"{consumer.details()}; {backend}, {counted(schedule.threads, 'thread')}"
    )
    if schedule.visits > 1.3:
        observer.told(
            f"Within {show_bytes(resources.memory)} of memory, each chunk of the input is read "
            f"and inflated about {schedule.visits:.1f} times."
        )


def _report(
    consumer_type: type[Consumer[Any]],
    swept: Swept[Any],
    settings: SweepSettings,
    record: Record,
    resources: Resources,
) -> Report:
    """It has the keys of `run`'s report wherever they mean the same."""
    consumer = swept.consumer
    # The recipe has the settings of the baseline that was used.
    keys = (key for key in options_of(type(settings)) if key not in BASELINE_KEYS)
    asked = {**{key: getattr(settings, key) for key in keys}, "shard": str(resources.shard)}
    asked["period"] = settings.period and str(settings.period)
    if "year_start" in asked:
        asked["year_start"] = str(asked["year_start"])
    recipe = consumer.recipe() if consumer else {}
    if (recipe.get("baseline") or {}).get("detrend"):  # a saved trend applies without the flag
        asked["detrend"] = True
    heading = {"settings": {**asked, **recipe}}
    work = {
        "backend": (consumer.backend if consumer else on_host(settings)).name,
        "first_day": str(record.period_dates[0]),
        "last_day": str(record.period_dates[1]),
        **(consumer.report() if consumer else consumer_type.idle_report),
        "files_read": len({file.path for file, _ in record.sources.values()}) if consumer else 0,
        "bytes_read": consumer.bytes_read if consumer else 0,
        "seconds": {"total": sum(swept.seconds.values()), **swept.seconds},
    }
    return describe_job(heading, record.selection, resources, work)
