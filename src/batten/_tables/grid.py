"""The parsed cells of a text file or a sheet, before any table is found among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from batten._tables.kinds import EMPTY, TEXT, VALUE, Kinds
from batten._types import Flags, Floats, Integers

SPACES = " "
# A comment, or a rule.
_NOTE = r"^\s*(?:[#%]|//|[-=_~+|: ]*[-=_~]{3}[-=_~+|: ]*$)"


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows may differ in length, so cells are flat: row i has `lengths[i]`, from `starts[i]`.

    One more cell at the end is empty, and stands for any that a row lacks.
    """

    text: pl.Series
    numbers: Floats  # NaN unless the cell is plainly one
    kinds: Kinds
    starts: Integers
    lengths: Integers
    lines: Integers  # of each row, from 1
    stored: NDArray[Any] | None = None  # a workbook's cells, with their types
    source: pl.Series | None = None  # a text file's rows, as they were typed
    delimiter: str = ""
    sheet: str = ""
    column_lines: Integers | None = None  # once transposed, the line of each column
    misquoted: Sequence[int] = ()  # lines whose quotation marks do not pair up
    remarks: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.starts)

    def cells(self, rows: Any, columns: Any) -> Integers:
        """The flat positions of these cells. The arguments broadcast."""
        cells = self.starts[rows] + columns
        if np.max(columns, initial=0) < self._shortest:
            return np.asarray(cells)
        return np.where(columns < self.lengths[rows], cells, len(self.kinds) - 1)

    @cached_property
    def _shortest(self) -> int:
        return int(self.lengths.min(initial=len(self.kinds)))

    def pattern(self, rows: Integers, width: int) -> Kinds:
        """The kinds of the first cells of some rows, as a matrix."""
        return self.kinds[self.cells(rows[:, None], np.arange(width))]

    def row(self, row: int) -> list[str]:
        """Its trimmed cells, without empty ones at the end."""
        cells = self.text.slice(int(self.starts[row]), int(self.filled[row]))
        return [cell.strip() for cell in cells.to_list()]

    def count(self, kind: int) -> Integers:
        """How many cells of a kind each row has."""
        return self.total(self.kinds == kind)

    def total(self, per_cell: NDArray[Any]) -> Integers:
        running = np.zeros(len(per_cell) + 1, np.int64)
        np.cumsum(per_cell, out=running[1:])
        return np.asarray(running[self.starts + self.lengths] - running[self.starts])

    @cached_property
    def filled(self) -> Integers:
        """Each row's length without the empty cells at its end."""
        filled = self.lengths.copy()
        padded = np.flatnonzero(self.kinds[self.starts + self.lengths - 1] == EMPTY)
        if len(padded):
            occupied = np.r_[-1, np.flatnonzero(self.kinds != EMPTY)]
            starts = self.starts[padded]
            last = occupied[np.searchsorted(occupied, starts + self.lengths[padded]) - 1]
            filled[padded] = np.maximum(last + 1 - starts, 0)
        return filled

    @cached_property
    def has_values(self) -> Flags:
        found = self.kinds[self.starts] == VALUE
        others = np.flatnonzero(~found)
        # Most rows of most tables start with one, which spares a look at every cell.
        if len(others) * 100 > len(self):
            return self.count(VALUE) > 0
        found[others] = [VALUE in self.kinds[self.starts[i] :][: self.lengths[i]] for i in others]
        return np.asarray(found)

    @cached_property
    def is_note(self) -> Flags:
        """Whether each row starts like a comment or a rule. A label can start so too."""
        first = self.kinds[self.starts]
        suspects = np.flatnonzero((first == TEXT) | ((first != EMPTY) & ~self.has_values))
        notes = np.zeros(len(self), bool)
        notes[suspects] = self.text.gather(self.starts[suspects]).str.contains(_NOTE).to_numpy()
        return notes
