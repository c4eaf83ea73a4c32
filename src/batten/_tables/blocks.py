"""Finding the blocks of numbers in a grid, among titles, settings, comments and footers."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from batten._errors import InputError
from batten._tables.block import FEW_ROWS, SUMMARY, Block, block_of
from batten._tables.format import Format
from batten._tables.grid import Grid
from batten._tables.kinds import TEXT, VALUE
from batten._types import Flags, Integers

MAX_BLOCKS = 20_000
# Rows are compared on their first cells.
_COMPARED_CELLS = 32


def find_blocks(grid: Grid, form: Format) -> list[Block]:
    """In order. Rows that only carry on after blank lines or comments are part of one block."""
    blocks: list[Block] = []
    parts: list[list[Integers]] = []
    floor = 0
    for run in _runs(grid):
        block = block_of(grid, run, floor, form)
        if block is None:
            continue
        if blocks and _could_carry_on(grid, blocks[-1], block, form):
            between = np.arange(parts[-1][-1][-1] + 1, block.rows[0])
            text = between[(grid.filled[between] > 0) & ~grid.is_note[between]]
            set_apart = not grid.filled[between].all() or form.block is not None
            if not (len(text) and set_apart) and not _looks_new(blocks[-1], block, len(text), form):
                # Text in the midst of a table stays in it, to be refused as any typo is.
                parts[-1] += [text, block.rows]
                floor = int(block.rows[-1]) + 1
                continue
            block = block if block.header_rows else replace(block, names=blocks[-1].names)
        blocks.append(block)
        parts.append([block.rows])
        floor = int(block.rows[-1]) + 1 if len(block.rows) >= FEW_ROWS else floor
    return [
        replace(block, rows=np.concatenate(own)) if len(own) > 1 else block
        for block, own in zip(blocks, parts, strict=True)
    ]


def _runs(grid: Grid) -> Iterator[Integers]:
    """Rows with values, split where a header comes between them or their shape changes at a gap."""
    rows = np.flatnonzero(grid.has_values)
    if not len(rows):
        return
    gaps = np.flatnonzero(np.diff(rows) > 1)
    before, after = rows[gaps], rows[gaps + 1]
    width = min(int(grid.filled.max()), _COMPARED_CELLS)

    def text_over_values(upper: Integers, lower: Integers) -> Flags:
        clashes = (grid.pattern(upper, width) == TEXT) & (grid.pattern(lower, width) == VALUE)
        return np.asarray(clashes.any(1))

    cuts = grid.filled[before] != grid.filled[after]
    cuts |= text_over_values(before, after) | text_over_values(after, before)
    prose = rows[0] + np.flatnonzero(((grid.filled > 0) & ~grid.has_values)[rows[0] : rows[-1]])
    # A comment may be a header too, if a blank line sets it apart.
    prose = prose[~grid.is_note[prose] | (grid.filled[prose - 1] == 0)]
    gap = np.searchsorted(after, prose)
    cuts[gap[text_over_values(prose, after[gap])]] = True
    if np.count_nonzero(cuts) >= MAX_BLOCKS:
        raise InputError(
            f"A file is limited to {MAX_BLOCKS:,} blocks of numbers. If the table starts lower "
            "down, pass --skip; otherwise split the file."
        )
    belongs = ((grid.filled > 0) & ~grid.is_note) | grid.has_values
    for run in np.split(rows, gaps[cuts] + 1):
        yield run[0] + np.flatnonzero(belongs[run[0] : run[-1] + 1])


def _could_carry_on(grid: Grid, block: Block, later: Block, form: Format) -> bool:
    """Whether a later block has the same shape, in the columns that are read as numbers."""
    if len(later.rows) == 1 and SUMMARY.fullmatch(next(filter(None, grid.row(later.rows[0])))):
        return False
    kinds = list(zip(block.shape, later.shape, strict=False))
    clashes = (j for j, pair in enumerate(kinds) if set(pair) == {VALUE, TEXT})
    if not all(form.may_hold_words(j, block.names.matches) and block.header_rows for j in clashes):
        return False
    if later.header_rows or not (block.header_rows or len(block.rows) >= FEW_ROWS):
        return later.width == block.width
    needed = min(2, block.shape.tolist().count(VALUE))
    return later.width <= block.width and kinds.count((VALUE, VALUE)) >= needed


def _looks_new(block: Block, later: Block, lines_of_text: int, form: Format) -> bool:
    """Whether what lies between two blocks of one shape starts another table, and is no fault."""
    names, before = later.names.shown, block.names.shown
    if not later.header_rows:
        return bool(lines_of_text) and not (block.header_rows or len(block.rows) >= FEW_ROWS)
    if names == before or len(set(names)) < len(names):
        return False
    asked_for = form.words and later.has(form.words)
    after_settings = lines_of_text and len(block.rows) < FEW_ROWS
    return bool(asked_for or set(names) & set(before) or after_settings)
