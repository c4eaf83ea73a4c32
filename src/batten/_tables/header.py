"""Which rows above a block of numbers are its header."""

import re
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


def find_header(grid: Grid, floor: int, first: int, width: int) -> Header | None:
    """Among rows floor to first - 1, for a block whose rows mostly have `width` cells."""
    above = [row for row in range(max(floor, first - _REACH), first) if grid.filled[row]]
    above = [row for row in above if not (grid.is_note[row] and _is_rule(grid, row))]
    plain = [row for row in above if not grid.is_note[row]]
    stack = _stack(grid, plain, width)
    if not stack and above and grid.is_note[above[-1]]:
        stack = {above[-1]: names} if (names := _realigned(grid, above[-1], width)) else {}
    if not stack:
        return None
    width = max(width, *map(len, stack.values()))
    rows = sorted(stack)
    return Header(Names.of([(stack[row] + [""] * width)[:width] for row in rows]), rows)


def _is_rule(grid: Grid, row: int) -> bool:
    return not any(character.isalnum() for cell in grid.row(row) for character in cell)


def _stack(grid: Grid, above: list[int], width: int) -> dict[int, list[str]]:
    """The last rows of `above` that lie together and line up with the columns."""
    stack: dict[int, list[str]] = {}
    named = False
    for row in reversed(above):
        kinds = grid.kinds[grid.starts[row] :][: grid.filled[row]]
        if stack and not grid.filled[row + 1 : min(stack)].all():
            break
        cells = _realigned(grid, row, width) or grid.row(row)
        # A row of units or of subheadings need not reach the last column.
        partial = not named and len(cells) <= width and (are_units(cells) or not cells[0])
        if not (partial or _spans(cells, width)) or not (TEXT in kinds or MISSING in kinds):
            break
        if len(cells) > width and (named or VALUE in kinds or grid.delimiter == SPACES):
            break
        stack[row], width = cells, max(width, len(cells))
        named |= _spans(cells, width) and not are_units(cells)
    return stack if any(_spans(cells, width) for cells in stack.values()) else {}


def _spans(cells: list[str], width: int) -> bool:
    """Whether its last name is over the last column, or over a group as wide as the others."""
    filled = [j for j, cell in enumerate(cells) if cell]
    if filled == [0] and width > 1:  # A title.
        return False
    widest_group = max(b - a for a, b in pairwise([-1, *filled]))
    return width - len(cells) < widest_group


def _realigned(grid: Grid, row: int, width: int) -> list[str]:
    """One name for each column, if the row was spaced by eye or commented out; else nothing."""
    cells, line = grid.row(row), "" if grid.source is None else grid.source[row].strip()
    if grid.is_note[row]:
        cells[0], line = cells[0].lstrip("#%/ "), line.lstrip("#%/ ")
    elif grid.delimiter != SPACES and len(cells) == width:
        return []
    readings = [
        [cell for cell in cells if cell] if len(cells) > width else cells,  # With extra tabs.
        ["", *cells] if line.startswith('"') else [],  # R gives its row names no name.
    ]
    if grid.delimiter in (SPACES, "\t") or grid.is_note[row]:
        readings += [re.split(r"\s{2,}|\t", line), re.split(r"\s+(?![\s(\[])", line)]
    return next((names for names in readings if len(names) == width), [])
