"""Which rows above a block of numbers are its header."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from batten._tables.grid import SPACES, Grid
from batten._tables.kinds import MISSING, TEXT, VALUE
from batten._tables.names import Names, are_units

# How many lines above a block its header may start.
_REACH = 30


class Header(NamedTuple):
    names: Names
    rows: list[int]


class Columns(NamedTuple):
    """What a header must line up with."""

    width: int  # how many cells most rows fill
    length: int  # and how many they have, with empty ones at the end


def find_header(
    grid: Grid, floor: int, first: int, columns: Columns, wanted: list[str]
) -> Header | None:
    """Among rows floor to first - 1. Any that lines up and has the `wanted` names will do."""
    above = [row for row in range(max(floor, first - _REACH), first) if grid.filled[row]]
    above = [row for row in above if not (grid.is_note[row] and _is_rule(grid, row))]
    plain = [row for row in above if not grid.is_note[row]]
    notes = [row for row in above if row > max(plain, default=-1)]
    header = _stacked(grid, plain, columns) or _stacked(grid, notes, columns)
    if not wanted or (header and all(map(header.names.matches, wanted))):
        return header
    for row in reversed(above):
        cells = _realigned(grid, row, columns) or grid.row(row)
        lines_up = len(cells) <= columns.length and grid.lengths[row] >= columns.width
        if lines_up and not (grid.is_note[row] and len(cells) != columns.width):
            named = _header(grid, {row: cells}, columns.width)
            if all(map(named.names.matches, wanted)):
                return named
    return header


def _is_rule(grid: Grid, row: int) -> bool:
    return not any(character.isalnum() for cell in grid.row(row) for character in cell)


def _header(grid: Grid, stack: dict[int, list[str]], width: int) -> Header:
    rows, width = sorted(stack), max(width, *map(len, stack.values()))
    names = Names.of([(stack[row] + [""] * width)[:width] for row in rows])
    # What looks like the mark of a comment may be part of a name, as in % RH.
    marked = [[grid.row(row)[0]] + [""] * (width - 1) for row in rows if grid.is_note[row]]
    return Header(replace(names, rows=[*marked, *names.rows]), rows)


def _stacked(grid: Grid, above: list[int], columns: Columns) -> Header | None:
    """The last rows of `above` that lie together and line up with the columns."""
    stack: dict[int, list[str]] = {}
    named, width = False, columns.width
    for row in reversed(above):
        kinds = grid.kinds[grid.starts[row] :][: grid.filled[row]]
        if stack and not grid.filled[row + 1 : min(stack)].all():
            break
        cells = _realigned(grid, row, columns) or ([] if grid.is_note[row] else grid.row(row))
        if not cells or not (TEXT in kinds or MISSING in kinds):
            break
        # A row of units or of subheadings need not reach the last column.
        partial = not named and (are_units(cells) or not cells[0])
        overhangs = len(cells) > width and (named or VALUE in kinds or grid.delimiter == SPACES)
        if overhangs or not (partial or _spans(cells, width)):
            break
        stack[row], width = cells, max(width, len(cells))
        named |= _spans(cells, width) and not are_units(cells)
    spanning = any(_spans(cells, width) for cells in stack.values())
    return _header(grid, stack, width) if spanning else None


def _spans(cells: list[str], width: int) -> bool:
    """Whether its last name is over the last column, or over a group as wide as the others."""
    filled = [j for j, cell in enumerate(cells) if cell]
    if not filled or (filled == [0] and width > 1):  # A title.
        return False
    widest_group = max(b - a for a, b in pairwise([-1, *filled]))
    return width - len(cells) < widest_group


def _realigned(grid: Grid, row: int, columns: Columns) -> list[str]:
    """One name for each column, if the row was spaced by eye or commented out; else nothing."""
    cells, line = grid.row(row), "" if grid.source is None else grid.source[row].strip()
    lined_up = grid.delimiter != SPACES and grid.lengths[row] == columns.length
    if grid.is_note[row]:
        cells[0], line = cells[0].lstrip("#%/ ") or cells[0] * int(lined_up), line.lstrip("#%/ ")
    if lined_up:
        return cells if len(cells) >= columns.width else []
    readings = [
        [cell for cell in cells if cell] if len(cells) > columns.width else cells,  # Extra tabs.
        ["", *cells] if line.startswith('"') else [],  # R gives its row names no name.
    ]
    if grid.delimiter in (SPACES, "\t") or grid.is_note[row]:
        readings += [re.split(r"\s{2,}|\t", line), re.split(r"\s+(?![\s(\[])", line)]
    return next((names for names in readings if len(names) == columns.width), [])
