"""`tamis crawl`, from sites on loopback into a real node."""

import gzip
import itertools
import threading
import time
from datetime import date
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.connectors.client import Client
from tamis.connectors.crawling.robots import prohibitions
from tamis.connectors.crawling.site import Site, resolve
from tamis.connectors.crawling.sitemaps import Entry, read_sitemap
from tamis.connectors.formats import UnreadableError
from tests.connectors.web_site import answer, page, redirect, running_site
from tests.servers import Server

INDEX_NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def real_node(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("crawling") / "data") as server, Client(server.url) as client:
        yield client


@pytest.fixture
def site():
    with running_site() as site:
        yield site


@pytest.fixture
def other_site():
    with running_site() as site:
        yield site


class Crawl:
    def __init__(self, command, client, site):
        self.index = f"site-{next(INDEX_NUMBERS)}"
        self.client = client
        self._command = command
        self._site = site

    def __call__(self, *options, start="/", site=None, url=None):
        site = site or self._site
        site.requests.clear()
        rate = [] if "--rate" in options else ["--rate", "10000"]
        return self._command("crawl", site.url + start, self.index, *rate, *options, url=url or self.client.url)

    @property
    def documents(self):
        hits = self.client.call("POST", f"/{self.index}/_search", {"size": 100})["hits"]["hits"]
        return {hit["_id"].removeprefix(self._site.url): hit["_source"] for hit in hits}

    @property
    def paths(self):
        return sorted(self.documents)


@pytest.fixture
def crawl(command, real_node, site, monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path / "state")
    return Crawl(command, real_node, site)


def sitemap(*entries, kind="urlset"):
    tag = "url" if kind == "urlset" else "sitemap"
    items = "".join(f"<{tag}><loc>{url}</loc><lastmod>{lastmod}</lastmod></{tag}>" for url, lastmod in entries)
    return f'<?xml version="1.0"?><{kind} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{items}</{kind}>'.encode()


def test_pages_are_indexed_once_each(crawl, site):
    long = "/" + "x" * 600
    links = "a#top", "./b/../a", "index.html", "café", "notes.txt", "logo.png", "broken", "mailto:a@b", "http://[", long
    site.pages = {
        "/": page("Home", *links),
        "/index.html": page("Home", *links),
        "/a": page("Whales", "/", head='<meta http-equiv="refresh" content="0; URL=\'/next\'">'),
        "/next": page("Next"),
        "/caf%C3%A9": answer("<title>Café</title>".encode("latin-1"), content_type="text/html; charset=iso-8859-1"),
        "/notes.txt": answer("a <b>", content_type="text/plain"),
        "/logo.png": answer(b"\x89PNG", content_type="image/png"),
        long: page("Long"),
    }
    run = crawl()
    assert (run.status, run.err) == (0, "")
    assert run.out.endswith(": 6 pages indexed.\n")
    assert len(site.paths()) == len(set(site.paths()))
    found = {source["url"].removeprefix(site.url): source for source in crawl.documents.values()}
    assert sorted(found) == ["/", "/a", "/caf%C3%A9", "/next", "/notes.txt", long]
    assert (found["/a"]["title"], found["/a"]["text"]) == ("Whales", "About Whales")
    assert (found["/caf%C3%A9"]["title"], found["/notes.txt"]["text"]) == ("Café", "a <b>")
    assert crawl.client.call("GET", f"/{crawl.index}/_count?q=text:whales")["count"] == 1
    assert crawl().out.endswith(": 0 pages indexed, 6 unchanged.\n")
    assert site.paths(200) == ["/logo.png"]


