"""What a run tells whoever is watching."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from sstclim.core.errors import warn
from sstclim.machine.threads import Span

if TYPE_CHECKING:
    from sstclim.baseline.planning import Plan
    from sstclim.config.settings import CommonSettings

_BAR_AFTER_SECONDS = 0.3  # a shorter run is over before tqdm has been imported
_NOTEBOOKS = ("ipykernel", "marimo")  # whose streams redraw a line, as a terminal does


class Observer:
    """Watches nothing; a subclass takes the events that it wants."""

    timeline: list[Span] | None = None  # a list here is filled with what each thread and stream did

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Puts on the timeline a part of the run during which nothing is read or computed."""
        start = time.monotonic()
        yield
        if self.timeline is not None:
            self.timeline.append(Span("main", name, start, time.monotonic()))

    def warned(self, message: str) -> None:
        """The result will stand, but the user should know how it came about."""

    def told(self, line: str) -> None:
        """The run says what it is doing."""

    def planned(self, plan: Plan, output_types: str) -> None:
        """A baseline is about to be computed."""

    def planned_layer(self, plan: Plan, where: str) -> None:
        """The baseline of one layer is about to be computed. `where` names that layer."""

    def advanced(self, done: int, total: int) -> None:
        """Both numbers count cells times days."""


class _JupyterLine:
    """A stream for a line that is redrawn. On standard error it would leave an empty red box."""

    encoding = "utf-8"

    def __init__(self, display: Callable[..., Any]) -> None:
        self._handle = display(self._shown(""), raw=True, display_id=True)

    def write(self, text: str) -> None:
        if text.strip("\r\n"):
            self._handle.update(self._shown(text.strip()), raw=True)

    @staticmethod
    def _shown(line: str) -> dict[str, str]:
        return {"text/plain": line} if line else {"text/plain": "", "text/html": ""}


class ProgressBar:
    """Shows how far a long run is, if standard error is a terminal or a notebook."""

    def __init__(self, quiet: bool) -> None:
        self._in_notebook = type(sys.stderr).__module__.startswith(_NOTEBOOKS)
        self._is_wanted = not quiet and (self._in_notebook or _is_terminal(sys.stderr))
        self._bar: Any = None
        self._began = time.monotonic()

    def show(self, done: int, total: int) -> None:
        if self._bar is not None and (total != self._bar.total or done < self._bar.n):
            self.close()  # another stage has begun
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif self._is_wanted and time.monotonic() - self._began > _BAR_AFTER_SECONDS:
            from tqdm import tqdm

            # On a terminal that reports no size, tqdm would draw nothing.
            cols = rows = 0
            with contextlib.suppress(OSError, ValueError, AttributeError):
                if not self._in_notebook:
                    cols, rows = os.get_terminal_size(sys.stderr.fileno())
            ipython = sys.modules.get("IPython.display")
            is_jupyter = type(sys.stderr).__module__.startswith("ipykernel")
            stream: Any = _JupyterLine(ipython.display) if ipython and is_jupyter else sys.stderr
            self._bar = tqdm(
                file=stream,
                total=total,
                initial=done,
                bar_format="{percentage:3.0f}% |{bar}| {elapsed}, {remaining} left",
                leave=False,
                ncols=(cols or 80) - 1,
                nrows=rows or 24,
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _is_terminal(stream: Any) -> bool:
    """A program that calls us may have closed its standard error, or have none."""
    try:
        return bool(stream.isatty())
    except (AttributeError, ValueError):
        return False


class Warner(Observer):
    """Raises a run's warnings when it is over, each once, as from the caller's line.

    With `settings` that are not quiet, it shows the progress meanwhile.
    """

    def __init__(self, settings: CommonSettings | None = None) -> None:
        self._messages: dict[str, None] = {}
        self._bar = ProgressBar(settings is None or settings.quiet)

    def warned(self, message: str) -> None:
        self._messages[message] = None

    def advanced(self, done: int, total: int) -> None:
        self._bar.show(done, total)

    def __enter__(self) -> Warner:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._bar.close()
        for message in () if error_type else self._messages:
            warn(message)
