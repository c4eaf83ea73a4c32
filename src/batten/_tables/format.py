"""What the user has said about a file."""

import re
from collections.abc import Callable
from dataclasses import dataclass

NUMBERED = re.compile(r"(\d{1,6})(?:-(\d{1,6}))?")


@dataclass(frozen=True)
class Format:
    """None leaves a thing to be found."""

    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    skip: int = 0
    sheet: str | None = None
    block: str | None = None
    transpose: bool = False
    decimal: str | None = None
    date_order: str | None = None
    na: tuple[str, ...] = ()
    x: tuple[str, ...] = ()
    y: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # other columns that are wanted, which may hold any text

    @property
    def wanted(self) -> tuple[str, ...]:
        return *self.x, *self.y, *self.labels

    @property
    def words(self) -> list[str]:
        """The wanted columns that are surely given by name, not by number."""
        return [name for name in self.wanted if not NUMBERED.fullmatch(name)]

    def may_hold_words(self, column: int, matches: Callable[[str], list[int]]) -> bool:
        """Whether a column is read as labels, or not at all. `matches` finds columns by name."""
        if any(column in matches(name) for name in (*self.x, *self.y)):
            return False
        others_named = bool(self.x and self.y) and all(map(matches, self.wanted))
        return others_named or any(column in matches(name) for name in self.labels)
