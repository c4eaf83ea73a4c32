"""Files as instruments, loggers and other libraries write them."""

import csv
import datetime as dt
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from conftest import CASES
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from batten._tables.delimited import text_grids
from batten._tables.format import Format


def case(name):
    return (CASES / name).read_bytes()


def rows(*columns, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


T = np.arange(8)
LINE = "t,v\n" + rows(T, 2 * T)


def slopes(done, column="d1"):
    return done.table[column].to_numpy()


@pytest.mark.parametrize(
    ("name", "options", "slope", "said"),
    [
        ("over_a_day.xlsx", "--time-unit hour", 0.01, "n = 16"),
        ("cover_sheet.xlsx", "-x Volts -y Charge", 2, "Read sheet 'Data' of 2"),
        ("cover_sheet.xlsx", "", 2, "Read sheet 'Data' of 2"),
        ("logger_header.dat", "-x TIMESTAMP -y Air", 24, "Skipped 1 line "),
        ("logger_header.dat", "-x TS -y 4", 12, "n = 8"),
        ("footer.txt", "-x t -y Value", -0.01, "Skipped 13 lines"),
        ("footer.txt", "-x t -y Flow", 0.1, "Skipped 13 lines"),
        ("two_blocks.csv", "-x Time -y A1", 1, "Skipped 9 lines"),
        ("two_blocks.csv", "-x Time -y B1", 3, "lines 12 to 19"),
        ("two_blocks.csv", "-x 1 -y 3 --block 2", 4, "Skipped 9 lines"),
    ],
)
def test_the_named_columns_pick_the_table(smooth, name, options, slope, said):
    done = smooth(case(name), *options.split(), "--derivative", 1)
    assert_allclose(slopes(done), slope, rtol=1e-9)
    assert said in done.err


def test_a_row_of_settings_is_not_fitted(smooth):
    done = smooth(case("settings_row.txt"), "-x", 1, "-y", 2, "--maximum", 1, "--plain")
    assert done.table.select("x_lower", "x_upper").row(0) == pytest.approx((2.07, 2.11), abs=0.012)
    assert "Skipped 2 lines" in done.err


@pytest.mark.parametrize("settings", ["8\n", "8,3\n", "1,2,3,4,5\n", "Rate,100\n7,1,1,1\n\n"])
def test_settings_of_any_other_shape(smooth, settings):
    done = smooth(settings + rows(T, 2 * T, T), "-x", 1, "-y", 2)
    assert done.table["x"].to_list() == list(T)
    assert "Skipped" in done.err


def test_a_column_that_is_filled_only_at_the_top_is_no_setting(smooth):
    content = "t,v,mass\n0,0,5.5\n" + rows(T[1:], 2 * T[1:])
    assert smooth(content, "-x", "t", "-y", "v").table.height == 8


def test_stacked_names_are_joined(smooth):
    table = smooth(case("pose.csv"), "-x", 1, "-y", 2, "-y", 5, "--derivative", 1).table
    assert_allclose(table.select("nose_x_d1", "ear_x_d1"), [[1, 2]] * 8)
    assert "in full, as 'nose_x'" in smooth(case("pose.csv"), "-x", 1, "-y", "x").err


MOTION = (
    "PathFileType\t4\t(X/Y/Z)\twalk.trc\nDataRate\tNumFrames\tUnits\n60\t8\tmm\n"
    "Frame#\tTime\tHip\t\t\tKnee\t\t\n\t\tX\tY\tZ\tX\tY\tZ\n\t\tmm\tmm\tmm\tmm\tmm\tmm\n\n"
) + rows(T + 1, T / 2, *(k * T for k in range(1, 7)), delimiter="\t")


def test_a_name_over_a_group_serves_all_its_columns(smooth):
    table = smooth(MOTION, "-x", "Time", "-y", "Knee", "--derivative", 1).table
    assert_allclose(table.select("Knee_X_d1", "Knee_Y_d1", "Knee_Z_d1"), [[8, 10, 12]] * 8)
    assert_allclose(slopes(smooth(MOTION, "-x", "Time", "-y", "hip_y", "--derivative", 1)), 4)


@pytest.mark.parametrize(
    "wells", [["#1", "#2", "A"], ["A", "#1", "#2"], ["#1", "#2", "#3"], ["1", "2", "#3"]]
)
def test_a_line_that_fits_the_table_is_data(smooth, wells):
    body = rows(np.repeat(wells, 8), np.tile(T, 3), np.tile(T, 3))
    done = smooth("# plate 1, 2\nwell,t,v\n" + body + "# 3 wells\n", "--by", "well", "--summary")
    assert done.table["n"].to_list() == [8] * 3
    assert [line.split(",")[0] for line in done.out.split()[1:]] == wells
    assert "Skipped 2 lines" in done.err


@pytest.mark.parametrize("wells", [["blank", 1, 2], [1, 2, "blank"]])
def test_a_word_among_numbered_labels_is_no_heading_or_footer(smooth, wells):
    content = "well,t,v\n" + rows(np.repeat(wells, 8), np.tile(T, 3), np.tile(T, 3))
    assert smooth(content, "--by", "well").table.height == 24
    assert smooth(content, "-x", "t", "-y", "v").table.height == 24


def test_a_row_that_is_commented_out_is_counted(smooth):
    done = smooth(LINE.replace("3,6", "#3,600"))
    assert (done.table.height, "Skipped 1 line " in done.err) == (7, True)


@pytest.mark.parametrize("row", [0, 3, 7])
@pytest.mark.parametrize("cell", ["two\nlines", "a\n#4\nb", 'say "a,b"\n\n9,9', "a\n" * 50 + "b"])
def test_quoted_cells_span_lines(smooth, row, cell):
    frame = pl.DataFrame({"t": T, "v": 2 * T, "note": [cell if t == row else "ok" for t in T]})
    done = smooth(frame.write_csv())
    assert done.table["v"].to_list() == list(2 * T)
    assert "Skipped" not in done.err
    late = smooth(frame.write_csv() + "8,1x,ok\n9,18,ok\n")
    assert f"Line {10 + cell.count(chr(10))}, column 2" in late.err


@given(
    st.lists(st.lists(st.text('ab1 ,;"\n#', max_size=5), min_size=2, max_size=4), min_size=1),
    st.sampled_from([0, 1]),
    st.sampled_from(",;\t"),
)
def test_cells_come_back_as_the_csv_module_wrote_them(table, quoting, delimiter):
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(table)
    grid = next(text_grids(text.getvalue().encode(), Format(delimiter=delimiter)))
    cells = [grid.text[a : a + n].to_list() for a, n in zip(grid.starts, grid.lengths, strict=True)]
    assert [[c.strip(" ") for c in row] for row in cells] == [
        [c.strip(" ") for c in row] for row in table
    ]


@pytest.mark.parametrize("between", ["\n", "\nRun 2\n", ""])
def test_tables_with_the_same_names_are_never_pooled_or_dropped_unasked(smooth, between):
    content = LINE + between + "t,v\n" + rows(T, 3 * T)
    refused = smooth(content)
    assert (refused.status, "--block" in refused.err) == (1, True)
    assert_allclose(slopes(smooth(content, "--block", 2, "--derivative", 1)), 3)
    assert smooth(content, "--block", "all").table.height == 16
    assert smooth(content, "--block", "all", "--sweeps", "--summary").table.height == 2
    assert "There are 2 tables" in smooth(content, "--block", 3).err


@pytest.mark.parametrize("line", ["sensor restarted", "ERR,ERR", "bad,data", "\nRun 2"])
def test_text_inside_a_table_stops_the_run(smooth, line):
    done = smooth(LINE.replace("4,8", f"{line}\n4,8"), "-x", "t", "-y", "v")
    assert (done.status, "--block" in done.err) == (1, True)


def test_a_typo_in_a_later_block_stops_the_run_only_if_it_is_read(smooth):
    content = case("two_blocks.csv").replace(b"3,9,12", b"3,9x,12")
    assert "Line 15, column 2" in smooth(content, "-x", "Time", "-y", "B1").err
    assert smooth(content, "-x", "Time", "-y", "A1").table.height == 8
    assert "No one table has all" in smooth(content, "-x", "A1", "-y", "B1").err


@pytest.mark.parametrize(
    "footer", ["Mittelwert,7\nMax,14\n", "\nChecksum,991\n", "\n123\n", "\n\nGain,Offset\n1,2\n"]
)
def test_footers_are_counted(smooth, footer):
    done = smooth(LINE + footer)
    assert (done.table.height, "Skipped" in done.err) == (8, True)


def test_series_in_rows(smooth):
    options = "-x", "Time [s]", "-y", "A1", "--derivative", 1
    content = b"Plate reader 2\nGain,100\n\n" + case("series_in_rows.csv")
    done = smooth(content, "--transpose", *options)
    assert_allclose(slopes(done), 1e-4)
    assert "Skipped 2" in done.err
    assert "--transpose" in smooth(content, *options).err
    assert "--transpose" in smooth(case("series_in_rows.csv")).err
    typo = smooth(content.replace(b"0.28", b"0.2B"), "--transpose", *options)
    assert "Line 6 ('A1'), column 5" in typo.err


@pytest.mark.parametrize("count", [50, 200_000])
def test_the_decimal_mark_does_not_depend_on_the_size(smooth, rng, count):
    frame = pl.DataFrame(rng.uniform(100, 999, (count, 2)), ["a", "b"])
    content = frame.write_csv(separator=";", float_precision=3)
    assert "--decimal" in smooth(content, "--summary").err
    assert smooth(content, "--decimal", ".", "--summary").table["sigma"][0] < 400
    assert smooth(content + "0.5;0.5\n", "--summary").table["sigma"][0] < 400


@pytest.mark.parametrize(
    ("encoding", "labels"), [("shift-jis", ["試料あ", "試料い", "試料う"]), ("cp1252", "éèà")]
)
def test_other_encodings_are_named(smooth, encoding, labels):
    content = "id,t,v\n" + rows(np.repeat(list(labels), 8), np.tile(T, 3), np.tile(T, 3))
    options = content.encode(encoding), "--by", "id", "--summary"
    assert "Line 2 is not UTF-8 text" in smooth(*options).err
    assert smooth(*options, "--encoding", encoding).table["id"].to_list() == list(labels)
    assert "is not a text encoding" in smooth(*options, "--encoding", "klingon").err


@pytest.mark.parametrize(
    "above",
    [
        ",".join(["1.5"] * 20_000) + "\n\n",
        "a," * 500_000 + "\n\n",
        "x" * 10**6 + "\n",
        '"' + "x " * 10**5 + "\n",
        "".join(f"note {i} of 5000\n" for i in range(5000)),
        "".join(f"key{i},{i if i % 2 else 'on'}\n" for i in range(5000)),
    ],
    ids=["numbers", "words", "one cell", "an open quote", "prose", "settings"],
)
def test_long_lines_and_long_preambles(smooth, above):
    assert smooth(above + LINE).table["v"].to_list() == list(2 * T)


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#WERT!", "Err:502"])
@pytest.mark.parametrize("cell", ["0,0", "3,6", "7,14"])
def test_spreadsheet_errors_are_missing(smooth, error, cell):
    for row in f"{cell[0]},{error}", f"{error},{cell[2:]}":
        done = smooth(LINE.replace(cell, row))
        assert (done.table.height, "1 of 8 rows" in done.err) == (8, True)


@pytest.mark.parametrize("name", ["^t$", "*", "run order=3", "df must"])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_names_stay_text(smooth, tmp_path, name, output):
    content = f"{name},{name}{name},v\n" + rows(T, ["a"] * 8, T)
    options = "-x", name, "-y", "v", "--by", name + name
    for more in [], ["--grid", 4], ["--maximum", 0], ["--where", f"'{name}' > 1"]:
        assert smooth(content, *options, *more, "-o", tmp_path / output).status == 0
        table = (
            pd.read_csv(tmp_path / output)
            if "csv" in output
            else pd.read_parquet(tmp_path / output)
        )
        assert list(table.columns[:2]) == [name + name, name]
    assert f"({name!r})" in smooth(content.replace("3,a", "3x,a"), *options).err


def parquet(frame):
    frame.to_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(T / 1.0, name="t"),
        pd.RangeIndex(8, name="t"),
        pd.period_range("2024-01-01", periods=8, freq="D", name="t"),
        pd.date_range("2024-01-01", periods=8),
        pd.date_range("2024-01-01", periods=8, tz=dt.timezone(dt.timedelta(hours=5.5))),
    ],
    ids=["floats", "a range", "periods", "nameless dates", "a fixed offset"],
)
def test_a_pandas_index_is_x(smooth, index):
    done = smooth(parquet(pd.DataFrame({"v": 2.0 * T}, index)), "--derivative", 1)
    assert_allclose(slopes(done), 2)
    assert done.table.columns[:2] == [index.name or "x", "v"]


