import csv
import math
import re

import pytest
from playwright.sync_api import expect

X = {"x": {"type": "real", "low": 0, "high": 1, "size": 3}}
SLOW_JOB = """
name = "watched"
files = ["slow.py"]
minimize = "value"
algorithm = "ga"
seed = 18446744073709551615
variables.x = { type = "real", low = -5, high = 5, size = 3 }
evaluator = { type = "python", function = "slow:f" }
islands = { count = 3, size = 4, interval = 2, migrants = 1 }
stop.evaluations = 1_000_000
"""
SLOW_MODEL = b"import time\ndef f(x):\n    time.sleep(0.02)\n    return float(x @ x)\n"


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def open_ended(page, client, job):
    handle = client.submit(job)
    result = handle.wait()
    page.goto(f"/#/jobs/{handle.id}")
    return result


def test_a_link_signs_in_once_and_a_pasted_token_always(visitor, client, service):
    visitor.refusals = [401]
    link = client.dashboard_link()
    visitor.goto(link)
    expect(visitor.get_by_text("Workers busy")).to_be_visible()
    assert "code" not in visitor.url
    press(visitor, "Sign out")
    visitor.goto(link)
    expect(visitor.get_by_role("alert")).to_contain_text("has been used")
    visitor.get_by_label("Token").fill("wrong")
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("alert")).to_contain_text("not this controller's token")
    visitor.get_by_label("Token").fill(service.token)
    visitor.keyboard.press("Enter")
    visitor.get_by_role("link", name="Workers").click()
    expect(panel(visitor, "Machines")).to_contain_text("of 3")


def test_a_job_is_submitted_watched_cancelled_resumed_downloaded_and_deleted(page, client):
    page.refusals = [404]  # a refresh may cross the deletion
    page.goto("/#/new")
    page.get_by_label("Job", exact=True).fill(SLOW_JOB)
    page.locator("input[type=file]").set_input_files(
        {"name": "slow.py", "mimeType": "text/plain", "buffer": SLOW_MODEL}
    )
    press(page, "Submit")
    page.wait_for_url(re.compile("#/jobs/"))
    job = client.job(page.url.rpartition("/")[2])
    try:
        chart = panel(page, "Convergence").get_by_role("img")
        drawn = chart.get_attribute("data-points")
        expect(chart).not_to_have_attribute("data-points", drawn)
        expect(panel(page, "Islands").locator(".edge")).to_have_count(3)
        expect(page.locator(".tiles")).to_contain_text(re.compile(r"calls, \d+ running"))
        expect(page.locator(".tiles")).not_to_contain_text("not repeatable")
        job.change(parallelism="auto")
        expect(page.locator(".tiles")).to_contain_text("not repeatable")
        press(page, "Cancel")
        expect(page.locator("main .badge")).to_have_text("cancelled")
        budget = job.status()["evaluations"] + 60

        press(page, "Resume")
        page.get_by_role("dialog").get_by_label("evaluations").fill(str(budget))
        press(page, "Resume")
        expect(page.locator("main .badge")).to_have_text("succeeded")
    finally:
        job.cancel()
    assert job.status()["evaluations"] == budget
    expect(chart).to_have_attribute("data-points", str(len({row["generation"] for row in job.history()})))
    expect(panel(page, "Evaluations").locator(".strand")).not_to_have_count(0)

    page.get_by_text("every default filled in").click()
    expect(page.locator("details pre")).to_contain_text('"seed": 18446744073709551615')
    press(page, "Download")
    page.get_by_role("dialog").get_by_role("combobox").select_option(label="Evaluations (CSV)")
    with page.expect_download() as download:
        press(page, "Download")
    assert len(list(csv.DictReader(download.value.path().read_text().splitlines()))) == len(job.evaluations())

    press(page, "Delete")
    press(page, "Delete")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    assert job.id not in [status["id"] for status in client.jobs()]


def test_the_editor_shows_errors_by_field_and_runs_an_example(page, client):
    page.refusals = [422]
    page.goto("/#/new")
    editor = page.get_by_label("Job", exact=True)
    for text, words, line in [
        (
            'minimize = "x"\n[variables]\nx = { type = "real", low = 0, hihg = 1 }\n',
            "variables.x.hihg: unknown",
            "hihg",
        ),
        ('name = "a"\nseed = = 1\n', "line 2", "seed"),
        ('name = "a"\nfiles = ["model.py"]\n', "files.0: 'model.py' is not here", "files"),
    ]:
        editor.fill(text)
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("alert")).to_contain_text(words)
        assert line in editor.evaluate("area => area.value.slice(area.selectionStart, area.selectionEnd)")

    page.get_by_label("Start from").select_option(label="wing-simulator")
    editor.fill(re.sub(r"evaluations = \w+", "evaluations = 60", editor.input_value()))
    press(page, "Submit")
    expect(page.locator("main .badge").first).to_have_text("succeeded")
    first = client.job(page.url.rpartition("/")[2]).result()

    page.get_by_role("link", name="Edit a copy").click()
    expect(editor).to_have_value(re.compile('"upload"'))
    press(page, "Submit")
    page.wait_for_url(re.compile("#/jobs/"))
    assert client.job(page.url.rpartition("/")[2]).wait()["best"] == first["best"]


