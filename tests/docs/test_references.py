"""Whatever the manual names exists: commands, options, settings, routes, files and headings."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from configparser import ConfigParser
from functools import cache
from importlib.util import find_spec

import pytest
import yaml

from tamis.api.elastic.endpoints import ROUTES
from tamis.api.router import Router, query_pairs
from tamis.cli import app
from tamis.cli.serve import split_override
from tamis.connectors.mysql import Rules
from tamis.settings import NodeSettings
from tests.docs.pages import MANUAL, METHOD, ROOT, anchors, code_spans, links, name_of, parse_request, steps

ROUTER = Router(ROUTES)
OTHER_ROUTES = re.compile(r"/$|/(solr|schema|_metrics|_load)\b")  # which the table of Elasticsearch's API lacks

every_page = pytest.mark.parametrize("page", MANUAL, ids=name_of)


def check_route(method, target):
    path, _, query = target.partition("?")
    if not OTHER_ROUTES.match(path):
        route, _ = ROUTER.find(method, path)
        assert {name for name, _ in query_pairs(query)} <= route.params, target


@cache
def options_of(module, subcommand):
    command = [sys.executable, "-m", module, subcommand, "--help"]
    return set(re.findall(r"--[\w-]+", subprocess.check_output(command, cwd=ROOT, text=True)))


class Checks:
    """Of an example, by its language."""

    def __init__(self, folder):
        self._folder = folder

    def sh(self, text):
        program, *words = shlex.split(text.replace("\\\n", " "), comments=True)
        if program in ("tamis", "curl", "make", "python"):
            getattr(self, f"_{program}")(words)

    def _tamis(self, words):
        _, bound, _ = app.parse_args(words, exit_on_error=False, print_error=False)
        NodeSettings(dict(map(split_override, bound.arguments.get("overrides") or ())))

    def _curl(self, words):
        line = " ".join(words)
        named = re.search(rf"-X ?({METHOD})", line)
        implied = "POST" if {"-d", "--json", "--data-binary"} & set(words) else "GET"
        check_route(named[1] if named else implied, re.search(r"localhost:9200(\S*)", line)[1] or "/")

    def _make(self, words):
        assert re.search(rf"^{words[0]}:", (ROOT / "Makefile").read_text(), re.MULTILINE)

    def _python(self, words):
        flag, module, *arguments = words
        assert flag == "-m" and find_spec(module)
        if options := [word for word in arguments if word.startswith("--")]:
            assert set(options) <= options_of(module, arguments[0])

    def http(self, text):
        method, target, body = parse_request(text)
        check_route(method, target)
        json.loads(body or "{}")

    def python(self, text):
        compile(text, "example", "exec")
        exec("\n".join(re.findall(r"(?m)^(?:from|import) .*", text)), {})

    def json(self, text):
        for line in text.splitlines():
            json.loads(line)

    def toml(self, text):
        (self._folder / "sync.toml").write_text(text)
        Rules.read(self._folder / "sync.toml")

    def yaml(self, text):
        assert yaml.safe_load(text)

    def ini(self, text):
        ConfigParser(allow_no_value=True).read_string(text)

    def sql(self, text):
        """Only a server could tell."""


@every_page
def test_examples_name_what_exists(page, tmp_path):
    checks = Checks(tmp_path)
    for step in steps(page):
        assert step.language, f"{step.place} must name its language, or `text`"
        getattr(checks, step.language)(step.text)


@every_page
def test_prose_names_what_exists(page):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for span in code_spans(page):
        if request := re.match(rf"({METHOD}) (/\S*)", span):
            check_route(*request.groups())
        elif command := re.search(r"(?:^|\| )tamis ([a-z-]+)(.*)", span):
            names = {name for argument in app[command[1]].assemble_argument_collection() for name in argument.names}
            assert set(re.findall(r"--[\w-]+", command[2])) <= names, span
        elif module := re.match(r"python -m ([a-z_.]*[a-z])( |$)", span):
            assert find_spec(module[1]), span
        elif extra := re.search(r"tamis\[(\w+)\]", span):
            assert extra[1] in extras, span
        elif re.fullmatch(r"(tests|src|benchmarks|\.ci)/[\w./-]*", span):
            assert (ROOT / span).exists(), span


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "ARCHITECTURE.md", ROOT / "benchmarks/README.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for link in links(page):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_leads_to_every_page():
    readme, *others = MANUAL
    assert {ROOT / link for link in links(readme)} >= set(others)
