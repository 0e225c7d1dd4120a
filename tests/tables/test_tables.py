import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from islands.errors import JobError
from islands.io.tables import Table, read_matrix, read_table, read_text

NAMES = ["Größe °C", "flow rate", "y"]
ROWS = [[20.5, 0.125, -3], [18.25, 1500, 0.002], [31, 2.75, 12]]
BODY = "20.5,0.125,-3\n18.25,1500,0.002\n31,2.75,12\n"
HEADER = ",".join(NAMES) + "\n"
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def quoted(text, separator):
    return "".join(",".join(f'"{cell}"' for cell in line.split(separator)) + "\n" for line in text.splitlines())


FORMS = {
    "clean": CLEAN,
    "no last line end": CLEAN.rstrip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": quoted(EUROPEAN, ";"),
    "grouped by points": EUROPEAN.replace("1500", "1.500"),
    "grouped by spaces": EUROPEAN.replace("1500", "1\u00a0500"),
    "grouped by commas": CLEAN.replace("1500", '"1,500"'),
    "spaces": CLEAN.replace(",", " , "),
    "aligned": CLEAN.replace(",", "   "),
    "quoted": quoted(CLEAN, ","),
    "quoted after spaces": quoted(CLEAN, ",").replace(",", ", "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n \n"),
    "empty columns": "".join(f",{line.replace(',', ',,', 1)},,\n" for line in CLEAN.splitlines()),
    "title": "Trial 7\n" + CLEAN,
    "padded title": "Trial 7,,\n,,\n" + CLEAN,
    "title with commas": "Pumps, hall 2, March\n\n" + CLEAN,
    "title with a number": "Year,2024\n" + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "units": HEADER + "m,l/s,-\n" + BODY,
    "comments": "# made by hand\n" + CLEAN.replace("\n31", "\n# checked, twice\n31"),
    "commented header": "# " + CLEAN,
    "repeated header": CLEAN.replace("\n31", f"\n{HEADER}31"),
    "note below": CLEAN + "\nSource: the lab\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "row numbers": "," + HEADER + "".join(f"{n},{line}\n" for n, line in enumerate(BODY.splitlines())),
    "wrapped name": CLEAN.replace("flow rate", '"flow\nrate"'),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "exponents": CLEAN.replace("1500", "1.5E+03").replace("0.002", "2.0D-3"),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(saved, form):
    table = read_table(saved(FORMS[form]), "file")
    assert (table.names, table.numbers().tolist()) == (NAMES, ROWS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(saved, encoding):
    assert read_text(saved(CLEAN.replace("\n", "\r\n"), encoding), "file") == CLEAN


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (BODY, ROWS),
        (BODY.replace(",", " \t"), ROWS),
        (BODY.replace(",", " ").replace(".", ","), ROWS),
        ("Distances\n" + BODY, ROWS),
        ("# a b c\n" + BODY.replace(",", " "), ROWS),
        ("1,2,3", [[1, 2, 3]]),
        ("1\n2.5\n", [[1], [2.5]]),
        (",A,B\nA,0,4\nB,4,0\n", [[0, 4], [4, 0]]),
    ],
)
def test_matrices(saved, text, rows):
    assert read_matrix(saved(text), "file").tolist() == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows of numbers"),
        (HEADER, "no rows of numbers"),
        ("PK\x03\x04\0\0", "not plain text"),
        (CLEAN.replace("1500", ""), "line 3, column 'flow rate' is empty"),
        ("Title\n\n" + CLEAN.replace("1500", "NaN"), "line 5, column 'flow rate' is 'NaN'"),
        (CLEAN.replace("0.125", "low"), "line 2, column 'flow rate' holds 'low'"),
        (CLEAN.replace("1500", "1e999"), "too large"),
        (CLEAN.replace("1500", "1,500"), "line 3 has 4 cells"),
        (BODY.replace("20.5", "#DIV/0!"), "line 1, column 1"),
        (BODY.replace("18.25", "#N/A"), "line 2, column 1"),
        (BODY.replace("0.125", "low"), "line 1, column 2"),
        ("3\n" + BODY, "line 1"),
        ("from,1,2\nA,0,4\nB,4,0\n", "line 1, column 1"),
        ("1,,2\n" * 300 + "1,5,2\n", "line 301"),
        ("x;y\n1.500;2\n2.250;3\n", "may be decimal or may group thousands"),
        ("x;y\n1,500;2\n2,250;3\n", "may be decimal or may group thousands"),
        ("x;y\n1,5;2\n2.5;3\n", "use one mark"),
        ("x\n1,5\n2,25\n", "may be decimal marks"),
        ("x,y\n1,5,2,5\n2,25,3,5\n", "may be decimal marks"),
        (CLEAN + "Total,4,5\n", "line 5 looks like a row of totals"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(saved, text, cause):
    with pytest.raises(JobError, match=cause) as caught:
        read_matrix(saved(text), "define.d")
    assert caught.value.field == "define.d"


def test_unused_text_columns_are_no_fault(saved):
    table = read_table(saved('grade,x,note\naverage,1,"a, b\nc"\n#2,2,\ngood,3\naverage,4,d\n'), "file")
    assert table.numeric == [1]
    assert table.numbers([1]).tolist() == [[1], [2], [3], [4]]


def test_an_unclosed_quote_swallows_no_rows(saved):
    with pytest.raises(JobError, match="line 2 opens a quote"):
        read_table(saved('x,note\n1,"a\n2,b\n3,c\n'), "file").numbers([0])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=3), min_size=1),
    st.sampled_from([",", "\t", " ", ", "]),
    st.booleans(),
)
def test_numbers_come_back_exactly(rows, separator, header):
    lines = [["a", "b", "c"]] * header + [list(map(repr, row)) for row in rows]
    table = Table("\n".join(map(separator.join, lines)), "data.csv", "file")
    assert np.array_equal(table.numbers(), rows)


