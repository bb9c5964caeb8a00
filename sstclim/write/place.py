"""What the two outputs on disk share: a folder, a lock, and the drafts in it."""

from __future__ import annotations

import contextlib
import errno
import importlib
import os
from collections.abc import Callable

from sstclim.errors import InputError
from sstclim.model import Block
from sstclim.plan import Job
from sstclim.team import Team
from sstclim.write.draft import DRAFT_NAME, job_key, remove, writing
from sstclim.write.drafts import Drafts, Product
from sstclim.write.identity import Fingerprints
from sstclim.write.interface import Day
from sstclim.write.layouts import CfLayout, ContestLayout
from sstclim.write.lock import Lock


def load_libraries() -> None:
    """Imports what writing NetCDF needs, for a caller that has time to spare before it writes."""
    importlib.import_module("sstclim.write.netcdf")


class OutputOnDisk:
    """A subclass says which files the run owes, having looked at what the folder holds."""

    def __init__(
        self, job: Job, layout: ContestLayout | CfLayout, folder: str, warn: Callable[[str], None]
    ) -> None:
        self.types = layout.types
        self.owed_days: list[int] = []
        self.kept_days = 0
        self.is_in_place = True
        coordinates = 8 * (len(job.grid.lat) + len(job.grid.lon))
        self.resident_bytes = 5 * coordinates  # an image passes through several copies
        self._job, self._layout, self._folder, self._warn = job, layout, folder, warn
        self._fingerprints = Fingerprints(job)
        self._drafts = Drafts(layout, job.grid, [])
        self._lock: Lock | None = None
        self._made_folders: list[str] = []
        self._spare_drafts: set[str] = set()

    def _lock_as(self) -> tuple[str, str]:
        """The lock's file name, and a digest that all shards of the job agree on."""
        raise NotImplementedError

    def _own_names(self) -> list[str]:
        """The files that this shard writes, whether or not it still owes them."""
        raise NotImplementedError

    def _owed(self, names: set[str]) -> list[Product]:
        raise NotImplementedError

    def expect(self, blocks: list[Block], team: Team) -> list[tuple[int, ...]]:
        job, output = self._job, self._job.settings.output
        with writing(output):
            if not os.path.isdir(self._folder):
                if os.path.lexists(self._folder):
                    raise OSError(errno.ENOTDIR, "")
                if job.shard.count == 1:
                    self._made_folders = _absent_folders(self._folder)
                os.makedirs(self._folder, exist_ok=True)
            name, key = self._lock_as()
            self._lock = Lock(self._path(name), output, key, job.days)
            names = set(os.listdir(self._folder))
        if not self._lock.supported:
            self._warn(f"The file system of {output} has no locks: start no second run on it.")

        products = self._owed(names)
        self._drafts = Drafts(self._layout, job.grid, products)
        left = self._drafts_left(names, products)
        owed = self._drafts.expect(blocks, team, left if job.settings.resume else set())
        self.owed_days = sorted(set().union(*owed))
        self.kept_days = len(job.days) - len(self.owed_days)
        return owed

    def warm_up(self) -> None:
        load_libraries()

    def write(self, block: Block, days: list[Day]) -> None:
        self._drafts.write(block, days)

    def finish(self) -> None:
        for path in self._spare_drafts:
            remove(path)

    def close(self, error: BaseException | None) -> None:
        self._drafts.close(error)
        if self._lock:
            self._lock.release()
        for folder in self._made_folders if error else ():
            with contextlib.suppress(OSError):
                os.rmdir(folder)

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _drafts_left(self, names: set[str], products: list[Product]) -> set[str]:
        """Those of earlier runs that fit. Others for the same files are of no more use."""
        fitting = {product.draft.hidden for product in products}
        finals = {name.lstrip(".") for name in self._own_names()}
        matches = filter(None, map(DRAFT_NAME.fullmatch, names))
        left = {self._path(match[0]): match["job"] for match in matches if match["final"] in finals}
        # The run may yet meet the bad file that an earlier one left out, and then need its drafts.
        skips = self._job.settings.skip_bad_files
        keys = {job_key(product.fingerprint) for product in products if skips}
        self._spare_drafts = {path for path in left.keys() - fitting if left[path] in keys}
        for path in left.keys() - fitting - self._spare_drafts:
            remove(path)
        return fitting.intersection(left)

    def _refuse_inputs(self, paths: list[str]) -> None:
        """For files that are about to be replaced, and are not sstclim's own."""
        if not paths:
            return
        index = self._job.index
        inputs = {
            os.path.realpath(p) for p in {f.path for f, _ in index.locate(index.days).values()}
        }
        for path in paths:
            if os.path.isdir(path):
                raise InputError(
                    f"{path} is a folder, where a file must go. Choose another --output."
                )
            if os.path.realpath(path) in inputs:
                raise InputError(f"{path} is an input, and would be lost. Choose another --output.")


def _absent_folders(folder: str) -> list[str]:
    """It and its parents, as far as they are not there."""
    parent = os.path.dirname(folder)
    return [] if not folder or os.path.lexists(folder) else [folder, *_absent_folders(parent)]
