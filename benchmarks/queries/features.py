"""Searches beyond the common ones: term expansion, query syntax, relevance tuning, highlighting and paging."""

import random
import string
from collections.abc import Callable

from benchmarks.corpus import Corpus
from benchmarks.queries.common import Body, Queries

SHORTEST_EXPANDED_WORD = 5
LONG_OR_WORDS = 16
SCROLLED_DOCUMENTS = 1000
SCROLL_PAGE_SIZE = 250


class FeatureQueries(Queries):
    def __init__(self, corpus: Corpus, chance: random.Random) -> None:
        super().__init__(corpus, chance)
        self._scrolled_share = SCROLLED_DOCUMENTS / len(corpus.lines)
        self._other_texts = [field for field in corpus.fields("text") if field != self.text]
        self._long_words = [
            word for word in sorted(self._frequencies.elements()) if len(word) >= SHORTEST_EXPANDED_WORD
        ]

    def classes(self) -> dict[str, Callable[[], Body]]:
        return {
            "prefix": lambda: {"query": {"prefix": {self.text: self._word(self._long_words)[:4]}}},
            "wildcard": self._wildcard,
            "fuzzy": self._fuzzy,
            "query-string": self._query_string,
            "multi-match": self._multi_match,
            "long-or": self._long_or,
            "top-100": lambda: {"query": self._any_word(), "size": 100},
            "highlight": lambda: {"query": self._any_word(), "highlight": {"fields": {self.text: {}}}},
            "function-score": self._function_score,
            "script-score": self._script_score,
            "search-after": self._search_after,
            "scroll": self._scroll,
        }

    def _any_word(self) -> Body:
        return self._text_query("or", self._words(self._document()))

    def _wildcard(self) -> Body:
        word = self._word(self._long_words)
        patterns = f"{word[:2]}*{word[-2:]}", f"{word[:3]}?{word[4:]}*", f"{word[:3]}*{word[-1]}", f"*{word[-4:]}"
        return {"query": {"wildcard": {self.text: self._chance.choice(patterns)}}}

    def _fuzzy(self) -> Body:
        word = self._word(self._long_words)
        place = self._chance.randrange(len(word))
        misspelt = word[:place] + self._chance.choice(["", *string.ascii_lowercase[:3]]) + word[place + 1 :]
        return {"query": {"fuzzy": {self.text: {"value": misspelt, "fuzziness": "AUTO"}}}}

    def _query_string(self) -> Body:
        first, *others = self._words(self._document()).split()
        texts = (
            f"{first} AND ({' OR '.join(others)})",
            f"+{first} {' '.join(others)} -{self._word(self._long_words)}",
            f'"{self._phrase()}" OR {first}^2',
        )
        return {"query": {"query_string": {"query": self._chance.choice(texts), "default_field": self.text}}}

    def _multi_match(self) -> Body:
        fields = [self.text, *(f"{field}^2" for field in self._other_texts)]
        kind = self._chance.choice(("best_fields", "best_fields", "most_fields", "cross_fields"))
        return {"query": {"multi_match": {"query": self._words(self._document()), "fields": fields, "type": kind}}}

    def _long_or(self) -> Body:
        """Running text, as when a question or a paragraph is pasted in."""
        words: list[str] = []
        while len(words) < LONG_OR_WORDS:
            words += self._words_of(self._document())
        return {"query": self._text_query("or", " ".join(words[:LONG_OR_WORDS]))}

    def _function_score(self) -> Body:
        field = self._chance.choice(self._unordered)
        values = self._distinct[field]
        popularity = {"field_value_factor": {"field": field, "modifier": "log2p", "missing": 1}}
        closeness = {"gauss": {field: {"origin": self._chance.choice(values), "scale": values[-1] - values[0]}}}
        promotion = {"filter": self._keyword(self._document()), "weight": 2}
        functions = self._chance.choice(([popularity], [closeness], [popularity, promotion]))
        return {"query": {"function_score": {"query": self._any_word(), "functions": functions}}}

    def _script_score(self) -> Body:
        field = self._chance.choice(self._unordered)
        source = f"_score * Math.log(2 + params.weight * (doc['{field}'].size() == 0 ? 0 : doc['{field}'].value))"
        script = {"source": source, "params": {"weight": round(self._chance.uniform(0.1, 2), 3)}}
        return {"query": {"script_score": {"query": self._any_word(), "script": script}}}

    def _search_after(self) -> Body:
        """The page that follows a random document, among all documents or among those with a word."""
        fields = self._chance.choice(([self._time], [self._chance.choice(self._unordered), self._time]))
        page = {
            "sort": [{field: self._chance.choice(("asc", "desc"))} for field in fields],
            "search_after": [self._chance.choice(self._values[field]) for field in fields],
        }
        return page | self._chance.choice(({}, {"query": self._term(self._document())}))

    def _scroll(self) -> Body:
        window = self._time_window(self._document(), self._scrolled_share)
        return {"query": window, "sort": ["_doc"], "size": SCROLL_PAGE_SIZE}
