"""Random queries that expand to many terms, span several fields, or ask about positions."""

import base64
import json

from tamis.query.syntax import escape
from tests.differential.corpus import INTEGER_BITS
from tests.differential.requests import MINIMUMS, RandomRequests

TERMS = ["the", "fox", "fox", "of", "river", "river", "a", "foxes", "red", "stone", "run", "running", "absent"]
REWRITES = ["constant_score", "scoring_boolean", "top_terms_2", "top_terms_boost_3", "top_terms_blended_freqs_5"]
FUZZINESS = [0, 1, 2, "AUTO", "AUTO:2,4"]
INTERVAL_FILTERS = ["containing", "contained_by", "overlapping", "not_overlapping", "after"]


class TextRequests(RandomRequests):
    def query(self, depth: int = 0) -> dict:
        kinds = [self.fuzzy, self.regexp, self.rewritten, self.tuned_match, self.prefix_match, self.typed_multi_match]
        kinds += [self.tuned_query_string, self.simple_query_string, self.terms_set, self.span, self.intervals]
        kinds += [self.with_synonyms]
        if depth < 2:
            kinds += [lambda: self.boosting(depth + 1), self.wrapper]
        return self.rng.choice(kinds)() if self.rng.random() < 0.4 else super().query(depth)

    def boosting(self, depth: int) -> dict:
        parts = {"positive": self.query(depth), "negative": self.query(depth)}
        return {"boosting": parts | {"negative_boost": self.rng.choice([0.2, 1.5])} | self._options()}

    def wrapper(self) -> dict:
        return {"wrapper": {"query": base64.b64encode(json.dumps(self.match()).encode()).decode()}}

    def fuzzy(self) -> dict:
        field = self._field_of("text", "keyword")
        options = self._options(
            fuzziness=FUZZINESS, prefix_length=[1, 9], max_expansions=[2], transpositions=[False], rewrite=REWRITES
        )
        return {"fuzzy": {field.name: {"value": self._misspelt(self._term_value(field))} | options}}

    def regexp(self) -> dict:
        options = self._options(case_insensitive=[True], flags=["INTERVAL|EMPTY", "NONE"], rewrite=REWRITES)
        return {"regexp": {self._field_of("text", "keyword").name: {"value": self._regexp(0)} | options}}

    def rewritten(self) -> dict:
        query = self.rng.choice([self.prefix, self.wildcard])()
        [[parameters]] = [body.values() for body in query.values()]
        parameters["rewrite"] = self.rng.choice(REWRITES)
        return query

    def tuned_match(self) -> dict:
        options = self._options(operator=["and"], minimum_should_match=MINIMUMS) | self._fuzzy_options()
        kind = self.rng.choice(["match", "match_bool_prefix"])
        return {kind: {self._field_of("text", "keyword").name: {"query": self._unfinished()} | options}}

    def with_synonyms(self) -> dict:
        tuning = {"operator": ["and"], "minimum_should_match": MINIMUMS, "auto_generate_synonyms_phrase_query": [False]}
        kind, options = self.rng.choice([("match", tuning), ("match_phrase", {"slop": [2]})])
        options = {"query": self._text(4), "analyzer": "synonyms"} | self._options(**options)
        return {kind: {self._positional_field(): options}}

    def prefix_match(self) -> dict:
        options = {"query": self._unfinished()} | self._options(slop=[1, 3])
        return {"match_phrase_prefix": {self._positional_field(): options}}

    def typed_multi_match(self) -> dict:
        kind = self.rng.choice(["cross_fields", "cross_fields", "phrase_prefix", "bool_prefix", "best_fields"])
        options = self._options(
            tie_breaker=[0.3],
            operator=["and"],
            minimum_should_match=MINIMUMS,
            analyzer=["standard"],
            auto_generate_synonyms_phrase_query=[False],
        )
        options |= self._fuzzy_options() if kind in ("best_fields", "bool_prefix") else {}
        text = self._text(4) if kind == "cross_fields" else self._unfinished()
        return {"multi_match": {"query": text, "type": kind, "lenient": True} | self._field_list() | options}

    def tuned_query_string(self) -> dict:
        word, regexp = escape(self._misspelt(self._text(1))), self.rng.choice(["fo.+", "[a-r]+s?", "R.(d|v)@"])
        text = f"{self._syntax(1)} {self.rng.choice([f'{word}~', f'{word}~1^2', f'/{regexp}/'])}"
        options = self._options(
            type=["cross_fields", "phrase", "bool_prefix"],
            fuzziness=FUZZINESS,
            fuzzy_prefix_length=[1],
            default_operator=["AND"],
        )
        return {"query_string": {"query": text, "lenient": True} | self._field_list() | options}

    def simple_query_string(self) -> dict:
        pieces = [*[" "] * 4, " + ", " | ", "+", "|", " -", " (", ") ", ' "', '" ', '"~2 ', "* ", "~1 ", "~ ", "\\"]
        text = "".join(self._text(1) + self.rng.choice(pieces) for _ in range(self.rng.randint(1, 6)))
        options = self._options(
            default_operator=["AND"],
            minimum_should_match=MINIMUMS,
            analyze_wildcard=[True],
            flags=["OR|AND|PREFIX", "NONE", "PHRASE|WHITESPACE|NOT|PRECEDENCE"],
        )
        return {"simple_query_string": {"query": text, "lenient": True} | self._field_list() | options}

    def terms_set(self) -> dict:
        field = self._field_of("text", "keyword")
        minimum = self.rng.choice(
            [
                {"minimum_should_match_field": self._field_of(*INTEGER_BITS).name},
                {"minimum_should_match_script": {"source": "Math.min(params.num_terms, 2)"}},
            ]
        )
        terms = list({self._term_value(field): None for _ in range(self.rng.randint(1, 8))})
        return {"terms_set": {field.name: {"terms": terms} | minimum | self._options()}}

    def span(self) -> dict:
        return {"bool": {"must": self._span(self._positional_field(), 0)} | self._options()}

    def intervals(self) -> dict:
        return {"intervals": {self._positional_field(): self._rule(0) | self._options()}}

    def _span(self, field: str, depth: int) -> dict:
        def inner(count: int = 1) -> list[dict]:
            return [self._span(field, depth + 1) for _ in range(count)]

        if self.rng.random() < 0.4 * depth:
            if self.rng.random() < 0.85:
                return {"span_term": {field: self.rng.choice(TERMS)}}
            kind, value = self.rng.choice([("prefix", "r"), ("wildcard", "f*s"), ("fuzzy", "rivar")])
            return {"span_multi": {"match": {kind: {field: value}}}}
        slop, gap = self.rng.choice([0, 1, 3, 10]), {"span_gap": {field: self.rng.randint(1, 2)}}
        kind, parameters = self.rng.choice(
            [
                lambda: ("near", {"clauses": inner(self.rng.randint(2, 3)), "slop": slop, "in_order": True}),
                lambda: ("near", {"clauses": inner(self.rng.randint(2, 3)), "slop": slop, "in_order": False}),
                lambda: ("near", {"clauses": [*inner(), gap, *inner()], "slop": slop}),
                lambda: ("or", {"clauses": inner(2)}),
                lambda: ("first", {"match": inner()[0], "end": slop + 1}),
                lambda: ("not", {"include": inner()[0], "exclude": inner()[0]} | self._some(pre=[1], post=[2])),
                lambda: (self.rng.choice(["containing", "within"]), {"big": inner()[0], "little": inner()[0]}),
            ]
        )()
        return {f"span_{kind}": parameters}

    def _rule(self, depth: int) -> dict:
        options = {"ordered": self.rng.random() < 0.5} | self._some(max_gaps=[0, 1, 4])
        condition = {}
        if not depth and self.rng.random() < 0.4:  # OpenSearch fails on some filters inside other rules
            condition = {"filter": {self.rng.choice(INTERVAL_FILTERS): self._rule(depth + 1)}}
        if self.rng.random() < 0.3 + 0.35 * depth:
            text = self.rng.choice(["fox", "river", "runs"]) + self.rng.choice(["", f" {self._text(2)}"])
            match = {"match": {"query": text} | options | condition}  # OpenSearch errs if a stop word comes first
            return self.rng.choice([match] * 6 + [{"prefix": {"prefix": "R"}}, {"wildcard": {"pattern": "f?x*"}}])
        rules = {"intervals": [self._rule(depth + 1) for _ in range(self.rng.randint(1, 3))]}
        return self.rng.choice([{"any_of": rules | condition}, {"all_of": rules | options | condition}])

    def _regexp(self, depth: int) -> str:
        pieces = ["r", "e", "R", "fox", "s", ".", ".*", ".*", "[a-o]", "[^re]", r"\w", r"\d", "é", '"red"', "@"]
        pieces += ["(#|e)", "<1-20>", "tag<010-250>"]
        if depth < 2:
            inner = [self._regexp(depth + 1) for _ in range(2)]
            pieces += [f"({inner[0]}|{inner[1]})", f"~({inner[0]})", f"({inner[0]}.*&.*{inner[1]})"] * 2
        repeats = ["", "", "", "", "?", "*", "+", "{1,3}", "{2}"]
        return "".join(self.rng.choice(pieces) + self.rng.choice(repeats) for _ in range(self.rng.randint(1, 2)))

    def _fuzzy_options(self) -> dict:
        tuning = self._some(prefix_length=[2], fuzzy_transpositions=[False], max_expansions=[3])
        return {"fuzziness": self.rng.choice(FUZZINESS)} | tuning if self.rng.random() < 0.6 else {}

    def _positional_field(self) -> str:
        return self.rng.choice([field.name for field in self.fields if field.has_positions] or ["unmapped"])

    def _unfinished(self) -> str:
        return f"{self._text(2)} {self._text(1)[: self.rng.randint(1, 4)]}"

    def _misspelt(self, word: str) -> str:
        place = self.rng.randint(0, len(word))
        head, tail = word[:place], word[place:]
        return self.rng.choice([word, head + tail[1:], f"{head}e{tail}", head + tail[1::-1] + tail[2:]]) or "r"