def test_a_nameless_index_is_no_column(run, tmp_path, rng):
    frame = pd.DataFrame(rng.random((30, 3)), columns=list("abc"))
    frame[frame.a > 0.3].to_parquet(tmp_path / "in")
    assert run("ridge", tmp_path / "in", "-y", "c").table["term"].to_list()[1:] == ["a", "b"]


def test_parquet_types_are_read_or_refused_by_name(smooth):
    months = pd.DataFrame({"t": pd.period_range("2024-01", periods=8, freq="M"), "v": T})
    assert smooth(parquet(months)).table["t"][2] == "2024-03-01"
    weeks = months.assign(t=pd.period_range("2024-01", periods=8, freq="W"))
    assert "Column 't' holds pandas periods" in smooth(parquet(weeks)).err
    labelled = months.assign(id=[b"a", b"b"] * 4)
    assert smooth(parquet(labelled), "--by", "id", "--summary").table["id"].to_list() == ["a", "b"]
    assert "Column 'id' holds bytes" in smooth(parquet(months.assign(id=b"\xff")), "--by", "id").err


def workbook(fill):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        fill(book)
    return buffer.getvalue()


def columns(sheet, first=0, style=None, **values):
    for j, (name, column) in enumerate(values.items(), first):
        sheet.write(0, j, name)
        sheet.write_column(1, j, list(column), None if j > first else style)


