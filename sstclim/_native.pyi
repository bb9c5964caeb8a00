"""The threads and vector code in native/. A buffer must outlive nothing: its job holds it."""

from collections.abc import Sequence
from typing import Any

_Triple = Sequence[int]  # time, row, column
_Day = tuple[int, Input | None, Sequence[int]]  # year, input, time steps
_ChunkKey = tuple[bytes, int, int, int]  # an array's path, size and time, and a chunk's number
_Patch = tuple[memoryview, int, int, int, int]  # from, offset, bytes, rows, stride

def address(buffer: Any) -> int: ...
def instruction_sets() -> list[str]: ...
def reserve_pages(descriptor: int, offset: int, size: int, /) -> bool: ...
def keep_chunks(most_bytes: int, /) -> None: ...
def kept_chunks() -> tuple[int, int]: ...  # their bytes, and how many found no room
def room_for_chunks() -> int: ...  # what `keep_chunks` was given
def find_chunk(key: _ChunkKey, /) -> Any | None: ...  # a read-only NumPy array of bytes
def offer_chunk(key: _ChunkKey, content: Any, /) -> None: ...  # copies a buffer of bytes
def add_totals(sums: bytearray, totals: memoryview, /) -> None: ...
def count_thin(sums: bytearray, possible: int, /) -> tuple[int, int]: ...  # all cells, thin ones

class Form:
    def __init__(
        self,
        dtype: str,
        exact: bool,
        scale: float,
        offset: float,
        valid_min: float,
        valid_max: float,
        missing: Sequence[float],
        box: _Triple,
        strides: _Triple,
        start: int,
        /,
    ) -> None: ...
    def share_chunks(self) -> None: ...
    def set_chunks(
        self,
        index_strides: _Triple,
        index_start: int,
        chunk_bytes: int,
        filters: Sequence[int],
        fill: bytes,
        libdeflate: bytes,
        /,
    ) -> None: ...

class Input:
    def __init__(
        self, form: Form, path: bytes, descriptor: int, size: int, mtime_ns: int, /
    ) -> None: ...
    def set_contiguous(self, offset: int, step_bytes: int, /) -> None: ...
    def set_chunks(self, index: bytes, /) -> None: ...
    def set_memory(self, array: Any, origin: _Triple, /) -> None: ...
    def set_extreme(self, sign: int, /) -> None: ...
    def add_companion(self, other: Input, kept_flags: Sequence[float], /) -> None: ...

class Job:
    """Cancelled when dropped. Its properties hold once `wait` has returned True."""

    @property
    def seconds(self) -> float: ...
    @property
    def bytes(self) -> int: ...
    @property
    def spans(self) -> list[tuple[Any, ...]]: ...  # thread, start, end, bytes
    @property
    def failure(self) -> tuple[str, Any, float] | None: ...
    def wait(self, seconds: float, /) -> bool: ...

class Team:
    def __init__(self, threads: int, instruction_set: str, read_bytes: int, /) -> None: ...
    def read(
        self,
        exact: bool,
        years: int,
        top: int,
        bottom: int,
        spans: Sequence[tuple[int, int]],
        rows: list[tuple[memoryview, list[_Day]]],
        /,
    ) -> Job: ...
    def fetch(self, inputs: list[Input], reads: Any, buffer: memoryview, /) -> Job: ...
    def census(
        self,
        area: Sequence[int],  # top, bottom, left, right
        days: list[tuple[Input, tuple[int, ...]]],
        has_value: bytearray,
        /,
    ) -> Job: ...
    def pad(
        self,
        exact: bool,
        cells: int,
        longest: int,
        series: list[tuple[list[tuple[memoryview, int, int]], int, int, bool, bool]],
        is_undecided: bytearray,
        /,
    ) -> Job: ...
    def blank(self, exact: bool, inside: bytes, places: int, slots: list[memoryview], /) -> Job: ...
    def weigh(
        self,
        exact: bool,
        shift_scale_offset: tuple[float, float, float],
        slot: memoryview,
        places: int,
        weights: memoryview,
        sums: memoryview,
        /,
    ) -> Job: ...
    def slide(
        self,
        exact: bool,
        tails: list[bytes],
        tiles: int,
        runs: Sequence[tuple[list[memoryview], list[memoryview], memoryview | None]],
        /,
    ) -> Job: ...
    def average(
        self, tiles: int, means: list[tuple[list[memoryview], memoryview, str]], /
    ) -> Job: ...
    def write(
        self,
        targets: list[tuple[bytes, int | memoryview, list[_Patch]]],
        sync: bool,
        writers: int,
        /,
    ) -> Job: ...
    def touch(self, memory: memoryview, /) -> Job: ...
    def close(self) -> None: ...

