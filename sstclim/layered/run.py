"""Runs any command once for each layer, and stacks the files that those runs write.

A layer's run is that of `--level N`, so it judges absent days, default years and rounding as that
does. Its files wait in a hidden folder beside each output, where shards and `--resume` find them
as they would find any output. The last shard to stop work stacks them.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import gc
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from sstclim import _native
from sstclim._version import __version__
from sstclim.config import values
from sstclim.config.settings import MACHINE, MESSAGES, CommonSettings, flag, options_of
from sstclim.config.values import OneOfAll
from sstclim.core.errors import (
    LISTENER,
    InputError,
    MemoryBudgetError,
    NoValuesError,
    SstclimError,
    show_bytes,
)
from sstclim.core.files import digest, writing
from sstclim.core.layer_axes import Layers
from sstclim.core.locks import Share
from sstclim.core.outputs import Kind, Output, Outputs
from sstclim.core.storage import Chunked, DataFile, InStore
from sstclim.inputs.archive import open_archive
from sstclim.inputs.reader import shares_chunks
from sstclim.machine.limits import resident_bytes
from sstclim.machine.progress import Observer
from sstclim.machine.resources import Resources
from sstclim.results import report
from sstclim.results.labels import Fingerprint, holds_result
from sstclim.results.parts import share_of

if TYPE_CHECKING:
    from sstclim.baseline.planning import Plan

T = TypeVar("T")

_KEPT_SHARE = 1 / 2  # of the free memory, for inflated chunks
_MOST_NAMED = 3
_MOST_GARBAGE_BYTES = 4 << 20  # a collection takes longer than a station's run

# Takes the settings that differ for one layer, by their keys.
RunLayer = Callable[[dict[str, Any], Resources, Observer], T]


class Survey(NamedTuple):
    """What is known of an input before any layer is computed."""

    layers: Layers
    files: Collection[str] = ()
    identity: object = None
    sample: DataFile | None = None  # the first, which stands for the chunks of all


@dataclass
class Layered(Generic[T]):
    """What came of the runs. A layer without values has None."""

    results: list[T | None]
    paths: list[str]
    is_in_place: bool = True  # false while the layers wait for other shards
    was_kept: bool = False  # by --resume


def survey(settings: CommonSettings, resources: Resources) -> Survey:
    """Holds all files to the same layers. Bad ones are left to the runs that need them."""
    first = dataclasses.replace(settings, level=OneOfAll(0), skip_bad_files=True)
    with open_archive(first, resources) as archive:
        files = {file.path: file for file, _ in archive.locate(archive.days).values()}
        return Survey(archive.choice.layers, files, identity_of(files), next(iter(files.values())))


def identity_of(paths: Collection[str]) -> object:
    """Files go by their names alone, since nodes may mount them in different places."""
    found = []
    for path in paths:
        inside = os.listdir(path) if os.path.isdir(path) else []
        for each in path, *(os.path.join(path, name) for name in inside):
            with contextlib.suppress(OSError):
                status = os.stat(each)
                found.append((os.path.basename(each), status.st_size, status.st_mtime_ns))
    return digest(sorted(found))


def run_layers(
    settings: CommonSettings,
    found: Survey,
    kinds: Mapping[str, Kind],
    run_layer: RunLayer[T],
    resources: Resources,
    observer: Observer,
) -> Layered[T]:
    """`kinds` are those of the command's outputs, by the key of the setting that names each."""
    layers, shard = found.layers, resources.shard
    asked = _asked(settings)
    beside = [each for each in settings.named_inputs if each not in settings.input]
    job = Fingerprint(
        digest(__version__, asked), digest(found.identity, identity_of(beside)), "0" * 8
    )
    with Outputs(observer.warned, settings.named_inputs) as outputs:
        files = {
            key: _claim(outputs, path, kind, key, found, share_of(shard, asked))
            for key, kind in kinds.items()
            if (path := getattr(settings, key))
        }
        done = Layered[T]([], [each.path for each in files.values()])
        compress, resumes = getattr(settings, "compress", 0), getattr(settings, "resume", False)
        if resumes and all(holds_result(each.real_path, job, compress) for each in files.values()):
            done.was_kept = True
            return done
        reports = _Reports(outputs, settings, resources)
        folders, collected_at = _Folders(files, job), resident_bytes()
        try:
            with _Voice(layers, observer) as voice, _Chunks(found, observer) as chunks:
                for number in chunks.order:
                    changes = {"level": OneOfAll(number), **folders.paths(number)}
                    changes.update(reports.path(number), **({"compress": 0} if compress else {}))
                    with voice.of_layer(number, folders.shown(number)) as run:
                        run.result = chunks.run(
                            number, resources, functools.partial(run_layer, changes), voice
                        )
                    folders.mark(number, is_empty=number in voice.empty)
                    if resident_bytes() > collected_at + _MOST_GARBAGE_BYTES:
                        gc.collect()  # or a run's buffers would count against the next one
                        collected_at = resident_bytes()
        except BaseException as error:
            may_go_on = hasattr(settings, "resume") and (
                resumes or not isinstance(error, InputError)
            )
            if shard.count == 1 and not may_go_on:
                folders.clear(only_own=True)
            raise
        done.results = voice.results
        done.is_in_place = folders.join(layers.without_places(), compress, resources, observer)
        reports.write(layers)
    return done


