"""What a cell of text holds: nothing, a mark for a missing value, a value, or other text."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from batten._types import Floats

EMPTY, MISSING, VALUE, TEXT = range(4)
Kinds = NDArray[np.uint8]

_MARKS = r"n/?a|n\.a\.|-?nan|null|none|nat|<na>|missing|-{1,3}|[\u2013\u2014.?]|\*{0,12}"
_SPREADSHEET_ERRORS = r"#n/?[av]|#[¡¿]?[a-zà-ü/0]+[!?]|err:\d{3}"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME = r"\d+:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?(?: ?(?:z|utc|[+-]\d\d(?::?\d\d)?))?"
_DATE = (
    rf"\d{{1,4}}[-/.]\d{{1,2}}(?:[-/.]\d{{1,4}})?|"
    rf"(?:\d\d?[- ]?)?{_MONTH}[- ](?:\d\d?,? )?\d{{2,4}}|\d\d?{_MONTH}\d{{2,4}}"
)
_NUMBER = (
    r"[-+\u2212]?[$€£]?(?:\d{1,3}(?:[,.'\u2019 \u00a0\u202f]\d{3})+(?:[.,]\d+)?|\d+(?:\.\d*|"
    r",\d+)?|[.,]\d+)(?:[ed][-+\u2212]?\d+)?(?: ?[%€])?"
)


def _whole_cell(*patterns: str) -> str:
    # Unicode's digits would make the expression far slower to compile.
    return rf"(?i)^\s*(?:{'|'.join(patterns)})\s*$".replace(r"\d", "[0-9]")


_VALUE = _whole_cell(_NUMBER, "[-+]?inf(?:inity)?", f"(?:{_DATE})(?:[t ]+{_TIME})?", _TIME)


def missing_marks(codes: Iterable[str]) -> str:
    """An expression for empty cells, the usual marks, and the user's own."""
    own = (pl.escape_regex(code.strip()) for code in codes)
    return "|".join([_whole_cell(_MARKS, _SPREADSHEET_ERRORS), *(rf"^\s*{c}\s*$" for c in own)])


def kinds_of(text: pl.Series, numbers: Floats, codes: Iterable[str]) -> Kinds:
    """`numbers` is NaN wherever a cell is not plainly a number, and so needs a closer look."""
    kinds = np.full(len(text), VALUE, np.uint8)
    others = np.flatnonzero(np.isnan(numbers))
    cell = pl.col("cell")
    empty, missing, value = pl.DataFrame({"cell": text.gather(others)}).select(
        empty=cell.str.contains(r"^\s*$"),
        missing=cell.str.contains(missing_marks(codes)),
        value=cell.str.contains(_VALUE),
    )
    tests = [test.to_numpy() for test in (empty, missing, value)]
    kinds[others] = np.select(tests, [EMPTY, MISSING, VALUE], TEXT)
    return kinds
