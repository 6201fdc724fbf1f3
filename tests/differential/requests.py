"""Random valid queries and sorts over the fields of a random mapping."""

import random
from collections.abc import Callable

from tamis.query.syntax import escape
from tests.differential.corpus import DECIMAL_TYPES, Field, random_date, random_value, random_words

MINIMUMS = [1, 2, "3", -1, "50%", "-25%", "2<75%", "1<-1 3<50%"]
ZONES = ["+05:30", "Europe/Paris", "America/Chicago"]


class RandomRequests:
    def __init__(self, rng: random.Random, fields: list[Field], document_count: int) -> None:
        self.rng = rng
        self.fields = fields
        self.document_count = document_count

    def query(self, depth: int = 0) -> dict:
        leaves = [self.match, self.match, self.match_phrase, self.multi_match, self.query_string, self.query_string]
        leaves += [self.term, self.term, self.terms, self.range, self.range, self.prefix, self.wildcard]
        leaves += [self.exists, self.ids, self.match_all]
        if self.rng.random() < 0.55 - 0.2 * depth:
            return self.rng.choice([self.bool, self.bool, self.bool, self.dis_max, self.constant_score])(depth + 1)
        return self.rng.choice(leaves)()

    def sort(self) -> list:
        return [self._sort_key() for _ in range(self.rng.randint(1, 2))]

    def bool(self, depth: int) -> dict:
        shares = {"must": 0.5, "should": 0.7, "filter": 0.3, "must_not": 0.3}
        clauses = {name: self._queries(depth) for name, share in shares.items() if self.rng.random() < share}
        minimum = {"minimum_should_match": MINIMUMS} if "should" in clauses else {}
        return {"bool": clauses | self._options(**minimum)}

    def dis_max(self, depth: int) -> dict:
        return {"dis_max": {"queries": self._queries(depth)} | self._options(tie_breaker=[0.3, 1])}

    def constant_score(self, depth: int) -> dict:
        return {"constant_score": {"filter": self.query(depth)} | self._options()}

    def match_all(self) -> dict:
        return {self.rng.choice(["match_all", "match_all", "match_none"]): self._options()}

    def match(self) -> dict:
        if self.rng.random() < 0.15:
            field = self._field()
            return {"match": {field.name: random_value(self.rng, field)}}
        options = self._options(operator=["and"], minimum_should_match=MINIMUMS, zero_terms_query=["all"])
        return {"match": {self._field_of("text").name: {"query": self._text(self.rng.choice([2, 5, 30]))} | options}}

    def match_phrase(self) -> dict:
        field = self._field(lambda field: field.has_positions or field.type == "keyword")
        slop = self.rng.choice([0, 0, 1, 2, 5, 120])
        return {"match_phrase": {field.name: {"query": self._text(4), "slop": slop} | self._options()}}

    def multi_match(self) -> dict:
        options = self._options(
            type=["most_fields", "phrase"], tie_breaker=[0.3], operator=["and"], minimum_should_match=MINIMUMS, slop=[2]
        )
        return {"multi_match": {"query": self._text(4), "lenient": True} | self._field_list() | options}

    def term(self) -> dict:
        field = self._field()
        insensitive = {"case_insensitive": [True]} if field.type == "text" else {}
        return {"term": {field.name: {"value": self._term_value(field)} | self._options(**insensitive)}}

    def terms(self) -> dict:
        field = self._field()
        values = [self._term_value(field) for _ in range(self.rng.choice([1, 3, 25]))]
        return {"terms": {field.name: values} | self._options()}

    def ids(self) -> dict:
        values = [str(self.rng.randrange(self.document_count + 5)) for _ in range(self.rng.randrange(30))]
        return {"ids": {"values": values} | self._options()}

    def exists(self) -> dict:
        name = self.rng.choice([self._field().name, self._field().name, "box", "text*", "unmapped"])
        return {"exists": {"field": name} | self._options()}

    def range(self) -> dict:
        field = self._field()
        sides = self.rng.sample([["gt", "gte"], ["lt", "lte"]], self.rng.randint(1, 2))
        bounds = {self.rng.choice(side): self._bound(field) for side in sides}
        zone = {"time_zone": ZONES} if field.type == "date" else {}
        return {"range": {field.name: bounds | self._options(**zone)}}

    def prefix(self) -> dict:
        field = self._field_of("text", "keyword")
        start = self._term_value(field)[: self.rng.randint(1, 4)]
        return {"prefix": {field.name: {"value": start} | self._options(case_insensitive=[True])}}

    def wildcard(self) -> dict:
        field = self._field_of("text", "keyword")
        pattern = self._pattern(self._term_value(field))
        return {"wildcard": {field.name: {"value": pattern} | self._options(case_insensitive=[True])}}

    def query_string(self) -> dict:
        options = self._options(
            default_operator=["AND"],
            minimum_should_match=MINIMUMS,
            tie_breaker=[0.3],
            phrase_slop=[2],
            analyze_wildcard=[True],
            type=["most_fields"],
        )
        return {"query_string": {"query": self._syntax(depth=0), "lenient": True} | self._field_list() | options}

    def _syntax(self, depth: int) -> str:
        text = self._syntax_clause(depth)
        for _ in range(self.rng.randrange(4)):
            text += self.rng.choice([" ", " ", " AND ", " OR "]) + self._syntax_clause(depth)
        return text

    def _syntax_clause(self, depth: int) -> str:
        field = self._field()
        word = self._text(1)
        choices = [
            *[escape(word)] * 4,
            f'"{self._text(3)}"' + self.rng.choice(["", "~2"]),
            f"{escape(word[:3])}*",
            self._pattern(word),
            f"{self._field_of('text').name}:({escape(self._text(3))})",
            f'{field.name}:"{escape(str(self._term_value(field)))}"',
            f'{field.name}:["{escape(str(self._bound(field)) or "a")}" TO *}}',
            f"{self._field(lambda field: field.is_number).name}:{self.rng.choice(['<', '>='])}{self.rng.randrange(9)}",
            self.rng.choice([f"{field.name}:*", f"_exists_:{field.name}", "unmapped:fox", "*:*", r"text\*:fox"]),
            *([f"({self._syntax(depth + 1)})"] * 2 if depth < 2 else []),
        ]
        modifier = self.rng.choices(["", "+", "-", "NOT "], [12, 1, 1, 1])[0]
        return modifier + self.rng.choice(choices) + self.rng.choices(["", "^2", "^0.5"], [8, 1, 1])[0]

    def _sort_key(self) -> dict:
        order = {"order": self.rng.choice(["asc", "desc"])}
        if self.rng.random() < 0.1:
            return {"_score": order}
        field = self._field(lambda field: field.type != "text")
        missing = ["_first", "_last", *([7] if field.is_number else ["green"] if field.type == "keyword" else [])]
        return {field.name: order | self._some(mode=["min", "max"], missing=missing)}

    def _queries(self, depth: int) -> list[dict]:
        return [self.query(depth) for _ in range(self.rng.randint(1, 3))]

    def _field(self, suits: Callable[[Field], object] = lambda field: True) -> Field:
        return self.rng.choice([field for field in self.fields if suits(field)])

    def _field_of(self, *types: str) -> Field:
        return self._field(lambda field: field.type in types)

    def _field_list(self) -> dict:
        names = {self._field_of("text", "keyword").name for _ in range(self.rng.randint(1, 3))}
        boosted = [name + self.rng.choice(["", "", "^3"]) for name in sorted(names)]
        return self.rng.choice([{"fields": boosted}, {"fields": boosted}, {"fields": ["*text*"]}, {}])

    def _text(self, most_words: int) -> str:
        return " ".join(random_words(self.rng, most_words))

    def _pattern(self, term: str) -> str:
        pieces = [self.rng.choice([escape(character)] * 3 + ["?", "*"]) for character in term]
        return "".join(pieces) + self.rng.choice(["?", "*", "*"])

    def _term_value(self, field: Field):
        if field.type == "text":
            return self._text(1)
        if field.type == "ip" and self.rng.random() < 0.3:
            return self.rng.choice(["10.1.0.0/16", "10.0.0.8/30", "2001:db8::/125", "0.0.0.0/0"])
        return random_value(self.rng, field)

    def _bound(self, field: Field):
        if field.type == "date":
            math = self.rng.choice(["", "", "||/d", "||+1d/h", "||-1M/w", "||/M"])
            return random_date(self.rng).replace(tzinfo=None).isoformat()[: self.rng.choice([10, 16, 23])] + math
        if field.is_number and field.type not in DECIMAL_TYPES and self.rng.random() < 0.2:
            return self.rng.randint(-50, 200) / 10
        return self._text(1) if field.type == "text" else random_value(self.rng, field)

    def _options(self, **choices: list) -> dict:
        return self._some(boost=[0.5, 2, 3.7], **choices)

    def _some(self, **choices: list) -> dict:
        return {name: self.rng.choice(values) for name, values in choices.items() if self.rng.random() < 0.25}
