"""The phrase suggester: the likeliest corrections of a whole text, by a noisy channel and a model of the language."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from tamis.analysis.analyzer import Analyzer
from tamis.errors import IllegalArgumentError
from tamis.query.dsl import parse_query
from tamis.query.dsl.options import Parameters
from tamis.query.explanation import shown
from tamis.query.ranking import top_scores
from tamis.script.definition import MUSTACHE, stored_source, template_source
from tamis.search.suggest.language_model import Counts, read_smoothing
from tamis.search.suggest.results import Entry, Option, Shard, Suggester, whole_text
from tamis.search.suggest.spelling import SpellChecker, check_word_count, search_analyzer, text_field
from tamis.view.term_counts import count_terms

BEAM_WIDTH = 200  # partial corrections kept from one word to the next
LONGEST_GRAM = 3
MAX_CANDIDATES = 2560
_REMEMBERED_GRAMS = 4096
_SAMPLE_TEXT = "alpha bravo charlie delta echo foxtrot"


class Candidate(NamedTuple):
    word: str
    likelihood: float  # that it was meant, given what was typed
    is_typed: bool


class Path(NamedTuple):
    score: float
    errors: int
    words: tuple[Candidate, ...]


class Generator(SpellChecker, kw_only=True):
    pre_filter: str | None = None
    post_filter: str | None = None

    def candidates(self, shard: Shard, word: str, filtered_likelihood: float) -> list[Candidate]:
        """As in Elasticsearch, all that `post_filter` changes are equally likely."""
        searcher, analysis = shard.searcher, shard.scope.mapping.analysis
        text_field(shard.scope.mapping, self.field)
        [(doc_freq, _)] = count_terms(searcher.view, self.field, [word], with_occurrences=False)
        least = 0
        if doc_freq and self.suggest_mode != "always":  # it must be far commoner to replace a word that exists
            least = max(round(doc_freq * 2 * math.log(doc_freq, 5)) + 1, doc_freq + 1)
        if self.pre_filter:
            word = "".join(token.term for token in analysis.analyzer(self.pre_filter).tokens(word)[-1:])
        found = []
        for other, similarity, _ in self.corrections(searcher, word, self.size, least):
            forms = analysis.analyzer(self.post_filter or "keyword").tokens(other)
            found += [
                Candidate(form.term, similarity if form.term == other else filtered_likelihood, False) for form in forms
            ]
        return found


class Tags(Parameters):
    pre_tag: str
    post_tag: str


class Template(Parameters):
    source: Any = None
    inline: Any = None  # the older name of `source`
    id: str | None = None
    lang: Literal["mustache"] = "mustache"


class Collate(Parameters):
    query: Template | str
    params: dict[str, Any] | None = None
    prune: bool = False


class PhraseSuggester(Suggester, kw_only=True):
    real_word_error_likelihood: Annotated[float, Meta(gt=0)] = 0.95
    confidence: Annotated[float, Meta(ge=0)] = 1.0
    max_errors: Annotated[float, Meta(gt=0, le=1000)] = 0.5  # under 1, a share of the words
    gram_size: Annotated[int, Meta(ge=1)] | None = None
    separator: str = " "
    force_unigrams: bool = True
    token_limit: Annotated[int, Meta(ge=1)] = 10
    direct_generator: tuple[Generator, ...] = ()
    smoothing: dict[str, Any] | None = None
    highlight: Tags | None = None
    collate: Collate | None = None

    def suggest(self, shard: Shard, text: str, is_regex: bool) -> list[Entry]:
        mapping = shard.scope.mapping
        smoothing, analyzer = read_smoothing(self.smoothing), search_analyzer(mapping, self)
        gram_size = self._gram_size(text_field(mapping, self.field).analyzer or analyzer)
        slots = self._slots(shard, analyzer, text)
        counts = Counts(shard.searcher.view, self.field, self.separator, [each.word for slot in slots for each in slot])
        if not counts.total or not slots:
            return whole_text(text, [])

        @lru_cache(maxsize=_REMEMBERED_GRAMS)  # most paths end alike
        def score_of_gram(gram: tuple[Candidate, ...]) -> float:
            likelihood = smoothing.likelihood(counts, [each.word for each in gram])
            return math.log10(gram[-1].likelihood * likelihood or math.ulp(0))

        def score(words: tuple[Candidate, ...]) -> float:
            return score_of_gram(words[-gram_size:])

        typed = tuple(slot[0] for slot in slots)
        as_typed = math.exp(sum(score(typed[: end + 1]) for end in range(len(typed))))
        paths = [
            path for path in self._best_paths(shard, slots, score) if math.exp(path.score) > as_typed * self.confidence
        ]
        options = [self._option(shard, path) for path in paths[: self.shard_size or max(self.size, 5)]]
        return whole_text(text, list(filter(None, options)))

    def _gram_size(self, analyzer: Analyzer) -> int:
        """The longest shingle that the field holds, found by trying its analyzer."""
        tokens = analyzer.tokens(_SAMPLE_TEXT)
        sizes = {token.term.count(self.separator) + 1 for token in tokens if token.type == "shingle"}
        has_unigrams = any(token.type != "shingle" for token in tokens)
        if sizes and not has_unigrams and self.force_unigrams and not self.direct_generator:
            raise IllegalArgumentError(
                f"The default candidate generator for phrase suggest can't operate on field: [{self.field}] since it "
                "doesn't emit unigrams. If this is intentional try to set the candidate generator field explicitly"
            )
        return min(self.gram_size or max(sizes, default=1), LONGEST_GRAM)

    def _slots(self, shard: Shard, analyzer: Analyzer, text: str) -> list[list[Candidate]]:
        """For each word, itself and then what else may have been meant. None for a text at the `token_limit`."""
        tokens = [token for token in analyzer.tokens(text) if token.type != "shingle"]
        check_word_count(len(tokens))
        generators = self.direct_generator or (Generator(field=self.field),)
        if (count := len(tokens) * sum(generator.size for generator in generators)) > MAX_CANDIDATES:
            raise IllegalArgumentError(
                f"a phrase suggestion may weigh [{MAX_CANDIDATES}] candidates, but its words times the [size] of its "
                f"generators make [{count}]"
            )
        if len({token.position for token in tokens}) >= self.token_limit:
            return []
        slots = []
        for _, stacked in groupby(tokens, attrgetter("position")):
            word, *synonyms = (token.term for token in stacked)
            found = [Candidate(word, self.real_word_error_likelihood, True)]
            found += [Candidate(synonym, self.real_word_error_likelihood, False) for synonym in synonyms]
            for generator in generators:
                found += generator.candidates(shard, word, self.real_word_error_likelihood)
            slots.append(list({candidate.word: candidate for candidate in reversed(found)}.values())[::-1])
            slots[-1].sort(key=lambda candidate: not candidate.is_typed)
        return slots

    def _best_paths(
        self, shard: Shard, slots: list[list[Candidate]], score: Callable[[tuple[Candidate, ...]], float]
    ) -> list[Path]:
        most_errors = max(int(self.max_errors * len(slots) + 0.5 if self.max_errors < 1 else self.max_errors), 1)
        paths, must_stop = [Path(0, 0, ())], shard.searcher.context.must_stop
        for slot in slots:
            paths = [
                Path(path.score + score((*path.words, candidate)), errors, (*path.words, candidate))
                for path in paths
                if not must_stop()
                for candidate in slot
                if (errors := path.errors + (not candidate.is_typed)) <= most_errors
            ]
            paths = sorted(paths, key=lambda path: (-path.score, path.words))[:BEAM_WIDTH]
        return paths

    def _option(self, shard: Shard, path: Path) -> Option | None:
        option = Option(self.separator.join(word.word for word in path.words), score=shown(math.exp(path.score)))
        if self.highlight:
            runs = [
                (is_typed, self.separator.join(word.word for word in run))
                for is_typed, run in groupby(path.words, attrgetter("is_typed"))
            ]
            before, after = self.highlight.pre_tag, self.highlight.post_tag
            option.highlighted = self.separator.join(
                text if is_typed else before + text + after for is_typed, text in runs
            )
        if self.collate is None:
            return option
        has_match = _has_match(shard, self.collate, option.text)
        option.collate_match = has_match if self.collate.prune else None
        return option if has_match or self.collate.prune else None

    def merge(self, options: list[Option]) -> list[Option]:
        by_text: dict[str, Option] = {}
        for option in sorted(options, key=lambda option: (-(option.score or 0), option.text)):
            best = by_text.setdefault(option.text, option)
            best.collate_match = best.collate_match or option.collate_match
        return list(by_text.values())


def _has_match(shard: Shard, collate: Collate, suggestion: str) -> bool:
    from tamis.script.mustache import render  # few nodes need it

    searcher = shard.searcher
    template = Template(source=collate.query) if isinstance(collate.query, str) else collate.query
    source = (
        stored_source(template.id, MUSTACHE, searcher.context.stored_scripts)
        if template.id
        else template_source(template.source or template.inline or "")
    )
    try:
        query = msgspec.json.decode(render(source, (collate.params or {}) | {"suggestion": suggestion}))
    except msgspec.DecodeError as problem:
        raise IllegalArgumentError(f"the [collate] template does not give JSON: {problem}") from None
    return top_scores(searcher.plan(parse_query(query, shard.scope)), 0, 1, searcher.context).total > 0
