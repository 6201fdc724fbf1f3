"""Search bodies drawn from a corpus's own documents, so that nearly all of them have hits."""

import json
import random
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks.connection import BenchmarkError
from benchmarks.corpus import Corpus

Body = dict[str, Any]

NUMBER_TYPES = ("long", "integer", "short", "byte", "double", "float")
WORD = re.compile(r"(?<![\w.'’:])[a-zа-яё]+(?![\w'’]|[.:]\w)")  # only words that every tokenizer cuts alike
WORD_COUNTS = (2, 2, 2, 3, 3, 4)
SELECTIVE_SHARE = 0.01
FEWEST_RANGE_VALUES = 50
LONGEST_TEXT = 2000  # characters; words are drawn from a part of a longer one


class Queries:
    """The mapping and a sample of the documents decide which fields play which part."""

    def __init__(self, corpus: Corpus, chance: random.Random) -> None:
        self._chance = chance
        self._sample = corpus.sample(chance)
        self._values = {
            field: [document[field] for document in self._sample if field in document]
            for field in corpus.fields("text", "keyword", "date", *NUMBER_TYPES)
        }
        self._keywords = [field for field in corpus.fields("keyword") if self._values[field]]
        ranged = [f for f in corpus.fields("date") + corpus.fields(*NUMBER_TYPES) if self._has_many_values(f)]
        ordered = [field for field in ranged if _mostly_ascends(self._values[field])]
        self._unordered = [field for field in ranged if field not in ordered]
        if not (corpus.fields("text") and self._keywords and ordered and self._unordered):
            raise BenchmarkError(
                "a corpus needs a text field, a keyword, a date or number that grows from one document to the next,"
                f" and a number that does not, each of these two with {FEWEST_RANGE_VALUES} distinct values"
            )
        self._time = ordered[0]  # with no date, a serial number stands in
        self.text = max(corpus.fields("text"), key=lambda field: sum(map(len, self._values[field])))
        for document in self._sample:
            if len(text := document.get(self.text, "")) > LONGEST_TEXT:
                document[self.text] = _excerpt(text, chance)
        self._sorted = {field: sorted(self._values[field]) for field in ranged}
        self._distinct = {field: sorted(set(self._values[field])) for field in self._unordered}
        self._documents = [document for document in self._sample if len(set(self._words_of(document))) > 1]
        self._frequencies = Counter(word for document in self._documents for word in set(self._words_of(document)))

    def classes(self) -> dict[str, Callable[[], Body]]:
        text_classes = {
            "term": lambda: self._term(self._document()),
            "or": lambda: self._text_query("or", self._words(self._document())),
            "and": lambda: self._text_query("and", self._words(self._document())),
            "phrase": lambda: self._text_query("phrase", self._phrase()),
        }
        return {
            **{
                name + suffix: partial(_top_ten, draw, counted)
                for name, draw in text_classes.items()
                for suffix, counted in (("", False), ("-count", True))
            },
            "filtered": self._filtered,
            "range-time": lambda: {"query": self._time_range(self._document())},
            "range-selective": lambda: {"query": self._selective_range()},
            "sort": self._sort,
        }

    def lucene_classes(self) -> dict[str, Callable[[], str]]:
        """The text classes in Lucene's syntax, which every interface takes."""
        return {
            "term": lambda: f"{self.text}:{self._term(self._document())['term'][self.text]}",
            "or": lambda: " OR ".join(f"{self.text}:{word}" for word in self._words(self._document()).split()),
            "and": lambda: " AND ".join(f"{self.text}:{word}" for word in self._words(self._document()).split()),
            "phrase": lambda: f'{self.text}:"{self._phrase()}"',
        }

    def listed(self, path: Path) -> dict[str, list[Body]]:
        """Classes from a file of lines like {"query": "+a +b", "tags": ["intersection"]}."""
        entries = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        classes: dict[str, list[Body]] = {}
        for name, tag in (("or", "union"), ("and", "intersection"), ("phrase", "phrase")):
            texts = [re.sub('[+"]', "", entry["query"]) for entry in entries if tag in entry["tags"]]
            for suffix, counted in (("", False), ("-count", True)):
                bodies = [_top_ten(partial(self._text_query, name, text), counted) for text in texts]
                if bodies:
                    classes[f"listed-{name}{suffix}"] = bodies
        return classes

    def _text_query(self, kind: str, text: str) -> Body:
        if kind == "phrase":
            return {"match_phrase": {self.text: text}}
        return {"match": {self.text: {"query": text, "operator": kind}}}

    def _has_many_values(self, field: str) -> bool:
        return len(set(self._values[field])) >= FEWEST_RANGE_VALUES

    def _document(self) -> dict[str, Any]:
        return self._chance.choice(self._documents)

    def _words_of(self, document: dict[str, Any]) -> list[str]:
        return WORD.findall(document.get(self.text, "").lower())

    def _word(self, words: list[str]) -> str:
        """The rarest of one, two or four draws: people search for rare words more than writers use them."""
        drawn = self._chance.choices(words, k=self._chance.choice((1, 2, 4)))
        return min(drawn, key=self._frequencies.__getitem__)

    def _words(self, document: dict[str, Any]) -> str:
        unused = sorted(set(self._words_of(document)))
        chosen = []
        for _ in range(min(self._chance.choice(WORD_COUNTS), len(unused))):
            chosen.append(self._word(unused))
            unused.remove(chosen[-1])
        return " ".join(chosen)

    def _term(self, document: dict[str, Any]) -> Body:
        return {"term": {self.text: self._word(sorted(set(self._words_of(document))))}}

    def _phrase(self) -> str:
        document = self._document()
        tokens = re.findall(r"\w+(?:[.'’:]\w+)*", document[self.text].lower())
        length = min(self._chance.choice(WORD_COUNTS), len(tokens))
        around = tokens.index(self._word(self._words_of(document)))
        start = min(max(0, around - self._chance.randrange(length)), len(tokens) - length)
        return " ".join(tokens[start : start + length])

    def _keyword(self, document: dict[str, Any]) -> Body:
        field = self._chance.choice(self._keywords)
        return {"term": {field: document.get(field) or self._chance.choice(self._values[field])}}

    def _time_range(self, document: dict[str, Any]) -> Body:
        """A window around the document that holds from 0.1% to half of the corpus."""
        return self._time_window(document, 10 ** self._chance.uniform(-3, -0.3))

    def _time_window(self, document: dict[str, Any], share: float) -> Body:
        times = self._sorted[self._time]
        width = max(1, int(len(times) * share))
        middle = bisect_left(times, document.get(self._time, times[0]))
        start = max(0, middle - self._chance.randrange(width))
        return {"range": {self._time: {"gte": times[start], "lte": times[min(start + width, len(times) - 1)]}}}

    def _selective_range(self) -> Body:
        """A range that holds from 0.01% to 1% of the corpus, or else a single value."""
        field = self._chance.choice(self._unordered)
        values = self._sorted[field]
        low = self._chance.choice(self._distinct[field])
        width = int(len(values) * SELECTIVE_SHARE * 10 ** self._chance.uniform(-2, 0))
        high = values[min(bisect_right(values, low) - 1 + width, len(values) - 1)]
        return {"range": {field: {"gte": low, "lte": high}}}

    def _filtered(self) -> Body:
        document = self._document()
        filters = [self._keyword(document), self._time_range(document)][: self._chance.choice((1, 2))]
        return {"query": {"bool": {"must": self._text_query("or", self._words(document)), "filter": filters}}}

    def _sort(self) -> Body:
        document = self._document()
        queries: list[Body] = [
            {"match_all": {}},
            self._term(document),
            self._keyword(document),
            self._time_range(document),
        ]
        query = self._chance.choice(queries)
        field = self._chance.choice(self._chance.choice(([self._time], self._unordered, self._keywords)))
        return {"query": query, "sort": [{field: self._chance.choice(("asc", "desc"))}]}


def _top_ten(draw: Callable[[], Body], counted: bool) -> Body:
    return {"query": draw(), "track_total_hits": counted}


def _excerpt(text: str, chance: random.Random) -> str:
    start = chance.randrange(len(text) - LONGEST_TEXT)
    return " ".join(text[start : start + LONGEST_TEXT].split()[1:-1])


def _mostly_ascends(values: list[Any]) -> bool:
    """Judged from values that lie far apart, since logs are only roughly in order."""
    steps = [earlier <= later for earlier, later in pairwise(values[:: len(values) // FEWEST_RANGE_VALUES])]
    return bool(sum(steps) > 0.9 * len(steps))
