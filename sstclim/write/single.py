"""The CF output: one file. Shards write hidden parts, and the last to finish joins them."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable

from sstclim.config import Shard
from sstclim.plan import Job, share
from sstclim.resources import Resources
from sstclim.write.draft import DRAFT_NAME, remove
from sstclim.write.drafts import Product
from sstclim.write.identity import (
    Fingerprint,
    digest,
    is_foreign_netcdf,
    not_ours,
    stored_fingerprint,
)
from sstclim.write.layouts import CfLayout
from sstclim.write.lock import ASSEMBLY
from sstclim.write.place import OutputOnDisk


class SingleOutput(OutputOnDisk):
    def __init__(self, job: Job, warn: Callable[[str], None], resources: Resources) -> None:
        folder, self._name = os.path.split(job.settings.output)
        self._cf = CfLayout(job)
        super().__init__(job, self._cf, folder or os.curdir, warn)
        self._final = self._path(self._name)
        # A packer holds a chunk as read, shuffled and compressed. They get a quarter of the memory.
        packer = 40 * min(job.grid.cells, max(1 << 20, job.grid.cols))
        self._threads = max(1, min(resources.threads, resources.memory // 4 // packer))
        self.resident_bytes += packer * self._threads if job.settings.compress else 16 << 20
        # Compressed chunks have no place until their size is known, so they need a part too.
        self._in_parts = job.shard.count > 1 or job.settings.compress > 0
        self._found_final = self._identify_final()

    def _lock_as(self) -> tuple[str, str]:
        return f".{self._name}.lock", digest(self._fingerprints.settings, self._job.all_days)

    def _part(self, index: int) -> str:
        return self._path(f".{self._name}.part-{index}-of-{self._job.shard.count}")

    def _own_names(self) -> list[str]:
        own = self._part(self._job.shard.index) if self._in_parts else self._final
        return [os.path.basename(own)]

    def _owed(self, names: set[str]) -> list[Product]:
        job = self._job
        if self._name in names:
            stored = stored_fingerprint(self._final)
            self._refuse_inputs([self._final] * (stored is None))
            if stored is None and is_foreign_netcdf(self._final):
                raise not_ours(job.settings.output)
            if job.settings.resume and stored:
                stored = stored_fingerprint(self._final, job.settings.compress)
            if job.settings.resume and stored and self._is_whole_job(stored):
                if stored.excluded == self._fingerprints.of(job.all_days).excluded:
                    self._in_parts = False
                    return []
            elif job.settings.resume:
                self._warn(f"Replacing {job.settings.output}, from other settings or inputs.")
        if not job.days:
            return []
        path = self._part(job.shard.index) if self._in_parts else self._final
        product = Product(path, sorted(job.days), self._fingerprints.of(job.days))
        if self._in_parts and os.path.basename(path) in names:
            if job.settings.resume and stored_fingerprint(path) == product.fingerprint:
                return []
            remove(path)
        return [product]

    def finish(self) -> None:
        super().finish()
        if self._in_parts:
            self.is_in_place = False
            self._join()
        else:
            self._sweep()

    def _join(self) -> None:
        job = self._job
        shares = [share(job.all_days, Shard(i, job.shard.count)) for i in range(job.shard.count)]
        parts = {index: sorted(days) for index, days in enumerate(shares) if days}
        # Opened rather than listed: a network file system may remember an older listing.
        stored: dict[int, Fingerprint] = {}
        for index in parts:
            found = stored_fingerprint(self._part(index))
            if found is None:
                return self._leave()
            stored[index] = found
        outdated = [i for i in parts if stored[i][:2] != self._fingerprints.of(parts[i])[:2]]
        if outdated:
            self._warn(
                f"{job.settings.output} is not written yet: the part of shard {outdated[0]} is "
                "from other settings or inputs. It will be once that shard has run again."
            )
            return self._leave()
        assert self._lock is not None
        if not self._lock.take(ASSEMBLY):
            return
        from sstclim.write.assemble import assemble

        whole = self._fingerprints.of(job.all_days)
        if any(found.excluded != whole.excluded for found in stored.values()):
            whole = whole._replace(excluded=digest(stored)[:8])
        sources = [(self._part(index), days) for index, days in parts.items()]
        if assemble(job, self._cf, sources, self._final, whole, self._threads):
            self.is_in_place = True
            self._sweep()

    def _leave(self) -> None:
        # Another shard may have joined the parts meanwhile, with one from an earlier run for ours.
        if self._identify_final() != self._found_final:
            stored = stored_fingerprint(self._final)
            if stored and self._is_whole_job(stored):
                remove(self._part(self._job.shard.index))
                self.is_in_place = True

    def _is_whole_job(self, stored: Fingerprint) -> bool:
        return stored[:2] == self._fingerprints.of(self._job.all_days)[:2]

    def _identify_final(self) -> tuple[int, int] | None:
        with contextlib.suppress(OSError):
            status = os.stat(self._final)
            return status.st_ino, status.st_mtime_ns
        return None

    def _sweep(self) -> None:
        """Removes the parts, and whatever runs with another number of shards left behind."""
        part = re.compile(rf"\.?{re.escape(self._name)}(\.part-\d+-of-(?P<count>\d+))?")
        with contextlib.suppress(OSError):
            for name in os.listdir(self._folder):
                draft = DRAFT_NAME.fullmatch(name)
                match = part.fullmatch(draft["final"] if draft else name)
                if not match or not (draft or (match["count"] and name.startswith("."))):
                    continue
                in_use = draft and self._in_parts and match["count"] == str(self._job.shard.count)
                if not in_use:
                    remove(self._path(name))
