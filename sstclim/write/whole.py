"""A small file that is written in one go, and appears under its name only when it is whole."""

from __future__ import annotations

import os

from sstclim.write.draft import remove, writing


def write_whole(path: str, content: bytes) -> None:
    folder, name = os.path.split(path)
    hidden = os.path.join(folder, f".{name[:100].lstrip('.')}.{os.urandom(6).hex()}.tmp")
    try:
        with writing(path):
            if folder and not os.path.lexists(folder):
                os.makedirs(folder, exist_ok=True)
            with open(hidden, "xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(hidden, path)
    finally:
        remove(hidden)