def test_merged_labels_cover_their_rows(smooth):
    def fill(book):
        columns(sheet := book.add_worksheet(), 1, t=np.tile(T, 2), v=np.r_[T, 2 * T])
        sheet.write(0, 0, "plot")
        sheet.merge_range(1, 0, 8, 0, "A")
        sheet.merge_range(9, 0, 16, 0, 7)

    table = smooth(workbook(fill), "--by", "plot", "--derivative", 1).table
    assert table["plot"].to_list() == ["A"] * 8 + ["7"] * 8
    assert_allclose(table["d1"], np.repeat([1, 2], 8))


def test_a_hidden_sheet_is_read_only_by_name(smooth):
    def fill(book):
        columns(old := book.add_worksheet("old"), t=T, v=T)
        columns(new := book.add_worksheet("new"), t=T, v=2 * T)
        new.activate()
        old.hide()

    assert_allclose(slopes(smooth(workbook(fill), "--derivative", 1)), 2)
    assert_allclose(slopes(smooth(workbook(fill), "--derivative", 1, "--sheet", "old")), 1)


@pytest.mark.parametrize("options", [[], ["--decimal", ","]])
def test_numbers_in_a_workbook_never_pass_through_text(smooth, options):
    values = [1.234, 850, 851.125, "2,5", "n/a", 1e-300, 2.000, 0.1]
    content = workbook(lambda book: columns(book.add_worksheet(), t=T, v=values))
    found = smooth(content, *options).table["v"].to_numpy()
    assert_array_equal(found, [1.234, 850, 851.125, 2.5, np.nan, 1e-300, 2, 0.1])


