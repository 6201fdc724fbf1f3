"""A naive search engine over a random corpus, and random queries for it: what the evaluator is checked against."""

import json
import math
import random
from fnmatch import fnmatchcase

import numpy as np

from tamis.query import tree
from tamis.query.multi_term import Wildcard

WORDS = [f"{stem}{ending}" for stem in ("a", "be", "ça", "dog", "a_long_shared_prefix") for ending in range(12)]
TEXT_FIELDS = "body", "title"
KEYWORD_FIELDS = "tags", "unindexed"
NUMBER_FIELDS = "time", "size", "sparse", "wide"
MAPPING = {
    "properties": {
        **{name: {"type": "text", "analyzer": "whitespace"} for name in TEXT_FIELDS},
        **{name: {"type": "long"} for name in NUMBER_FIELDS},
        "tags": {"type": "keyword"},
        "unindexed": {"type": "keyword", "index": False},
        "children": {"type": "nested", "properties": {"number": {"type": "long"}}},
    }
}
NONE = -1
ZIPF = np.arange(1, len(WORDS) + 1) ** -1.7


def random_document(rng, number):
    def words(most):
        return rng.choices(WORDS, ZIPF.tolist(), k=rng.randint(0, most))

    document = {
        "body": " ".join(words(60 if rng.random() < 0.02 else 8)),
        "title": " ".join(words(3)) if rng.random() < 0.6 else None,
        "tags": words(2),
        "unindexed": words(1),
        "time": number * 10 + rng.randrange(30),
        "size": rng.randrange(-500, 500),
        "sparse": [rng.randrange(100) for _ in range(rng.choice([0, 0, 0, 1, 3]))],
        "wide": rng.choice([-(2**63) + 1, 2**63 - 2, rng.getrandbits(63) - 2**62]),
    }
    return document | ({"children": [{"number": 1}, {"number": 2}]} if number % 5000 == 7 else {})


def encode(document):
    return json.dumps(document).encode()


def lossy_length(length):
    excess = length - 24
    dropped = max(excess.bit_length() - 4, 0)
    return length if excess < 8 else 24 + (excess >> dropped << dropped)


def padded(rows, dtype):
    """A matrix of ragged rows, and which of its cells are real."""
    lengths = np.array([len(row) for row in rows], int)
    real = np.arange(max(lengths.max(initial=0), 1)) < lengths[:, None]
    matrix = np.full(real.shape, NONE, dtype)
    matrix[real] = [item for row in rows for item in row]
    return matrix, real


