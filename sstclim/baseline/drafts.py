"""Writes blocks into the drafts of a baseline, so that --resume can take up an unfinished one.

A draft is the final file with holes, followed by a journal that is cut off in the end. Its hidden
name holds the fingerprint, so whoever writes to it writes the same values. That lets shards fill
one draft together, and lets any other number of them go on with it.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from sstclim import _native
from sstclim.baseline.destinations import Day, patch
from sstclim.baseline.journal import (
    Entry,
    Owed,
    add_done,
    is_all_done,
    journal_at,
    journal_line,
    read_journal,
)
from sstclim.baseline.products import Layout
from sstclim.core.errors import ResourceError
from sstclim.core.files import remove, writing
from sstclim.core.grid import Block
from sstclim.core.outputs import Draft, Output, key_of_draft
from sstclim.machine.threads import Patch, Target, Team
from sstclim.results.labels import Fingerprint

_CHECKPOINT_SECONDS = 0.1  # at least, between two
_CHECKPOINT_SHARE = 0.05  # of the time, at most
_RESERVED_AT_ONCE = 32 << 20  # bytes
_WORTH_KEEPING_SECONDS = 10  # a run that fails sooner leaves nothing behind


def draft_key(fingerprint: Fingerprint) -> str:
    return f"{fingerprint.job}-{fingerprint.excluded}"


def job_of_draft(path: str) -> str:
    return key_of_draft(path).partition("-")[0]


class OwedFile:
    """One file that the run owes, with a draft that no other process writes."""

    def __init__(self, output: Output, days: Sequence[int], fingerprint: Fingerprint) -> None:
        self.output, self.fingerprint = output, fingerprint
        self.days = days  # ascending
        self.owed = 0  # blocks times days
        self.unrecorded: list[Entry] = []
        self.offsets: dict[str, int] = {}  # of the variables; empty until it is begun
        self.draft: Draft | None = None
        self._size = self._journal_end = self._reserved = 0

    @property
    def key(self) -> str:
        return draft_key(self.fingerprint)

    @property
    def draft_path(self) -> str:
        return self.output.draft_path(self.key)

    @property
    def has_journal(self) -> bool:
        return self._journal_end > self._size

    def recorded(self) -> Sequence[Entry]:
        """Lists the blocks and days that any run has finished in the draft."""
        return journal_at(self.draft_path).entries

    def take_up(self) -> None:
        """Goes on with the draft that an earlier run left, if there is one."""
        journal = journal_at(self.draft_path)
        if journal.entries:
            self._open().resize(journal.end)
            self._size, self._journal_end = journal.start, journal.end

    def begin(self, layout: Layout) -> None:
        """A draft with a journal keeps its header, which another version may have laid out."""
        from sstclim.results.hdf5 import offsets_in

        draft, image = self._open(), layout.image(self.days, self.fingerprint)
        if self.has_journal:
            with writing(self.output.path):
                self.offsets = offsets_in(draft.descriptor, image)
        else:
            self._write_header(image.pieces, image.size)
            self.offsets, self._size, self._journal_end = image.offsets, image.size, image.size
        for variable, start, data in layout.own_coordinates:
            draft.write(data, self.offsets[variable] + start)

    def reserve_a_little(self) -> bool:
        """Takes room for the next part of a draft that is begun. Says whether more is left."""
        start, self._reserved = self._reserved, min(self._reserved + _RESERVED_AT_ONCE, self._size)
        size = self._reserved - start
        return size > 0 and _native.reserve_pages(self._open().descriptor, start, size)

    def record(self) -> None:
        """Adds the unrecorded blocks to the journal. They must have been flushed."""
        line = journal_line(self.unrecorded)
        self._open().write(line, self._journal_end)
        self._journal_end += len(line)
        self.unrecorded = []

    def conclude(self, whole: Block) -> bool:
        """Follows the flush of the run's last block. Returns whether the draft is ready."""
        return True

    def publish(self, whole: Block) -> None:
        if self.has_journal:
            self._open().resize(self._size)
            self._journal_end = self._size
        self._open().rename()
        self.unrecorded = []

    def leave(self, is_worth_keeping: bool) -> None:
        if self.draft:
            self.draft.is_kept = self.has_journal and is_worth_keeping

    def target(self, patches: list[Patch]) -> Target:
        """Gives the draft and its patches as the native writer takes them."""
        return os.fsencode(self.output.path), self._open().descriptor, patches

    def _write_header(self, pieces: list[tuple[int, bytes]], size: int) -> None:
        self._open().resize(size)
        for offset, data in pieces:
            self._open().write(data, offset)

    def _open(self) -> Draft:
        if self.draft is None:
            self.draft = self.output.draft(self.key, spare=None)
        return self.draft


