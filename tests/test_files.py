"""Tables as people save them, through the command line."""

import datetime as dt
import random

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import batten

X = np.arange(12) * 0.25
Y = np.round(1200 * np.sin(X) + 37 * np.cos(40 * X * X), 2)
EXPECTED = ("t", "température")


def text(delimiter=",", header=EXPECTED, cell=str):
    rows = [header] * bool(header) + [(cell(x), cell(y)) for x, y in zip(X, Y, strict=True)]
    return "".join(delimiter.join(row) + "\n" for row in rows)


def commas(value):
    return str(value).replace(".", ",")


def with_line(content, line, at=5):
    lines = content.split("\n")
    return "\n".join([*lines[:at], line, *lines[at:]])


SAME = {
    "plain": text(),
    "title": "Run 7, 12 March 2024\n\n" + text(),
    "title padded by a spreadsheet": "Run 7,\n,\n" + text() + ",\n,\n",
    "settings": "Rate,1000\nGain,2.5\nOperator,AB\n\n" + text(),
    "comments": "# made by 1 machine\n# at 2, 3\n" + with_line(text(), "# pause"),
    "names in a comment": "# " + text(" "),
    "rule": with_line(text("  "), "-----  ------", 1),
    "units": with_line(text(), "(s),(°C)", 1),
    "dashes for units": with_line(text(), "-,-", 1),
    "blank rows": with_line(with_line(text(), ""), "   "),
    "footnote": text() + "\nSource: the lab\n",
    "total": text() + "Total,123\n",
    "tabs": text("\t"),
    "runs of spaces": text("    ").replace("\n", " \n  "),
    "pipes": text("|"),
    "padded": text(" , "),
    "trailing delimiter": text().replace("\n", ",\n"),
    "quoted": text(cell=lambda v: f'"{v}"'),
    "semicolons and decimal commas": text(";", cell=commas),
    "Excel's hint": "sep=;\n" + text(";", cell=commas),
    "spaces and decimal commas": text(" ", cell=commas),
    "quoted decimal commas": text(cell=lambda v: f'"{commas(v)}"'),
    "thousands": text("\t", cell=lambda v: f"{v:,.2f}"),
    "German thousands": text(";", cell=lambda v: f"{v:_.2f}".replace(".", ",").replace("_", ".")),
    "Fortran": text(" ", cell=lambda v: f"{v:.9E}".replace("E", "D")),
    "a column of remarks": text()
    .replace("\n", ",note\n")
    .replace("note", '"two\nlines"', 3)
    .replace('"two\nlines"', "remark", 1),
    "a true minus sign": text().replace("-", "\N{MINUS SIGN}"),
    "CRLF": text().replace("\n", "\r\n"),
    "CR": text().replace("\n", "\r"),
    "byte-order mark": text().encode("utf-8-sig"),
    "UTF-16": text("\t").replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_result(smooth, form):
    table = smooth(SAME[form]).table
    assert table.columns == [*EXPECTED, "fit", "se"]
    assert_array_equal(table[:, :3].to_numpy().T, [X, Y, batten.smooth(X, Y).fitted])


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
@pytest.mark.parametrize("above", ["", "A title of some words\n"])
def test_no_header(smooth, delimiter, above):
    table = smooth(above + text(delimiter, header=())).table
    assert_array_equal(table.select("x", "y").to_numpy().T, [X, Y])


def test_names_with_spaces_or_of_digits(smooth):
    assert smooth(text("   ", ("time (s)", "top speed"))).table.columns[:2] == [
        "time (s)",
        "top speed",
    ]
    assert smooth(text(",", ("nm", "450")), "-y", "450").table.height == 12
    assert smooth(text(",", ("0", "1")), "--header").table.height == 12


@pytest.mark.parametrize("row", [0, 4, 11])
@pytest.mark.parametrize("mark", ["", "NA", "***", "#N/A", "nan", "-99.990"])
def test_missing_values_are_counted_and_keep_their_rows(smooth, mark, row):
    done = smooth(text().replace(f",{Y[row]}\n", f",{mark}\n"), "--na", "-99.99")
    assert_allclose(
        done.table["fit"], batten.smooth(X, np.where(np.arange(12) == row, np.nan, Y)).fitted
    )
    assert "1 of 12 rows" in done.err


@pytest.mark.parametrize("row", [0, 1, 4, 11])
@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("cell", ["12x", "inf", "1.2.3"])
def test_a_bad_cell_stops_the_run_with_its_line_and_column(smooth, row, column, cell):
    lines = text().split("\n")
    lines[row + 1] = f"{X[row]},{cell}" if column else f"{cell},{Y[row]}"
    done = smooth("# note\n\n" + "\n".join(lines))
    assert (done.status, done.out) == (1, "")
    assert f"Line {row + 4}, column {column + 1}" in done.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(cell=commas), "decimal commas"),
        (with_line(text(), "1,2,3"), "Line 6 has more than"),
        (with_line(text(" "), "1.1"), "Line 6 has fewer than"),
        (with_line(text(), "t,température"), "Line 6, column 2"),
        (with_line(text(), '1,"2'), "Line 6 cannot be read"),
        ("a;b\n1;1,234\n2;2,500\n3;3,125\n", "--decimal"),
        ("a;b\n1;850\n2;1.200\n3;2.450\n", "--decimal"),
        ("a\tb\n1\t850\n2\t1.200\n3\t2.450\n", "--decimal"),
        ("a,b\n59:00,1\n59:30,2\n1:00:00,3\n", "in hours or in minutes"),
        ("a,b\n22:00,1\n23:00,2\n00:00,3\n", "past midnight"),
        ("a,a\n1,2\n2,3\n", "both named"),
        ("1\n2\n3\n", "only one column"),
        ("", "No rows of numbers"),
        (b"PAR1 broken", "damaged"),
        (b"PK\x03\x04 broken", "workbook cannot be read"),
    ],
)
def test_what_is_broken_or_ambiguous_is_named(smooth, content, message):
    done = smooth(content, *(["-x", "a"] if message == "both named" else []))
    assert done.status == 1
    assert message in done.err