def test_it_stays_on_the_site(crawl, site, other_site):
    away = other_site.url
    disguised = f"{site.url}@{away.removeprefix('http://')}/"
    links = f"{away}/link", away.removeprefix("http:"), disguised, "moved", "based", "../up", "%2e%2e/up", "out"
    site.pages = {
        "/robots.txt": answer(f"Sitemap: {away}/map.xml\nSitemap: /index.xml\nSitemap: /moved.xml"),
        "/index.xml": answer(sitemap((f"{away}/inner.xml", ""), (f"{site.url}/map.xml", ""), kind="sitemapindex")),
        "/map.xml": answer(sitemap((f"{away}/listed", ""), (f"{site.url}/up", ""))),
        "/moved.xml": redirect(f"{away}/moved.xml"),
        "/docs/": page("Home", *links),
        "/docs/moved": redirect(f"{away}/moved"),
        "/docs/out": redirect("/up"),
        "/docs/based": page("Based", "relative", head=f'<base href="{away}/docs/">'),
    }
    assert crawl(start="/docs/").status == 0
    assert crawl.paths == ["/docs/", "/docs/based"]
    assert not {"/up", "/docs/relative"} & set(site.paths())
    run = crawl(start="/docs/moved")
    assert (run.status, f"it redirects to {away}/moved" in run.err) == (1, True)
    site.pages["/robots.txt"] = redirect(f"{away}/robots.txt")
    assert "leads off the site" in crawl(start="/docs/").err
    assert other_site.requests == []


def test_the_site_gets_no_credentials(crawl, site, monkeypatch):
    monkeypatch.setenv("TAMIS_API_KEY", "c2VjcmV0")
    site.pages = {"/": page("Home", "a", set_cookie="a=b"), "/a": page("A")}
    assert crawl().status == 0
    sent = {name for request in site.requests for name in request.headers}
    assert sent == {"host", "user-agent", "accept", "accept-encoding"}


def test_robots_are_obeyed(crawl, site):
    links = "private/a", "private/open", "a.php?x", "around", "unlisted", "closed", "header"
    site.pages = {
        "/robots.txt": answer(
            "\ufeffUser-agent: tamis\nDisallow: /private\nAllow: /private/open$\nDisallow: /*.php\n"
            "Disallow: /sitemap.xml\n\nUser-agent: *\nDisallow: /"
        ),
        "/": page("Home", *links, head='<a rel="NoFollow" href="never"></a>'),
        "/private/open": page("Open"),
        "/around": redirect("/private/b"),
        "/unlisted": page("Unlisted", "behind", head='<META NAME="Robots" CONTENT="NOINDEX">'),
        "/behind": page("Behind"),
        "/closed": page("Closed", "never", head='<meta name="robots" content="nofollow">'),
        "/header": page("Header", "never", x_robots_tag="none"),
    }
    assert "4 excluded by the site" in crawl().out
    assert crawl.paths == ["/", "/behind", "/closed", "/private/open"]
    assert set(site.paths()) == set(site.pages)


@pytest.mark.parametrize(
    ("header", "prohibited"),
    [
        ("noindex, nofollow", {"noindex", "nofollow"}),
        ("otherbot: noindex, nofollow", set()),
        ("otherbot: nofollow, Tamis: noindex", {"noindex"}),
        ("max-image-preview: none, nofollow", {"nofollow"}),
    ],
)
def test_robots_headers(header, prohibited):
    assert prohibitions([header]) == prohibited


@pytest.mark.parametrize(("robots", "rate"), [("", "20"), ("User-agent: *\nCrawl-delay: 0.05", "10000")])
def test_requests_are_spaced_out(crawl, site, robots, rate):
    site.pages = {"/robots.txt": answer(robots), "/": page("Home", *"abcdefgh")}
    started = time.monotonic()
    crawl("--rate", rate)
    assert time.monotonic() - started >= 0.05 * (len(site.requests) - 1) >= 0.5


def test_a_busy_site_is_asked_again_or_left_alone(crawl, site):
    answers = iter([answer(status=429, retry_after="0"), page("A")])
    site.pages = {"/": page("Home", *"abc"), "/a": lambda _: next(answers), "/b": answer(status=503, retry_after="900")}
    run = crawl()
    assert (run.status, crawl.paths, site.paths()[-1]) == (1, ["/", "/a"], "/b")
    assert "asks for a pause of 900 s" in run.err


