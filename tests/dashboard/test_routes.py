import csv
import io

import httpx
import pytest

from tests.docs.runner import ROOT


@pytest.mark.parametrize("path", ["/", "/docs", "/static/js/app.js", "/static/vendor/uplot/LICENSE"])
def test_pages_need_no_token_and_allow_no_other_host(service, path):
    reply = httpx.get(service.url + path, trust_env=False)
    assert reply.status_code == 200
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert "unsafe" not in reply.headers["content-security-policy"]


@pytest.mark.parametrize(("method", "path"), [("POST", "/v1/editor"), ("GET", "/v1/jobs/any/history.csv")])
def test_the_other_routes_need_the_token(service, method, path):
    assert httpx.request(method, service.url + path, trust_env=False).status_code == 401


def test_the_editor_is_offered_every_example(service):
    offered = service.http.get("/static/examples.json").json()["examples"]
    assert [example["job"] for example in offered] == [
        job.read_text() for job in sorted(ROOT.glob("examples/*/*.toml"))
    ]


def test_a_download_holds_more_than_a_page(service):
    job = {"variables": {"x": {"type": "real", "low": 0, "high": 1}}, "minimize": "x", "algorithm": "ga"}
    id = service.run(job | {"islands": {"count": 1, "size": 10_050}, "stop": {"generations": 1}})["id"]
    rows = list(csv.DictReader(io.StringIO(service.http.get(f"/v1/jobs/{id}/population.csv").text)))
    values = [float(row["variables.x"]) for row in rows]
    assert len(values) == 10_050
    assert values == sorted(values)
