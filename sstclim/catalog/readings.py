"""Reading many files' headers, each distinct one being interpreted once."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sstclim.catalog import faults, library
from sstclim.catalog.form import Form, find_form
from sstclim.catalog.header import RawStorage, Refusal, Variable
from sstclim.catalog.names import claims_data
from sstclim.errors import BadFileError, InputError


class Reading(NamedTuple):
    """What one file holds beyond its form."""

    form: Form
    size: int
    mtime_ns: int
    descriptor: int
    storage: RawStorage
    values: tuple[bytes, ...]  # of `form.coordinates`, as stored
    time_units: bytes  # apart from the form, since many archives give each file its own epoch


class HeaderReader:
    """Owns the descriptors that it leaves open."""

    def __init__(self, variable: str | None, level: int | None, threads: int, keep_open: int):
        self._variable = variable
        self._level = level

    def close(self) -> None:
        pass

    def read(self, paths: Sequence[str]) -> Iterator[Reading | BadFileError | None]:
        """An item a path; None for a file that holds no input."""
        for path in paths:
            try:
                with open(path, "rb") as file:
                    start = file.read(4096)
                    status = os.fstat(file.fileno())
            except OSError as error:
                yield BadFileError(path, f"cannot be read ({error.strerror})")
                continue
            if not start.startswith(b"CDF") and b"\x89HDF" not in start:
                yield faults.foreign(path, start) if claims_data(path) else None
                continue
            try:
                yield self._through_library(path, status.st_size, status.st_mtime_ns)
            except BadFileError as error:
                yield error

    def _through_library(self, path: str, size: int, mtime_ns: int) -> Reading | None:
        forms: list[Form] = []

        def choose(variables: dict[str, Variable], own_output: bool) -> list[str]:
            if own_output:
                return []
            try:
                forms.append(self._find_form(variables))
            except Refusal as refusal:
                raise InputError(f"{path} {refusal}") from None
            return _coordinate_names(forms[0])

        values, time_units = library.read_header(path, choose)
        return Reading(forms[0], size, mtime_ns, -1, None, values, time_units) if forms else None

    def _find_form(self, variables: dict[str, Variable]) -> Form:
        form = find_form(variables, self._variable, self._level)
        self._variable = form.field.name  # the first file chooses for all
        return form


def _coordinate_names(form: Form) -> list[str]:
    return [coordinate.variable.name if coordinate else "" for coordinate in form.coordinates]
