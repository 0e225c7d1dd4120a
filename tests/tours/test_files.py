import math

import numpy as np
import pytest

from islands import JobError
from islands.core import limits
from tests.tours.making import coordinate_file, length, matrix_file, plan

SQUARE = coordinate_file("EUC_2D", [(0, 0), (3, 0), (3, 4), (0, 4)])
TRIANGLE = matrix_file([[0, 1, 2], [1, 0, 3], [2, 3, 0]], "TSP")


def test_published_tours_measure_their_optima(shared_data):
    folder = shared_data / "tsplib"
    optima = {row.split(",")[0]: row.split(",")[-1] for row in (folder / "optima.csv").read_text().split()}
    paths = sorted(folder.glob("*.opt.tour"))
    assert paths
    for path in paths:
        name = path.name.removesuffix(".opt.tour")
        words = path.read_text().partition("TOUR_SECTION")[2].partition("-1")[0].split()
        problem = plan((folder / f"{name}.tsp").read_text()).problem
        assert length(problem, [int(word) - 1 for word in words]) == int(optima[name]), name


@pytest.mark.parametrize(
    ("kind", "point", "distance"),
    [
        ("EUC_2D", (1.5, 2), 3),  # 2.5 rounds up
        ("EUC_3D", (2, 3, 6.2), 7),
        ("CEIL_2D", (1, 1), 2),
        ("MAN_2D", (-1.2, 2.4), 4),
        ("MAN_3D", (1, 2, 3.4), 6),
        ("MAX_2D", (1, -2.6), 3),
        ("MAX_3D", (1, 2, 5.4), 5),
        ("ATT", (10, 0), 4),
        ("GEO", (0, -1.59), 221),  # 1 degree 59 minutes of the equator
        ("XRAY1", (359, 0.5, 0.25), 100),
        ("XRAY2", (359, 3, 0.25), 200),
    ],
)
def test_each_kind_of_distance(kind, point, distance):
    assert length(plan(coordinate_file(kind, [(0,) * len(point), point])).problem, [0, 1]) == 2 * distance


@pytest.mark.parametrize(
    ("layout", "numbers"),
    {
        "FULL_MATRIX": "9 1 2 3 1 9 4\n5 2 4 9 6 3 5 6 1e30",
        "UPPER_ROW": "1 2 3 4 5 6",
        "LOWER_COL": "1 2 3 4 5 6",
        "LOWER_ROW": "1 2 4 3 5 6",
        "UPPER_COL": "1 2 4 3 5 6",
        "UPPER_DIAG_ROW": "0 1 2 3 0 4 5 0 6 0",
        "LOWER_DIAG_COL": "0 1 2 3 0 4 5 0 6 0",
        "LOWER_DIAG_ROW": "0 1 0 2 4 0 3 5 6 0",
        "UPPER_DIAG_COL": "0 1 0 2 4 0 3 5 6 0",
    }.items(),
)
def test_each_matrix_layout(layout, numbers):
    text = f"DIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n{numbers}"
    problem = plan(text).problem
    assert problem.instance.metric.table.tolist() == [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]
    assert problem.picture(np.arange(4.0)) is None


def test_the_habits_of_real_files():
    text = (
        "\ufeffNAME : a: b\r\nCOMMENT: one\r\nCOMMENT: two\r\nTYPE : TSP (by hand)\r\nDIMENSION:4\r\n"
        "EDGE_WEIGHT_TYPE : EUC_2D \r\nEDGE_WEIGHT_FORMAT: FUNCTION\r\n\r\nNODE_COORD_SECTION :\r\n"
        " 0001\t0 0\r\n0002 -3e0 0\r\n0003 -3.0 4\r\n0004 -3 4\r\nEOF\r\nnot read"
    )
    assert length(plan(text).problem, [0, 1, 2, 3]) == 12


def test_cities_keep_the_file_order_and_fixed_edges_follow_their_numbers():
    text = SQUARE.replace("1 0 0\n2 3 0", "2 0 0\n1 3 0") + "FIXED_EDGES_SECTION\n1 4\n-1"
    problem = plan(text).problem
    assert problem.picture(None)["points"] == [[0, 0], [3, 0], [3, 4], [0, 4]]
    assert problem.score(np.array([[0.0, 1, 2, 3], [0, 1, 3, 2]]), None).violation.tolist() == [1, 0]


