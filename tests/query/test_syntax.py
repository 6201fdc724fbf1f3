import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.errors import ParseError
from tamis.query.syntax import escape, parse_syntax
from tamis.query.syntax.nodes import Clause, Fuzzy, Group, Pattern, Prefix, Quoted, Range, Regex, Word, Words

seeded = settings(derandomize=True, deadline=None, max_examples=300)


@pytest.mark.parametrize(
    ("text", "operand"),
    [
        ("wi-fi+", Word("wi-fi+")),
        ("a&&b", Word("a&&b")),
        ("ANDROID", Word("ANDROID")),
        (r"\-8\:\ \u0041\ud83d\udeb2", Word("-8: A🚲")),
        ("one  two - three", Words(["one", "two", "-", "three"])),
        (r'"say \"hi\""', Quoted('say "hi"', None)),
        ('"a b"~2.5', Quoted("a b", 2)),
        (r"a\*b*", Prefix("a*b")),
        (r"a?b\*", Pattern(r"a?b\*")),
        ("colour~1", Fuzzy("colour", "1")),
        (r"/a\/+/", Regex(r"a\/+")),
        ("a**", Pattern("a**")),
        ("*", Pattern("*")),
        ("[-10 TO *}", Range("-10", None, True, False)),
        ('{ "a b" TO "*" ]', Range("a b", None, False, True)),
        ("[2024-01-01T00:00:00Z TO now/d]", Range("2024-01-01T00:00:00Z", "now/d", True, True)),
    ],
)
def test_operands(text, operand):
    assert parse_syntax(text) == Group([Clause(operand)])


def test_operators_fields_and_boosts():
    assert parse_syntax(r'+a && NOT t.\*:"b c"^2~1 || !(*:d)^0.5').clauses == [
        Clause(Word("a"), modifier="+"),
        Clause(Quoted("b c", 1), "t.*", 2.0, "AND", "-"),
        Clause(Group([Clause(Word("d"), "*")]), None, 0.5, "OR", "-"),
    ]


def test_an_operator_takes_its_word_out_of_a_row():
    operands = [clause.operand for clause in parse_syntax("a b c AND d e f g^2").clauses]
    assert operands == [Words(["a", "b"]), Word("c"), Word("d"), Words(["e", "f"]), Word("g")]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a AND", "ends where"),
        ("(a", "ends where"),
        ("AND a", r"unexpected \[AND\] at column 1"),
        ("a)", r"unexpected \[\)\] at column 2"),
        ("a:b:c", r"unexpected \[:\]"),
        ("celsius:-8", r"unexpected \[-\]"),
        ('"a b', "never closed"),
        ("[a b]", "low TO high"),
        ("a^", "no number"),
        ("a\\", "nothing to escape"),
        (r"\u00", "incomplete escape"),
        ("a/b", "for a slash"),
        ("(" * 5000 + "a", "nested more than"),
    ],
)
def test_errors_name_their_cause(text, reason):
    with pytest.raises(ParseError, match=reason):
        parse_syntax(text)


@seeded
@given(st.text(r'ab\+-!():^[]"{}~*?|&/', min_size=1))
def test_escaped_text_is_one_word(text):
    assert parse_syntax(escape(text)) == Group([Clause(Word(text))])


@seeded
@given(st.lists(st.sampled_from([*'a1 \t\\+-!():^[]"{}~*?/', " TO ", " AND ", " OR ", "[a TO ", "\\u"])).map("".join))
def test_any_text_parses_or_is_refused(text):
    with contextlib.suppress(ParseError):
        assert parse_syntax(text).clauses
