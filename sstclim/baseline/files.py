"""Writes a baseline to the disk, alone or with other shards, and goes on from what is there.

Shards write straight into the output's drafts, so joining them copies nothing. No shard waits for
another: the last to stop work does what remains, and clears the hidden files.
"""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from sstclim._version import __version__
from sstclim.baseline.destinations import Day, Destination, Joined
from sstclim.baseline.division import lattice_of, refuse_uneven_skips
from sstclim.baseline.drafts import (
    Drafts,
    OwedFile,
    SharedFile,
    draft_key,
    is_complete_draft,
    job_of_draft,
    publish_if_complete,
    was_being_published,
)
from sstclim.baseline.file_sets import InFolder, Named, file_set_of, is_single_file
from sstclim.baseline.job import Job
from sstclim.baseline.journal import (
    Done,
    Owed,
    add_done,
    alike,
    gaps,
    is_all_done,
    owed_days,
    partial_gaps,
)
from sstclim.baseline.stored_maps import Filler, Lack, OpenMaps, StoredMaps
from sstclim.core.files import digest, is_csv, remove
from sstclim.core.grid import Block
from sstclim.core.locks import Share
from sstclim.core.outputs import key_of_draft
from sstclim.machine.limits import raise_open_file_limit, resident_bytes
from sstclim.machine.resources import Resources
from sstclim.machine.threads import Team


def on_disk(job: Job, resources: Resources, warn: Callable[[str], None]) -> Destination:
    """Gives the output that the settings name. Nothing is written before its `claim`."""
    output = job.settings.output
    if is_csv(output):
        from sstclim.baseline.in_memory import InTable

        return InTable(job, warn)
    if output.lower().endswith((".nc4", ".nc3", ".netcdf", ".h5", ".zarr")):
        warn(f"{output} will be a folder of days. For one file, end the name in .nc.")
    if job.smooths_later:
        from sstclim.baseline.terms import ThroughTerms

        return ThroughTerms(job, resources, warn)
    return InNetcdf(job, resources, warn)


