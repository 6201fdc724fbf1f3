"""Automata against naive matching, on a dictionary that is large enough for seeks to matter."""

import itertools
import random
import re

import pytest

from tamis.context import RequestContext
from tamis.errors import BadRequestError
from tamis.query.automata import levenshtein, locate_terms, matching_terms, regexp, wildcard
from tamis.query.automata.regexp_syntax import Syntax
from tests.query.views import view_of

LETTERS = "abcé東🚲"
_rng = random.Random(0)
TERMS = sorted(
    {
        _rng.choice(["", "", "a_shared_start"]) + "".join(_rng.choices(LETTERS, k=_rng.randint(0, 6)))
        for _ in range(3000)
    }
)


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    segments = [[{"tag": term} for term in terms] for terms in (TERMS, TERMS[::7])]
    return view_of(tmp_path_factory.mktemp("terms"), {"tag": {"type": "keyword"}}, segments)


def found(view, automaton, **bounds):
    return matching_terms(view, "tag", automaton, RequestContext(), **bounds)


def distance(left, right, transpositions):
    table = [[row + column for column in range(len(right) + 1)] for row in range(len(left) + 1)]
    for i, j in itertools.product(range(len(left)), range(len(right))):
        costs = [table[i][j] + (left[i] != right[j]), table[i][j + 1] + 1, table[i + 1][j] + 1]
        if transpositions and i and j and (left[i], left[i - 1]) == (right[j - 1], right[j]):
            costs.append(table[i - 1][j - 1] + 1)
        table[i + 1][j + 1] = min(costs)
    return table[-1][-1]


def test_levenshtein_finds_each_near_term_with_its_distance(view):
    rng = random.Random(1)
    for text in rng.sample([term for term in TERMS if "_" not in term], 12):
        edits, kept, transpositions = rng.randint(0, 2), min(rng.choice([0, 0, 1]), len(text)), rng.random() < 0.5
        near = [term for term in TERMS if term.startswith(text[:kept]) and abs(len(term) - len(text)) <= edits]
        distances = {term: distance(term[kept:], text[kept:], transpositions) for term in near}
        matches = found(view, levenshtein(text, edits, kept, transpositions))
        assert {match.term.decode(): match.edits for match in matches} == {
            term: count for term, count in distances.items() if count <= edits
        }


def test_wildcards_match_as_pythons_do(view):
    rng = random.Random(3)
    for _ in range(100):
        pattern, ignore_case = "".join(rng.choices(f"{LETTERS}AB**?", k=rng.randint(1, 5))), rng.random() < 0.5
        fits = re.compile(pattern.replace("?", ".").replace("*", ".*"), re.IGNORECASE if ignore_case else 0).fullmatch
        assert [match.term.decode() for match in found(view, wildcard(pattern, ignore_case))] == [*filter(fits, TERMS)]


def test_regular_expressions_match_as_pythons_do(view):
    rng, atoms = random.Random(2), [*LETTERS, ".", "[b-é]", "[^a東]", "(a_shared_start)", "(ab|c|é.)", "(a?b)"]
    for _ in range(100):
        text = "".join(rng.choice(atoms) + rng.choice(["", "", "*", "+", "?", "{2,3}"]) for _ in range(3))
        expected = list(filter(re.compile(text).fullmatch, TERMS))
        assert [match.term.decode() for match in found(view, regexp(text))] == expected, text


def test_helpers_find_the_same_terms(view, monkeypatch):
    def found():
        automata = levenshtein("abca", 2), wildcard("*a")
        return [
            (
                matching_terms(view, "tag", each, RequestContext()),
                locate_terms(view, "tag", each, RequestContext()).tolist(),
            )
            for each in automata
        ]

    alone = found()
    assert all(terms and places for terms, places in alone)
    monkeypatch.setattr("tamis.query.automata.dictionary.LEAST_SHARED_TERMS", 0)
    monkeypatch.setattr("tamis.cores.free_count", lambda: 1)
    assert all(found() == alone for _ in range(20))


def test_matches_have_their_counts_and_keep_to_the_bounds(view):
    twice = set(TERMS[::7])
    expected = [(term.encode(), 1 + (term in twice), 0) for term in TERMS if "b" <= term < "c" and term[-1] == "é"]
    assert found(view, wildcard("*é"), low=b"b", high=b"c") == expected
    assert found(view, wildcard("*é"), low=b"b", limit=5) == expected[:5]


@pytest.mark.parametrize(
    ("pattern", "syntax", "accepted", "rejected"),
    [
        ("a~(bc)d", Syntax.ALL, "ad abd abccd", "abcd a"),
        ("a.+&.+b", Syntax.ALL, "ab acb", "ac cb"),
        ("x<8-120>", Syntax.ALL, "x8 x008 x99 x120", "x7 x121 x x1000"),
        ("x<08-12>", Syntax.ALL, "x08 x10 x12", "x8 x13 x008"),
        ("a@|#", Syntax.ALL, "a abc", "b #"),
        ("a@|#<~&", Syntax.NONE, "a@ #<~&", "ab"),
        (r'"a.*"\d[\W]', Syntax.ALL, "a.*1-", "ab1- a.*1a"),
        ("^a$", Syntax.ALL, "^a$", "a"),
    ],
)
def test_lucenes_operators(pattern, syntax, accepted, rejected):
    automaton = regexp(pattern, syntax)
    assert [term for term in f"{accepted} {rejected}".split() if automaton.accepts(term.encode())] == accepted.split()


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (".*a.{30}", "more than 10000 effort"),
        ("((a{999}){999}){999}", "effort"),
        ("(){999999999}", "effort"),
        ("(" * 200, "nest at most"),
        ("a" + "*" * 500, "nest at most"),
        ("(a", r"expected '\)' at position 2"),
        ("[z-a]", "invalid range"),
        ("a{2,1}", "out of order"),
        ("a{x}", "repetition"),
        (r"\p", "invalid character class"),
    ],
)
def test_bad_and_runaway_expressions_are_refused(pattern, cause):
    with pytest.raises(BadRequestError, match=cause):
        regexp(pattern)


def test_the_state_limit_can_be_raised():
    with pytest.raises(BadRequestError, match="effort"):
        regexp(".*a.{13}")
    assert regexp(".*a.{13}", state_limit=100_000).accepts(b"a" * 14)
