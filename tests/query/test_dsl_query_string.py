import pytest

from tamis.errors import BadRequestError
from tamis.query.multi_term import Wildcard
from tamis.query.tree import Bool, DisMax, Exists, MatchAll, MatchNone, NumberRange, Phrase, Term, TermRange
from tests.query.scope import DAY, parse, title


def query_string(text, **options):
    return parse({"query_string": {"query": text, "default_field": "title"} | options})


def signed(query):
    """A boolean query over single terms, spelled as Lucene prints it."""
    signs = {"+": query.must, "": query.should, "-": query.must_not}
    return " ".join(sign + clause.term.decode() for sign, clauses in signs.items() for clause in clauses)


@pytest.mark.parametrize(
    ("text", "operator", "expected"),
    [
        ("a b AND c", "OR", "+b +c a"),
        ("a AND b c d", "OR", "+a +b c d"),
        ("a && b || c", "OR", "+a +b c"),
        ("a OR NOT b", "OR", "a -b"),
        ("a b -c", "AND", "+a +b -c"),
        ("a OR b c", "AND", "+c a b"),
        ("+a OR b", "AND", "a b"),
        ("a AND body:the AND b", "OR", "+a +b"),
    ],
)
def test_operators_have_no_precedence(text, operator, expected):
    assert signed(query_string(text, default_operator=operator)) == expected


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (" ", {}, MatchNone()),
        ("body:the", {}, MatchNone()),
        ("unmapped:a", {}, MatchNone()),
        ("-a", {}, Bool([], [MatchAll()], [], [title("a")])),
        ("(A^2)^3", {"boost": 2}, title("a", boost=12)),
        ("*:*", {}, MatchAll()),
        ("*", {"default_field": "*"}, MatchAll()),
        ("*", {}, Exists("title")),
        ("_exists_:tag", {}, Exists("tag")),
        ("tag:(a b)", {}, Term("tag", b"a b")),
        (r"box.\*:a", {"lenient": True}, DisMax([Term("box.label", b"a")])),
        (r"count:\-8", {}, NumberRange("count", -8, -8)),
        ("count:{-10 TO -1]", {}, NumberRange("count", -9, -1)),
        ("count:>=3", {}, NumberRange("count", 3, 2**63 - 1)),
        ("count:many", {"default_field": None}, MatchNone()),
        ("at:1970-01-02", {"time_zone": "+12:00"}, NumberRange("at", DAY // 2, DAY * 3 // 2 - 1)),
        ("[A TO *]", {}, TermRange("title", b"a", None)),
        ("[* TO *]", {}, TermRange("title", b"", None)),
        ("FO*", {}, TermRange("title", b"fo", b"fo\xff")),
        ("body:Running*", {"analyze_wildcard": True}, TermRange("body", b"run", b"run\xff")),
        (r"F?\*X", {}, Wildcard(r"f?\*x", field="title")),
        ('"A b"', {"phrase_slop": 3}, Phrase("title", [b"a", b"b"], [0, 1], 3)),
        ('"A"', {"quote_analyzer": "whitespace"}, title("A")),
        ("tag:(a", {"escape": True, "analyzer": "keyword"}, title("tag:(a")),
        ("a b c", {"minimum_should_match": 2}, Bool(should=[*map(title, "abc")], minimum_should_match=2)),
    ],
)
def test_meaning(text, options, expected):
    assert query_string(text, **options) == expected


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        ("a AND", {}, r"Failed to parse query \[a AND\]: the query ends"),
        ("count:many", {}, "For input string"),
        ("count:1*", {}, "Can only use prefix queries"),
        ("*a", {"allow_leading_wildcard": False}, "first character"),
        ("a", {"fields": ["body"]}, "in conjunction"),
        ("a^" + "9" * 50, {}, "boost"),
    ],
)
def test_errors_name_their_cause(text, options, reason):
    with pytest.raises(BadRequestError, match=reason):
        query_string(text, **options)
