"""Which processor this is."""

from __future__ import annotations

import contextlib
import os


def describe_processor() -> dict[str, str]:
    """The first entry of /proc/cpuinfo; the kernel takes milliseconds to make them all."""
    described = {}
    with contextlib.suppress(OSError), open("/proc/cpuinfo", errors="replace") as file:
        for line in file:
            key, colon, value = line.partition(":")
            if not colon:
                break
            described[key.strip()] = value.strip()
    return described


def processor_name() -> str:
    described = describe_processor()
    arm = " ".join(described[key] for key in ("CPU implementer", "CPU part") if key in described)
    return described.get("model name") or f"{os.uname().machine} {arm}".strip()
