"""Fills rows of the pool from the input files."""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Optional

from sstclim import _native
from sstclim.errors import InputError
from sstclim.model import Chunked, Coding, Contiguous, DataFile, InMemory, Selection, Source, Span
from sstclim.read import forms
from sstclim.team import MisfitError, Team

_Day = tuple[int, Optional[_native.Input], Sequence[int]]
_Row = tuple[memoryview, list[_Day]]


class Reader:
    def __init__(
        self, team: Team, sources: Mapping[int, Source], coding: Coding, years: int
    ) -> None:
        self._team, self._sources, self._coding, self._years = team, sources, coding, years
        self._forms: dict[object, _native.Form] = {}
        self._inputs: dict[str, _native.Input] = {}
        self._rows: dict[tuple[int, ...], tuple[list[_Day], list[tuple[int, Source]]]] = {}

    def start(self, where: Selection, rows: list[tuple[memoryview, list[int]]]) -> _native.Job:
        """Begins to fill each slot with the cells `where` of its days, one a year."""
        direct: list[_Row] = []
        by_file: dict[str, list[tuple[memoryview, int, Source]]] = {}
        for slot, days in rows:
            native, through_library = self._row(days)
            direct.append((slot, native))
            for year, source in through_library:
                by_file.setdefault(source.file.path, []).append((slot, year, source))
        job = self._start(where, direct)
        for wanted in by_file.values():
            began = time.monotonic()
            self._read_through_library(where, wanted)
            if self._team.timeline is not None:
                self._team.timeline.append(Span("python", "library read", began, time.monotonic()))
        return job

    def finish(self, job: _native.Job) -> None:
        with self._naming_misfits():
            self._team.finish("read", job)

    def _start(self, where: Selection, rows: list[_Row]) -> _native.Job:
        return self._team.start.read(self._coding.exact, self._years, *where, rows)

    def _row(self, days: list[int]) -> tuple[list[_Day], list[tuple[int, Source]]]:
        key = tuple(days)
        if key not in self._rows:
            native, through_library = self._rows[key] = [], []
            for year, day in enumerate(days):
                source = self._sources.get(day)
                if source is None:
                    native.append((year, None, ()))
                elif source.file.storage is None:
                    through_library.append((year, source))
                else:
                    native.append((year, self._input(source.file), source.steps))
        return self._rows[key]

    def _input(self, file: DataFile) -> _native.Input:
        if file.path in self._inputs:
            return self._inputs[file.path]
        storage, path = file.storage, os.fsencode(file.path)
        made = _native.Input(self._form(file), path, file.descriptor, file.size, file.mtime_ns)
        if isinstance(storage, Contiguous):
            made.set_contiguous(*storage)
        elif isinstance(storage, Chunked):
            made.set_chunks(storage.index)
        elif isinstance(storage, InMemory):
            made.set_memory(storage.array, (0, 0, 0))
        self._inputs[file.path] = made
        return made

    def _form(self, file: DataFile) -> _native.Form:
        layout, storage = file.layout, file.storage
        key = (id(layout), storage[:3] if isinstance(storage, Chunked) else type(storage))
        if key not in self._forms:
            if isinstance(storage, Chunked):
                self._forms[key] = forms.chunked_form(layout, self._coding, storage)
            elif isinstance(storage, Contiguous):
                self._forms[key] = forms.contiguous_form(layout, self._coding)
            else:
                self._forms[key] = forms.array_form(layout, self._coding)
        return self._forms[key]

    def _read_through_library(
        self, where: Selection, wanted: list[tuple[memoryview, int, Source]]
    ) -> None:
        from sstclim.read import library

        file, steps = wanted[0][2].file, [source.steps for _, _, source in wanted]
        with contextlib.closing(library.slabs(file, steps, where, self._coding)) as slabs:
            for slab, part, cell, members in slabs:
                start = cell * self._years * self._coding.sample_bytes
                rows: list[_Row] = [
                    (wanted[i][0][start:], [(wanted[i][1], slab, at)]) for i, at in members.items()
                ]
                self.finish(self._start(part, rows))

    @contextlib.contextmanager
    def _naming_misfits(self) -> Iterator[None]:
        try:
            yield
        except MisfitError as misfit:
            file = next(f for f, _ in self._sources.values() if f.path == misfit.path)
            value = misfit.number * file.layout.decoding.scale + file.layout.decoding.offset
            undeclared = "If it stands for missing data, declare it as _FillValue."
            if self._coding.exact or not math.isfinite(value):
                cause = f"which cannot be averaged. {undeclared}"
            else:
                cause = (
                    f"which the int16 precision cannot hold. Pass --precision exact. {undeclared}"
                )
            raise InputError(f"{file.path} holds the value {value:.10g}, {cause}") from None
