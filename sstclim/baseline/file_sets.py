"""The files of a baseline on the disk: a folder of days or one CF file, and any hidden ones."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from sstclim.baseline.drafts import cut_off_journal, job_of_draft
from sstclim.baseline.fingerprints import Fingerprints
from sstclim.baseline.job import Job
from sstclim.baseline.products import KIND, CfLayout, ContestLayout, Layout
from sstclim.config.values import Shard
from sstclim.core.errors import InputError, counted
from sstclim.core.files import remove
from sstclim.core.locks import Lock, Share
from sstclim.core.outputs import Folder, Output, Outputs, publish
from sstclim.machine.resources import Resources
from sstclim.results.labels import Fingerprint, Label, label_at, label_attributes, read_label
from sstclim.results.parts import OpenParts, Parts

_DAY_FILE = re.compile(r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])\.nc")

Named = tuple[Output, list[int]]  # a file, with all its days in ascending order


def is_single_file(output: str) -> bool:
    return output.lower().endswith((".nc", ".csv"))


def file_set_of(job: Job, resources: Resources, warn: Callable[[str], None]) -> FileSet:
    return (InOneFile if is_single_file(job.settings.output) else InFolder)(job, resources, warn)


class FileSet:
    """A folder of days or one CF file. Without a share to lock, `claim` only looks."""

    lock: Lock | None = None
    terms: Output  # a name under which the drafts of unsmoothed days lie
    resident_bytes = 0

    def __init__(self, job: Job, resources: Resources, warn: Callable[[str], None]) -> None:
        self.job, self._threads, self._warn = job, resources.threads, warn
        self.outputs = Outputs(warn, job.settings.named_inputs)
        self.fingerprints = Fingerprints(job.whole)
        self.outdated: list[Output] = []  # files from other settings or inputs, to be removed

    def layout(self, skipped: Collection[str], job: Job) -> Layout:
        """How a writer of this job's cells lays out the files."""
        raise NotImplementedError

    def claim(self, share: Share | None, days: Collection[int]) -> None:
        """Refuses whatever the run would lose by writing these days."""
        raise NotImplementedError

    def files(self, days: Iterable[int]) -> list[Named]:
        """The files in whose drafts these days go."""
        raise NotImplementedError

    def holds(self, output: Output, fingerprint: Fingerprint, anew: bool = False) -> bool:
        """Whether one of those files is finished; if `anew`, by another shard since the claim."""
        raise NotImplementedError

    def is_as_claimed(self, days: Iterable[int]) -> bool:
        """Whether the output has any of these days in a file that was there at the claim."""
        raise NotImplementedError

    def terms_left(self) -> list[str]:
        """The paths of the terms that shards of this job have left, in this run or an earlier."""
        paths, job = self.terms.old_drafts(), self.job.whole
        days = job.axis.centres(job.all_days) if paths else []
        jobs = {self.fingerprints.of_term(day).job for day in days}
        return [path for path in paths if job_of_draft(path) in jobs]

    def other_work(self) -> list[str]:
        """The paths of hidden files that may hold finished values under other names."""
        return []

    def complete(self) -> None:
        """Does what remains once the drafts have been published."""

    def is_finished(self) -> bool:
        """Whether the output is the whole job's."""
        raise NotImplementedError

    def cut_off_journals(self) -> None:
        """Mends the files of a shard that was killed as it published them."""
        raise NotImplementedError

    def clear(self) -> None:
        """Removes all that unfinished runs have left. The output must be finished."""
        self.outputs.look_again()
        if terms := self.terms.old_drafts():
            with ThreadPoolExecutor(self._threads) as removers:  # freeing gigabytes takes a while
                removers.map(remove, terms)

    def _is_ours(self, stored: Fingerprint | None, days: Iterable[int]) -> bool:
        """Says whether a file is this job's. Another shard may have left out further bad files."""
        expected = self.fingerprints.of(days)
        if stored and self.job.settings.skip_bad_files:
            return stored.job == expected.job
        return stored == expected


