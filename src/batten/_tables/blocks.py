"""Finding the blocks of numbers in a grid, among titles, settings, comments and footers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from batten._errors import InputError
from batten._tables.format import Format
from batten._tables.grid import Grid
from batten._tables.header import Header, find_header
from batten._tables.kinds import EMPTY, TEXT, VALUE, Kinds
from batten._tables.names import Names
from batten._types import Flags, Integers

MAX_BLOCKS = 20_000
# A block's shape is that of its last rows, since settings come first. Rows are compared on their
# first cells.
_SHAPE_ROWS, _COMPARED_CELLS = 100, 32
# At most this many rows at either end of a block can be settings or summaries.
_MARGIN = 50
# Fewer rows than this may be settings, or part of the next block's header.
FEW_ROWS = 3
# Unlike 12x or 1.2.3, this is no mistyped number.
_WORD = re.compile(r"[^\d\s.,+-]{2}|^\D*$")
_SUMMARY = re.compile(r"(?i)(?:(?:grand )?total|sum|mean|average):?")


@dataclass(frozen=True, eq=False)
class Block:
    rows: Integers
    shape: Kinds  # what each column mostly holds: VALUE, TEXT or EMPTY
    names: Names
    header_rows: list[int]

    @property
    def width(self) -> int:
        return len(self.names)

    def has(self, wanted: tuple[str, ...] | list[str]) -> bool:
        return all(map(self.names.matches, wanted))


def find_blocks(grid: Grid, form: Format) -> list[Block]:
    """In order. Rows that only carry on after blank lines or comments are part of one block."""
    blocks: list[Block] = []
    parts: list[list[Integers]] = []
    floor = 0
    for run in _runs(grid):
        block = _block(grid, run, floor, form)
        if block is None:
            continue
        if blocks and _has_same_shape(grid, blocks[-1], block):
            between = np.arange(parts[-1][-1][-1] + 1, block.rows[0])
            text = between[(grid.filled[between] > 0) & ~grid.is_note[between]]
            set_apart = not grid.filled[between].all() or _looks_new(blocks[-1], block, form)
            if not (len(text) and set_apart):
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
    gaps = np.flatnonzero(np.diff(rows) > 1)
    before, after = rows[gaps], rows[gaps + 1]
    width = min(int(grid.filled.max(initial=0)), _COMPARED_CELLS)

    def text_over_values(upper: Integers, lower: Integers) -> Flags:
        clashes = (grid.pattern(upper, width) == TEXT) & (grid.pattern(lower, width) == VALUE)
        return np.asarray(clashes.any(1))

    cuts = grid.filled[before] != grid.filled[after]
    cuts |= text_over_values(before, after) | text_over_values(after, before)
    plain = (grid.filled > 0) & ~grid.is_note
    prose = np.flatnonzero(plain & ~grid.has_values)
    prose = prose[(prose > rows[0]) & (prose < rows[-1])] if len(rows) else prose[:0]
    gap = np.searchsorted(after, prose)
    cuts[gap[text_over_values(prose, after[gap])]] = True
    if np.count_nonzero(cuts) >= MAX_BLOCKS:
        raise InputError(
            f"A file is limited to {MAX_BLOCKS:,} blocks of numbers. If the table starts lower "
            "down, pass --skip; otherwise split the file."
        )
    belongs = plain | grid.has_values
    for run in np.split(rows, gaps[cuts] + 1) if len(rows) else []:
        yield run[0] + np.flatnonzero(belongs[run[0] : run[-1] + 1])


def _block(grid: Grid, run: Integers, floor: int, form: Format) -> Block | None:
    """The rows of a run that share one shape, with their header; None if they are comments."""
    notes = grid.is_note[run]
    sample = (run if notes.all() else run[~notes] if notes.any() else run)[-_SHAPE_ROWS:]
    # In a short run, the settings at its top must not outvote the rest.
    sample = sample[len(sample) // 3 :]
    kinds = grid.pattern(sample, int(grid.filled[sample].max()))
    values, texts = (kinds == VALUE).sum(0), (kinds == TEXT).sum(0)
    shape = np.select([texts > values, values > 0], [TEXT, VALUE], EMPTY).astype(np.uint8)
    numeric = shape == VALUE
    usual = int(np.quantile(grid.filled[sample], 0.6, method="higher"))

    def header_of(rows: Integers) -> Header | None:
        return None if form.header is False else find_header(grid, floor, int(rows[0]), usual)

    header, key = header_of(run), int(numeric.argmax())
    unnamed = Names.of([[""] * kinds.shape[1]])
    labelled = _may_hold_words(key, header.names if header else unnamed, form)
    if notes.all() and not (header and not grid.is_note[header.rows[-1]]):
        return None
    rows = run
    if notes.any():
        can_label = not numeric[0] or (key == 0 and labelled)
        rows = run[~notes | (can_label and _fits(grid, run, numeric, sample))]
    rows = _without_margins(grid, rows, None if labelled else key)
    if len(rows) and rows[0] != run[0]:
        header = header_of(rows)
    rows = _without_other_shapes(grid, rows, sample, header)
    if not len(rows):
        return None
    if header is None and form.header and len(rows) > 1:
        names = (grid.row(rows[0]) + [""] * usual)[: max(usual, grid.filled[rows[0]])]
        header, rows = Header(Names.of([names]), [int(rows[0])]), rows[1:]
    if header is None:
        width = min(np.median(grid.lengths[sample]), grid.filled[rows].max())
        header = Header(Names.of([[""] * max(int(width), usual)]), [])
    return Block(rows, shape, *header)


def _may_hold_words(column: int, names: Names, form: Format) -> bool:
    """Whether the user reads this column of numbers as labels, or not at all."""

    def among(wanted: tuple[str, ...]) -> bool:
        return any(column in names.matches(name) for name in wanted)

    others_named = form.x and any(names.shown) and all(map(names.matches, form.wanted))
    return bool(among(form.labels) or others_named) and not among((*form.x, *form.y))


def _fits(grid: Grid, rows: Integers, numeric: Flags, sample: Integers) -> Flags:
    """Whether each row has the block's shape, apart from its first cell."""
    kinds = grid.pattern(rows, len(numeric))[:, 1:]
    same_length = np.isin(grid.lengths[rows], grid.lengths[sample])
    return np.asarray(same_length & ~((kinds == TEXT) & numeric[1:]).any(1))