DAYS = [dt.datetime(2024, 1, 3) + dt.timedelta(days=9 * i) for i in range(12)]


def dated(form, days=DAYS):
    return "when;y\n" + "".join(
        f"{day.strftime(form)};{y}\n" for day, y in zip(days, Y, strict=True)
    )


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%Y-%m-%d %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%Y-%m-%dT%H:%M:%SZ",
    ],
)
def test_dates_stay_dates_and_slopes_are_per_day(smooth, form):
    table = smooth(dated(form), "--derivative", 1).table
    assert [when[:10] for when in table["when"]] == [f"{day:%F}" for day in DAYS]
    assert_allclose(table["d1"], batten.smooth(9 * np.arange(12), Y)(None, 1))


def test_day_and_month_that_could_swap_need_the_option(smooth):
    content = dated("%d/%m/%Y", [dt.datetime(2024, month, 1) for month in range(1, 13)])
    assert "--date-order" in smooth(content).err
    assert smooth(content, "--date-order", "dmy").table["when"][1] == "2024-02-01"
    assert smooth(content, "--date-order", "mdy").table["when"][1] == "2024-01-02"


def test_a_date_column_and_a_time_column(smooth):
    content = "d,t,y\n2024-01-01,23:00,1\n2024-01-02,00:00,2\n2024-01-02,01:00,3\n"
    table = smooth(content, "-x", "d", "-x", "t", "--derivative", 1).table
    assert (table["d"][2], table["d1"][0]) == ("2024-01-02T01:00:00", pytest.approx(24))
    assert smooth("t,y\n00:58.5,1\n00:59.0,2\n01:00.0,4\n", "--derivative", 1).table["d1"][
        0
    ] == pytest.approx(2)


