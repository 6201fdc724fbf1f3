"""One browser and one node for all these tests, and a fresh profile for each."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import sync_playwright

from tamis.connectors.client import Client
from tests.servers import Server, missing
from tests.ui.app import App, fill
from tests.ui.chromium import LACKING, find_chromium, launch

START = datetime(2024, 1, 1, tzinfo=UTC)
LOGS = [
    {
        "@timestamp": (START + timedelta(hours=hour)).isoformat(),
        "level": "error" if hour % 6 == 0 else "info",
        "message": f"disk full on try {hour}" if hour % 6 == 0 else f"request {hour} served",
        "host": {"name": f"web-{hour % 3}"},
        "bytes": hour,
    }
    for hour in range(72)
]
LOG_FIELDS = {"level": {"type": "keyword"}, "message": {"type": "text"}}


@pytest.fixture(scope="package")
def browser():
    """Not for the whole session: Playwright keeps an event loop running on the main thread."""
    if not find_chromium():
        missing(LACKING)
    with sync_playwright() as playwright, launch(playwright) as chromium:
        yield chromium


@pytest.fixture(scope="package")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web-app")
    with Server(folder / "node", {"path.repo": folder / "repositories"}) as server, Client(server.url) as api:
        fill(api, "logs", LOGS, {"mappings": {"properties": LOG_FIELDS}})
        yield server


@pytest.fixture
def visit(browser):
    """`visit(url)` gives the app on that node."""
    apps = []
    with ExitStack() as stack:

        def open_app(url, **options):
            options = {"locale": "en-US", "timezone_id": "UTC", **options}
            apps.append(App(stack.enter_context(browser.new_context(**options)).new_page(), url))
            stack.enter_context(apps[-1].api)
            return apps[-1]

        yield open_app
        assert [fault for app in apps for fault in app.faults()] == []


@pytest.fixture
def app(visit, node):
    return visit(node.url)