def test_sitemaps_find_pages_and_spare_requests(crawl, site):
    def list_pages(lastmod):
        entries = [("/old", "2020-01-01"), ("/edited", lastmod), ("/today", date.today())]
        site.pages["/a.xml.gz"] = answer(gzip.compress(sitemap(*[(site.url + path, day) for path, day in entries])))

    maps = [(f"{site.url}/{name}", "") for name in ("a.xml.gz", "b.txt", "sitemap.xml")]
    site.pages = {path: page(path) for path in ("/", "/edited", "/today", "/plain", "/child")}
    site.pages |= {"/old": page("Old", "child"), "/b.txt": answer(f"{site.url}/plain\r\n")}
    site.pages["/sitemap.xml"] = answer(sitemap(*maps, kind="sitemapindex"))
    list_pages("2020-01-01")
    assert "6 pages indexed" in crawl().out
    list_pages("2020-01-02")
    site.pages |= {"/edited": page("Edited"), "/today": page("Today"), "/child": page("Child")}
    assert "3 pages indexed, 3 unchanged" in crawl().out
    assert "/old" not in site.paths()
    crawl("--full")
    assert "/old" in site.paths(200)


def test_sitemap_entries():
    image = (
        b"\n <urlset><url><loc> /a?b&amp;c </loc><image:image><image:loc>/i</image:loc></image:image></url></urlset>"
    )
    assert read_sitemap(image) == [Entry("/a?b&c")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'<!DOCTYPE a [<!ENTITY e "x">]><urlset><url><loc>&e;</loc></url></urlset>', "entities"),
        (gzip.compress(b" " * (1 << 20)) * 51, "larger than 50 MB"),
        (gzip.compress(sitemap())[:-9], "malformed"),
        (b"<urlset><url>", "malformed"),
        (b"<urlset>" + b"<a>" * 100, "nested"),
    ],
    ids=range(5),
)
def test_bad_sitemaps(content, cause):
    with pytest.raises(UnreadableError, match=cause):
        read_sitemap(content)


@pytest.mark.parametrize("etags", [True, False])
def test_a_second_run_fetches_only_what_has_changed(crawl, site, etags):
    def dated(title, *links, year=2020):
        return page(title, *links, last_modified=f"Wed, 01 Jan {year} 00:00:00 GMT")

    site.etags = etags
    site.pages = {"/": dated("Home", "a"), "/a": dated("A", "b"), "/b": dated("B")}
    crawl()
    site.pages |= {"/b": dated("New B", "c", year=2025), "/c": dated("C")}
    assert "2 pages indexed, 2 unchanged" in crawl().out
    assert site.paths(200) == ["/b", "/c"]
    assert crawl.documents["/b"]["title"] == "New B"
    crawl.client.call("DELETE", f"/{crawl.index}")
    assert "4 pages indexed" in crawl().out


def test_only_what_the_site_calls_gone_is_removed(crawl, site, other_site, tmp_path):
    gone = "deleted", "retired", "moved", "hidden", "header", "forbidden"
    kept = "unlinked", "failing", "locked", "diverted"
    site.pages = {"/": page("Home", *gone, *kept)} | {f"/{name}": page(name) for name in gone + kept}
    site.pages["/blog/"] = page("Blog")
    other_site.pages = {"/": page("Other")}
    crawl.client.call("PUT", f"/{crawl.index}/_doc/mine", {"url": f"{site.url}/absent", "title": "Mine"})
    assert [crawl().status, crawl(site=other_site).status, crawl(start="/blog/").status] == [0, 0, 0]
    del site.pages["/deleted"], site.pages["/blog/"]
    site.pages |= {
        "/robots.txt": answer("User-agent: *\nDisallow: /forbidden"),
        "/": page("Home"),
        "/retired": answer(status=410),
        "/moved": redirect("/new"),
        "/new": page("New"),
        "/hidden": page("hidden", head='<meta name="robots" content="noindex">'),
        "/header": page("header", x_robots_tag="noindex"),
        "/failing": answer(status=500),
        "/locked": answer(status=403),
        "/diverted": redirect("/", 302),
    }
    run = crawl()
    assert (run.status, "6 removed" in run.out, "2 failed" in run.out) == (1, True, True)
    assert set(crawl.paths) == {"/", "/new", "/blog/", "mine", f"{other_site.url}/", *(f"/{name}" for name in kept)}
    del site.pages["/new"]
    assert "1 removed" in crawl("--state", str(tmp_path / "lost.json")).out