class Model:
    """`documents` are in the view's order, deleted ones included, since those still count in statistics."""

    def __init__(self, documents, live):
        self.documents, self.live = documents, np.array(live, bool)
        self.cells, self.real, self.lengths = {}, {}, {}
        numbers = {word: number for number, word in enumerate(WORDS)}
        for name in TEXT_FIELDS + KEYWORD_FIELDS:
            rows = [(d[name] or "").split() if name in TEXT_FIELDS else set(d[name]) for d in documents]
            self.cells[name], self.real[name] = padded([[numbers[word] for word in row] for row in rows], np.int8)
            self.lengths[name] = np.array([lossy_length(len(row)) if name in TEXT_FIELDS else 1 for row in rows])
        for name in NUMBER_FIELDS:
            self.cells[name], self.real[name] = padded([self.values(d, name) for d in documents], np.int64)

    @staticmethod
    def values(document, name):
        return document[name] if isinstance(document[name], list) else [document[name]]

    def search(self, query):
        """The indexes of the live matches, and every document's score."""
        matches, scores = self._run(query, 1.0)
        return np.flatnonzero(matches & self.live), scores

    def _holds(self, field, term):
        return self.cells[field] == (WORDS.index(term.decode()) if term.decode() in WORDS else NONE - 1)

    def _doc_freq(self, field, term):
        return self._holds(field, term).any(axis=1).sum()

    def _bm25(self, weights, doc_freqs, frequencies, boost):
        """Over fields that count as one, each repeated by its weight."""
        doc_count = max(self.real[field].any(axis=1).sum() for field in weights)
        idf = sum(math.log(1 + (doc_count - count + 0.5) / (count + 0.5)) for count in doc_freqs if count)
        average = max(sum(self.real[field].sum() * weight for field, weight in weights.items()), 1) / max(doc_count, 1)
        lengths = sum(self.lengths[field] * weight for field, weight in weights.items())
        lengths = np.array([lossy_length(length) for length in range(lengths.max() + 1)])[lengths]
        saturation = frequencies / (frequencies + 1.2 * (0.25 + 0.75 * lengths / average))
        return frequencies > 0, boost * 2.2 * idf * saturation

    def _synonyms(self, weights, terms, boost):
        pairs = [(field, term) for field in weights for term in terms]
        frequencies = sum(weights[field] * self._holds(field, term).sum(axis=1) for field, term in pairs)
        return self._bm25(weights, [max(self._doc_freq(*pair) for pair in pairs)], frequencies, boost)

    def _any_term(self, field, accepts):
        return np.isin(self.cells[field], [n for n, word in enumerate(WORDS) if accepts(word)]).any(axis=1)

    def _phrase(self, query, slots, boost):
        """A sloppy phrase is modelled for its matches only: its terms differ, and it is used only as a filter."""
        width = self.cells[query.field].shape[1]
        margin = query.positions[-1] + query.slop
        starts = True
        for terms, position in zip(slots, query.positions, strict=True):
            holds = np.pad(
                np.any([self._holds(query.field, term) for term in terms], axis=0), ((0, 0), (margin, 2 * margin))
            )
            shifts = range(position, position + query.slop + 1)
            starts = starts & np.any([holds[:, shift : shift + width + margin] for shift in shifts], axis=0)
        doc_freqs = [self._doc_freq(query.field, term) for terms in slots for term in terms]
        return self._bm25({query.field: 1}, doc_freqs, starts.sum(axis=1), boost)

    def _constant(self, query):
        match query:
            case tree.MatchAll() | tree.MatchNone():
                return np.full(len(self.live), isinstance(query, tree.MatchAll))
            case tree.ConstantScore(inner):
                return self._run(inner, 1.0)[0]
            case tree.TermSet(field, terms):
                return self._any_term(field, lambda word: word.encode() in terms)
            case tree.TermRange(field, low, high):
                return self._any_term(field, lambda word: low <= word.encode() < (high or b"\xff"))
            case Wildcard(pattern, ignore_case, field=field):
                return self._any_term(
                    field, lambda word: fnmatchcase(word, pattern.lower() if ignore_case else pattern)
                )
            case tree.NumberRange(field, low, high):
                return (self.real[field] & (low <= self.cells[field]) & (self.cells[field] <= high)).any(axis=1)
            case tree.NumberSet(field, numbers):
                return (self.real[field] & np.isin(self.cells[field], numbers)).any(axis=1)
            case tree.Exists(field):
                return np.array([document[field] not in (None, []) for document in self.documents], bool)

    def _run(self, query, boost):
        boost *= query.boost
        nothing = np.zeros(len(self.live))
        match query:
            case tree.Term(field, term):
                return self._synonyms({field: 1}, [term], boost)
            case tree.Synonyms(field, terms):
                return self._synonyms({field: 1}, terms, boost)
            case tree.CombinedFields(weights, terms):
                return self._synonyms(weights, terms, boost)
            case tree.Phrase():
                return self._phrase(query, [[term] for term in query.terms], boost)
            case tree.MultiPhrase():
                return self._phrase(query, query.slots, boost)
            case tree.Boosting(positive, negative, factor):
                matches, scores = self._run(positive, boost)
                return matches, np.where(self._run(negative, 1.0)[0], scores * factor, scores)
            case tree.DisMax(queries, tie_breaker):
                matches, scores = zip(*(self._run(inner, boost) for inner in queries), strict=True)
                best = np.max(scores, axis=0)
                return np.any(matches, axis=0), best + tie_breaker * (sum(scores) - best)
            case tree.Bool():
                must, should = ([self._run(inner, boost) for inner in part] for part in (query.must, query.should))
                minimum = max(query.minimum_should_match, not (query.must or query.filter))
                matches = sum((found for found, _ in should), nothing) >= minimum
                for found, _ in [*must, *(self._run(inner, 1.0) for inner in query.filter)]:
                    matches &= found
                for inner in query.must_not:
                    matches &= ~self._run(inner, 1.0)[0]
                return matches, matches * sum((scores for _, scores in must + should), nothing)
        matches = self._constant(query)
        return matches, matches * boost


