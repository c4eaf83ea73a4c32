"""The x column: numbers, or dates and times in the spellings that people use."""

import datetime

import polars as pl

from batten._errors import InputError
from batten._tables.cells import as_text, numbers, present
from batten._tables.format import Format
from batten._tables.table import Table

_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_ENDINGS = (
    "",
    *(
        f"{gap}{clock}{zone}"
        for gap in "T "
        for clock in _CLOCKS
        for zone in ("", "%#z", " %#z", " UTC")
    ),
)
_NAMED = ("%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y", "%d%B%Y")
_NUMERIC = {"dmy": "%d{0}%m{0}%Y", "mdy": "%m{0}%d{0}%Y", "ymd": "%Y{0}%m{0}%d"}
_FIX = "is not a date like the others. Correct it, or if it marks a missing value, pass it to --na."


def positions(table: Table, column: int) -> pl.Series:
    """Numbers, dates or durations."""
    source = table.column(column).cells
    if source.dtype == pl.Time:
        return source.cast(pl.Duration("ns"))
    if source.dtype.is_temporal():
        return source
    if source.dtype.is_integer() and not table.format.na:
        return source
    if source.dtype != pl.String:
        return numbers(table, column)
    head = as_text(table, column).drop_nulls().head(50).str.strip_chars()

    def mostly(pattern: str) -> bool:
        return 2 * int(head.str.contains(pattern).sum()) > head.str.contains(r"\d").sum()

    if mostly(r"^\d+:\d\d"):
        return _durations(table, column)
    if mostly(r"^\d{1,4}[-/]\d\d?\b|^\d\d?\.\d\d?\.\d\d|^\d{4}\.\d\d?\.\d|(?i)[a-z]{3}.*\d\d"):
        return _dates(table, column)
    if mostly(r"^(?:18|19|20|21)\d\d[01]\d[0-3]\d$"):
        text = present(table, column)
        if (dates := text.str.to_date("%Y%m%d", strict=False)).null_count() == text.null_count():
            table.remarks.append(f"Read x values such as {text.drop_nulls()[0]} as dates.")
            return dates
    values = numbers(table, column)
    if mostly(r"^-?\d{16,19}$"):  # Timestamps that floats would round.
        whole = present(table, column).cast(pl.Int64, strict=False)
        return whole if whole.null_count() == values.null_count() else values
    return values


def on_days(table: Table, day_column: int, clock_column: int) -> pl.Series:
    """Dates from one column, at the times of day in another."""
    days, clock = positions(table, day_column), positions(table, clock_column)
    if days.dtype != pl.Date or clock.dtype != pl.Duration:
        raise InputError(
            "With two -x, the first must hold dates and the second times such as 13:30."
        )
    return days.cast(pl.Datetime("us")) + clock


def _durations(table: Table, column: int) -> pl.Series:
    text = present(table, column).str.replace(",", ".").str.replace(r"^(\d+:\d\d\.\d+)$", "0:${1}")
    text = text.str.to_lowercase()
    afternoon, twelve_hours = text.str.ends_with("pm"), text.str.contains("[ap]m$")
    text = text.str.replace(" ?[ap]m$", "")
    short = text.str.count_matches(":") == 1
    if short.any() and not short.all():
        table.refuse(
            column,
            short,
            "could be in hours or in minutes, as other cells have three parts. Give them all "
            "three.",
        )
    parts = (
        text.str.extract_groups(r"^(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$")
        .struct.unnest()
        .cast(pl.Float64)
    )
    hours, minutes, seconds = parts.get_columns()
    hours = (hours % 12 + 12 * afternoon.cast(pl.Float64)).zip_with(
        twelve_hours.fill_null(False), hours
    )
    if hours.null_count() > text.null_count():
        table.refuse(
            column,
            hours.is_null() & text.is_not_null(),
            "is not a time. Write it as hours:minutes:seconds.",
        )
    return (
        ((hours * 3600 + minutes * 60 + seconds.fill_null(0)) * 1e9)
        .round()
        .cast(pl.Int64)
        .cast(pl.Duration("ns"))
    )


