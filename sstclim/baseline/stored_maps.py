"""Reads back the finished maps of hidden files, and makes days of the output from them.

Shards of days leave their days unsmoothed, as *terms*. Whichever shard finds all the terms of a day
smooths it, with the routine and so with the bits of one process. Other maps are only copied: those
in an earlier release's parts, or in a draft that leaves out other bad files.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from sstclim.baseline.destinations import Day, patch
from sstclim.baseline.drafts import Drafts, SharedFile, draft_key
from sstclim.baseline.fingerprints import Fingerprints
from sstclim.baseline.job import Job
from sstclim.baseline.journal import Entry, read_journal
from sstclim.baseline.pools import Maps, Wanted, fields_in, means_of
from sstclim.baseline.products import Layout, TermLayout
from sstclim.core.files import LIBRARY_LOCK, read_at, writing
from sstclim.core.grid import TILE_CELLS, Block, Cutout, padded
from sstclim.core.outputs import stem_of_draft
from sstclim.inputs.lattice import Lattice
from sstclim.machine.threads import MOST_WRITERS, Slots, Team, allocate
from sstclim.results.labels import read_label


class StoredMaps(NamedTuple):
    """An open file that has some blocks of some days."""

    descriptor: int
    layout: Layout
    offsets: Mapping[str, int]
    days: Sequence[int]  # all that it has room for
    entries: Sequence[Entry]
    skipped: frozenset[str]

    def read(self, block: Block, day: int, fields: list[memoryview]) -> int:
        """Fills the fields with one day's block, and returns how many bytes that was."""
        layout, total = self.layout, 0
        starts = layout.starts(self.offsets, self.days, day)
        for start, field, dtype in zip(starts, fields, layout.types):
            _, offset, size, rows, stride = patch(layout.grid, block, field, dtype, start)
            if size == stride:
                size, rows = size * rows, 1
            for row in range(rows):
                read_at(self.descriptor, field[row * size :][:size], offset + row * stride)
            total += rows * size
        return total


class TermFile(SharedFile):
    """The draft of one term, which is never published."""

    @property
    def key(self) -> str:
        return f"{draft_key(self.fingerprint)}-{self.days[0]:03d}"

    def conclude(self, whole: Block) -> bool:
        self.close()
        return False


class OpenMaps(contextlib.ExitStack):  # type: ignore[type-arg, unused-ignore]
    """Keeps files open from the reading of their journals, since another shard may remove them."""

    def term(self, file: TermFile, layout: TermLayout) -> StoredMaps | None:
        from sstclim.results.hdf5 import offsets_in

        with contextlib.suppress(OSError):
            raw = self.enter_context(open(file.draft_path, "rb"))  # noqa: SIM115
            entries, skipped, *_ = read_journal(raw)
            if entries:
                offsets = offsets_in(raw.fileno(), layout.image(file.days, file.fingerprint))
                return StoredMaps(raw.fileno(), layout, offsets, file.days, entries, skipped)
        return None

    def results(
        self, path: str, layout: Layout, fingerprints: Fingerprints, days: Collection[int]
    ) -> StoredMaps | None:
        """Opens a draft or a part in the CF layout, if it is of this job."""
        import h5py

        from sstclim.results.hdf5 import stored_offsets

        with contextlib.suppress(OSError):
            raw = self.enter_context(open(path, "rb"))  # noqa: SIM115
            entries, skipped, *_ = read_journal(raw)
            is_draft = stem_of_draft(os.path.basename(path)) is not None
            raw.seek(0)
            label = read_label(raw) if entries or not is_draft else None
            if not (label and label.fingerprint) or label.compress:
                return None
            with LIBRARY_LOCK, h5py.File(raw, "r") as file:
                own = [int(number) - 1 for number in file.get("doy", ())]
            if not set(own).issubset(days):
                return None
            for named in skipped.union(label.skipped), fingerprints.skipped:
                if label.fingerprint == fingerprints.of(own, named):
                    entries = entries if is_draft else [(layout.grid.block, own)]
                    offsets = stored_offsets(raw)
                    return StoredMaps(raw.fileno(), layout, offsets, own, entries, named)
        return None