class SharedFile(OwedFile):
    """A file that shards fill together. The one that finds the journal complete publishes it.

    Nothing here shortens the draft, and nothing needs a lock to be right. `skipped` are the bad
    files behind the fingerprint.
    """

    def __init__(
        self,
        output: Output,
        days: Sequence[int],
        fingerprint: Fingerprint,
        skipped: Collection[str],
    ) -> None:
        super().__init__(output, days, fingerprint)
        self._skipped = skipped

    def take_up(self) -> None:
        """Does nothing. `begin` reads the journal, since other shards may add to it until then."""

    def begin(self, layout: Layout) -> None:
        draft = self._open()
        draft.share()
        with writing(self.output.path), draft.up_to_date():  # noqa: SIM117
            with open(draft.descriptor, "rb", closefd=False) as file:
                _, _, self._size, self._journal_end = read_journal(file)
        super().begin(layout)

    def record(self) -> None:
        from sstclim.results.hdf5 import stored_size

        draft = self._open()
        with writing(self.output.path), draft.up_to_date():
            if stored_size(draft.descriptor) != self._size:
                remove(draft.hidden)
                raise ResourceError(
                    f"Another shard lays out {self.output.path} differently. Give all shards the "
                    "same versions of sstclim and h5py, and run them again."
                )
            # The line before it may have been torn.
            draft.append(b"\n" + journal_line(self.unrecorded, self._skipped))
        self.unrecorded = []

    def conclude(self, whole: Block) -> bool:
        self.close()
        return is_complete_draft(self.draft_path, self.days, whole)

    def close(self) -> None:
        if self.draft:
            self.record()
            self.draft.close()

    def publish(self, whole: Block) -> None:
        publish_if_complete(self.output, self.draft_path, self.days, whole)

    def leave(self, is_worth_keeping: bool) -> None:
        """Does nothing. The draft always stays, since other shards may be writing it."""

    def _write_header(self, pieces: list[tuple[int, bytes]], size: int) -> None:
        for offset, data in [(size, b"\n"), *pieces]:
            self._open().write(data, offset)


def is_complete_draft(path: str, days: Sequence[int], whole: Block) -> bool:
    return is_all_done(add_done({day: [] for day in days}, journal_at(path).entries), whole)


def publish_if_complete(output: Output, path: str, days: Sequence[int], whole: Block) -> None:
    """Gives a shared draft the output's name, unless another shard is quicker.

    The draft is judged under a name of our own. Under the shared one, a late shard may have begun
    another since we looked, which is then of no use. The journal goes last, so no kill loses it.
    """
    job, excluded, *_ = key_of_draft(path).split("-")
    own = output.draft_path(f"{job}-{excluded}-{os.urandom(4).hex()}")
    with writing(output.path), contextlib.suppress(FileNotFoundError):
        os.replace(path, own)
        if not is_complete_draft(own, days, whole):
            return remove(own)
        output.check()
        os.replace(own, output.real_path)
    cut_off_journal(output.real_path)


def was_being_published(path: str) -> bool:
    return key_of_draft(path).count("-") == 2


def cut_off_journal(path: str) -> None:
    """The file must be a finished baseline, which a journal after its end does not harm."""
    from sstclim.results.hdf5 import stored_size

    with contextlib.suppress(OSError), open(path, "r+b", buffering=0) as file:
        if 0 < (size := stored_size(file.fileno())) < file.seek(0, os.SEEK_END):
            os.ftruncate(file.fileno(), size)


