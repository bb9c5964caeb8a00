"""Words for a file that is not the NetCDF that its name promises."""

from __future__ import annotations

from sstclim.errors import BadFileError, show_bytes

_SIGNATURES = (
    (b"PK\x03\x04", "a ZIP archive, not NetCDF (unzip it)"),
    (b"\x1f\x8b", "compressed with gzip (gunzip it)"),
    (b"BZh", "compressed with bzip2 (bunzip2 it)"),
    (b"\xfd7zXZ", "compressed with xz (unxz it)"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd (unzstd it)"),
    (b"GRIB", "GRIB, not NetCDF (convert it with `cdo -f nc4 copy`)"),
    (b"\x0e\x03\x13\x01", "HDF4, not NetCDF (convert it with h4tonccf)"),
    (b"version https://git-lfs", "a Git LFS pointer, not the data (run `git lfs pull`)"),
)


def foreign(path: str, start: bytes) -> BadFileError:
    """`start` is the file's first bytes."""
    if not start:
        return BadFileError(path, "is empty")
    for signature, kind in _SIGNATURES:
        if start.startswith(signature):
            return BadFileError(path, f"is {kind}")
    if any(tag in start.lower() for tag in (b"<!doctype html", b"<html", b"<head", b"<body")):
        return BadFileError(path, "is an HTML page, as a failed download leaves, not NetCDF")
    return BadFileError(path, "is not a NetCDF file")


def truncated(path: str, size: int, needed: int) -> BadFileError:
    has, needs = show_bytes(size), show_bytes(needed)
    if has == needs:
        has, needs = f"{size:,} bytes", f"{needed:,}"
    return BadFileError(path, f"is truncated: it is {has} but its header needs {needs}")
