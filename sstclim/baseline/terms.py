"""Smoothing across shards, which lets each read only the margins of the window.

A shard writes its days unsmoothed, as hidden *terms*. It then smooths every day near its own for
which all terms are there. So the last of a day's shards does it, and none does more than its own
days and half the smoothing's length on each side.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

from sstclim.baseline.drafts import Drafts, was_being_published
from sstclim.baseline.files import InNetcdf
from sstclim.baseline.job import Job
from sstclim.baseline.journal import Done, Owed, add_done, alike, gaps, journal_at, owed_days
from sstclim.baseline.products import TermLayout
from sstclim.baseline.stored_maps import Lack, OpenMaps, StoredMaps, TermFile
from sstclim.core.grid import Block
from sstclim.machine.limits import raise_open_file_limit
from sstclim.machine.resources import Resources
from sstclim.machine.threads import Team


class ThroughTerms(InNetcdf):
    def __init__(self, job: Job, resources: Resources, warn: Callable[[str], None]) -> None:
        super().__init__(job, resources, warn)
        self._term_layout = TermLayout(job)
        self.types, self.result_types = self._term_layout.types, self.types
        self._axis = job.whole.axis
        own = set(job.days)
        self._near = [day for day in job.all_days if not own.isdisjoint(self._axis.centres([day]))]

    def foresee(self, blocks: list[Block]) -> Owed:
        return self._owed_terms(blocks)

    def expect(self, blocks: list[Block], team: Team) -> Owed:
        job = self._job
        owed = self._counted(blocks, [tuple(sorted(job.days))] * len(blocks))
        if job.settings.resume:
            self._publish_complete_drafts(self._file_set.files(self._near), was_being_published)
            owed = self._owed_terms(blocks)
        files = [self._term(day, self._skipped) for day in job.days]
        self._drafts = Drafts(self._term_layout, files, team, [])
        self._drafts.expect(owed)
        return owed

    def finish(self) -> None:
        file_set, skipped = self._file_set, self._skipped
        self._smooth(skipped)
        if self._job.settings.skip_bad_files:
            file_set.outputs.look_again()
            by_all = skipped.union(*(journal_at(path).skipped for path in file_set.terms_left()))
            if by_all != skipped:
                self._smooth(by_all)
        super().finish()

    def _term(self, day: int, skipped: Collection[str]) -> TermFile:
        return TermFile(
            self._file_set.terms, [day], self._fingerprints.of_term(day, skipped), skipped
        )

    def _finished_work(self) -> list[Done]:
        """What there is of our terms, and of the days that need them."""
        terms: Done = {day: [] for day in self._job.days}
        for day in terms:
            add_done(terms, self._term(day, self._skipped).recorded())
        return [terms, self._done(self._near, self._skipped)]

    def _owed_terms(self, blocks: list[Block]) -> Owed:
        """A term is owed where it is not there, and some unfinished day needs it."""
        blocks = [block.inside(self._job.block) for block in blocks]
        pairs = list(zip(*(owed_days(done, blocks) for done in self._finished_work())))
        needed = {
            (lacking, days): tuple(sorted(set(lacking).intersection(self._axis.centres(days))))
            for lacking, days in set(pairs)
        }
        return self._counted(blocks, [needed[pair] for pair in pairs])

    def _smooth(self, skipped: Collection[str]) -> None:
        """Smooths the days near our own that have all their terms without these files."""
        axis, lock = self._axis, self._file_set.lock
        assert lock
        wanted = axis.centres(self._near)
        raise_open_file_limit(len(wanted))
        with OpenMaps() as maps:
            opened = {day: maps.term(self._term(day, skipped), self._term_layout) for day in wanted}
            terms = {day: each for day, each in opened.items() if each}
            lacks: list[Lack] = []
            for had, days in alike(self._done(self._near, skipped)).items():
                if not (lacking := gaps(had, self._whole)):
                    continue
                there = {day for day, each in terms.items() if _covers(each, lacking)}
                ready = [day for day in days if there.issuperset(axis.centres([day]))]
                if ours := tuple(filter(lock.take_joining, ready)):
                    sources = {day: terms[day] for day in axis.centres(ours)}
                    lacks += [Lack(block, ours, sources) for block in lacking]
            if lacks:
                self._fill(lacks, skipped, smooths=True)


def _covers(term: StoredMaps, blocks: list[Block]) -> bool:
    done = [block for block, _ in term.entries]
    return not any(gaps(done, block) for block in blocks)
