"""An archive says where the values of each day are, whether in NetCDF, in CSV or in an array."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from sstclim.config.settings import CommonSettings
from sstclim.core.addresses import absolute, is_store
from sstclim.core.calendars import Calendar
from sstclim.core.errors import BadFileError, InputError
from sstclim.core.grid import Grid
from sstclim.core.layer_axes import Layer
from sstclim.core.storage import DataFile, Source
from sstclim.inputs.census import Census
from sstclim.inputs.choosing import Cells, Chosen
from sstclim.inputs.clocks import USE_DAILY
from sstclim.inputs.contents import Contents, Interpreter, StepsByDay
from sstclim.inputs.coordinates import Namings
from sstclim.inputs.device_plan import preload_if_likely
from sstclim.inputs.duplicates import Rivals
from sstclim.inputs.levels import Choice
from sstclim.inputs.listing import date_in_name, list_files, sort_out_tables, supersedes
from sstclim.inputs.netcdf_files import NetcdfFiles
from sstclim.inputs.times import Times, is_monthly, several_steps_note
from sstclim.inputs.variables import Wanted
from sstclim.machine.limits import raise_open_file_limit
from sstclim.machine.resources import Resources

_MOST_OPEN_INPUTS = 60_000
_OPEN_OUTPUTS = 400  # a draft for each day of the year

_AfterFirst = Callable[[DataFile, int], None]  # with the days, if all files are like it


class Means(Protocol):
    """The daily means of some cells of a `whole` archive, which `sweep/mean.py` computes."""

    whole: Archive
    cells: Cells
    bytes_read: int

    def open_days(self, days: list[int]) -> None:
        """Adds their sources to the archive of the means."""

    def compute(self, days: Collection[int]) -> None:
        """Must be called before their sources are read."""


@dataclass(eq=False)
class Archive:
    """The days of an input. Without a catalog it is plain data, and can be pickled."""

    variable: str
    units: str
    calendar: Calendar
    grid: Grid
    days: Sequence[int]  # ascending, in the calendar's day numbers
    sources: dict[int, Source]  # by day; `locate` adds those whose files are yet to be opened
    notes: Sequence[str] = ()  # the judgements that the user should hear of
    skipped: Sequence[BadFileError] = ()
    dated_by_name: bool = False
    file_count: int = 0
    catalog: _Catalog | None = None
    census: Census = dataclasses.field(default_factory=Census)
    choice: Choice = dataclasses.field(default_factory=Choice)  # of the level
    chosen: Chosen | None = None  # if its cells are already those that the settings choose
    means: Means | None = None  # if its one cell is the mean of another archive's
    namings: Namings = dataclasses.field(default_factory=Namings)
    is_marine: bool = True  # false for air temperature and the like
    times: dict[str, Times] = dataclasses.field(default_factory=dict)  # by path, of stamped files

    @property
    def span(self) -> range:
        """The days from the first to the last, with any that are absent between them."""
        return range(self.days[0], self.days[-1] + 1)

    @property
    def depth(self) -> float:
        """In metres, or NaN. It is rounded, so that a float32 of 0.494 is recorded as 0.494."""
        return float(f"{self.choice.level.depth:.7g}")

    @property
    def layer(self) -> Layer:
        """Says which layer it is, so that the same can be found in a result that has several."""
        grid, layer = self.grid, self.choice.layer
        place = (grid.lat[0], grid.lon[0]) if grid.cells == len(grid.lat) == 1 else ()
        return layer._replace(depth=self.depth, place=place)

    @property
    def subject(self) -> str:
        """Names the variable with its level, for messages."""
        return f"{self.variable}{self.choice}"

    def locate(self, days: Iterable[int]) -> dict[int, Source]:
        """Says where each day is. Absent days, and those of skipped files, are left out."""
        days = list(days)
        if self.catalog:
            self.catalog.open_days(days)
            self.units = self.catalog.interpreter.units
        if self.means:
            self.means.open_days(days)
            self.units = self.means.whole.units
        return {day: self.sources[day] for day in days if day in self.sources}

    def detached(self) -> Archive:
        """Returns a copy that only names its files, by absolute paths, and holds none of them open.

        A result keeps it for its fingerprint, so that it can be written later and elsewhere.
        """
        folder = os.getcwd()
        files = {file.path: file for file, _ in self.sources.values()}
        named = {
            path: file._replace(
                path=absolute(path, folder), storage=None, descriptor=-1, companions=()
            )
            for path, file in files.items()
        }
        sources = {
            day: Source(named[file.path], steps) for day, (file, steps) in self.sources.items()
        }
        census = self.means.whole.census if self.means else self.census
        return dataclasses.replace(
            self, sources=sources, skipped=(), catalog=None, census=census, means=None, times={}
        )

    def close(self) -> None:
        if self.catalog:
            self.catalog.files.close()

    def __enter__(self) -> Archive:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.close()
        if isinstance(error, BadFileError):
            error.is_only_file = self.file_count == 1


class FrontEnd(Protocol):
    """Describes the files of one format."""

    def read(self, paths: Sequence[str]) -> Iterator[Contents | BadFileError]:
        """Passes over the files that hold no input."""

    def close(self) -> None: ...


def open_archive(settings: CommonSettings, resources: Resources) -> Archive:
    if not settings.input:
        file = settings.config or "a YAML file, and name that with --config"
        raise InputError(
            f"No input. Name SST files or their folder, or set `input` in {file}. "
            "`sstclim demo` makes some, and `sstclim --help` lists the commands."
        )

    def foresee(first: DataFile, days: int) -> None:
        if settings.backend in ("auto", "gpu") and not (settings.gpus_per_node or settings.max_pad):
            preload_if_likely(first, days, resources)

    return scan(
        settings.input,
        after_first=foresee,
        **Wanted.of(settings)._asdict(),
        threads=resources.threads,
        resources=resources,
        skip_bad_files=settings.skip_bad_files,
        keep_open=max(raise_open_file_limit(_MOST_OPEN_INPUTS) - _OPEN_OUTPUTS, 0),
    )


def scan(
    inputs: Sequence[str],
    *,
    threads: int = 1,
    resources: Resources | None = None,
    skip_bad_files: bool = False,
    keep_open: int = 0,
    after_first: _AfterFirst = lambda *_: None,
    **choices: Any,
) -> Archive:
    """Indexes files, folders and globs. Up to `keep_open` files stay open with the archive.

    `choices` are the fields of `Wanted`.
    """
    wanted = Wanted(**choices)
    paths, are_tables, notes = sort_out_tables(*list_files(inputs))
    files: FrontEnd
    if are_tables:
        from sstclim.inputs.csv_series import CsvFiles

        files = CsvFiles(paths, wanted)
    else:
        files = NetcdfFiles(wanted, threads, min(keep_open, len(paths)), resources, len(paths))
    try:
        catalog = _Catalog(files, wanted, threads, skip_bad_files, notes)
        archive = catalog.index(paths, inputs, after_first)
    except BaseException as error:
        files.close()
        if isinstance(error, BadFileError):
            error.is_only_file = len(paths) == 1
        raise
    archive.census = Census(threads, resources.memory if resources else None)
    return archive


def archive_of(contents: Contents, daily_stat: str) -> Archive:
    """Makes the archive of one source that is no file, such as an array."""
    interpreter = Interpreter(daily_stat)
    file, steps = interpreter.interpret(contents)
    assert steps is not None
    interpreter.note(several_steps_note([len(each) for each in steps.values()], daily_stat))
    return Archive(
        variable=file.layout.variable,
        units=interpreter.units,
        calendar=interpreter.calendar,
        grid=interpreter.grid,
        days=sorted(steps),
        sources={day: Source(file, each) for day, each in steps.items()},
        notes=interpreter.notes,
        choice=interpreter.choice,
        namings=interpreter.namings,
        is_marine=interpreter.is_marine,
        times=interpreter.times,
    )


def _with_measure(grid: Grid, file: DataFile) -> Grid:
    """Lets a curvilinear grid find its areas in the file, should they be needed."""
    if not grid.curvilinear:
        return grid
    path = absolute(file.path, os.getcwd())
    measure = functools.partial(_areas_in_file, path, file.layout.variable, is_store(file.path))
    return dataclasses.replace(grid, measure=measure)


def _areas_in_file(path: str, variable: str, is_zarr: bool) -> Any:
    from sstclim.inputs.measures import areas_in_file, areas_in_store

    return areas_in_store(path, variable) if is_zarr else areas_in_file(path, variable)


class _Catalog:
    """Joins files into an archive. Those dated by name are opened only when they are located."""

    def __init__(
        self,
        files: FrontEnd,
        wanted: Wanted,
        threads: int,
        skip_bad_files: bool,
        notes: Iterable[str],
    ) -> None:
        self.files = files
        self.interpreter = Interpreter(wanted.daily_stat, wanted.every_level)
        self.interpreter.notes.extend(notes)
        self._wanted, self._threads, self._skip_bad_files = wanted, threads, skip_bad_files
        self._rivals: list[tuple[int, Source]] = []  # days that an earlier file holds too
        # The archive shares these, and so sees what is opened later.
        self._sources: dict[int, Source] = {}
        self._unread: dict[int, str] = {}
        self._skipped: list[BadFileError] = []

    def index(self, paths: list[str], inputs: Sequence[str], after_first: _AfterFirst) -> Archive:
        first, steps, rest = self._first_file(paths, inputs)
        after_first(first, len(paths) * (len(steps) if steps else 1))
        dated_by_name = steps is None
        self._add(first, steps)
        if dated_by_name:
            rest = self._set_aside(rest, like=first.path)
        for file, steps in self._read(rest):
            self._add(file, steps)
        self._settle_rivals()

        days = sorted([*self._sources, *self._unread])
        if len(days) > 2 and is_monthly(days):
            raise InputError(f"{first.path} and the files beside it hold monthly data. {USE_DAILY}")
        sources = self._sources.values()
        steps_a_day = [len(source.steps) for source in sources]
        self.interpreter.note(several_steps_note(steps_a_day, self._wanted.daily_stat))
        return Archive(
            variable=first.layout.variable,
            units=self.interpreter.units,
            calendar=self.interpreter.calendar,
            grid=_with_measure(self.interpreter.grid, first),
            days=days,
            sources=self._sources,
            notes=self.interpreter.notes,
            skipped=self._skipped,
            dated_by_name=dated_by_name,
            file_count=len({source.file.path for source in sources}) + len(self._unread),
            catalog=self,
            choice=self.interpreter.choice,
            namings=self.interpreter.namings,
            is_marine=self.interpreter.is_marine,
            times=self.interpreter.times,
        )

    def open_days(self, days: list[int]) -> None:
        """Opens the files of these days, if their dates have so far been taken on trust."""
        day_of = {self._unread[day]: day for day in days if day in self._unread}
        for file, steps in self._read(list(day_of)):
            day = day_of[file.path]
            if steps is not None and list(steps) != [day]:
                raise InputError(
                    f"{file.path} has a time variable that disagrees with its name, among "
                    "files that are dated by name. Rename it, or leave it out."
                )
            self._sources[day] = Source(file, steps[day] if steps else (0,))
            del self._unread[day]
        for day in day_of.values():  # those left were skipped, or hold no input
            self._unread.pop(day, None)

    def _read(self, paths: Sequence[str]) -> Iterator[tuple[DataFile, StepsByDay | None]]:
        for contents in self.files.read(paths):
            try:
                if isinstance(contents, BadFileError):
                    raise contents
                yield self.interpreter.interpret(contents)
            except BadFileError as error:
                if not self._skip_bad_files:
                    raise
                self._skipped.append(error)

    def _first_file(
        self, paths: list[str], inputs: Sequence[str]
    ) -> tuple[DataFile, StepsByDay | None, list[str]]:
        """Gives the file that the others are held to, its steps, and the paths that follow it."""
        for at, path in enumerate(paths):
            for file, steps in self._read([path]):
                return file, steps, paths[at + 1 :]
        where = ", ".join(inputs[:3]) + (", ..." if len(inputs) > 3 else "")
        if self._skipped:
            bad = self._skipped[0]
            raise InputError(
                f"No file in {where} can be read: {bad.path} {bad.cause}. Download the data again."
            )
        raise InputError(
            f"Found no NetCDF input in {where}; documents, hidden files and sstclim's own results "
            "do not count. Name the SST files or their folder, or a CSV series by its own name."
        )

    def _set_aside(self, paths: list[str], like: str) -> list[str]:
        """Takes on trust the dates of files named as `like` is. Gives those that need a look."""
        _, pattern = date_in_name(like) or (0, "")
        others = []
        for path in paths:
            day, its_pattern = date_in_name(path) or (0, None)
            if its_pattern != pattern or day in self._unread or day in self._sources:
                others.append(path)
            else:
                self._unread[day] = path
        return others

    def _add(self, file: DataFile, steps_by_day: StepsByDay | None) -> None:
        for day, steps in (steps_by_day or {self._day_by_name(file.path): (0,)}).items():
            held = self._sources.get(day)
            rival = held.file.path if held else self._unread.get(day)
            if rival is None or supersedes(file.path, rival):
                self._unread.pop(day, None)
                self._sources[day] = Source(file, steps)
            elif not supersedes(rival, file.path):
                self._rivals.append((day, Source(file, steps)))

    def _day_by_name(self, path: str) -> int:
        dated = date_in_name(path)
        if dated is None:
            raise InputError(
                f"{path} has no time variable, and no single date such as 19910601 in its name. "
                "Rename it, or leave it out of the input."
            )
        self.interpreter.check_calendar(path, Calendar.STANDARD)
        return dated[0]

    def _settle_rivals(self) -> None:
        """Lets a day count once if its files agree. A bad file leaves it to the others."""
        self.open_days([day for day, _ in self._rivals])
        while self._rivals:
            try:
                instants = {path: each.instants for path, each in self.interpreter.times.items()}
                rivals = Rivals(instants, self.interpreter.calendar, self.interpreter.grid)
                self.interpreter.note(rivals.settle(self._sources, self._rivals, self._threads))
                return
            except BadFileError as error:
                if not self._skip_bad_files:
                    raise
                self._skipped.append(error)
                self._rivals = [each for each in self._rivals if each[1].file.path != error.path]
                for day, source in list(self._sources.items()):
                    if source.file.path == error.path:
                        del self._sources[day]