class Drafts:
    """All the files that a run owes. Each takes its name as soon as it is whole.

    `outdated` are files from other settings or inputs, which go before the first new one appears.
    """

    def __init__(
        self, layout: Layout, files: Sequence[OwedFile], team: Team, outdated: list[Output]
    ) -> None:
        self._layout, self._files, self._team, self._outdated = layout, files, team, outdated
        self._by_day = {day: file for file in files for day in file.days}
        self._began = time.monotonic()
        self._next_checkpoint = self._began + _CHECKPOINT_SECONDS
        self._resumed = any(file.has_journal for file in files)
        self._failure: Exception | None = None

    def expect(self, owed: Owed) -> None:
        """Takes the days of each block that will be written."""
        for days, blocks in Counter(owed).items():
            for day in days:
                self._by_day[day].owed += blocks
        self._publish([file for file in self._files if not file.owed])

    def reserve_a_little(self) -> bool:
        """Serves one large file, since threads write to several files at once in any case."""
        if len(self._files) != 1 or isinstance(file := self._files[0], SharedFile) or not file.owed:
            return False
        with self._failing_for_good():
            if not file.offsets:
                file.begin(self._layout)
            return file.reserve_a_little()

    def write(self, block: Block, days: list[Day]) -> None:
        with self._failing_for_good():
            self._write(block, days)

    @contextlib.contextmanager
    def _failing_for_good(self) -> Iterator[None]:
        """A file system tells of a lost write once. The next flush would vouch for it."""
        if self._failure:
            raise self._failure
        try:
            yield
        except Exception as error:
            self._failure = error
            raise

    def _write(self, block: Block, days: list[Day]) -> None:
        given: dict[OwedFile, list[Day]] = {}
        for each in days:
            given.setdefault(self._by_day[each.day], []).append(each)
        targets = []
        for file, its_days in given.items():
            if not file.offsets:
                file.begin(self._layout)
            targets.append(file.target(self._patches(file, block, its_days)))
        self._team.write(targets)

        for file, its_days in given.items():
            file.owed -= len(its_days)
            file.unrecorded.append((block, [day for day, _ in its_days]))
        self._publish([file for file in given if not file.owed])
        if time.monotonic() >= self._next_checkpoint:
            self._checkpoint()

    def _patches(self, file: OwedFile, block: Block, days: list[Day]) -> list[Patch]:
        layout = self._layout
        by_start = {  # since the days of one file share their trend
            start: patch(layout.grid, block, data, dtype, start)
            for day, fields in days
            for start, data, dtype in zip(
                layout.starts(file.offsets, file.days, day), fields, layout.types
            )
        }
        return list(by_start.values())

    def keep_if_worthwhile(self, error: BaseException | None) -> None:
        """Decides which unfinished drafts outlive the run."""
        interrupted = not isinstance(error, Exception)
        is_long = self._resumed or time.monotonic() - self._began > _WORTH_KEEPING_SECONDS
        for file in self._files:
            file.leave(interrupted or is_long)

    def _flush(self, files: list[OwedFile]) -> None:
        self._team.write([file.target([]) for file in files if file.draft], sync=True)

    def _publish(self, files: list[OwedFile]) -> None:
        if not files:
            return
        self._flush(files)
        whole = self._layout.grid.block
        for file in [file for file in files if file.conclude(whole)]:
            # Should the run stop here, old and new days together must not look like one result.
            while self._outdated:
                self._outdated.pop().remove_found()
            file.publish(whole)

    def _checkpoint(self) -> None:
        start, busy = time.monotonic(), self._team.seconds["write"]
        files = [file for file in self._files if file.unrecorded]
        self._flush(files)
        for file in files:
            file.record()
        end = time.monotonic()
        # Time spent waiting for a free thread is no cost of flushing.
        cost = min(end - start, self._team.seconds["write"] - busy)
        self._next_checkpoint = end + max(_CHECKPOINT_SECONDS, cost / _CHECKPOINT_SHARE)