def test_a_point_of_the_front_opens_by_mouse_and_by_keyboard(page, client):
    job = {"variables": X, "minimize": {"a": "x[0]", "b": "1 - x[0] + x[1]"}, "stop": {"evaluations": 200}, "seed": 1}
    front = sorted(point["objectives"]["a"] for point in open_ended(page, client, job)["front"])
    points = panel(page, "Front").get_by_role("button")
    expect(points).to_have_count(len(front))
    shown = panel(page, "Solution").locator("dd").first
    points.last.click()
    assert float(shown.inner_text()) == pytest.approx(front[-1])
    page.keyboard.press("ArrowLeft")
    assert float(shown.inner_text()) == pytest.approx(front[-2])
    press(page, "Back to the best")
    expect(page.get_by_role("heading", name="Best solution")).to_be_visible()


def test_a_tour_is_drawn_in_its_order(page, client):
    angles = [2 * math.pi * (5 * stop % 12) / 12 for stop in range(12)]
    points = "x,y\n" + "".join(f"{100 * math.cos(angle):.3f},{100 * math.sin(angle):.3f}\n" for angle in angles)
    open_ended(page, client, {"files": {"p.csv": points}, "problem": {"type": "tsp", "file": "p.csv"}, "seed": 1})
    drawn = panel(page, "Tour").locator("polygon").get_attribute("points")
    corners = [tuple(map(float, corner.split(","))) for corner in drawn.split()]
    sides = [math.dist(corners[place - 1], corner) for place, corner in enumerate(corners)]
    assert sides == pytest.approx([sides[0]] * 12, rel=0.01)
    assert sides[0] < math.dist(corners[0], corners[2])


def test_a_formula_is_shown_against_its_data(page, client):
    table = "x,y\n" + "".join(f"{x},{2 * x + 1}\n" for x in range(30))
    problem = {"type": "regression", "file": "d.csv", "target": "y"}
    open_ended(page, client, {"files": {"d.csv": table}, "problem": problem, "stop": {"evaluations": 20}, "seed": 1})
    expect(panel(page, "Formula against the data").locator(".point")).to_have_count(30)


def test_runs_have_a_band_and_schemata_a_chart(page, client):
    job = {"variables": {"x": {"type": "int", "low": 0, "high": 31}}, "maximize": "x^2", "algorithm": "sga"}
    open_ended(page, client, job | {"watch": ["1****"], "runs": 5, "stop": {"generations": 10}, "seed": 1})
    expect(panel(page, "Convergence")).to_contain_text("upper quartile")
    expect(panel(page, "Runs")).to_contain_text("median")
    expect(panel(page, "Schemata")).to_contain_text("lower bound")
    page.get_by_label("Run", exact=True).select_option(label="run 3")
    expect(panel(page, "Convergence")).to_contain_text("best so far")


def test_users_text_stays_text_and_fits_a_narrow_dark_window(page, client):
    markup = "<img src=x onerror=alert(1)>"
    model = f"def f(x):\n    assert x[0] < 0.6, {markup!r}\n    return {{'cost': x[1], 'note': {markup!r}}}\n"
    job = {"name": markup + "w" * 80, "variables": X, "files": {"m.py": model}, "minimize": {markup: "cost"}, "seed": 1}
    job |= {
        "evaluator": {"type": "python", "function": "m:f"},
        "constraints": ["cost >= 2"],
        "stop": {"evaluations": 60},
    }
    job["initial"] = [{"x": [0.9, 0, 0]}, {"x": [0.1, 0, 0]}]
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    open_ended(page, client, job)
    for place in (page.locator("h1"), panel(page, "Failures"), panel(page, "Solution"), panel(page, "Evaluations")):
        expect(place).to_contain_text(markup)
    expect(panel(page, "Solution")).to_contain_text("Nothing feasible was found")
    for address, text in [
        (page.url, markup),
        ("/#/", markup),
        ("/#/new", "Submit"),
        ("/#/workers", "GB"),
        ("/docs", "/v1/jobs"),
    ]:
        page.goto(address)
        expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main img")).to_have_count(0)
        assert page.locator("html").evaluate("root => root.scrollWidth") <= 360, address
