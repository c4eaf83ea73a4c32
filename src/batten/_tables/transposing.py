"""Series that run along rows, turned into columns."""

from dataclasses import replace

import numpy as np

from batten._errors import InputError
from batten._tables.format import Format
from batten._tables.grid import Grid
from batten._tables.kinds import VALUE
from batten._types import Integers

# Filling out rows of very different lengths may multiply the cells by at most this.
_MOST_PADDING = 50


def transposed(grid: Grid, form: Format) -> Grid:
    """With a column for each row that holds a series, or labels for one."""
    series = np.flatnonzero((grid.count(VALUE) > 1) | (grid.filled == grid.filled.max(initial=0)))
    series = _of_one_table(grid, series, form)
    width = int(grid.filled[series].max(initial=0))
    if len(series) * width > _MOST_PADDING * len(grid.kinds):
        raise InputError(
            f"The rows differ too much in length to be transposed: one has {width:,} cells. Pass "
            "--skip to start below the text at the top."
        )
    cells = np.append(grid.cells(series, np.arange(width)[:, None]), len(grid.kinds) - 1)
    skipped = np.count_nonzero(grid.filled) - len(series)
    remark = f"Skipped {skipped:,} of the lines, which are not series of the table."
    return replace(
        grid,
        remarks=(*grid.remarks, remark) if skipped > 0 else grid.remarks,
        text=grid.text.gather(cells),
        numbers=grid.numbers[cells],
        kinds=grid.kinds[cells],
        starts=np.arange(width) * len(series),
        lengths=np.full(width, len(series)),
        lines=np.arange(1, width + 1),
        stored=None if grid.stored is None else grid.stored[cells],
        source=None,
        column_lines=grid.lines[series],
    )


def _of_one_table(grid: Grid, series: Integers, form: Format) -> Integers:
    """Where runs of rows each have the wanted names, they are tables one above another."""
    names = grid.text.gather(grid.starts[series]).str.strip_chars().str.to_lowercase().to_numpy()
    wanted = {name.lower() for name in form.words}
    runs = np.split(np.arange(len(series)), np.flatnonzero(np.diff(series) > 1) + 1)
    tables = [series[run] for run in runs if wanted and wanted <= set(names[run])] or [series]
    block = form.block or ("1" if len(tables) == 1 else "")
    if block in map(str, range(1, len(tables) + 1)):
        return tables[int(block) - 1]
    starts = ", ".join(str(grid.lines[table[0]]) for table in tables[:8] if len(table))
    raise InputError(
        f"The tables with those rows start on lines {starts}. Pick one by its number, from "
        f"--block 1 to --block {len(tables)}."
    )