class InNetcdf(Destination):
    def __init__(self, job: Job, resources: Resources, warn: Callable[[str], None]) -> None:
        self._job, self._resources, self._warn = job, resources, warn
        self._file_set = file_set = file_set_of(job, resources, warn)
        self._fingerprints, self._skipped = file_set.fingerprints, file_set.fingerprints.skipped
        self._layout = file_set.layout(self._skipped, job)
        self.types = self._layout.computed_types
        self._whole = job.whole.grid.block
        coordinates = 8 * (len(job.whole.grid.lat) + len(job.whole.grid.lon))
        # An image passes through several copies.
        self.resident_bytes = 5 * coordinates + file_set.resident_bytes
        divides_files = is_single_file(job.settings.output) or job.split == "cells"
        self._is_shared = job.smooths_later or (divides_files and job.shard.count > 1)
        self._drafts: Drafts | None = None
        self._spare_drafts: set[str] = set()

    def claim(self) -> None:
        job, settings = self._job, self._fingerprints.settings
        refuse_uneven_skips(job)
        has_company = job.shard.count > 1
        if self._is_shared:
            same = digest(settings, job.all_days, job.shard.count, job.split, __version__)
            self._file_set.claim(Share(same, (job.shard.index,), has_company), job.all_days)
        elif is_single_file(job.settings.output):
            self._file_set.claim(Share(digest(settings, job.all_days)), job.days)
        else:  # runs for other days may fill the folder at the same time
            self._file_set.claim(Share(settings, job.days, has_company), job.days)

    def look(self) -> None:
        self._file_set.claim(None, self._job.all_days)

    def recut(self, blocks: list[Block]) -> list[Block]:
        job = self._job
        if not (job.settings.resume and job.days):
            return blocks
        corner = job.block
        left: dict[Block, list[Block]] = defaultdict(list)
        for done in self._finished_work():
            for block, its in partial_gaps(done, [each.inside(corner) for each in blocks]).items():
                left[block.from_corner_of(corner)] += [gap.from_corner_of(corner) for gap in its]
        if not left:
            return blocks
        cut = lattice_of(job).cut_around
        return [piece for b in blocks for piece in (cut(b, left[b]) if b in left else [b])]

    def _finished_work(self) -> list[Done]:
        return [self._done(self._job.days, self._skipped)]

    def foresee(self, blocks: list[Block]) -> Owed:
        return self._owed(blocks, self._done(self._job.days, self._skipped))

    def expect(self, blocks: list[Block], team: Team) -> Owed:
        job, file_set = self._job, self._file_set
        named = file_set.files(job.days)
        if job.settings.resume:
            self._publish_complete_drafts(named, was_being_published)
            named = [each for each in named if not self._holds(each, self._skipped)]
            with OpenMaps() as maps:
                self._is_shared |= bool(named and self._other_maps(maps, self._skipped))
        files = [self._file(each, self._skipped) for each in named]
        if not self._is_shared:
            self._sort_out_old_drafts(files)

        done: Done = {day: [] for day in job.days}
        if job.settings.resume:
            done = self._done(job.days, self._skipped)
            for file in files:
                file.take_up()
        owed = self._owed(blocks, done)
        self._drafts = Drafts(self._layout, files, team, file_set.outdated)
        self._drafts.expect(owed)
        return owed

    def warm_up(self) -> None:
        import sstclim.results.hdf5  # noqa: F401

    def prepare_a_little(self) -> bool:
        assert self._drafts
        return self._drafts.reserve_a_little()

    def write(self, block: Block, days: list[Day]) -> None:
        assert self._drafts
        self._drafts.write(block.inside(self._job.block), days)

    def finish(self) -> None:
        job, file_set = self._job, self._file_set
        assert file_set.lock
        for path in self._spare_drafts:
            remove(path)
        if isinstance(file_set, InFolder) and not self._is_shared:
            file_set.warn_of_a_mixture()
        self.is_in_place = not self._is_shared
        if not file_set.lock.stop_work():
            return

        if self._is_shared and not file_set.is_finished():
            self._publish_complete_drafts(file_set.files(job.all_days), lambda _: True)
            self._gather()
        file_set.complete()
        if (job.shard.count == 1 and not self._is_shared) or file_set.is_finished():
            self.is_in_place = self.ends_job = True
            self._warn_if_not_replaced()
            if self._is_shared or job.settings.resume:
                file_set.cut_off_journals()
            file_set.clear()
        elif self._is_shared:
            self._warn_of_other_jobs()

    def has_values(self) -> bool:
        import numpy as np

        from sstclim.results.saved_baseline import open_climatology

        with open_climatology(self._job.settings.output) as saved:
            bands = [
                Block(rows.start, rows.stop, 0, saved.grid.cols) for rows in saved.grid.bands()
            ]
            means = (saved.read_block(day, band)[0] for day in saved.days for band in bands)
            return not all(np.isnan(mean).all() for mean in means)

    def close(self, error: BaseException | None) -> None:
        if self._drafts:
            self._drafts.keep_if_worthwhile(error)
        self._file_set.outputs.close()

    def _file(self, named: Named, skipped: Collection[str]) -> OwedFile:
        output, days = named
        fingerprint = self._fingerprints.of(days, skipped)
        if self._is_shared:
            return SharedFile(output, days, fingerprint, skipped)
        return OwedFile(output, days, fingerprint)

    def _holds(self, named: Named, skipped: Collection[str]) -> bool:
        output, days = named
        fingerprint = self._fingerprints.of(days, skipped)
        return self._file_set.holds(output, fingerprint, anew=not self._job.settings.resume)

    def _done(self, days: Iterable[int], skipped: Collection[str]) -> Done:
        """What the output has of these days, in finished files and in hidden ones."""
        done: Done = {day: [] for day in days}
        for named in self._file_set.files(done):
            # The draft comes first, since another shard may publish it at any moment.
            add_done(done, self._file(named, skipped).recorded())
            if self._holds(named, skipped):
                add_done(done, [(self._whole, named[1])])
        with OpenMaps() as maps:
            for other in self._other_maps(maps, skipped):
                add_done(done, other.entries)
        return done

    def _owed(self, blocks: list[Block], done: Done) -> Owed:
        corner = self._job.block
        return self._counted(blocks, owed_days(done, [block.inside(corner) for block in blocks]))

    def _counted(self, blocks: list[Block], owed: Owed) -> Owed:
        job = self._job
        self.owed_days = sorted(set().union(*set(owed)))
        self.kept_days = len(job.result_days) - len(job.results_of(self.owed_days))
        work = len(job.days) * job.grid.cells
        left = sum(block.cells * len(days) for block, days in zip(blocks, owed))
        self.kept_share = (work - left) / work if work else 0
        return owed

    def _other_maps(self, maps: OpenMaps, skipped: Collection[str]) -> list[StoredMaps]:
        """Opens the other hidden files of the output, with the days that this run can reuse."""
        job, fingerprints, found = self._job, self._fingerprints, []
        for path in self._file_set.other_work():
            (named,) = self._file_set.files(job.all_days)
            if path != self._file(named, skipped).draft_path and (
                other := maps.results(path, self._layout, fingerprints, job.all_days)
            ):
                fit = set(other.days)
                if other.skipped != set(skipped):
                    of = fingerprints.of
                    fit = {day for day in fit if of([day], other.skipped) == of([day], skipped)}
                entries = [(block, [d for d in days if d in fit]) for block, days in other.entries]
                found.append(other._replace(entries=entries))
        return found

    def _gather(self) -> None:
        """Copies what other hidden files have into the draft, if that completes it."""
        job, file_set = self._job, self._file_set
        assert file_set.lock
        with OpenMaps() as maps:
            skipped = self._skipped
            if job.settings.skip_bad_files:
                skipped = skipped.union(*(m.skipped for m in self._other_maps(maps, skipped)))
            others = self._other_maps(maps, skipped)
            if not others:
                return
            (named,) = file_set.files(job.all_days)
            done = add_done({day: [] for day in named[1]}, self._file(named, skipped).recorded())
            lacks = []
            for other in others:
                for block, days in other.entries:
                    for had, its in alike({day: done[day] for day in days}).items():
                        sources = dict.fromkeys(its, other)
                        lacks += [Lack(gap, tuple(its), sources) for gap in gaps(had, block)]
                    add_done(done, [(block, days)])
            is_lacking = not self._holds(named, skipped)
            if is_lacking and is_all_done(done, self._whole) and file_set.lock.take_joining():
                self._fill(lacks, skipped, smooths=False)

    def _fill(self, lacks: Sequence[Lack], skipped: Collection[str], smooths: bool) -> None:
        job, file_set, resources = self._job.whole, self._file_set, self._resources
        files = [self._file(each, skipped) for each in file_set.files(_days_of(lacks))]
        raise_open_file_limit(len(files))
        preferred = resources.tuning.pool_bytes_a_thread * resources.threads // 2
        room = min(preferred, (resources.memory - resident_bytes()) // 2)
        filler = Filler(job, self._layout.types, resources.threads, room, job.settings.output)
        with contextlib.closing(filler.team):
            drafts = Drafts(file_set.layout(skipped, job), files, filler.team, file_set.outdated)
            filler.fill(lacks, drafts, smooths)
        days, read, written = self.joined
        self.joined = Joined(
            days + len(filler.days), read + filler.bytes_read, written + filler.team.bytes["write"]
        )

    def _publish_complete_drafts(self, named: list[Named], wanted: Callable[[str], bool]) -> None:
        """Publishes the `wanted` drafts of shards that were killed after their last block."""
        self._file_set.outputs.look_again()
        for output, days in named:
            for path in filter(wanted, output.old_drafts()):
                own = self._fingerprints.of(days)
                start = own.job if self._job.settings.skip_bad_files else draft_key(own)
                if key_of_draft(path).startswith(start) and is_complete_draft(
                    path, days, self._whole
                ):
                    while self._file_set.outdated:
                        self._file_set.outdated.pop().remove_found()
                    publish_if_complete(output, path, days, self._whole)

    def _sort_out_old_drafts(self, files: list[OwedFile]) -> None:
        """Removes the earlier drafts of this run's files, unless it may yet need them."""
        own = self._file_set.files(self._job.days)
        left = {path for output, _ in own for path in output.old_drafts()}
        # The run may yet meet the bad file that an earlier one left out, and then need its drafts.
        jobs = {file.fingerprint.job for file in files if self._job.settings.skip_bad_files}
        for path in left.difference(file.draft_path for file in files):
            if job_of_draft(path) in jobs:
                self._spare_drafts.add(path)
            else:
                remove(path)

    def _warn_if_not_replaced(self) -> None:
        job, file_set = self._job, self._file_set
        if self._is_shared and not job.settings.resume and file_set.is_as_claimed(job.result_days):
            self._warn(
                f"{job.settings.output} was already this job's, and no other shard is at work to "
                "replace it, so it stays. Remove it to have it made anew."
            )

    def _warn_of_other_jobs(self) -> None:
        job = self._job
        for output, days in self._file_set.files(job.all_days):
            jobs = set(map(job_of_draft, output.old_drafts()))
            if jobs and jobs != {self._fingerprints.of(days).job}:
                self._warn(
                    f"{job.settings.output} is not written yet, and some of the work beside it is "
                    "from other settings or inputs. It will be once every shard has run with these."
                )
                return


def _days_of(lacks: Iterable[Lack]) -> list[int]:
    return sorted({day for lack in lacks for day in lack.days})