def random_query(rng: random.Random, size, depth=0, scored=True):
    def term():
        return rng.choice(["absent", *rng.choices(WORDS, k=6), *rng.choices(WORDS, ZIPF.tolist(), k=8)]).encode()

    def some(counts, scored=scored):
        return [random_query(rng, size, depth + 1, scored) for _ in range(rng.choice(counts))]

    def bounds(field):
        low, span = {"time": (0, size * 10), "size": (-500, 1000), "sparse": (0, 100), "wide": (-(2**63), 2**64)}[field]
        first = low + rng.randrange(span + 1)
        return min(first, 2**63 - 1), min(first + span // rng.choice([1, 3, 30, 3000]), 2**63 - 1)

    def phrase():
        slop = 0 if scored else rng.randrange(3)
        words = rng.sample(WORDS[:8], rng.randint(2, 3)) if slop else rng.choices(WORDS[:6], k=rng.randint(2, 3))
        positions = sorted([0, *rng.sample(range(1, 4), len(words) - 1)])
        return tree.Phrase(rng.choice(TEXT_FIELDS), [word.encode() for word in words], positions, slop)

    def multi_phrase():
        words = [word.encode() for word in rng.sample(WORDS[:10], 6)]
        slots = rng.sample([words[:1], [*words[1:3], b"absent"], words[3:]], rng.randint(2, 3))
        return tree.MultiPhrase(rng.choice(TEXT_FIELDS), slots, range(len(slots)), 0 if scored else rng.randrange(3))

    def best_field():
        words, role = [term() for _ in range(rng.randint(1, 3))], rng.choice(["should", "should", "must"])
        fields = [tree.Bool(**{role: [tree.Term(field, word) for word in words]}) for field in (*TEXT_FIELDS, "tags")]
        return tree.DisMax(fields, rng.choice([0, 0, 0.3]))

    terms_field, number_field = rng.choice(TEXT_FIELDS + KEYWORD_FIELDS), rng.choice(NUMBER_FIELDS)
    leaves = [
        *[lambda: tree.Term(rng.choice(TEXT_FIELDS), term())] * 12,
        *[lambda: tree.Term("tags", term()), phrase, lambda: tree.NumberRange(number_field, *bounds(number_field))] * 3,
        *[multi_phrase, lambda: tree.Synonyms(rng.choice(TEXT_FIELDS), [term(), term()])] * 2,
        lambda: tree.CombinedFields(
            {"title": rng.choice([1, 3]), "body": 1}, [term() for _ in range(rng.randint(1, 2))]
        ),
        lambda: rng.choice([tree.MatchAll, tree.MatchAll, tree.MatchNone])(),
        lambda: tree.TermSet(terms_field, [term() for _ in range(rng.randrange(5))]),
        lambda: tree.TermRange(terms_field, term(), rng.choice([None, term()])),
        lambda: Wildcard(rng.choice(["*1", "?a*", "dog?", "*o*1?", "DOG1*"]), rng.random() < 0.5, field=terms_field),
        lambda: tree.NumberSet(number_field, [bounds(number_field)[0] for _ in range(rng.choice([0, 3, 100]))]),
        lambda: tree.Exists(rng.choice([terms_field, number_field])),
    ]
    branches = [
        lambda: tree.Bool(should=some([2, 3, 4]), minimum_should_match=rng.choice([0, 0, 2])),
        lambda: tree.Bool(should=[tree.Term("body", term()) for _ in range(rng.choice([2, 3, 20]))]),
        lambda: tree.Bool(must=some([2, 3])),
        lambda: tree.Bool(
            some([0, 1]), some([0, 1], False), some([0, 1, 3]), some([0, 1], False), rng.choice([0, 0, 1])
        ),
        lambda: tree.DisMax(some([1, 2, 3]), rng.choice([0, 0.25])),
        best_field,
        lambda: tree.Boosting(*some([1]), *some([1], False), rng.choice([0, 0.5, 2])),
        lambda: tree.ConstantScore(*some([1], False)),
    ]
    query = rng.choice(branches if rng.random() < (0.8, 0.3, 0.2, 0)[depth] else leaves)()
    query.boost = rng.choice([1, 1, 1, 0.5, 3])
    return query
