"""Runs the manual's examples, a page at a time and in order, against a real node."""

import json
import re
import shutil
import signal
import subprocess
from contextlib import closing, redirect_stdout
from io import StringIO

import pytest
import urllib3

import tamis
from tamis.cli import app
from tamis.native.compiler import cache_directory
from tests.connectors.web_site import page as web_page
from tests.connectors.web_site import running_site
from tests.docs.pages import MANUAL, name_of, parse_request, split_requests, steps
from tests.docs.scenes import FILES, SCENES, Scene
from tests.servers import Server, missing

LANGUAGES = ("sh", "http", "python")
DEVELOPERS_TOOLS = ("make ", "python -m ")
ENDLESS_COMMANDS = ("serve", "cluster", "sync")
ADDRESS = re.compile(r"(?<=://)[^/\s'\"]+|(?:localhost|[\w-]+(?:\.[\w-]+)+):\d{4,5}\b")
PASSWORD = "a password for tests"
CLEAN_UP = """
    DELETE /_data_stream/*
    DELETE /*
    DELETE /_index_template/*
    PUT /_cluster/settings {"persistent": {"cluster.*": null}}
"""


def runnable(page):
    wanted = (step for step in steps(page) if step.is_run and step.language in LANGUAGES)
    return [step for step in wanted if not step.text.startswith(DEVELOPERS_TOOLS)]


class Reader:
    """Follows examples in the current folder. Whatever they name outside it has a stand-in."""

    def __init__(self, server, site):
        node = server.url.removeprefix("http://")
        self._url = server.url
        self._own_addresses = {node, site.url.removeprefix("http://")}
        self._stand_ins = {
            r"localhost:9200|10\.0\.1\.\d:9200": node,
            r"https://old\.example\.com:9200": server.url,
            r"https://example\.org|http://127\.0\.0\.1:8000": site.url,
            "/var/log/": "",
            "/var/lib/tamis": str(server.data),
            "^tamis ship ": "tamis ship --once ",
            "^tamis crawl ": "tamis crawl --rate 100 ",
        }
        self._last_id = None
        self._password = PASSWORD

    def follow(self, language, text):
        for pattern, stand_in in self._stand_ins.items():
            text = re.sub(pattern, stand_in, text)
        assert set(ADDRESS.findall(text)) <= self._own_addresses, "give this address a stand-in, or mark it `not run`"
        getattr(self, f"_{language}")(text)

    def send(self, requests):
        for request in split_requests(requests):
            self.follow("http", request)

    def _http(self, text):
        method, target, body = parse_request(text.replace('"id": "..."', f'"id": "{self._last_id}"'))
        headers = urllib3.make_headers(basic_auth=f"elastic:{self._password}") | {"content-type": "application/json"}
        reply = urllib3.request(method, self._url + target, body=body.encode(), headers=headers, timeout=300)
        print(reply.data.decode())
        content = json.loads(reply.data)
        assert reply.status < 300 and not content.get("failures") and "Warning" not in reply.headers
        self._last_id = content.get("id", self._last_id)

    def _sh(self, text):
        if not text.startswith("tamis "):
            print(bash(f'curl() {{ command curl -sS --noproxy "*" --fail-with-body "$@"; }}; {text}'))
            return
        _, *words = bash(rf"printf '%s\0' {text}").split("\0")[:-1]
        assert words[0] not in ENDLESS_COMMANDS, "mark it `not run`"
        with redirect_stdout(StringIO()) as output:
            status = app(words, exit_on_error=False, result_action="return_value")
        print(output.getvalue())
        assert not status
        if words[0] == "reset-password":
            self._password = output.getvalue().strip()

    def _python(self, text):
        """An example may go on from an earlier one, whose `with` block has ended."""
        with closing(tamis.open()) as db:
            books = db.create_index("books", {"title": "text", "year": "integer"})
            rows = [{"isbn": "1", "year": 1851}, {"isbn": "2", "year": "long ago"}]
            names = {"tamis": tamis, "db": db, "books": books, "rows": rows, "text_from_a_user": 'a "whale'}
            exec(text, names)
            for test in [value for name, value in names.items() if name.startswith("test_")]:
                test(db.client())


def bash(script):
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def open_node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    settings = {
        "path.repo": folder / "backups",
        "reindex.remote.whitelist": "127.0.0.1:*",
        "action.destructive_requires_name": "false",
    }
    with Server(folder / "data", settings) as server:
        yield server


@pytest.fixture
def guarded_node(tmp_path):
    (tmp_path / "password").write_text(PASSWORD)
    settings = {"xpack.security.enabled": "true", "xpack.security.initial_password_file": tmp_path / "password"}
    with Server(tmp_path / "guarded", settings) as server:
        yield server


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The reader's files. The commands run in this process, and some leave signal handlers behind."""
    for name, content in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAMIS_CACHE_DIR", str(cache_directory()))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield tmp_path
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("page", [page for page in MANUAL if runnable(page)], ids=name_of)
def test_a_pages_examples_do_what_it_says(page, home, request, monkeypatch, capsys):
    if not shutil.which("curl"):
        missing("curl is not on the PATH")
    scene = SCENES.get(page.name, Scene(shows=()))
    server = request.getfixturevalue("guarded_node" if page.name == "security.md" else "open_node")
    monkeypatch.setenv("TAMIS_URL", server.url)
    if page.name == "repair.md":
        with tamis.open("data") as db:
            db.create_index("books")
    with running_site() as site:
        site.pages["/docs/"] = web_page("How to install")
        reader = Reader(server, site)
        if page.name != "security.md":
            reader.send(CLEAN_UP)
        reader.send(scene.given)
        capsys.readouterr()
        for step in runnable(page):
            print(f"At {step.place}")
            reader.follow(step.language, step.text)
        reader.send(scene.then)
    output = capsys.readouterr().out
    assert [text for text in scene.shows if text not in output] == [], output
