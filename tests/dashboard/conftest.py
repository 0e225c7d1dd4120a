import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from islands import Client

QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need `chromium` on PATH"
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)


@pytest.fixture
def client(service):
    with Client(service.url, service.token) as client:
        yield client


@pytest.fixture
def visitor(browser, service):
    """A page that is not signed in. `refusals` lists the HTTP statuses that the test expects Chromium to log."""
    with browser.new_context(base_url=service.url) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.refusals = []
        errors, addresses = [], []
        page.on("console", lambda message: message.type in ("error", "warning") and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.stack))
        context.on("request", lambda request: addresses.append(request.url))
        yield page
    assert [error for error in errors if not any(f"status of {status}" in error for status in page.refusals)] == []
    assert [url for url in addresses if not url.startswith(service.url + "/") or service.token in url] == []


@pytest.fixture
def page(visitor, client):
    visitor.goto(client.dashboard_link())
    expect(visitor.get_by_role("heading", name="Jobs")).to_be_visible()
    return visitor
