"""A table of text, for the terminal and a page alike."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Table:
    title: str
    header: list[str]
    words: tuple[int, ...] = (0,)  # the columns that hold no figures
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)

    def unavailable(self, reason: str) -> str:
        """A cell that points to its reason."""
        if reason not in self.reasons:
            self.reasons.append(reason)
        return f"unavailable [{self.reasons.index(reason) + 1}]"

    @property
    def footnotes(self) -> list[str]:
        return [*(f"[{n}] {reason}" for n, reason in enumerate(self.reasons, 1)), *self.notes]
