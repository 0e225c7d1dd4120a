import re

import pytest

from islands.reference import reference
from tests.docs.runner import ROOT, follow


def test_the_first_job_gives_what_it_promises(tmp_path):
    printed = follow(ROOT / "docs/first-job.md", tmp_path)
    radius, height = (float(re.search(rf"^ +{name} +(\S+)", printed, re.M)[1]) for name in ("radius", "height"))
    assert (radius, height) == pytest.approx((3.745, 7.49), abs=0.01)
    assert (tmp_path / "shelf.png").read_bytes().startswith(b"\x89PNG")
    assert "sag" in (tmp_path / "calls.csv").read_text().partition("\n")[0]
    assert "4,000 evaluations" in printed


@pytest.mark.parametrize("page", ["README.md", "docs/evaluators.md", "docs/python.md"])
def test_the_code_on_a_page_runs(page, tmp_path):
    assert "Traceback" not in follow(ROOT / page, tmp_path)


def test_a_broken_command_is_noticed(tmp_path):
    (tmp_path / "page.md").write_text("Run:\n\n```sh\nislands run absent.toml\necho carried on\n```\n")
    with pytest.raises(AssertionError, match="no job file"):
        follow(tmp_path / "page.md", tmp_path)


def test_the_job_reference_is_current():
    current = (ROOT / "docs/job.md").read_text() == reference()
    assert current, "run: python -m islands.reference > docs/job.md"


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([\w./-]+\.(?:md|png))", page.read_text())]
    assert [f"{page.name}: {link}" for page, link in links if not (page.parent / link).exists()] == []