def _asked(settings: CommonSettings) -> dict[str, Any]:
    """Files count by what they hold, and not by their paths."""
    return {
        key: getattr(settings, key)
        for key, option in options_of(type(settings)).items()
        if option.group not in (MACHINE, MESSAGES)
        and key not in ("input", "resume", "compress")
        and option.read is not values.path
    }


def require_file(key: str, path: str) -> None:
    if not path.lower().endswith((".nc", ".csv")):
        raise InputError(
            f"{flag(key)} {path}: with --level all the layers go into one file, and no folder of "
            "days. End the name in .nc."
        )


def _claim(
    outputs: Outputs, path: str, kind: Kind, key: str, found: Survey, share: Share
) -> Output:
    require_file(key, path)
    if os.path.exists(path) and any(
        os.path.exists(each) and os.path.samefile(path, each) for each in found.files
    ):
        raise InputError(f"{path} is an input, and would be lost. Choose another {flag(key)}.")
    return outputs.file(path, kind, flag(key), share)


class _Folders:
    """Where the layers' own files wait. Their names tell them from those of any other job."""

    def __init__(self, files: Mapping[str, Output], job: Fingerprint) -> None:
        self._files, self._job = files, job
        self._folders = {
            key: os.path.join(
                os.path.dirname(each.real_path), each.hidden_name(f"{job.job}.layers")
            )
            for key, each in files.items()
        }

    def paths(self, number: int) -> dict[str, str]:
        return {
            key: os.path.join(folder, f"{number}{os.path.splitext(self._files[key].path)[1]}")
            for key, folder in self._folders.items()
        }

    def shown(self, number: int) -> dict[str, str]:
        """Gives the name that the user knows for each of a layer's files."""
        return {path: self._files[key].path for key, path in self.paths(number).items()}

    def mark(self, number: int, is_empty: bool) -> None:
        for key, path in self.paths(number).items() if is_empty else ():
            with writing(self._files[key].path):
                os.makedirs(self._folders[key], exist_ok=True)
                open(f"{path}.empty", "w").close()

    def join(self, layers: Layers, compress: int, resources: Resources, observer: Observer) -> bool:
        """Returns whether the outputs are in place."""
        if not self._files:
            return True
        lock = next(iter(self._files.values())).lock
        assert lock
        parts: dict[str, list[str | None]] = {key: [] for key in self._files}
        if not lock.stop_work():
            return False
        for number in range(layers.total):
            for key, path in self.paths(number).items():
                is_there = os.path.exists(path)
                if not (is_there or os.path.exists(f"{path}.empty")):
                    return False
                parts[key].append(path if is_there else None)
        if not lock.take_joining():
            return False
        from sstclim.layered.stacking import stack_files

        stack_files(layers, parts, self._files, self._job, compress, resources, observer)
        self.clear(only_own=False)
        return True

    def clear(self, only_own: bool) -> None:
        for key, output in self._files.items():
            folder, own = os.path.split(self._folders[key])
            of_any_job = re.escape(output.hidden_name("")) + r"[0-9a-f]{16}\.layers"
            for name in os.listdir(folder):
                if name == own or (not only_own and re.fullmatch(of_any_job, name)):
                    shutil.rmtree(os.path.join(folder, name), ignore_errors=True)


class _Reports:
    """Gathers the reports of the layers' runs into one for each shard."""

    def __init__(self, outputs: Outputs, settings: CommonSettings, resources: Resources) -> None:
        self._output = None
        if settings.report:
            result = getattr(settings, "output", "")
            self._output = report.claim_own(outputs, settings.report, resources.shard, result)
            self._folder = outputs.enter_context(tempfile.TemporaryDirectory())

    def path(self, number: int) -> dict[str, str]:
        return {"report": os.path.join(self._folder, str(number), "r.json")} if self._output else {}

    def write(self, layers: Layers) -> None:
        if not self._output:
            return
        found = []
        for number in range(layers.total):
            found.append({"layer": str(layers.layer(number))})
            folder = os.path.dirname(self.path(number)["report"])
            for name in os.listdir(folder) if os.path.isdir(folder) else ():
                with open(os.path.join(folder, name)) as file:
                    found[-1].update(json.load(file))
        heading = {"format": report.FORMAT, "version": __version__, "settings": {"level": "all"}}
        self._output.write(report.as_json({**heading, "layers": found}))


@dataclass
class _Run:
    result: Any = None


