import random

import pytest

from tamis.analysis.java_regex import JavaPattern
from tamis.errors import IllegalArgumentError
from tests.analysis.chains import chain, spans, terms


def filtered(char_filter, text):
    analyzer = chain("keyword", char_filters=[char_filter])
    (term,) = terms(analyzer, text)
    assert analyzer.prepare([text]) == [term.encode()]
    return term


def replacing(pattern, replacement="", **more):
    return {"type": "pattern_replace", "pattern": pattern, "replacement": replacement, **more}


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("a<b>c</B>d<p>e</p>f<br/>g", "acd\ne\nf\ng"),
        ("<a href='x>y' hidden>z</a>", "z"),
        ("a<!-- <p> -->b<!DOCTYPE x>c<?x y?>d", "abcd"),
        ("a<script>x<y</script>b<style>z", "a\nb"),
        ("<![CDATA[<b>&amp;]]>", "<b>&amp;"),
        ("&eacute;&#65;&#x1F600;&#xD83D;&#xDE00;&#xD800;&nbsp;&AMP;", "éA😀😀\ufffd &"),
        ("1 <3 a@b <a@b.c> &amp x &nope; &#9999999;", "1 <3 a@b <a@b.c> &amp x &nope; &#9999999;"),
    ],
)
def test_html_strip(html, text):
    assert filtered("html_strip", html) == text


def test_html_strip_leaves_an_index_what_it_leaves_a_query():
    generator = random.Random(1)
    pieces = [
        *"<<>>/ =\"'&;#?ab",
        "<!--",
        "-->",
        "<![CDATA[",
        "]]>",
        "<p",
        "script",
        "&amp",
        "&#65",
        "&#xD83D;",
        "&#56832;",
    ]
    analyzer = chain("keyword", char_filters=[{"type": "html_strip", "escaped_tags": ["b"]}])
    texts = ["".join(generator.choices(pieces, k=12)) for _ in range(2000)]
    assert analyzer.prepare(texts) == [terms(analyzer, text)[0].encode() for text in texts]


def test_html_strip_keeps_escaped_tags():
    assert filtered({"type": "html_strip", "escaped_tags": ["B"]}, "<i><b>x</b></i>") == "<b>x</b>"


def test_mapping_takes_the_longest_rule_and_reads_escapes():
    rules = ["a => 1", "ab => 2", "c =>", r"\u0020 => \n", r"\uD83D\uDE00 => ]", "] => ^"]
    assert filtered({"type": "mapping", "mappings": rules}, "abac 😀]a") == "21\n]^1"


@pytest.mark.parametrize(
    ("char_filter", "text", "expected"),
    [
        (replacing(r"(\d+)-(?=\d)", "$1_"), "12-34-x", "12_34-x"),
        (replacing(r"(?<first>a)(b)?", r"${first}$2\$$10"), "a", "a$a0"),
        (replacing(r"\w", "x"), "aé", "xé"),
        (replacing(r"\w", "x", flags="UNICODE_CHARACTER_CLASS"), "aé", "xx"),
        (replacing(r"\Qa.\E|[b-d&&[^c]]", flags="CASE_INSENSITIVE"), "A.axBc", "axc"),
        (replacing("a.", flags="LITERAL"), "a.ab", "ab"),
    ],
)
def test_pattern_replace_reads_javas_dialect(char_filter, text, expected):
    assert filtered(char_filter, text) == expected


def test_offsets_point_into_the_original_through_several_filters():
    analyzer = chain(
        char_filters=["html_strip", {"type": "mapping", "mappings": ["& => \\u0020and\\u0020", "ph => f"]}]
    )
    assert spans(analyzer, "😀 <b>phone</b> R&amp;D") == [
        ("😀", 0, 2),
        ("fone", 6, 15),
        ("R", 16, 17),
        ("and", 17, 17),
        ("D", 22, 23),
    ]


def test_a_runaway_pattern_meets_its_deadline():
    with pytest.raises(IllegalArgumentError, match="took more than"):
        list(JavaPattern("(a|aa)+$").matches("a" * 100 + "b", seconds=0.01))
    with pytest.raises(IllegalArgumentError, match="took more than"):
        JavaPattern("(a|aa)+$").split("a" * 100 + "b", seconds=0.01)


def test_a_text_may_not_grow_without_bound():
    analyzer = chain(char_filters=[{"type": "mapping", "mappings": ["a => " + "a" * 100]}] * 5)
    assert analyzer.may_refuse
    with pytest.raises(IllegalArgumentError, match="would make the text longer"):
        analyzer.prepare(["a"])


@pytest.mark.parametrize(
    ("char_filter", "message"),
    [
        (replacing("("), "invalid regular expression"),
        (replacing("(a{999}){999}"), "repetitions written out"),
        (replacing("a", "$1"), "names no group"),
        (replacing("a", flags="FAST"), r"Unknown regex flag \[FAST\]"),
        ({"type": "pattern_replace"}, r"requires \[pattern\]"),
        ({"type": "mapping", "mappings": ["a"]}, "invalid mapping rule"),
        ({"type": "mapping", "mappings": [r"a => \uD800"]}, "invalid mapping rule"),
        ({"type": "mapping", "mappings": ["a => b", "a => c"]}, "twice"),
    ],
)
def test_bad_definitions(char_filter, message):
    with pytest.raises(IllegalArgumentError, match=message):
        chain(char_filters=[char_filter])
