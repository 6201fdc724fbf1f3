import json
import socket
import subprocess
import sys

import pytest

HOSTILE = "\x1b]0;title\x07[red]\x9b2J\u202e"
SHOWN = r"\u001b]0;title\u0007[red]\u009b2J\u202e"


@pytest.fixture
def reply(node):
    hit = {"_index": "things", "_id": "1", "_score": 1.5, "_source": {"by": {"name": "Zoë"}, "tags": [1], "x": HOSTILE}}
    node.definition = {}
    node.search_reply = {"took": 3, "_shards": {}, "hits": {"total": {"value": 1200}, "hits": [hit]}}
    return node.search_reply


def test_search_prints_readable_hits(command, node, reply):
    run = command("search", "things", "-a b:c")
    assert run.out.splitlines() == [
        "1. 1  score 1.500",
        "   by.name: Zoë",
        "   tags: [1]",
        f"   x: {SHOWN}",
        "",
        "1,200 hits in 3 ms, 1 shown",
    ]
    assert json.loads(node.requests[0][2])["query"] == {"query_string": {"query": "-a b:c"}}


def test_search_prints_json(command, reply):
    run = command("search", "things", "a", "--json")
    assert json.loads(run.out) == reply
    assert SHOWN in run.out


def test_search_reports_failed_shards(command, reply):
    reply["_shards"]["failures"] = [{"index": "things", "reason": {"reason": "a file is damaged"}}]
    run = command("search", "things", "a")
    assert (run.status, run.err) == (1, "tamis: hits are missing from [things]: a file is damaged\n")


def test_a_rejected_line_is_shown_as_text(load):
    assert SHOWN in load("a.ndjson", HOSTILE).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", "things", "a"], "no such index [things]"),
        (["load", "things", "absent.csv"], "absent.csv: No such file or directory"),
        (["load", "things", "."], "found no text, Markdown, HTML or e-mail; to load JSON or tables, name the files"),
        (["load", "things", "book.xlsx"], "book.xlsx: .xlsx files are not read; save or unpack it as CSV or JSON"),
    ],
)
def test_a_mistake_gets_one_line(command, node, arguments, message):
    assert command(*arguments) == (1, "", f"tamis: {message}\n")
    assert node.definition is None


def test_an_absent_server_gets_one_line_without_the_password(command):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        run = command("search", "things", "a", url=f"http://me:secret@{address}")
    assert run.err.startswith(f"tamis: no answer from http://{address} ")
    assert "secret" not in run.err


@pytest.mark.parametrize("password", ["12/secret", "12#secret", "12?secret", "a/secret"])
def test_a_password_that_breaks_the_address_is_not_repeated(command, password):
    run = command("search", "things", "a", url=f"http://127.0.0.1:{password}@127.0.0.1")
    assert "the server's address" in run.err
    assert "secret" not in run.err


def test_the_client_commands_load_no_engine():
    program = "import sys, tamis.cli.load, tamis.cli.search; print({'numba', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
