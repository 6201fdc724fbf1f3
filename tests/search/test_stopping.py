"""Work that loops in Python, a word at a time, ends at a timeout or a cancellation."""

import pytest

from tamis.query import automata
from tamis.query.automata import dictionary
from tests.search.support import fill

TEXT = " ".join(f"word{number}" for number in range(50))
FUZZY = {"query": {"match": {"t": {"query": TEXT, "fuzziness": 2}}}}
SPANS = [{"span_multi": {"match": {"fuzzy": {"t": word}}}} for word in TEXT.split()]
SEARCHES = [
    ("", FUZZY),
    ("?search_type=dfs_query_then_fetch", FUZZY),
    ("", {"query": {"span_or": {"clauses": SPANS}}}),
    ("", {"suggest": {"it": {"text": TEXT, "term": {"field": "t"}}}}),
    ("", {"suggest": {"it": {"text": TEXT, "phrase": {"field": "t", "token_limit": 100}}}}),
    ("", {"suggest": {word: {"prefix": word, "completion": {"field": "c", "fuzzy": True}} for word in TEXT.split()}}),
]


@pytest.mark.parametrize("is_timeout", [True, False])
def test_no_word_is_looked_up_after_a_stop(api, monkeypatch, is_timeout):
    fill(api, "words", {str(n): {"t": "words", "c": "words"} for n in range(8)}, {"t": "text", "c": "completion"}, 2)
    built, build, walk = [], automata.levenshtein, dictionary._walk

    def walk_and_stop(state, view, field, context, *bounds):
        context._time_out() if is_timeout else context.stop()
        return walk(state, view, field, context, *bounds)

    monkeypatch.setattr(automata, "levenshtein", lambda *arguments: built.append(arguments) or build(*arguments))
    monkeypatch.setattr(dictionary, "_walk", walk_and_stop)
    for parameters, body in SEARCHES:
        built.clear()
        status, reply = api.call("POST", f"/words/_search{parameters}", body)
        assert reply["timed_out"] if is_timeout else status == 400, reply
        assert 0 < len(built) <= 4
