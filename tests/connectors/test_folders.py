"""`tamis load` on folders of text, Markdown, HTML and e-mail."""

import gzip
import json
import os
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.connectors.formats import UnreadableError
from tamis.connectors.formats.html import read_html
from tamis.connectors.formats.mail import read_mail
from tamis.connectors.formats.markdown import read_markdown


@pytest.fixture
def folder(tmp_path):
    def fill(files):
        for name, content in files.items():
            path = tmp_path / "docs" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return (tmp_path / "docs").resolve()

    return fill


def mbox(*messages):
    return "".join(f"From ada@example.org Mon Jan  1 10:00:00 2024\n{message}\n\n" for message in messages)


def test_a_folder(command, node, folder):
    root = folder(
        {
            "a.TXT": "\ufeffplain\r\ntext\r\n",
            "b.txt.gz": gzip.compress("wide".encode("utf-16")),
            "sub/c.md": "# Whales\n\nThey *sing*.",
            "sub/d.html": '<meta charset="windows-1251"><title>Кит</title><p>кит'.encode("cp1251"),
            ".git/e.txt": "",
            ".f.md": "",
            "logo.png": b"\x89PNG",
            "table.csv": "a,b",
        }
    )
    (root / "sub/loop").symlink_to(root)
    os.mkfifo(root / "pipe.txt")
    run = command("load", "things", "docs")
    assert (run.status, run.err) == (0, "Files skipped: 2 hidden, 1 linked, 3 of another kind\n")
    expected = {
        "a.TXT": ("a", "plain\ntext"),
        "b.txt.gz": ("b", "wide"),
        "sub/c.md": ("Whales", "Whales\nThey sing."),
        "sub/d.html": ("Кит", "кит"),
    }
    assert {id: json.loads(source) for id, source in node.documents.items()} == {
        f"{root}/{name}": {"path": f"{root}/{name}", "title": title, "text": text}
        for name, (title, text) in expected.items()
    }
    again = command("load", "things", f"{root}/sub/..", "docs/sub", "docs/sub/c.md")
    assert "4 of them replaced" in again.out
    assert len(node.documents) == 4


def test_long_and_undecodable_paths(command, node, folder):
    deep = "/".join(["é" * 100] * 3)
    folder({f"{deep}/a.txt": "a", f"{deep}/b.txt": "b", os.fsdecode(b"\xff.txt"): "c"})
    for _ in range(2):
        assert command("load", "things", "docs").status == 0
    assert sorted(source["text"] for source in node.sources) == ["a", "b", "c"]
    assert max(len(id.encode()) for id in node.documents) <= 512


def test_a_bad_file_is_named_and_the_rest_loads(command, node, folder):
    bad = {
        "a.eml": "no headers",
        "b.html": "<div>" * 11_000,
        "c.md.gz": b"\x1f\x8bxx",
        "d.txt": "café".encode("cp1252"),
    }
    folder(bad | {"e.txt": "thé"})
    run = command("load", "things", "docs")
    assert run.status == 1
    assert [line.partition(":")[0] for line in run.err.splitlines()] == [f"docs/{name}" for name in bad]
    command("load", "things", "docs", "--encoding", "windows-1252")
    assert [source["text"] for source in node.sources] == ["thé", "café"]
    assert "not a known text encoding" in command("load", "things", "docs", "--encoding", "hex").err
    assert "--id is for JSON and tables" in command("load", "things", "docs", "--id", "a").err


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_mailbox(command, node, folder, newline):
    first = "Message-ID: <1@x>\nSubject: One\n\n>From here\n\nFrom now on"
    rest = "Message-ID: <1@x>\nSubject: Two\n\nb", "not a message", "Subject: Three\nDate: never\n\nc"
    root = folder({"Inbox": mbox(first, *rest).replace("\n", newline)})
    run = command("load", "things", "docs")
    assert (run.status, run.err.startswith("docs/Inbox:15: this is not an e-mail")) == (1, True)
    assert [source["body"] for source in node.sources] == ["From here\n\nFrom now on", "b", "c"]
    assert next(iter(node.documents)) == f"{root}/Inbox#1@x"
    assert node.types["date"] == "date"
    folder({"Inbox": mbox(rest[2], first)})
    assert "2 of them replaced" in command("load", "things", "docs/Inbox").out


