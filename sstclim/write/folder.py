"""The contest output: a folder with a file for each day."""

from __future__ import annotations

import re
from collections.abc import Callable

from sstclim.errors import InputError
from sstclim.plan import Job
from sstclim.write.drafts import Product
from sstclim.write.identity import stored_fingerprint
from sstclim.write.layouts import ContestLayout
from sstclim.write.place import OutputOnDisk

_DAY_FILE = re.compile(r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])\.nc")


class FolderOutput(OutputOnDisk):
    def __init__(self, job: Job, warn: Callable[[str], None]) -> None:
        super().__init__(job, ContestLayout(job), job.settings.output, warn)
        self._names = [f"{month:02d}{day:02d}.nc" for month, day in job.axis.dates]

    def _lock_as(self) -> tuple[str, str]:
        return ".sstclim.lock", self._fingerprints.settings

    def _owed(self, names: set[str]) -> list[Product]:
        job = self._job
        self._refuse_strangers(names)
        products, outdated, foreign = [], 0, []
        for day in job.days:
            product = Product(self._path(self._names[day]), [day], self._fingerprints.of([day]))
            if self._names[day] in names:
                stored = stored_fingerprint(product.path)
                if stored == product.fingerprint and job.settings.resume:
                    continue
                outdated += stored != product.fingerprint
                foreign += [product.path] * (stored is None)
            products.append(product)
        self._refuse_inputs(foreign)
        if outdated:
            self._warn(
                f"Replacing {outdated} files in {self._folder} from other settings or inputs."
            )
        return products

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
