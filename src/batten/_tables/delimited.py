"""Delimited text, to a grid of cells."""

import codecs
import csv
import io
import json
from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from batten._errors import InputError
from batten._tables.format import Format
from batten._tables.grid import SPACES, Grid
from batten._tables.kinds import VALUE, kinds_of
from batten._types import Integers

# A tie goes to the first, which is the less likely to turn up by chance.
_DELIMITERS = ("\t", ";", "|", ",", SPACES)
# The delimiter is judged on this many lines from each end, as many from between, and their starts.
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 100, 2000
# Spaces also split labels such as "plot 7", so they must do clearly better.
_FOR_SPACES = 0.8
# The say of a comment, or of a line with one value, beside that of a row of numbers.
_FAINT_VOTE = 0.002


def text_grids(content: bytes, form: Format) -> Iterator[Grid]:
    """The file as split by the likeliest delimiter; then by others, if names can tell which."""
    lines = _lines(_as_utf8(content, form.encoding)).slice(form.skip)
    delimiters = [form.delimiter] if form.delimiter else _likeliest_delimiters(lines)
    for delimiter in delimiters if form.words else delimiters[:1]:
        yield _parse(lines, delimiter, form)


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    """UTF-8, UTF-16 and UTF-32 name themselves by their first bytes."""
    codec = encoding or json.detect_encoding(content)
    try:
        return content if codec == "utf-8" and content.isascii() else content.decode(codec).encode()
    except LookupError as error:
        raise InputError(
            f"--encoding {encoding!r} is not a text encoding. Try cp1252, shift-jis or utf-16."
        ) from error
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"Line {line} is not {encoding or 'UTF-8'} text. Name the file's encoding, such as "
            "--encoding cp1252 for western Windows or --encoding shift-jis, or save it as UTF-8."
        ) from error


def _lines(text: bytes) -> pl.Series:
    if b"\r" in text and text.count(b"\r") > text.count(b"\r\n"):
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = text.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a\0")
    return pl.read_lines(io.BytesIO(text or b"\n")).to_series()


def _likeliest_delimiters(lines: pl.Series) -> list[str]:
    """Each line votes for the one that leaves the most of its characters inside values."""
    spread = np.linspace(0, len(lines) - 1, _SAMPLE_LINES).astype(int)
    picked = np.unique(
        [*range(_SAMPLE_LINES), *spread, *(len(lines) - 1 - np.arange(_SAMPLE_LINES))]
    )
    sample = lines.gather(picked[(picked >= 0) & (picked < len(lines))])
    sample = sample.str.slice(0, _SAMPLE_CHARACTERS)
    merits, says = np.zeros((2, len(_DELIMITERS), len(sample)))
    for d, delimiter in enumerate(_DELIMITERS):
        if not sample.str.contains(r"[ \t]" if delimiter == SPACES else f"[{delimiter}]").any():
            continue
        grid = _parse(sample, delimiter, Format())
        values = grid.count(VALUE)
        # In 0,25 333,1 the middle is hardly 25 333.
        cells = grid.text.str.strip_chars().str.replace(r"([0-9]) [0-9]{3}", "${1}")
        sizes = cells.str.len_chars().to_numpy()
        merit = grid.total(sizes * (grid.kinds == VALUE)) * (grid.lengths > 1)
        # Prose has spaces and numbers too.
        telling = 2 * values > grid.lengths if delimiter == SPACES else True
        merits[d, grid.lines - 1] = merit * (_FOR_SPACES if delimiter == SPACES else 1)
        says[d, grid.lines - 1] = np.where((values > 1) & telling & ~grid.is_note, 1, _FAINT_VOTE)
    won = (merits.argmax(0) == np.arange(len(_DELIMITERS))[:, None]) & (merits > 0)
    votes = (says * won).sum(1)
    return [_DELIMITERS[d] for d in np.argsort(-votes, kind="stable") if votes[d]] or [SPACES]


def _parse(source: pl.Series, delimiter: str, form: Format) -> Grid:
    """Polars splits the lines where that is all there is to do, and `csv` reads the others."""
    lines = source
    if delimiter == SPACES:
        lines = lines.str.strip_chars(" \t").str.replace_all(r"[ \t]{2,}|\t", " ")
    quoted = lines.str.contains('"', literal=True).arg_true().to_numpy().astype(np.int64)
    mark = f"\\x{ord(delimiter):02x}"
    # Quotes that hide no delimiter, quote or line end only need to be taken off.
    cell = f'(?:"[^"{mark}]*"|[^"{mark}]*)'
    simple = lines.gather(quoted).str.contains(f"^{cell}(?:{mark}{cell})*$").to_numpy()
    bare = lines.str.replace_all('"', "", literal=True) if simple.any() else lines
    text, numbers, lengths = _split(bare, delimiter)
    starts, is_row = np.cumsum(lengths) - lengths, np.ones(len(lines), bool)
    more: list[str] = []
    misquoted = []
    for first, stop, cells in _records(lines, quoted[~simple], delimiter):
        if cells is None:  # A title may be so, and does no harm.
            cells = lines[first].split(delimiter)
            misquoted.append(first + form.skip + 1)
        starts[first], lengths[first] = len(text) + len(more), len(cells)
        is_row[first + 1 : stop] = False
        more += cells
    extra = pl.Series([*more, ""])
    text = pl.concat([text, extra], rechunk=False)
    plain = pl.concat([numbers, extra.cast(pl.Float64, strict=False)], rechunk=False).to_numpy()
    rows = np.flatnonzero(is_row)
    if len(rows) < len(lines):
        starts, lengths, source = starts[rows], lengths[rows], source.gather(rows)
    kinds = kinds_of(text, plain, form.na)
    return Grid(
        text,
        plain,
        kinds,
        starts,
        lengths,
        rows + form.skip + 1,
        None,
        source,
        delimiter,
        misquoted=misquoted,
    )


def _split(lines: pl.Series, delimiter: str) -> tuple[pl.Series, pl.Series, Integers]:
    """All the cells, those that are plainly numbers, and how many each line has."""
    cells = pl.col("cells")
    frame = (
        pl.LazyFrame({"line": lines})
        .select(cells=pl.col("line").str.split(delimiter))
        .with_columns(numbers=cells.cast(pl.List(pl.Float64), strict=False), count=cells.list.len())
        .collect(engine="streaming")
    )
    text, numbers, counts = frame.get_columns()
    return text.explode(), numbers.explode(), counts.to_numpy().astype(np.int64)


def _records(
    lines: pl.Series, firsts: Integers, delimiter: str
) -> Iterator[tuple[int, int, list[str] | None]]:
    """The lines of each record that starts on one of these, and its cells if it is sound."""
    text, stop = lines.to_list() if len(firsts) else [], 0
    for first in firsts.tolist():
        if first < stop:
            continue
        onward = (text[i] + "\n" for i in range(first + 1, len(text)))
        reader = csv.reader(
            chain([text[first] + "\n"], onward),
            delimiter=delimiter,
            skipinitialspace=True,
            strict=True,
        )
        cells: list[str] | None
        try:
            cells, stop = next(reader), first + reader.line_num
        except csv.Error:
            cells, stop = None, first + 1
        yield first, stop, cells
