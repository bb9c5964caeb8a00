"""Output files. Each is written under a hidden name, and takes its own only when it is whole."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sstclim.config import DetectSettings
from sstclim.errors import InputError
from sstclim.heatwaves.record import Record
from sstclim.heatwaves.scratch import write_array
from sstclim.library_lock import LIBRARY_LOCK
from sstclim.write.draft import remove, write_at, writing

if TYPE_CHECKING:
    from sstclim.write.netcdf import Definer

FLAGS = {"events": "--output", "yearly": "--yearly", "categories": "--categories"}


def paths_of(settings: DetectSettings) -> dict[str, str]:
    """By product."""
    named = settings.output, settings.yearly, settings.categories
    return {product: path for product, path in zip(FLAGS, named) if path}


def check_names(paths: Mapping[str, str], climatology: str | None) -> None:
    taken = {os.path.realpath(climatology): "the climatology"} if climatology else {}
    for product, path in paths.items():
        flag, real = FLAGS[product], os.path.realpath(path)
        endings = (".nc", ".csv") if product == "events" else (".nc",)
        if real in taken:
            raise InputError(f"{flag} {path} would replace {taken[real]}. Choose another name.")
        taken[real] = f"the file of {flag}"
        if os.path.lexists(path) and not os.path.isfile(path):
            raise InputError(f"{flag} {path} is not a file. Name one, such as {product}.nc.")
        if not path.lower().endswith(endings):
            raise InputError(f"{flag} {path}: the name must end in {' or '.join(endings)}.")
        if os.path.exists(path) and _holds_other_data(path):
            raise InputError(
                f"{flag} {path} would replace a climatology or other data that `detect` did not "
                "write. Choose another name, or remove it first."
            )


def _holds_other_data(path: str) -> bool:
    with writing(path), open(path, "rb") as file:
        if not file.read(4).startswith((b"\x89HDF", b"CDF")):
            return False
    import netCDF4

    try:
        with LIBRARY_LOCK, netCDF4.Dataset(os.path.abspath(path)) as dataset:
            return getattr(dataset, "sstclim_product", None) not in FLAGS
    except OSError:
        return True


def spare_inputs(paths: Mapping[str, str], record: Record) -> None:
    existing = {product: path for product, path in paths.items() if os.path.exists(path)}
    for product, path in existing.items():
        size = os.path.getsize(path)
        files = {file.path for file, _ in record.sources.values() if file.size in (size, 0)}
        named = [*files, *record.settings.input]
        if any(os.path.exists(each) and os.path.samefile(each, path) for each in named):
            raise InputError(
                f"{FLAGS[product]} {path} is an input, and would be lost. Choose another name."
            )


class Draft:
    """Leaves nothing behind unless it is published. `shown` is its name in messages."""

    def __init__(self, path: str, shown: str | None = None) -> None:
        self.path, self.shown = path, shown or path
        folder, name = os.path.split(path)
        self._hidden = os.path.join(folder, f".{name[:150]}.{os.urandom(4).hex()}.partial")
        with writing(self.shown):
            os.makedirs(folder or os.curdir, exist_ok=True)
            self.descriptor = os.open(self._hidden, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)

    def __enter__(self) -> Draft:
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self.descriptor)
        remove(self._hidden)

    def lay_out(self, define: Callable[[Definer], None]) -> dict[str, int]:
        """Writes a NetCDF file but for its large variables, and gives their offsets."""
        from sstclim.write.netcdf import make_image

        image = make_image(define)
        with writing(self.shown):
            os.ftruncate(self.descriptor, image.size)
            for offset, data in image.pieces:
                write_at(self.descriptor, data, offset)
        return image.offsets

    def write(self, data: NDArray[Any] | bytes, offset: int) -> None:
        array = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data
        with writing(self.shown):
            write_array(self.descriptor, array, offset)

    def flush(self) -> None:
        with writing(self.shown):
            try:
                os.fsync(self.descriptor)
            except OSError as error:
                if error.errno != errno.EINVAL:  # a file system with nothing to flush
                    raise

    def publish(self) -> None:
        """Only after `flush`."""
        with writing(self.shown):
            os.replace(self._hidden, self.path)