def test_a_clock_in_a_workbook_runs_past_midnight(smooth):
    def fill(book):
        style = book.add_format({"num_format": "h:mm:ss"})
        columns(book.add_worksheet(), style=style, t=T / 2, v=T)

    assert_allclose(slopes(smooth(workbook(fill), "--derivative", 1, "--time-unit", "day")), 2)


def test_a_date_among_a_workbooks_numbers_is_refused(smooth):
    def fill(book):
        columns(sheet := book.add_worksheet(), t=T, v=T)
        sheet.write(4, 1, 45000, book.add_format({"num_format": "yyyy-mm-dd"}))

    assert "Row 5, column 2 ('v'): '2023-03-15' is not a number" in smooth(workbook(fill)).err


@pytest.mark.parametrize(
    "content",
    [
        '"#","t","v","Event"\n' + rows(T + 1, T, 2 * T, [""] * 8),
        "Plot title\n#,t,v\n" + rows(T + 1, T, 2 * T),
        ",t,v,Event\n" + rows(T + 1, T, 2 * T, [""] * 8),
        "#n t v\n#no s m\n" + rows(T + 1, T, 2 * T, delimiter=" "),
        "t,v\nEnd Comments\n" + rows(T, 2 * T),
        "t,v,\n" + rows(T, 2 * T, T),
        "t,v,,,\n0,0,,mean,7\n" + rows(T[1:], 2 * T[1:], *[[""] * 7] * 3),
        "t,v,q\n" + rows(T[:4], 2 * T[:4], T[:4]) + "\n" + rows(T[4:], 2 * T[4:], "EEEE"),
        "t,v,note\n" + rows(T[:4], 2 * T[:4]) + "\n" + rows(T[4:], 2 * T[4:], ["wet"] * 4),
        "# t,a\n" + rows(T, T) + "\n# t,v\n" + rows(T, 2 * T),
        "n,t,v\n" + rows(T, T, 2 * T) + "EOC,QUANT,-0.29\n",
        "n,t,v\n" + rows(T, T, 2 * T) + "#9,9,99\n",
        "id,t,note,v\n" + rows(["Average"] * 8, T, [""] * 8, 2 * T),
        LINE.replace("t,v\n", "t,v\ncontrol,9\ncontrol,9.1\n"),
    ],
)
def test_awkward_layouts_give_the_same_columns(smooth, content):
    table = smooth(content, "-x", "t", "-y", "v").table
    assert table["t", "v"].rows() == list(zip(T, 2 * T, strict=True))


