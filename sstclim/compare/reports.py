"""The contest's report files: a field's RMSE, one line for each day of the reference."""

from __future__ import annotations

import contextlib
import os
import uuid
from pathlib import Path

from sstclim.compare.comparison import Comparison, FieldErrors
from sstclim.errors import cannot_write


def write_reports(comparison: Comparison, folder: str | os.PathLike[str]) -> list[Path]:
    """Write `RMSE_clim.txt`, `RMSE_P90.txt` and the like. A day without an RMSE reads `nan`."""
    paths = [Path(folder, _file_name(field)) for field in comparison.fields]
    drafts = [path.with_name(f".{path.name}.{uuid.uuid4().hex}") for path in paths]
    path = Path(folder)
    try:
        path.mkdir(parents=True, exist_ok=True)
        # All are drafted before any is renamed, so a full disk leaves no mix of old and new.
        for field, draft, path in zip(comparison.fields, drafts, paths):  # noqa: B007
            draft.write_text("".join(f"{rmse:.4f}\n" for rmse in field.rmse.values()))
        for draft, path in zip(drafts, paths):
            draft.replace(path)
    except OSError as error:
        raise cannot_write(str(path), error) from None
    finally:
        for draft in drafts:
            with contextlib.suppress(OSError):
                draft.unlink()
    return paths


def _file_name(field: FieldErrors) -> str:
    return f"RMSE_{'clim' if field.percentile is None else field.name.replace('.', 'p')}.txt"