class _Voice(Observer):
    """Speaks for the layers' runs. It gives each warning once, and says which layers it is of."""

    def __init__(self, layers: Layers, observer: Observer) -> None:
        self._layers, self._observer = layers, observer
        self._warnings: dict[str, dict[int, None]] = {}
        self._finished = 0
        self.results: list[Any] = [None] * layers.total
        self.empty: dict[int, str] = {}

    @contextlib.contextmanager
    def of_layer(self, number: int, shown: Mapping[str, str]) -> Iterator[_Run]:
        self._number, self._shown, run = number, shown, _Run()
        before = LISTENER.set(self.warned)
        try:
            yield run
        except NoValuesError as error:
            self.empty[number] = self._reworded(str(error))
            if len(self.empty) == self._layers.total:
                raise InputError(self.empty[number]) from None
        except SstclimError as error:
            kind = InputError if isinstance(error, InputError) else type(error)
            raise kind(f"{self._where([number])}{self._reworded(str(error))}") from None
        finally:
            LISTENER.reset(before)
        self.results[number] = run.result
        self._finished += 1

    def warned(self, message: str) -> None:
        self._warnings.setdefault(self._reworded(message), {})[self._number] = None

    def told(self, line: str) -> None:
        self._observer.told(self._where([self._number]) + self._reworded(line))

    def planned(self, plan: Plan, output_types: str) -> None:
        self._observer.planned_layer(plan, self._where([self._number]))

    def advanced(self, done: int, total: int) -> None:
        steps = 1000  # for each layer
        done = self._finished * steps + done * steps // max(total, 1)
        self._observer.advanced(done, self._layers.total * steps)

    def _reworded(self, message: str) -> str:
        for hidden, known in self._shown.items():
            message = message.replace(hidden, known)
        return message

    def _where(self, numbers: Collection[int]) -> str:
        named = [f"{n} ({self._layers.layer(n)})" for n in sorted(numbers)[:_MOST_NAMED]]
        more = f" and {len(numbers) - len(named)} more" if len(numbers) > len(named) else ""
        return f"{'Layers' if len(numbers) > 1 else 'Layer'} {', '.join(named)}{more}: "

    def __enter__(self) -> _Voice:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        for message, numbers in self._warnings.items():
            is_of_all = error_type or len(numbers) + len(self.empty) >= self._layers.total
            self._observer.warned(message if is_of_all else self._where(numbers) + message)
        if self.empty and not error_type:
            self._observer.warned(
                f"{self._where(self.empty)}The input has no value there that this job needs, so "
                "the results are missing."
            )


class _Chunks:
    """Runs in a row the layers that share chunks, and keeps those inflated meanwhile."""

    def __init__(self, found: Survey, observer: Observer) -> None:
        self._observer, self._room = observer, 0
        self._group: tuple[int, ...] | None = None
        self._groups: list[tuple[int, ...]] = [()] * found.layers.total
        self._is_shared = self._was_short = False
        layout, storage = (
            (found.sample.layout, found.sample.storage) if found.sample else (None,) * 2
        )
        if layout and isinstance(storage, (Chunked, InStore)):
            self._is_shared = shares_chunks(layout, storage)
            for number in range(found.layers.total) if self._is_shared else ():
                places = dataclasses.replace(layout, level=number).level_places
                self._groups[number] = tuple(at // side for at, side in zip(places, storage.shape))
        self.order = sorted(range(found.layers.total), key=self._groups.__getitem__)

    def run(
        self,
        number: int,
        resources: Resources,
        run_layer: Callable[[Resources, Observer], T],
        voice: Observer,
    ) -> T:
        """Keeping chunks only saves time, so it gives way to a layer that needs the memory."""
        if self._is_shared:
            with contextlib.suppress(MemoryBudgetError):
                return run_layer(self._leaving_room(number, resources), voice)
            self._forget()
            self._is_shared, self._was_short, self._room = False, True, 0
            gc.collect()
        return run_layer(resources, voice)

    def _leaving_room(self, number: int, resources: Resources) -> Resources:
        """Gives a layer's resources. The first of a group leaves room for what it inflates."""
        if self._groups[number] != self._group:
            self._forget()
            self._group, self._room = self._groups[number], int(resources.room() * _KEPT_SHARE)
            _native.keep_chunks(max(self._room, 0))
        unused = self._room - _native.kept_chunks()[0]
        return dataclasses.replace(resources, memory=resources.memory - unused)

    def _forget(self) -> None:
        self._was_short |= _native.kept_chunks()[1] > 0
        _native.keep_chunks(0)

    def __enter__(self) -> _Chunks:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._is_shared:
            self._forget()
        if self._was_short and not error_type:
            room = f"only {show_bytes(self._room)}" if self._room > 0 else "none"
            self._observer.told(
                f"Each chunk of the input holds several layers. Memory could keep {room} of them, "
                "and those not kept were inflated for each layer."
            )