def test_offsets_months_and_clock_times(smooth):
    zoned = "when,y\n2024-03-31T01:00+01:00,1\n2024-03-31T03:00+02:00,2\n2024-03-31T04:00+02:00,3\n"
    assert smooth(zoned, "--derivative", 1, "--time-unit", "hour").table[
        "d1"
    ].to_list() == pytest.approx([1] * 3)
    assert smooth("when,y\n2023-12,1\n2024-01,2\n2024-02,4\n").table["when"][2] == "2024-02-01"
    clock = smooth("when,y\n0:00:58.5,1\n0:00:59.5,3\n0:01:00.5,5\n", "--derivative", 1).table
    assert (clock["when"][2], clock["d1"][0]) == ("00:01:00.500", pytest.approx(2))


@pytest.mark.parametrize("kind", ["parquet", "xlsx"])
def test_parquet_and_workbooks(smooth, tmp_path, kind):
    frame = pl.DataFrame({"when": [day.date() for day in DAYS], "y": Y})
    path = tmp_path / f"in.{kind}"
    frame.write_parquet(path) if kind == "parquet" else frame.write_excel(path, position="C4")
    table = smooth(path.read_bytes()).table
    assert table["when"][0] == "2024-01-03"
    assert_array_equal(table["fit"], batten.smooth(9 * np.arange(12), Y).fitted)


@pytest.mark.parametrize(
    ("late", "message"),
    [
        ("", "n = 80,000"),
        ("a,0.5,NA\n", "1 of 80,001"),
        ("\n# end\n", "Skipped 2"),
        ("a,0.5,oops\n", "Line 80004, column 3"),
        ("a,0.5,0.5,0.5\n", "Line 80004 has more"),
    ],
)
def test_what_comes_late_in_a_long_file_is_seen(smooth, rng, late, message):
    content = pl.DataFrame(
        {"id": "a", "x": rng.random(80_000), "y": rng.random(80_000)}
    ).write_csv()
    assert message in smooth('A "title"\n\n' + content + late, "--summary").err


REAL = {
    "Pezzack.txt": ("-x Time -y Noisy", 142),
    "balltoss.txt": ("-x t -y y", 22),
    "growth.csv": ("-x age -y height --by child", 2883),
    "weather.csv": ("-x day -y Montreal -y Resolute --period 365", 365),
    "bactgrowth.txt": ("-x time -y value --by strain --by replicate --by conc", 2232),
    "ndvi.csv": ("-x date -y ndvi --by site", 4220),
    "co2_mm_mlo.txt": ("-x 3 -y 4 --na -99.99", 719),
    "GLB.Ts+dSST.csv": ("-x Year -y J-D", 144),
    "Som-13-17.txt": ("", 1929),
    "mcycle.csv": ("", 133),
    "longley.csv": ("-x Year -y GNP", 16),
    "dowling.csv": ("-x time -y angle", 600),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files_read_as_they_are_and_as_windows_saves_them(smooth, data, name):
    options, rows = REAL[name]
    table = smooth((data / name).read_bytes(), *options.split()).table
    assert table.height == rows
    assert table[:, -1].null_count() == 0
    assert smooth(
        (data / name).read_text().replace("\n", "\r\n").encode("utf-16"), *options.split()
    ).table.equals(table)


def damage(content, chance):
    for _ in range(chance.randint(1, 4)):
        at = chance.choice(
            [chance.randrange(len(content) + 1), chance.randrange(min(len(content), 300) + 1)]
        )
        junk = chance.choice(
            [
                b"",
                b'"',
                b",",
                b";",
                b"\t",
                b"\n",
                b"\r",
                b" ",
                b"#",
                b"\0",
                b"\xff",
                b"-",
                b"e999",
                b":",
                b"/",
                content[at : at + 40],
            ]
        )
        content = content[:at] + junk + content[at + chance.choice([0, 0, 1, 5, 200, 10**6]) :]
    return content


@pytest.mark.parametrize("name", REAL)
def test_damaged_files_give_a_result_or_a_message(smooth, data, name):
    content, chance = (data / name).read_bytes()[:7000].rpartition(b"\n")[0], random.Random(name)
    for _ in range(25):
        done = smooth(damage(content, chance), *REAL[name][0].split())
        assert (done.status == 0 and done.table.height) or (
            done.status == 1 and "Error: " in done.err and not done.out
        )