def _without_margins(grid: Grid, rows: Integers, key: int | None) -> Integers:
    """Less the headings and summaries at either end: rows with a word in the `key` column."""

    def has_word(row: int) -> bool:
        cell = int(grid.cells(row, key or 0))
        return key is not None and grid.kinds[cell] == TEXT and bool(_WORD.search(grid.text[cell]))

    def sums_up(row: int) -> bool:
        cells = grid.row(row)
        gappy = key is None or "" in cells
        return gappy and bool(_SUMMARY.fullmatch(next(filter(None, cells))))

    first, last = 0, len(rows)
    while first < min(last, _MARGIN) and has_word(rows[first]):
        first += 1
    while last > max(first, len(rows) - _MARGIN):
        if not (has_word(rows[last - 1]) or sums_up(rows[last - 1])):
            break
        last -= 1
    return rows[first:last]


def _without_other_shapes(
    grid: Grid, rows: Integers, sample: Integers, header: Header | None
) -> Integers:
    """Less the settings at the top: rows of numbers with more cells than the rest, or fewer."""
    top = rows[: min(_MARGIN, len(rows) // 3)]
    odd = grid.filled[top] > grid.filled[sample].max()
    if header is None:
        odd |= grid.lengths[top] < grid.lengths[sample].min()
    else:
        # Under a header, a row with too many cells is a fault, and one that fills it is data.
        odd &= grid.lengths[top] < len(header.names)
    # If they go on for long, it is a column that ends early.
    return rows if odd.all() else rows[int(odd.argmin()) :]


def _has_same_shape(grid: Grid, block: Block, later: Block) -> bool:
    kinds = zip(block.shape, later.shape, strict=False)
    if any({one, other} == {VALUE, TEXT} for one, other in kinds):
        return False
    if later.header_rows or len(block.rows) < FEW_ROWS:
        return later.width == block.width
    return bool(grid.lengths[later.rows[-1]] == grid.lengths[block.rows[-1]])


def _looks_new(block: Block, later: Block, form: Format) -> bool:
    """Whether the text between two blocks of one shape starts another table, or is only a fault."""
    names, before = later.names.shown, block.names.shown
    if form.block is not None or not later.header_rows:
        return form.block is not None or not (block.header_rows or len(block.rows) >= FEW_ROWS)
    if names == before or len(set(names)) < len(names):
        return False
    asked_for = form.words and later.has(form.words)
    return bool(asked_for or set(names) & set(before) or len(block.rows) < FEW_ROWS)
