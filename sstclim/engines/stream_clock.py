"""Times the work on one device's streams with events, on the host's clock."""

from __future__ import annotations

import time
from typing import Any

from sstclim.model import Span


class StreamClock:
    """Does nothing without a timeline. It belongs to the device's own thread."""

    def __init__(self, cupy: Any, ordinal: int, timeline: list[Span] | None) -> None:
        self._cuda, self._ordinal, self._timeline = cupy.cuda, ordinal, timeline
        self._streams: list[Any] = []
        self._origin = 0.0  # when the first event was reached
        self._events: list[Any] = []  # kept, since making one takes the driver's lock
        self._marks: list[tuple[int, str, int]] = []

    def begin(self, streams: list[Any]) -> None:
        """Called while the streams are idle, so that an event is reached as soon as it is set.

        Elapsed times are float32, so each batch of work gets an origin of its own.
        """
        if self._timeline is not None:
            self._streams, self._marks = streams, []
            self.mark(0)
            streams[0].synchronize()
            self._origin = time.monotonic()

    def mark(self, stream: int, stage: str = "", size: int = 0) -> None:
        """What was enqueued since this stream's last mark was `stage`; without one, nothing."""
        if self._timeline is None:
            return
        if len(self._events) == len(self._marks):
            self._events.append(self._cuda.Event())
        self._events[len(self._marks)].record(self._streams[stream])
        self._marks.append((stream, stage, size))

    def collect(self) -> None:
        """Called when the streams are idle again."""
        if self._timeline is None:
            return
        reached: dict[int, float] = {}
        for (stream, stage, size), event in zip(self._marks, self._events):
            end = self._origin + self._cuda.get_elapsed_time(self._events[0], event) / 1e3
            if stage:
                lane = f"device {self._ordinal} stream {stream}"
                self._timeline.append(Span(lane, stage, reached[stream], end, size))
            reached[stream] = end