def test_labelled_rows_with_no_values_keep_their_place(smooth):
    content = "id,t,v\nA,NA,NA\nB,,\n" + rows("C" * 8, T, T) + "D,NA,NA\n"
    done = smooth(content, "--by", "id")
    assert done.table["id"].to_list() == list("ABCCCCCCCCD")
    assert "3 of 11 rows" in done.err


def test_labels_change_kind_after_a_blank_line(smooth):
    content = "id,t,v\n" + "\n".join(rows([label] * 8, T, T) for label in (1, "ctrl", 3))
    assert smooth(content, "--by", "id", "--summary").table["id"].to_list() == ["1", "ctrl", "3"]


def test_tables_of_rows_one_above_another(smooth):
    content = "Time,0,1,2\nA1,0,1,2\n\nTime,0,1,2\nA1,0,3,6\n"
    options = "--transpose", "-x", "Time", "-y", "A1", "--derivative", 1
    assert "start on lines 1, 4" in smooth(content, *options).err
    assert_allclose(slopes(smooth(content, *options, "--block", 2)), 3)


def test_clock_times_in_twelve_hours_and_padding_after_them(smooth):
    content = "t,v\n11:00 AM,1\n12:00 PM,2\n1:00 PM,3\n12:00 AM,\n"
    assert_allclose(slopes(smooth(content, "--derivative", 1, "--time-unit", "hour")), 1)
