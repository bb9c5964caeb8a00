"""The contest output: a folder with a file for each day."""

from __future__ import annotations

import re
from collections.abc import Callable

from sstclim.config import Shard
from sstclim.errors import InputError
from sstclim.plan import Job, share
from sstclim.write.drafts import Product
from sstclim.write.identity import stored_fingerprint
from sstclim.write.layouts import ContestLayout
from sstclim.write.place import OutputOnDisk

_DAY_FILE = re.compile(r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])\.nc")


class FolderOutput(OutputOnDisk):
    def __init__(self, job: Job, warn: Callable[[str], None]) -> None:
        super().__init__(job, ContestLayout(job), job.settings.output, warn)
        self._names = [f"{month:02d}{day:02d}.nc" for month, day in job.axis.dates]
        self._neighbours: list[str] = []

    def _lock_as(self) -> tuple[str, str]:
        return ".sstclim.lock", self._fingerprints.settings

    def _own_names(self) -> list[str]:
        return [self._names[day] for day in self._job.days]

    def _owed(self, names: set[str]) -> list[Product]:
        job = self._job
        self._refuse_strangers(names)
        products, foreign = [], []
        for day in job.days:
            product = Product(self._path(self._names[day]), [day], self._fingerprints.of([day]))
            if self._names[day] in names:
                stored = stored_fingerprint(product.path)
                if stored == product.fingerprint and job.settings.resume:
                    continue
                product.replaces_other = stored is None or stored[:2] != product.fingerprint[:2]
                foreign += [product.path] * (stored is None)
            products.append(product)
        self._refuse_inputs(foreign)
        if outdated := sum(product.replaces_other for product in products):
            files = "1 file" if outdated == 1 else f"{outdated} files"
            self._warn(f"Replacing {files} in {self._folder} from other settings or inputs.")
        self._neighbours = self._first_of_other_shards(names)
        return products

    def finish(self) -> None:
        super().finish()
        for path in self._neighbours:
            stored = stored_fingerprint(path)
            if stored and stored.settings != self._fingerprints.settings:
                self._warn(
                    f"{path} is still from other settings: {self._folder} holds a mixture until "
                    "every shard has finished."
                )
                return

    def _first_of_other_shards(self, names: set[str]) -> list[str]:
        """One old file of each tells, since a shard removes them all before it adds a new one."""
        job, paths = self._job, []
        for index in range(job.shard.count):
            days = share(job.all_days, Shard(index, job.shard.count))
            there = [self._names[day] for day in days if self._names[day] in names]
            paths += map(self._path, there[:1] if index != job.shard.index else ())
        return paths

    def _refuse_strangers(self, names: set[str]) -> None:
        """Days outside this job may stay only if it would have given just the same."""
        replaced = {self._names[day] for day in self._job.all_days}
        for name in sorted(filter(_DAY_FILE.fullmatch, names - replaced)):
            stored = stored_fingerprint(self._path(name))
            if stored is None or stored.settings != self._fingerprints.settings:
                cause = "other settings" if stored else "another program, or is damaged"
            elif name not in self._names or stored != self._fingerprints.of(
                [self._names.index(name)]
            ):
                cause = "other inputs"
            else:
                continue
            raise InputError(
                f"{self._path(name)} comes from {cause}, and would be left among this run's days. "
                "Remove the old days, or choose another --output."
            )
