"""The web app in a browser's page, with the node behind it."""

import csv
import io
import json
import re
from pathlib import Path
from urllib.parse import urlencode

import urllib3
from playwright.sync_api import expect

from tamis.connectors.client import Client
from tests.cluster import nodes

PATIENCE_SECONDS = 240  # which only a failing test waits out
PATIENCE_MILLISECONDS = PATIENCE_SECONDS * 1000
expect.set_options(timeout=PATIENCE_MILLISECONDS)


class App:
    """Whatever the page logs as an error is a fault, unless it is a status in `refusals`."""

    def __init__(self, page, url):
        self.page = page
        self.url = url
        self.api = Client(url)
        self.refusals = []
        self._errors = []
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        page.on("console", lambda message: message.type == "error" and self._errors.append(message.text))
        page.on("pageerror", lambda error: self._errors.append(str(error)))

    def open(self, screen, **params):
        self.page.goto(f"{self.url}/_ui/#/{screen}?{urlencode(params, doseq=True)}")

    def reload(self, once_address_has):
        """A reload that overtakes a change of the address would open the old one."""
        expect(self.page).to_have_url(re.compile(once_address_has))
        self.page.reload()

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def click(self, name, within=None):
        self.button(name, within).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def part(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    @property
    def dialog(self):
        return self.page.get_by_role("dialog")

    @property
    def alert(self):
        return self.page.get_by_role("alert")

    def search(self, query):
        self.field("Query").fill(query)
        self.field("Query").press("Enter")

    def expect_hits(self, count):
        expect(self.page.locator(".total strong")).to_have_text(f"{count:,} hit{'' if count == 1 else 's'}")

    def download(self, button):
        with self.page.expect_download() as started:
            self.click(button)
        return Path(started.value.path())

    def export(self, separator=","):
        text = self.download("Export CSV").read_bytes().decode("utf-8-sig")
        return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))

    def choose_file(self, button, name, content):
        with self.page.expect_file_chooser() as chooser:
            self.click(button)
        chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})

    def faults(self):
        return [error for error in self._errors if not any(f"status of {each}" in error for each in self.refusals)]


def eventually(condition):
    return nodes.eventually(condition, PATIENCE_SECONDS)


def request(method, url, headers=None, body=None):
    return urllib3.request(method, url, headers=headers, body=body, redirect=False, timeout=PATIENCE_SECONDS)


def fill(api, index, documents, definition=None):
    api.call("PUT", f"/{index}", definition or {})
    lines = "".join(f'{{"index":{{}}}}\n{json.dumps(document)}\n' for document in documents)
    assert not json.loads(api.send("POST", f"/{index}/_bulk?refresh=true", lines.encode()))["errors"]