# A slot, its days, the days to pass over and to use, its cells, and its exact, scale and offset.
_Days = tuple[memoryview, int, int, int, int, bool, float, float]
_Trend = tuple[Any, ...]  # empty, or each cell's slope and each day's time

def copy_maps(team: Team, days: _Days, shift: int, maps: Any, /) -> Job: ...
def gather(team: Team, days: _Days, table: Any, places: list[int], rows: Any, /) -> Job: ...
def subtract(
    team: Team, days: _Days, reference: Any, rows: Any, trend: _Trend, maps: Any, /
) -> Job: ...
def add_stress(
    team: Team,
    days: _Days,
    first_day: int,
    mmm: Any,
    state: memoryview,
    maps: tuple[Any, Any, Any, Any],
    year: Any,
    is_wild: bytearray,
    /,
) -> Job: ...
def add_month(
    team: Team, days: _Days, open: Any, sums: Any | None, x: float, is_wild: bytearray, /
) -> Job: ...

STRESS_BYTES_A_TILE: int

EQUATIONS_BYTES: int  # that a fit keeps for each cell

def add_to_fit(
    team: Team,
    slot: memoryview,
    slot_days: int,
    exact: bool,
    tiles: int,
    terms: Any,
    pairs_before: Any,
    equations: memoryview,
    /,
) -> Job: ...
def solve_fit(
    team: Team, equations: memoryview, all_pairs: Any, least_values: int, slopes: Any, /
) -> Job: ...
def remove_trend(
    team: Team,
    coding: tuple[bool, float, float],
    slots: tuple[memoryview, ...],
    places: int,
    times: Any,
    slopes: Any,
    /,
) -> Job: ...

PARCEL_CELLS: int
STATE_BYTES: int  # that a detector keeps for each cell
PAGE_BYTES: int  # that the ledger holds for each parcel until it is sealed
METRICS_BYTES: int  # that a detector keeps for each cell to give all metrics

class Ledger:
    def __init__(
        self, is_full: bool, memory: memoryview, descriptor: int, path: bytes, /
    ) -> None: ...
    def extend(self, first_cell: int, cells: int, /) -> int: ...
    def count(self, parcel: int, /) -> int: ...
    def enter(self, parcel: int, records: Any, /) -> None: ...
    def sort(self, parcel: int, first: int, records: Any, /) -> None: ...

class Detector:
    def __init__(
        self,
        team: Team,
        rule: tuple[float, float, float, int, int, bool],
        coding: tuple[bool, float, float],  # exact, scale, offset
        single: bool,
        seas: Any,
        thresh: Any,
        rows: Any,
        trend: _Trend,
        sea: Any,
        gaps: tuple[Any, Any | None, Any],
        accounts: tuple[Any, Any, Any, Any, Any],  # as make_accounts lists them
        state: memoryview,
        categories: Any | None,
        ledger: Ledger,
        first_parcel: int,
        first_cell: int,
        /,
    ) -> None: ...
    def start(self, slot: memoryview, slot_days: int, first_day: int, days: int, /) -> Job: ...

def add_to_years(
    records: Any, is_full: bool, year_of_day: Any, sign: float, first_cell: int, sums: Any, /
) -> None: ...
def format_events(records: Any, is_full: bool, places: Any, dates: bytes, /) -> bytes: ...

class Patches:
    """Those of a batch of days."""

    def census(self) -> bytes: ...  # an int64 a day: its patches, or -1 if it has no value

class Tracker:
    def __init__(
        self,
        team: Team,
        grid: tuple[int, int, bool, int],  # rows, columns, whether they wrap, their turn
        sums: Any,
        disc: Sequence[int],
        limits: tuple[int, int, float, float],  # least cells, least area, overlap, sign
        keeps_tracks: bool,
        keeps_births: bool,
        /,
    ) -> None: ...
    def find(
        self, batch: Patches, days: int, categories: memoryview, anomalies: memoryview | None, /
    ) -> Job: ...
    def link(self, batch: Patches, earlier: Patches, follows: Any, /) -> Job: ...
    def join(self, batch: Patches, first_step: int, is_last: bool, /) -> Job: ...
    def paint(
        self, batch: Patches, patch_ids: Any, maps: Any, categories: memoryview, sea: Any, /
    ) -> Job: ...
    def take(self) -> tuple[bytes, bytes, bytes]: ...  # objects, their days, the patches' births
    def fates(self) -> bytes: ...

def format_table(rows: int, columns: list[tuple[Any, int, Any]], /) -> bytes: ...
