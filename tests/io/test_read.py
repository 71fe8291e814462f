import io
import math
import struct

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survite_bench import InputError
from survite_bench.io import limits, read_table, read_with_notes

CLEAN = "site,afp,age,died\nZürich,997.9,43,1\nSão Paulo,1250.5,,0\nNone,-3.125,61,1\n"
EXPECTED = pd.DataFrame(
    {
        "site": ["Zürich", "São Paulo", "None"],
        "afp": [997.9, 1250.5, -3.125],
        "age": [43, np.nan, 61],
        "died": [1, 0, 1],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def save(tmp_path):
    def save(content, name="cohort.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "thousands with points": EUROPEAN.replace("1250", "1.250"),
    "thousands with commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "title": "Liver cohort, exported 2024\n\n" + EUROPEAN,
    "title with commas": "Liver cohort, second export, final\n" + CLEAN,
    "footer": CLEAN + "Total,2245.275,104,2\n\nSource: the registry\n",
    "comments": "#Site;x\tAFP\n" * 80 + "#a,b,c,d\n#1,1,1,1\n" + CLEAN,
    "a commented header": "# exported 2024\n# " + CLEAN,
    "units": CLEAN.replace("died\n", "died\n,ng/mL,years,0/1\n"),
    "dashes for units": CLEAN.replace("died\n", "died\n,-,-,-\n"),
    "no-break spaces": CLEAN.replace("o P", "o\xa0P"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "repeated header": CLEAN.replace("None", "site,afp,age,died\nNone"),
    "full-width digits": CLEAN.replace("43", "\uff14\uff13"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    **{
        f"{marker} for missing": CLEAN.replace(",,", f",{marker},")
        for marker in ("NA", ".", "#N/A", "-", "[Not Available]")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_gives_the_clean_table(save, form):
    pd.testing.assert_frame_equal(read_table(save(FORMS[form])), EXPECTED, check_exact=True)


def test_a_workbook_and_a_parquet_file_give_the_clean_table(save):
    rows = [["Liver cohort"], [], list(EXPECTED), *EXPECTED.to_numpy(na_value="NA").tolist()]
    pd.testing.assert_frame_equal(read_table(save(workbook(data=rows), "cohort.xlsx")), EXPECTED)
    pd.testing.assert_frame_equal(read_table(save(EXPECTED.to_parquet(), "cohort.parquet")), EXPECTED)


def test_rows_are_numbered_as_a_spreadsheet_shows_them_and_what_was_skipped_is_said(save):
    frame, notes = read_with_notes(save('Title\n\na,b,c\n1,"two\nlines",NA\n\n4,x\nTotal,,9\n'))
    assert frame.index.tolist() == [4, 6]
    assert notes == [
        "The header is in row 3; the text above it was skipped.",
        "Rows shorter than the header, whose last cells count as missing: 6.",
        "Rows skipped as a total or a remark under the table: 7.",
        "Read as missing: 'NA'.",
    ]


def test_patients_labelled_total_are_no_footer_though_they_come_last(save):
    text = "resection,days,died\nPartial,5,1\nTotal,7,0\nTotal,9,1\nMean,7,0.7\n"
    assert read_table(save(text))["days"].tolist() == [5, 7, 9]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5), st.booleans())
def test_numbers_are_read_to_the_last_bit(tmp_path_factory, values, european):
    path = tmp_path_factory.mktemp("numbers") / "table.csv"
    frame = pd.DataFrame({"x": values, "y": 0.5, "z": 1})
    frame.to_csv(path, index=False, **({"sep": ";", "decimal": ","} if european else {}))
    assert read_table(path)["x"].tolist() == values


@given(st.text("aé€Ãü©ßñ", min_size=1, max_size=6), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_text_is_never_taken_for_windows_1252(tmp_path_factory, label, encoding):
    path = tmp_path_factory.mktemp("text") / "table.csv"
    path.write_text(f"site,age\n{label},40\n", encoding=encoding)
    assert read_table(path)["site"].tolist() == [label]


def test_codes_and_labels_are_not_retyped(save):
    frame = read_table(save("id,record,receptor,afp\n007,12345678901234567891,+,<5\n010,2,-,12\n"))
    assert frame.to_numpy().tolist() == [["007", "12345678901234567891", "+", "<5"], ["010", "2", "-", "12"]]


def test_flags_dates_and_percentages_get_their_types(save):
    frame, notes = read_with_notes(save("smoker,entry,ki67\nTRUE,2020-03-14,12.5%\nfalse,2021-01-05,40%\n"))
    assert frame.iloc[0].tolist() == [True, pd.Timestamp("2020-03-14"), 12.5]
    assert notes == ["'ki67' was read as numbers, without the sign %."]


def test_an_ambiguous_number_is_refused_until_the_decimal_mark_is_given(save):
    path = save("days;died\n900;0\n1.234;1\n")
    with pytest.raises(InputError, match=r"'1\.234' in row 3 of 'days'.*decimal="):
        read_table(path)
    assert [read_with_notes(path, decimal=mark)[0]["days"][3] for mark in ".,"] == [1.234, 1234]


def test_text_cells_in_a_workbook_follow_the_decimal_mark_and_stored_numbers_do_not(save):
    rows = [["days", "afp", "stage"], [900, 1.415, "II"], ["1.415", 2.125, 1.5], [30.5, 3.375, "I"]]
    path = save(workbook(data=rows), "cohort.xlsx")
    with pytest.raises(InputError, match=r"'1\.415' in row 3 of 'days'"):
        read_table(path)
    for mark, days in {",": 1415, ".": 1.415}.items():
        frame = read_with_notes(path, decimal=mark)[0]
        assert frame.to_numpy().tolist() == [[900, 1.415, "II"], [days, 2.125, "1.5"], [30.5, 3.375, "I"]]


def test_a_stata_file_keeps_its_labels_but_a_labelled_code_leaves_numbers_as_numbers(tmp_path):
    table = EXPECTED.assign(site=["North", "", "South"], age=[43, 999, 61])
    labels = {"age": {999: "unknown"}, "died": {0: "alive", 1: "dead"}}
    table.to_stata(path := tmp_path / "cohort.dta", write_index=False, value_labels=labels)
    expected = table.assign(site=["North", np.nan, "South"], died=pd.Categorical(["dead", "alive", "dead"]))
    pd.testing.assert_frame_equal(read_table(path), expected)


def transport(frame):
    """The table as a SAS transport file of version 5, with 8 bytes for each cell."""

    def padded(content):
        return content + b" " * (-len(content) % 80)

    def header(kind, numbers="0" * 30):
        return padded(f"HEADER RECORD*******{kind:8}HEADER RECORD!!!!!!!{numbers}".encode())

    def cell(value):
        if isinstance(value, str):
            return value.encode("cp1252").ljust(8)
        if math.isnan(value) or value == 0:
            return (b"" if value == 0 else b".").ljust(8, b"\0")
        exponent = math.floor(math.log(abs(value), 16)) + 1
        return bytes([128 * (value < 0) + 64 + exponent]) + int(abs(value) * 16 ** (14 - exponent)).to_bytes(
            7
        )

    when = "01JAN24:00:00:00"
    stamp = f"{'9.4':8}{'Linux':32}{when}{when:80}"
    names = [
        struct.pack(
            ">4h8s68sl52x", 1 + (column.dtype == object), 0, 8, at + 1, name.encode().ljust(8), b"", 8 * at
        )
        for at, (name, column) in enumerate(frame.items())
    ]
    return b"".join(
        [
            *(header("LIBRARY"), f"SAS     SAS     SASLIB  {stamp}".encode()),
            *(header("MEMBER", "000000000000000001600000000140"), header("DSCRPTR")),
            f"SAS     COHORT  SASDATA {stamp}".encode(),
            *(header("NAMESTR", f"{len(names):010}{0:020}"), padded(b"".join(names)), header("OBS")),
            padded(b"".join(map(cell, frame.to_numpy().ravel()))),
        ]
    )


@pytest.mark.parametrize("sites", [["Zürich", "Oslo", "Rome"], ["Zürich", "Oslo", ""]])
def test_a_sas_transport_file_keeps_its_zeros_and_its_last_row(save, sites):
    table = EXPECTED.assign(site=sites).iloc[:, ::-1]
    expected = table.astype({"died": float}).replace({"site": {"": np.nan}})
    pd.testing.assert_frame_equal(read_table(save(transport(table), "cohort.xpt")), expected)


@pytest.mark.parametrize("version", [5, 8])
def test_sas_transport_files_of_either_version_are_read_unless_they_hold_two_tables(save, version):
    table = EXPECTED.assign(site=["North", "South", "East"], seen=pd.to_datetime(["2024-01-31"] * 3))
    pyreadstat.write_xport(table, path := save("", "cohort.xpt"), file_format_version=version)
    pd.testing.assert_frame_equal(read_table(path), table, check_dtype=False)
    # The library's header is the first three records of 80 bytes.
    with pytest.raises(InputError, match="holds 2 tables"):
        read_table(save(path.read_bytes() + path.read_bytes()[240:], "two.xpt"))


@pytest.mark.parametrize("encoding", [0, 28], ids=["not recorded", "ASCII"])
def test_a_sas_file_is_read_whatever_it_says_of_its_encoding(save, encoding):
    table = EXPECTED.assign(site=["North", "South", "East"])
    pyreadstat.write_sas7bdat(table, path := save("", "cohort.sas7bdat"))
    content = bytearray(path.read_bytes())
    content[70] = encoding
    pd.testing.assert_frame_equal(read_table(save(bytes(content), path.name)), table, check_dtype=False)


def test_a_stata_file_may_give_two_values_one_label_and_keeps_its_dates_and_gaps(tmp_path):
    table = pd.DataFrame({"arm": [1, 2, 3], "nodes": pd.array([4, None, 0], dtype="Int16")})
    table["seen"] = pd.to_datetime(["2024-01-31", None, "1959-03-01"])
    labels = {"arm": {1: "placebo", 2: "drug", 3: "drug"}}
    path = tmp_path / "cohort.dta"
    table.to_stata(path, write_index=False, value_labels=labels, convert_dates={"seen": "td"})
    arms = pd.Categorical(["placebo", "drug", "drug"], ["placebo", "drug"])
    pd.testing.assert_frame_equal(read_table(path), table.assign(arm=arms, nodes=[4, np.nan, 0]))


def test_a_workbook_of_several_tables_needs_a_sheet(save):
    path = save(workbook(old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 1.234]]), "cohort.xlsx")
    with pytest.raises(InputError, match=r"'old', 'new'.*`sheet`"):
        read_table(path)
    assert read_with_notes(path, sheet="new")[0].to_numpy().tolist() == [[3, 1.234]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.csv", "1,2\n3,4\n", "needs a header"),
        ("a.csv", "a,b,c\n1,2,3\n1,2,3\n1,2,5,3\n", "Row 4 has 4 cells"),
        ("a.csv", 'a,b\n1,2\n3,"open\n5,6\n', "Row 3 has a misplaced or unclosed quote"),
        ("a.csv", "a,a\n1,2\n", "Two different columns are named 'a'"),
        ("a.csv", "a,b\n12%,1\n0.12,2\n", "Only some numbers in 'a'"),
        ("a.csv", bytes(range(256)), "not UTF-8"),
        ("a.xlsx", CLEAN, "damaged"),
        ("a.parquet", CLEAN, "damaged"),
        ("a.dta", CLEAN, "damaged"),
        ("a.xpt", CLEAN, "damaged"),
        ("a.sas7bdat", CLEAN, "damaged"),
        ("a.sav", CLEAN, "Save it as CSV"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(save, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_table(save(content, name))


def test_tables_past_the_limits_are_refused(save, monkeypatch):
    with pytest.raises(InputError, match="5,000,001 rows; the limit is 5,000,000"):
        read_table(save(b"a,b\n" + b"1,2\n" * 5_000_001))
    with pytest.raises(InputError, match="5,001 columns; the limit is 5,000"):
        read_table(save(",".join(f"c{number}" for number in range(5001))))
    monkeypatch.setitem(limits.LIMITS, "cells", 11)
    with pytest.raises(InputError, match="12 cells"):
        read_table(save(EXPECTED.to_parquet(), "cohort.parquet"))
