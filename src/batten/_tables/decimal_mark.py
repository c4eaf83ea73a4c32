"""Which of . and , is the decimal mark."""

import re

import polars as pl

SPACING = r"'\u2019 \u00a0\u202f"
# Cells whose mark can only be a decimal one, since it is not followed by a group of thousands.
_SURELY_DECIMAL = (
    r"^[-+]?(?:(?:0?|\d{{4,}}){mark}\d+|\d+{mark}(?:\d{{1,2}}|\d{{4,}})|"
    r"\d{{1,3}}(?:[{spacing}{other}]\d{{3}})+{mark}\d+|\d*{mark}\d*e[-+]?\d+)$"
)
_SURELY_GROUPED = r"^[-+]?\d{{1,3}}(?:{other}\d{{3}}){{2,}}$"


def shown_by(text: pl.Series) -> str | None:
    """The mark that the most cells show to be the decimal one; None if no cell shows either."""
    counts, text = {}, text.str.strip_chars()
    for mark, other in (".", ","), (",", "."):
        parts = {"mark": re.escape(mark), "other": re.escape(other), "spacing": SPACING}
        pattern = f"(?i){_SURELY_DECIMAL.format(**parts)}|{_SURELY_GROUPED.format(**parts)}"
        counts[mark] = int(text.str.contains(pattern.replace(r"\d", "[0-9]")).sum())
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None