def test_pictures_put_longitude_first_and_use_display_data():
    assert plan(coordinate_file("GEO", [(10.30, -20.30)])).problem.picture(None)["points"][0] == pytest.approx(
        [-20.5, 10.5]
    )
    shown = plan(TRIANGLE + "DISPLAY_DATA_SECTION\n2 5 6\n1 3 4\n3 7 8").problem.picture(None)
    assert shown == {"type": "tour", "points": [[3, 4], [5, 6], [7, 8]]}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SQUARE.replace("3 3 4", "3 3 four"), "line 7: 'four' is not a number"),
        (SQUARE.replace("3 3 4", "x 3 4"), "line 7: 'x' is not a number"),
        (SQUARE.replace("3 3 4", "3 3 nan"), "line 7: nan is out of range"),
        (SQUARE.replace("3 3 4", "3 3"), "line 7: .* 2 coordinates"),
        (SQUARE.replace("3 3 4", "2 3 4"), "line 7: city 2 is also on line 6"),
        (SQUARE.replace("3 3 4", "9 3 4"), "line 7: 9 is not a city's number"),
        (SQUARE.replace("4 0 4\n", ""), "line 7: .* holds 3 cities"),
        (SQUARE + "5 1 1\n6 1 1", "line 9: .* holds 6 cities"),
        (SQUARE.replace("N: 4", "N: -4"), "line 2: DIMENSION"),
        (SQUARE.replace("N: 4", "N: " + "9" * 5000), "line 2: DIMENSION"),
        (SQUARE.replace("DIMENSION: 4\n", ""), "no DIMENSION"),
        (SQUARE.replace("DIMENSION", "DIMENSOIN"), "line 2: .* did you mean"),
        (SQUARE.replace("EUC_2D", "SPECIAL"), "line 3: .* EUC_2D"),
        (SQUARE.replace("TSP", "CVRP"), "line 1: .* ATSP, TSP"),
        (SQUARE.replace("NODE_COORD_SECTION\n", ""), "line 4: this is in no section"),
        (SQUARE + "DIMENSION: 4", "line 9: DIMENSION is also on line 2"),
        (SQUARE + "FIXED_EDGES_SECTION\n1 2\n2 5\n-1", "line 11: a fixed edge"),
        (SQUARE + "FIXED_EDGES_SECTION\n1 2\n1 3\n1 4\n-1", "line 12: no tour"),
        (SQUARE + "FIXED_EDGES_SECTION\n1 2\n2 3\n3 1\n-1", "line 12: no tour"),
        (TRIANGLE.replace("2 3 0", "2 3"), "line 8: .* holds 8 numbers"),
        (TRIANGLE + "7\n7", "line 9: .* holds 11 numbers"),
        (TRIANGLE.replace("2 3 0", "2 4 0"), "line 7: .* ATSP"),
        (TRIANGLE.replace("N: 3", f"N: {limits.MATRIX_CITIES + 1}"), "line 2: DIMENSION"),
        ("x,y\n1,2\n3,oops\n5,6\n", "line 3"),
        ("x,y\n1,2\n3,\n5,6\n", "line 3"),
        ("lat,lon\n1,2\n95,6\n", "point 2 has the latitude 95"),
        ("x,y\n1,2\n1e200,6\n", "point 2"),
        ("lat,lon,people,height\n48N,16E,5,6\n47N,15E,7,8\n", "line 2, column 'lat'"),
        ("name,x\na,1\nb,2\n", "two columns"),
        ("", "no rows"),
    ],
    ids=lambda value: value[:30] if "\n" not in value else "",
)
def test_a_damaged_file_is_refused_with_its_line(text, words):
    with pytest.raises(JobError, match=words) as refusal:
        plan(text)
    assert refusal.value.field == "problem.file"


@pytest.mark.parametrize(
    "text",
    [
        "0,0\n1,0.0\n1,1.5\n",
        "x,y\n0,0\n1,0\n1,1.5\n",
        "Y (m);X (m)\n0;0\n0;1\n1,5;1\n",
        "1 0 0\n2 1 0\n3 1 1.5\n",
        "a,0,0\nb,1,0\nc,1,1.5\n",
        'stop_id,name,demand,posX,posY\n70,"Mill, The",5,0,0\n12,b,5,1,0\n33,c,2,1,1.5\n',
        "long name,x,y\na,0,0\nb,1,0\nc,1,1.5\n",
        "id,east,north\n70,0,0\n12,1,0\n33,1,1.5\n",
    ],
)
def test_tables_of_points(text):
    problem = plan(text).problem
    assert problem.picture(None)["points"] == [[0, 0], [1, 0], [1, 1.5]]
    assert length(problem, [0, 1, 2]) == pytest.approx(2.5 + math.hypot(1, 1.5))


def test_a_z_column_counts():
    assert length(plan("x,y,z\n0,0,0\n2,3,6\n").problem, [0, 1]) == 14


@pytest.mark.parametrize("text", ["city,Latitude,Longitude\na,0,179\nb,0,-179\n", "lng,lat\n179,0\n-179,0\n"])
def test_latitudes_and_longitudes_give_kilometres(text):
    planned = plan(text)
    assert planned.spec["problem"]["distance"] == "great_circle"
    assert length(planned.problem, [0, 1]) == pytest.approx(4 * 111.195, rel=1e-5)
    flat = plan(text, {"distance": "euclidean"}).problem
    assert length(flat, [0, 1]) == 2 * 358
    assert planned.problem.picture(None)["points"] == flat.picture(None)["points"] == [[179, 0], [-179, 0]]


def test_doubtful_columns_must_be_named():
    text = "a,b,c\n7,0,0\n2,3,4\n"
    for columns in (None, ["b", "d"], ["b", 2], [1, 4]):
        with pytest.raises(JobError, match=r"problem\.columns"):
            plan(text, {"columns": columns})
    with pytest.raises(JobError, match=r"problem\.columns"):
        plan("x,weight\n1,2\n3,4\n")
    assert length(plan(text, {"columns": ["b", 3]}).problem, [0, 1]) == 10


def test_keys_that_do_not_fit_the_file_are_refused():
    with pytest.raises(JobError, match=r"problem\.distance"):
        plan(SQUARE, {"distance": "euclidean"})
    with pytest.raises(JobError, match="did you mean 'cities'"):
        plan(SQUARE, {"file": "citys"})