class InFolder(FileSet):
    """The contest layout."""

    def __init__(self, job: Job, resources: Resources, warn: Callable[[str], None]) -> None:
        super().__init__(job, resources, warn)
        self._path, self._layout = job.settings.output, ContestLayout(job)
        self._names = [f"{month:02d}{day:02d}.nc" for month, day in job.axis.dates]
        self._files: dict[int, Output] = {}
        self.terms = Output(self.outputs, os.path.join(self._path, ".sstclim.terms"), KIND, "")
        self.terms.path = self._path

    def layout(self, skipped: Collection[str], job: Job) -> Layout:
        return self._layout if job is self.job else ContestLayout(job)

    def claim(self, share: Share | None, days: Collection[int]) -> None:
        if share:
            self._folder = self.outputs.folder(self._path, "--output", share)
        else:
            names = os.listdir(self._path) if os.path.isdir(self._path) else ()
            self._folder = Folder(self.outputs, self._path, "--output", frozenset(names))
        self.lock = self._folder.lock
        self._refuse_other_days()
        self._files = {day: self._folder.file(self._names[day], KIND) for day in days}
        for day, output in self._files.items():
            stored = _fingerprint_in(output.found)
            if output.found and (not stored or stored.job != self.fingerprints.of([day]).job):
                self.outdated.append(output)
        if self.outdated:
            self._warn(
                f"Replacing {counted(len(self.outdated), 'file')} in {self._path} from other "
                "settings or inputs."
            )

    def files(self, days: Iterable[int]) -> list[Named]:
        return [(self._files[day], [day]) for day in days]

    def holds(self, output: Output, fingerprint: Fingerprint, anew: bool = False) -> bool:
        if output.is_as_checked():
            return not anew and _fingerprint_in(output.found) == fingerprint
        return self._fingerprint_at(output.real_path) == fingerprint

    def is_finished(self) -> bool:
        days = self.job.all_days
        paths = [os.path.join(self._path, self._names[day]) for day in days]
        # The headers of another shard's input may be bad, which is for that shard to say.
        with contextlib.suppress(InputError):
            return all(map(os.path.exists, paths)) and all(
                self._is_ours(self._fingerprint_at(path), [day]) for day, path in zip(days, paths)
            )
        return False

    def is_as_claimed(self, days: Iterable[int]) -> bool:
        return any(self._files[day].is_as_checked() for day in days)

    def cut_off_journals(self) -> None:
        for output in self._files.values():
            cut_off_journal(output.real_path)

    def clear(self) -> None:
        super().clear()
        for output in self._files.values():
            for path in output.old_drafts():
                remove(path)

    def warn_of_a_mixture(self) -> None:
        """Warns if another shard has yet to replace its days from other settings."""
        job, folder = self.job, self._folder
        for index in set(range(job.shard.count)) - {job.shard.index}:
            # One old file of each shard tells, since it removes them all before it adds a new one.
            names = (self._names[day] for day in job.portion(index).days)
            name = next((name for name in names if name in folder.names), None)
            stored = name and _fingerprint_in(label_at(os.path.join(folder.path, name)))
            if stored and stored.settings != self.fingerprints.settings:
                self._warn(
                    f"{folder.path}/{name} is still from other settings: {folder.path} holds a "
                    "mixture until every shard has finished."
                )
                return

    def _fingerprint_at(self, path: str) -> Fingerprint | None:
        if not os.path.isfile(path):
            return None
        return self._layout.fingerprint_at(path) or _fingerprint_in(label_at(path))

    def _refuse_other_days(self) -> None:
        """Days outside this job may stay only if it would have given just the same."""
        replaced = {self._names[day] for day in self.job.all_days}
        for name in sorted(filter(_DAY_FILE.fullmatch, self._folder.names - replaced)):
            path = os.path.join(self._path, name)
            stored = _fingerprint_in(label_at(path))
            if stored is None:
                cause = "another program, or is damaged"
            elif stored.settings != self.fingerprints.settings:
                cause = "other settings"
            elif name in self._names and stored == self.fingerprints.of([self._names.index(name)]):
                continue
            else:
                cause = "other inputs"
            raise InputError(
                f"{path} comes from {cause}, and would be left among this run's days. "
                "Remove the old days, or choose another --output."
            )