class Lack(NamedTuple):
    """A block of some days that the output lacks, and the files that have what it takes."""

    block: Block
    days: tuple[int, ...]
    sources: Mapping[int, StoredMaps]  # by term if the days are to be smoothed, and else by day


class Filler:
    """Fills lacks band by band, in about `room` bytes. `name` is the output's, for messages."""

    def __init__(self, job: Job, types: str, threads: int, room: int, name: str) -> None:
        self._axis, self._has_count, self._types = job.whole.axis, job.statistic.count, types
        self._threads, self._room, self._name = threads, room, name
        self.team = Team(threads)
        self.team.writers = min(threads, MOST_WRITERS)
        self.days: set[int] = set()
        self.bytes_read = 0

    def fill(self, lacks: Sequence[Lack], drafts: Drafts, smooths: bool) -> None:
        plans = [(lack, self._bands(lack)) for lack in lacks]
        drafts.expect([lack.days for lack, bands in plans for _ in bands])
        stored_types = "d" * len(self._types) if smooths else self._types
        with ThreadPoolExecutor(self._threads) as readers, ThreadPoolExecutor(1) as writer:
            for lack, bands in plans:
                count, cells = _slots_for(lack), max(band.cells for band in bands)
                slots = Slots(allocate(count * padded(cells) * 8 * len(self._types)), count)
                inputs = {day: slots.take() for day in lack.sources}
                spare, *results = (slots.take() for _ in range(len(slots)))
                written: Future[None] = writer.submit(lambda: None)
                for band in bands:
                    if not smooths:  # what is read is written, so its slots are still in use
                        written.result()
                    maps = {
                        day: fields_in(each, band, stored_types) for day, each in inputs.items()
                    }
                    self._read(readers, lack, band, maps)
                    written.result()
                    if smooths:
                        maps = self._smooth(band, maps, spare, dict(zip(lack.days, results)))
                    written = writer.submit(drafts.write, band, [*map(Day._make, maps.items())])
                written.result()
                self.days.update(lack.days)

    def _bands(self, lack: Lack) -> list[Block]:
        block, cell_bytes = lack.block, _slots_for(lack) * 8 * len(self._types)
        cells = max(self._room // cell_bytes, TILE_CELLS)
        tiling = Lattice(Cutout.whole(block.rows, block.cols), 1, 1).cut(cells, cells)
        return [band.inside(block) for band in tiling.blocks()]

    def _read(self, readers: ThreadPoolExecutor, lack: Lack, band: Block, maps: Maps) -> None:
        with writing(self._name):
            sizes = readers.map(lambda day: lack.sources[day].read(band, day, maps[day]), maps)
            self.bytes_read += sum(sizes)

    def _smooth(
        self, band: Block, terms: Maps, spare: memoryview, slots: Mapping[int, memoryview]
    ) -> Maps:
        axis, term_types = self._axis, "d" * len(self._types)
        leap = axis.filled
        if leap is not None and any(leap in axis.terms(day) for day in slots):
            terms[leap] = fields_in(spare, band, term_types)
            self._average(band, [([leap - 1, leap + 1], [], terms[leap])], terms, term_types)
        days = {day: fields_in(slot, band, self._types) for day, slot in slots.items()}
        wanted = [(axis.terms(day), [day], fields) for day, fields in days.items()]
        self._average(band, wanted, terms, self._types)
        return days

    def _average(self, band: Block, wanted: list[Wanted], terms: Maps, types: str) -> None:
        means = means_of(wanted, terms, types, self._has_count)
        self.team.finish("smooth", self.team.start.average(band.tiles, means))


def _slots_for(lack: Lack) -> int:
    """Counts a slot for each map that is read or made, and one for 29 February."""
    return len(lack.sources) + len(lack.days) + 1
