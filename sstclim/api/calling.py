"""What the Python functions share: their input, errors, resources and read-only results."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, Union

import numpy as np
from numpy.typing import NDArray

from sstclim.config.advice import for_python
from sstclim.config.settings import CommonSettings
from sstclim.config.values import Shard
from sstclim.core.errors import LISTENER, WORDING, InputError, ResourceError
from sstclim.core.extras import import_optional as import_optional
from sstclim.core.grid import Grid
from sstclim.machine.resources import Resources, discover
from sstclim.machine.ulimits import shortage_behind

if TYPE_CHECKING:
    from typing import Protocol

    class Table(Protocol):
        """A pandas Series or DataFrame. pandas itself has no annotations."""

        @property
        def iloc(self) -> Any: ...


Path = Union[str, "os.PathLike[str]"]
Paths = Union[Path, Sequence[Path]]


def is_xarray(given: object, kinds: Sequence[str] = ("DataArray", "Dataset")) -> bool:
    # Whoever holds an xarray object has imported xarray, and nobody else should pay for it.
    return any(isinstance(given, getattr(sys.modules.get("xarray"), kind, ())) for kind in kinds)


def is_table(given: Any) -> bool:
    """Says whether it is a pandas table of readings. A Series of paths is a list of files."""
    pandas = sys.modules.get("pandas")
    if not any(isinstance(given, getattr(pandas, kind, ())) for kind in ("Series", "DataFrame")):
        return False
    return given.ndim == 2 or given.empty or not all(map(_is_path, given))


def _is_path(value: object) -> bool:
    if isinstance(value, str):
        return not re.fullmatch(r"\s*-?\d+[.,]\d+\s*", value)  # a reading, kept as text
    return isinstance(value, (bytes, os.PathLike))


def is_in_memory(source: object, keywords: Mapping[str, Any]) -> bool:
    """Says whether the source is xarray's or pandas'. No files may then be named beside it."""
    if is_table(source):
        import_optional("xarray", "A pandas input")
    elif not is_xarray(source):
        return False
    if keywords.get("input") is not None:
        raise InputError("input is for files. Leave it out.")
    return True


def with_input(source: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Adds a source that is not in memory to the keywords."""
    if source is None:
        return dict(keywords)
    if getattr(getattr(source, "dtype", None), "kind", None) in tuple("biufc"):
        raise InputError(
            "An array needs dates. Wrap it in an xarray.DataArray with a time axis, "
            "or in a pandas.Series."
        )
    if keywords.get("input") is not None:
        raise InputError("Give the input once: as the first argument, or as `input`.")
    return {**keywords, "input": source}


@contextlib.contextmanager
def public_errors() -> Iterator[None]:
    """Words errors and warnings for a caller in Python.

    The subclasses and their attributes are private, so no caller may come to rely on them.
    """
    before = WORDING.set(for_python)
    try:
        yield
    except Exception as error:
        if shortage := shortage_behind(error):
            raise ResourceError(for_python(str(shortage))) from None
        if not isinstance(error, (InputError, ResourceError)):
            raise
        kind = InputError if isinstance(error, InputError) else ResourceError
        message = for_python(str(error))
        # A new error also spares a notebook a page of our frames, for what is the input's fault.
        if type(error) is not ResourceError and not LISTENER.get():  # or it is still a layer's
            raise kind(message) from None
        error.args = (message,)
        raise
    finally:
        WORDING.reset(before)


def resources_for(settings: CommonSettings) -> Resources:
    """`memory` caps what the call adds, and Slurm does not decide which days come back."""
    resources = discover(settings, adds_to_process=True)
    return dataclasses.replace(resources, shard=settings.shard or Shard(0, 1))


class ReadOnly:
    """A public result, which callers can neither make nor alter."""

    def __init__(self) -> None:
        raise TypeError(f"{type(self).__name__} is a result. Call the function that gives it.")

    def __setattr__(self, name: str, value: object) -> NoReturn:
        self.__delattr__(name)

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"Cannot change {name} of a result. Change a copy of to_xarray().")


Result = TypeVar("Result", bound=ReadOnly)


def make_result(kind: type[Result], **attributes: Any) -> Result:
    result = object.__new__(kind)
    vars(result).update(attributes)
    return result


def places(grid: Grid) -> dict[str, NDArray[np.float64]]:
    """Returns the attributes `lat` and `lon`."""
    shape = (grid.rows, grid.cols) if grid.curvilinear else (-1,)
    return {key: np.array(getattr(grid, key), np.float64).reshape(shape) for key in ("lat", "lon")}