def test_mime():
    message = EmailMessage()
    message["From"] = '"Zoë, Dr" <zoe@example.org>'
    message["To"] = "a@example.org, Bé <b@example.org>"
    message["Cc"] = "c@example.org"
    message["Date"] = "Wed, 31 Jan 2024 10:00:00 +0100"
    message["Subject"] = "Café " * 20 + "fin"
    message.set_content("thé", charset="iso-8859-1", cte="quoted-printable")
    message.add_alternative("<p>twin</p>", subtype="html")
    message.add_attachment("unread", filename="résumé.txt")
    message.add_attachment(forwarded := EmailMessage())
    forwarded.set_content("<style>p {}</style><p>only&nbsp;HTML</p>", subtype="html", cte="base64")
    mail = read_mail(message.as_bytes(), None)
    assert mail.sender == "Zoë, Dr <zoe@example.org>"
    assert mail.recipients == ["a@example.org", "Bé <b@example.org>", "c@example.org"]
    assert (mail.date, mail.subject) == ("2024-01-31T10:00:00+01:00", "Café " * 20 + "fin")
    assert (mail.body, mail.attachments) == ("thé\n\nonly HTML", ["résumé.txt"])


def test_an_endless_header_is_refused():
    with pytest.raises(UnreadableError, match="Content-Type header is longer"):
        read_mail(b'To: a@b\nContent-Type: text/plain; a="' + b";" * 50_000, None)


def test_mail_that_declares_no_encoding():
    mail = read_mail("From: zoë at example.org (Zoë)\r\nSubject: thé\r\n\r\ncafé\r\n".encode(), None)
    assert (mail.sender, mail.subject, mail.body) == ("zoë at example.org (Zoë)", "thé", "café")


@pytest.mark.parametrize(
    ("html", "title", "text"),
    [
        ("", "", ""),
        ("<title>A &amp;\n B</title><main>x</main>", "A & B", "x"),
        ("<svg><title>icon</title></svg><h1>Big <i>one</i></h1><h1>Two</h1>", "Big one", "Big one\nTwo"),
        ("<p>un<b>bro</b>ken<p>next<br>line<td>a<td>b", "", "unbroken\nnext\nline\na\nb"),
        ("<script>a<b</script><nav>menu</nav><!-- c --><p>x</p></body></html>late", "", "x\nlate"),
        ('<?xml version="1.0" encoding="latin-1"?><meta charset="latin-1"><p>é', "", "é"),
    ],
)
def test_html(html, title, text):
    page = read_html(html)
    assert (page.title, page.text) == (title, text)


@pytest.mark.parametrize(
    ("markdown", "title", "text"),
    [
        ("---\ntitle: 1984\ntags: [a]\n---\n# Other\n[a](b) `<c>`", "1984", "Other\na <c>"),
        ("Use a <title> tag.\n\nMore", "", "Use a tag.\nMore"),
        ("---\njust text\n\n---\n| a | b |\n|---|---|\n| 1 | 2 |", "", "just text\na\nb\n1\n2"),
    ],
)
def test_markdown(markdown, title, text):
    page = read_markdown(markdown)
    assert (page.title, page.text) == (title, text)


MAIL_PIECES = [
    *(b"\nFrom: ", b"\nTo: ", b"\nDate: ", b"\nContent-Type: ", b"\nContent-Transfer-Encoding: ", b"\n\n", b"\n--b\n"),
    *(
        b"multipart/mixed; boundary=b",
        b"text/html",
        b"message/rfc822",
        b"; charset=",
        b"; name*=",
        b"; name*0=",
        b"hex",
    ),
    *(b"base64", b"idna", b"=?utf-8?b?", b"=?x?q?=FF", b"?=", b"1 Jan 99999 1:1 +9999", b"a@b", b"utf-8''%FF"),
    *(bytes([byte]) for byte in b'<>"(,;: \0\xff'),
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(MAIL_PIECES), max_size=30))
def test_any_mail_is_read_or_refused(pieces):
    try:
        mail = read_mail(b"Subject: kept\nX: " + b"".join(pieces), "latin-1")
    except UnreadableError:
        return
    assert mail.subject == "kept"
    assert " ".join([mail.sender, mail.body, *mail.recipients, *mail.attachments, "."]).encode()


def test_markdown_loses_no_words_in_a_long_paragraph_or_deep_markup():
    words = " ".join(f"w{number}" for number in range(9000))
    assert read_markdown(words).text == words
    assert read_markdown("[**a [b] ![c](c.png)** d](e) [[[[[[f]]]]]] [g](h)").text == "a [b]\nd [[[[[[f]]]]]] g"
