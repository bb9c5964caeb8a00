"""What a baseline says of its own making, so that a later run can tell whether it still holds.

Users have these digests on their disks. Whatever goes into one must keep its `repr`, and a new
setting must stay out of the recipe while it is at its default.
"""

from __future__ import annotations

import functools
import hashlib
import os
from array import array
from collections.abc import Collection, Iterable
from typing import Any

from sstclim.baseline.days import Axis, Row
from sstclim.baseline.job import Job
from sstclim.core.addresses import is_url
from sstclim.core.files import digest
from sstclim.core.storage import Source
from sstclim.results.labels import Fingerprint

_RESULTS = 1  # raise it when a correction changes results, so that --resume keeps none from before
_DECISIVE = (
    *("level", "window", "percentile", "method", "smooth", "preset", "min_samples"),
    *("precision", "region", "count"),
)


def recipe(job: Job) -> dict[str, Any]:
    """The settings that decide a day's values, under the configuration's keys."""
    settings = job.settings.as_dict()
    decisive = {key: settings[key] for key in _DECISIVE}
    decisive.update(job.settings.input_choices, **job.selection.cells.chosen.recipe)
    if job.trend:
        decisive.update(detrend=True, trend_years=list(job.trend.years))
    return {"variable": job.archive.variable, "years": list(job.years), **decisive}


class Fingerprints:
    """An input counts as unchanged while its path, size and time of modification are."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._rows: dict[Row, tuple[str, list[str]]] = {}  # a digest of its files, and their paths
        self._folder = functools.cache(functools.partial(_absolute_folder, os.getcwd()))
        self.settings = digest(_RESULTS, sorted(recipe(job).items()))
        self.skipped = frozenset(map(self._absolute, job.selection.bad_paths))
        # A day without any input has no file to vouch for these.
        grid = hashlib.sha256(array("d", job.grid.lat))
        grid.update(array("d", job.grid.lon))
        self._frame = grid.hexdigest(), job.grid.rows, job.archive.calendar.value, job.archive.units

    def of(self, days: Iterable[int], skipped: Collection[str] | None = None) -> Fingerprint:
        """The fingerprint of some days, had they left out the `skipped` files or else our own.

        For the days of another shard, this reads the headers of their files.
        """
        return self._of(sorted(days), self._job.axis, skipped)

    def of_term(self, day: int, skipped: Collection[str] | None = None) -> Fingerprint:
        """The fingerprint of one day before it is smoothed."""
        return self._of([day], self._job.axis.unsmoothed(), skipped)

    def _of(self, days: list[int], axis: Axis, skipped: Collection[str] | None) -> Fingerprint:
        job, rows = self._job, axis.rows_read(days)
        new = [row for row in rows if row not in self._rows]
        wanted = job.table.days(new)
        sources = (
            job.sources if wanted <= job.sources.keys() else job.archive.locate(sorted(wanted))
        )
        for row in new:
            self._rows[row] = self._files(sources[day] for day in job.table[row] if day in sources)

        used = [self._rows[row] for row in rows]
        if job.trend:
            used.append(self._files_of_trend)
        inputs = digest(days, self._frame, job.input_coding, [each for each, _ in used])
        excluded = set(self.skipped if skipped is None else skipped)
        if excluded:
            excluded.intersection_update(path for _, paths in used for path in paths)
        return Fingerprint(self.settings, inputs, digest(sorted(excluded))[:8])

    @functools.cached_property
    def _files_of_trend(self) -> tuple[str, list[str]]:
        days = list(self._job.trend_input)
        sources = self._job.archive.locate(days)
        return self._files(sources[day] for day in days if day in sources)

    def _files(self, sources: Iterable[Source]) -> tuple[str, list[str]]:
        files = [
            (self._absolute(file.path), file.size, file.mtime_ns, steps) for file, steps in sources
        ]
        return digest(files), [each[0] for each in files]

    def _absolute(self, path: str) -> str:
        cut = path.rfind(os.sep) + 1
        return self._folder(path[:cut]) + path[cut:]


def _absolute_folder(start: str, folder: str) -> str:
    if is_url(folder):
        return folder
    return os.path.join(os.path.normpath(os.path.join(start, folder)), "")