class InOneFile(FileSet):
    """The CF layout.

    Compressed chunks have no place until their size is known, so a file that is to be compressed is
    first written whole as a hidden part.
    """

    def __init__(self, job: Job, resources: Resources, warn: Callable[[str], None]) -> None:
        super().__init__(job, resources, warn)
        self._level, self._days = job.settings.compress, sorted(job.all_days)
        self._final = Output(self.outputs, job.settings.output, KIND, "--output")
        self.terms = self._final.beside(self._final.hidden_name("terms"), KIND)
        # A packer holds a chunk as read, shuffled and compressed. They get a quarter of the memory.
        grid = job.whole.grid
        packer = 40 * min(grid.cells, max(1 << 20, grid.cols))
        self._threads = max(1, min(resources.threads, resources.memory // 4 // packer))
        self.resident_bytes = packer * self._threads if self._level else 16 << 20

    def layout(self, skipped: Collection[str], job: Job) -> Layout:
        return CfLayout(job, skipped if self._level else ())

    def claim(self, share: Share | None, days: Collection[int]) -> None:
        job = self.job
        if share:
            self._final = self.outputs.file(job.settings.output, KIND, "--output", share)
        else:
            self._final.check()
        self.lock = self._final.lock
        self._parts = Parts([self._final], Shard(0, 1), joiner=job.shard.index)
        self._drafted = self._parts.own(self._final) if self._level else self._final
        if self._level:
            self._drafted.check()
        if job.settings.resume and self._final.found:
            stored = _fingerprint_in(self._final.found)
            if not stored or stored.job != self.fingerprints.of(self._days).job:
                self._warn(f"Replacing {job.settings.output}, from other settings or inputs.")

    def files(self, days: Iterable[int]) -> list[Named]:
        return [(self._drafted, self._days)] if list(days) else []

    def holds(self, output: Output, fingerprint: Fingerprint, anew: bool = False) -> bool:
        return fingerprint in self._stored({self._final: self._level, self._drafted: 0}, anew)

    def other_work(self) -> list[str]:
        return self._parts.leftovers(self._final)

    def complete(self) -> None:
        if self._level and os.path.exists(self._drafted.real_path):
            self._parts.join(self._is_current, self._compress)

    def is_finished(self) -> bool:
        stored = self._stored({self._final: self._level}, anew=False)
        return any(self._is_ours(each, self._days) for each in stored)

    def is_as_claimed(self, days: Iterable[int]) -> bool:
        return bool(self.files(days)) and self._final.is_as_checked()

    def cut_off_journals(self) -> None:
        cut_off_journal(self._final.real_path)

    def clear(self) -> None:
        super().clear()
        for path in self._drafted.old_drafts():
            remove(path)
        self._parts.clear()

    def _stored(self, levels: dict[Output, int], anew: bool) -> Iterator[Fingerprint | None]:
        """Yields the fingerprints of those files that are compressed at their given level."""
        for output, level in levels.items():
            if os.path.exists(output.real_path) and not (anew and output.is_as_checked()):
                label = label_at(output.real_path)
                if label and label.compress == level:
                    yield label.fingerprint

    def _is_current(self, _: int, part: BinaryIO) -> bool:
        self._part_holds = _fingerprint_in(read_label(part))
        return self._is_ours(self._part_holds, self._days)

    def _compress(self, parts: OpenParts) -> None:
        from sstclim.results.joining import Part, copy_parts

        assert self._part_holds
        whole = CfLayout(self.job).product(self._days)
        named = whole.with_attributes(label_attributes(self._part_holds, ()))
        draft = self._parts.joining_draft(self._final)
        part = Part(parts[self._final][0], range(len(self._days)))
        copy_parts(named, [part], draft, self._level, self._threads)
        publish([draft])


def _fingerprint_in(label: object) -> Fingerprint | None:
    return label.fingerprint if isinstance(label, Label) else None