@pytest.mark.parametrize("status", [404, 500])
@pytest.mark.parametrize("when", ["/robots.txt", "/", "/b"])
def test_an_outage_removes_nothing(crawl, site, status, when):
    def go_down(_):
        site.pages = dict.fromkeys(site.pages, answer(status=status))
        return answer(status=status)

    site.pages = {"/": page("Home", *"abcdefghij")} | {f"/{name}": page(name) for name in "abcdefghij"}
    crawl()
    site.pages[when] = go_down
    assert crawl().status == 1
    assert "/j" not in site.paths(500)
    assert len(crawl.paths) == 11


def test_a_run_that_is_cut_short_removes_nothing(crawl, site, monkeypatch):
    site.pages = {"/": page("Home", "1")} | {f"/{n}": page(n, n + 1) for n in range(1, 6)}
    assert "raise --max-depth" in crawl("--max-depth", "2").err
    assert crawl.paths == ["/", "/1", "/2"]
    assert "raise --max-pages" in crawl("--max-pages", "4").err
    assert len(crawl.paths) == 4
    crawl()
    for options in (["--max-pages", "1"], ["--max-depth", "0"], ["--max-minutes", "1", "--rate", "0.01"]):
        assert "Some pages are not visited" in crawl(*options).err
        assert len(crawl.paths) == 6
    monkeypatch.setattr("tamis.cli.progress.Display.advance", Mock(side_effect=KeyboardInterrupt))
    assert crawl().status == 130
    assert len(crawl.paths) == 6


def test_sizes_and_redirects_are_bounded(crawl, site):
    site.pages = {
        "/": page("Home", "large", "bomb", "packed", "loop", "0", "nowhere", "cut", "deep"),
        "/large": answer("x" * 200_000),
        "/bomb": answer(gzip.compress(b"x" * (20 << 20)), content_encoding="gzip"),
        "/packed": answer(gzip.compress(b"fits"), content_encoding="gzip"),
        "/loop": redirect("/loop"),
        "/nowhere": answer(status=302),
        "/cut": answer("half", content_length="100"),
        "/deep": answer("<div>" * 11_000),
    } | {f"/{n}": redirect(f"/{n + 1}") for n in range(20)}
    run = crawl("--max-megabytes", "0.1")
    assert (run.status, crawl.paths) == (1, ["/", "/packed"])
    causes = "larger than 0.1 MB", "larger than 0.1 MB", "circle", "more than 5", "no valid", "no whole", "nested"
    for line, cause in zip(run.err.splitlines(), causes, strict=True):
        assert cause in line
    assert "/6" not in site.paths()


def test_a_dripping_answer_times_out(crawl, site):
    def drip(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nx: ")
        while not over.wait(0.02):
            handler.wfile.write(b"x")

    over = threading.Event()
    site.pages = {"/robots.txt": drip}
    run = crawl("--timeout", "0.2")
    over.set()
    assert (run.status, "no whole answer came in 0.2 s" in run.err) == (1, True)


@pytest.mark.parametrize(
    "arguments", [["ftp://127.0.0.1/"], ["http://ada:secret@127.0.0.1/"], ["http://127.0.0.1/", "--rate", "0"]]
)
def test_bad_arguments(command, arguments):
    run = command("crawl", arguments[0], "things", *arguments[1:])
    assert (run.status, " must " in run.err, "secret" in run.err) == (1, True, False)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"/\\@:?#.% \t[é\ud800", "..", "%2e", "//", "http:", "site", ":80", "docs"])))
def test_a_link_on_the_site_has_one_spelling(pieces):
    site = Site("HTTP://Site:80/docs/start")
    url = resolve("".join(pieces), site.start)
    if url and url in site:
        assert resolve(url) == url
        assert url.startswith("http://site/docs/")
        assert ".." not in url.partition("?")[0].split("/")