def _dates(table: Table, column: int) -> pl.Series:
    text = present(table, column)
    if text.str.contains(r"^(?:[0-9]{4}[-/][0-9][0-9]?|[A-Za-z]{3,9}[- ][0-9]{2,4})$").any():
        # A month stands for its first day.
        text = text.str.replace(r"^(\d{4})[-/](\d\d?)$", "${1}-${2}-01")
        text = text.str.replace(r"^([A-Za-z]{3,9})[- ](\d\d|\d{4})$", "1-${1}-${2}")
    year_first = text.str.contains(r"^\d{4}[-/.]").any()
    orders = (
        ["ymd"]
        if year_first
        else [table.format.date_order]
        if table.format.date_order
        else ["dmy", "mdy"]
    )
    short_years = not (year_first or text.str.contains(r"^[^:]*\b\d{4}\b|[A-Za-z]\d{4}").any())
    readings = [_read_as(text, order, short_years) for order in orders]
    readings.sort(key=pl.Series.null_count)
    dates = readings[0]
    if dates.null_count() > text.null_count():
        table.refuse(column, dates.is_null() & text.is_not_null(), _FIX)
    if (
        len(readings) > 1
        and readings[1].null_count() == dates.null_count()
        and (dates != readings[1]).any()
    ):
        table.refuse(
            column,
            dates != readings[1],
            "could have the day or the month first. Say which with --date-order dmy or "
            "--date-order mdy.",
        )
    if short_years:
        latest = datetime.date.today().year + 1
        dates = dates.dt.offset_by("-100y").zip_with(
            (dates.dt.year() > latest).fill_null(False), dates
        )
        table.remarks.append(
            f"Read years of two digits as {dates.dt.year().min()!s} to {dates.dt.year().max()!s}."
        )
    return (
        dates.dt.date()
        if (dates == dates.dt.truncate("1d")).all() and not text.str.contains(":").any()
        else dates
    )


def _read_as(text: pl.Series, order: str, short_years: bool) -> pl.Series:
    """As far as one order of day and month goes.

    Each format is found from a cell that still lacks one.
    """
    days = [*(_NUMERIC[order].format(mark) for mark in "-/."), *_NAMED]
    formats = [
        (day.replace("%Y", "%y") if short_years else day) + ending
        for day in days
        for ending in _ENDINGS
    ]
    unit = "ns" if text.str.contains(r":\d\d\.\d{7}").any() else "us"

    def parse(cells: pl.Series, form: str) -> pl.Series:
        parsed = cells.str.to_datetime(form, time_unit=unit, strict=False, cache=False)  # type: ignore[arg-type]
        return parsed.dt.replace_time_zone("UTC") if form.endswith("UTC") else parsed

    dates = text.clear(len(text)).cast(pl.Datetime)
    for attempt in range(len(_ENDINGS)):
        cell = text.filter(dates.is_null()).drop_nulls().head(1)
        form = next(
            (form for form in formats if len(cell) and not parse(cell, form).null_count()), None
        )
        if form is None:
            break
        found = parse(text, form)
        if (
            attempt and found.dtype != dates.dtype
        ):  # Times with and without a zone cannot be compared.
            break
        dates = dates.zip_with(dates.is_not_null(), found) if attempt else found
    return dates


def typed_like(
    like: pl.Series, option: str, values: list[str], form: Format, otherwise: str = ""
) -> pl.Series:
    """Positions from the command line, of the same kind as those of a column."""
    # Their decimal mark is a point, whatever the file's.
    table = Table.of_values(option, values, Format(date_order=form.date_order, decimal="."))
    needed = "numbers" if like.dtype.is_numeric() else "times like 2024-01-31"
    needed = "times like 01:30:00" if like.dtype == pl.Duration else needed
    needed += " here" + (f", {otherwise}" if otherwise else "")
    wrong = InputError(f"{option} needs {needed}, but it has {','.join(values)[:60]!r}.")
    try:
        typed = numbers(table, 0) if like.dtype.is_numeric() else positions(table, 0)
    except InputError as error:
        raise wrong from error
    kinds = [(own.dtype.is_numeric(), own.dtype == pl.Duration) for own in (like, typed)]
    if typed.has_nulls() or kinds[0] != kinds[1]:
        raise wrong
    if like.dtype.is_integer():
        for dtype in pl.Int64, pl.UInt64:
            if not (whole := pl.Series(values).cast(dtype, strict=False)).has_nulls():
                return whole
        if (typed.abs() > 2.0**53).any():
            raise InputError(f"{option} would lose digits at this size. Write only whole numbers.")
    if like.dtype.is_numeric():
        return typed.cast(pl.Float32) if like.dtype == pl.Float32 else typed
    if like.dtype == pl.Duration or like.dtype == typed.dtype:
        return typed.cast(like.dtype)
    moments = typed.cast(pl.Datetime("us")) if typed.dtype == pl.Date else typed
    zone = getattr(like.dtype, "time_zone", None)
    if getattr(moments.dtype, "time_zone", None):
        if not zone:
            raise InputError(f"{option} has a time zone, but the column has none. Leave it off.")
        return moments.dt.convert_time_zone(zone)
    return moments.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
