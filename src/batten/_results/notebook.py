"""Short tables for a notebook. Whatever is shown may be users' text, and is escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice

_MOST_ROWS = 20


def html_table(
    header: Sequence[object], rows: Iterable[Sequence[object]], count: int, caption: str = ""
) -> str:
    """`count` is how many rows there are."""

    def line(cells: Sequence[object], tag: str) -> str:
        texts = (f"{own:.5g}" if isinstance(own, float) else str(own) for own in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    lines = [f"<caption>{escape(caption)}</caption>"] * bool(caption) + [line(header, "th")]
    lines += [line(row, "td") for row in islice(rows, _MOST_ROWS)]
    if count > _MOST_ROWS:
        lines.append(line([f"{count - _MOST_ROWS:,} more"], "td"))
    return f"<table>{''.join(lines)}</table>"


def html_list(sentences: Sequence[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(own)}</li>' for own in sentences)}</ul>" * bool(sentences)