def test_reading_text_imports_nothing_heavy():
    code = "import sys, islands.io.text; assert not {'numpy', 'numba', 'bs4'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


MATRIX = np.random.default_rng(0).uniform(1, 99, (8, 8)).round(1)


@pytest.mark.parametrize("matrix", [MATRIX, MATRIX.round(), MATRIX[:5], MATRIX[:, :3], np.tile(MATRIX, (30, 30))])
@pytest.mark.parametrize("options", [{}, {"index": False}, {"sep": "\t"}, {"sep": ";", "decimal": ","}])
def test_an_unlabelled_matrix_from_pandas(saved, matrix, options):
    assert np.array_equal(read_matrix(saved(pd.DataFrame(matrix).to_csv(**options)), "file"), matrix)


def test_numbers_along_an_edge_are_read_rightly_or_doubted(saved):
    integers = MATRIX.astype(int)
    distances, ids = integers * (1 - np.eye(8, dtype=int)), range(101, 125, 3)
    on_a_line = np.abs(np.subtract.outer(range(8), range(8)))
    routes = np.array([[0, 1, 2], [0, 2, 1], [1, 2, 0], [1, 0, 2]])
    for matrix, text in [
        (integers, pd.DataFrame(integers).to_csv()),
        (integers, pd.DataFrame(integers, ids, ids).to_csv()),
        (integers, pd.DataFrame(integers, ids, ids).to_csv(index_label="from")),
        (distances, pd.DataFrame(distances).to_csv(index=False)),
        (on_a_line, pd.DataFrame(on_a_line).to_csv(index=False)),
        (on_a_line, pd.DataFrame(on_a_line).to_csv(index=False, header=False)),
        (routes, pd.DataFrame(routes).to_csv(index=False, header=False)),
        ([[0, 1, 2], [3, 4, 5]], "0,1,2\n3,4,5\n"),
        ([[0, 1], [1, 2], [2, 0]], "0,1\n1,2\n2,0\n"),
    ]:
        assert np.array_equal(read_matrix(saved(text), "file"), matrix), text
    for options in ({"index": False}, {"header": False}):
        with pytest.raises(JobError, match=r"counts from 0 to 7.* may be data or"):
            read_matrix(saved(pd.DataFrame(integers).to_csv(**options)), "file")


STOPS = ["Depot,0,0", "Mill Lane,3,4", "stop1,7,2"]
LABELS = [
    "#12 High Street",
    "#12",
    "#A3 Quay",
    '"#Old Depot"',
    '"12 High Street\nLondon"',
    '"Flat 2, 12 High Street,\nLondon, N1"',
    '"Unit 4\n#12 High Street\n\n""The Yard""\n"',
    '12" pipe',
]


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("header", [["name,x,y"], []])
def test_odd_labels_are_read_and_comments_are_not(place, header):
    def points(line):
        return Table("\n".join([*header, *STOPS[:place], line, *STOPS[place:]]), "stops.csv", "file").numbers([1, 2])

    expected = [[0, 0], [3, 4], [7, 2]]
    for label in LABELS:
        assert points(f"{label},5,1").tolist() == [*expected[:place], [5, 1], *expected[place:]], label
    for comment in ["# 12 High Street,5,1", "#Old Depot,5,1", "#Depot,5,1", "#stop2,5,1", " # closed", "#2 is shut"]:
        assert points(comment).tolist() == expected, comment


def test_a_row_of_numbers_can_be_commented_out():
    assert Table("x,y\n1,2\n#3,4\n#3.5,4\n5,6\n", "data.csv", "file").numbers().tolist() == [[1, 2], [5, 6]]


def test_addresses_of_two_lines_in_any_column():
    text = 'x,y,to,from\n1,2,"1 A St,\nAyr","2 B St,\nBath"\n3,4,"5, C St, Flat 2,\nCork, Ireland",d\n'
    assert Table(text, "data.csv", "file").numbers([0, 1]).tolist() == [[1, 2], [3, 4]]
    with pytest.raises(JobError, match="line 2 opens a quote"):
        Table('x,y,note\n1,2,"a\n3,4,b"\n5,6,c\n', "data.csv", "file").numbers([0, 1])
