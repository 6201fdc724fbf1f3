"""The web app's files and `_load`, without a browser."""

import gzip
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tamis.ui.site import STATIC, STYLES
from tests.ui.app import request

BROWSER = {"accept": "text/html,*/*;q=0.8", "upgrade-insecure-requests": "1"}
FILE = {"content-type": "application/octet-stream"}


def get(node, path, headers=None):
    return request("GET", node.url + path, headers)


def load(node, target, content, headers=FILE):
    reply = request("POST", f"{node.url}/_load/{target}", headers, content)
    return reply.status, reply.json()


def test_only_a_browser_is_sent_from_the_root_to_the_app(node):
    assert get(node, "/", BROWSER).headers["location"] == "_ui/"
    assert get(node, "/_ui").headers["location"] == "_ui/"
    for headers in (None, {"accept": "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2"}):
        assert "version" in get(node, "/", headers).json()
    assert f"The web app is at {node.url}/_ui/" in node.log.read_text()


def test_the_page_has_a_strict_policy_and_only_its_own_files_are_served(node):
    page = get(node, "/_ui/")
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "trusted-types 'none'" in policy and "unsafe" not in policy
    script = get(node, "/_ui/" + re.search(r'src="(.*?)"', page.data.decode())[1])
    assert script.data == (STATIC / "app.js").read_bytes() and "max-age" in script.headers["cache-control"]
    for path in ("index.html", "../site.py", "%2e%2e/site.py", "000000000000/app.js"):
        assert get(node, f"/_ui/{path}").status == 404


def test_the_page_names_every_module_and_style(node):
    named = set(re.findall(r'(?:href|src)="\w+/(.*?\.js)"', get(node, "/_ui/").data.decode()))
    assert named == {str(path.relative_to(STATIC)) for path in STATIC.rglob("*.js")}
    assert set(STYLES) == {path.stem for path in STATIC.rglob("*.css")}


def test_a_file_may_not_unpack_to_more_than_a_request_may_hold(node):
    status, reply = load(node, "packed?filename=a.csv.gz", gzip.compress(b"1\n" * (1 << 19)) * 101)
    assert status == 413 and "http.max_content_length" in reply["error"]["reason"]
    assert get(node, "/packed").status == 404


def test_loads_at_once_leave_the_node_the_threads_that_they_wait_for(node):
    request("PUT", f"{node.url}/crowd")
    with ThreadPoolExecutor(40) as senders:  # more than an event loop has threads
        replies = senders.map(lambda n: load(node, "crowd", b"field%d\n1\n" % n), range(40))
    assert {status for status, _ in replies} == {200}
    assert get(node, "/crowd/_count").json()["count"] == 40


def test_a_file_loads_and_its_bad_lines_are_named(node):
    status, reply = load(node, "lines?filename=my.ndjson.gz&id=n", gzip.compress(b'{"n": 1}\n{"n": \n{"n": 3}\n'))
    assert (status, reply["written"], reply["rejected"]) == (200, 2, 1)
    assert reply["rejections"][0].startswith("my.ndjson.gz:2: ")
    assert get(node, "/lines/_doc/3").json()["_source"] == {"n": 3}


@pytest.mark.parametrize(
    ("target", "headers", "status", "cause"),
    [
        ("refused", {"content-type": "text/plain"}, 406, "application/octet-stream"),
        ("refused?colour=red", FILE, 400, "colour"),
        ("refused?dates=ymd", FILE, 400, "ymd"),
        ("refused?filename=book.xlsx", FILE, 400, "book.xlsx: .xlsx files are not read"),
        ("refused?filename=notes.MD", FILE, 400, "notes.MD: only tables and JSON"),
        ("refused?encoding=a%00", FILE, 400, "not a known text encoding"),
        ("Refused", FILE, 400, "lowercase"),
        ("_all", FILE, 400, "[_all] is not the name of one index"),
        ("refused,logs", FILE, 400, "refused,logs"),
        ("*", FILE, 400, "*"),
    ],
)
def test_a_load_that_cannot_begin_names_the_cause_and_changes_nothing(node, target, headers, status, cause):
    before = get(node, "/_mapping").json()
    refusal = load(node, target, b"name,size\nAnn,1\n", headers)
    assert refusal[0] == status and cause in refusal[1]["error"]["reason"]
    assert get(node, "/_mapping").json() == before
