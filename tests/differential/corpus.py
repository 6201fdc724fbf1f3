"""Random mappings, and random documents that fit them."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

WORDS = [
    *["the", "fox", "of", "river", "foxes", "running", "a", "Red", "runs", "l'été", "stone", "and", "rivers", "wi-fi"],
    *["stones", "3.14", "naïve", "red", "Paris", "foxtrot", "chevaux", "U.S.A", "東京", "o'clock", "runner", "2024"],
]
WORD_WEIGHTS = [1 / rank for rank in range(1, len(WORDS) + 1)]
TAGS = ["red", "Red", "RED", "green", "blue sky", "blue", "", "é", "éa", "a*b", "a\\b", "10", "9", "true", "🚲"]
INTEGER_BITS = {"byte": 8, "short": 16, "integer": 32, "long": 64}
DECIMAL_TYPES = ["half_float", "float", "double"]
FIRST_DATE = datetime(2023, 10, 25, tzinfo=UTC)
ANALYSIS = {
    "normalizer": {"folded": {"type": "custom", "filter": ["lowercase"]}},
    "filter": {"graph": {"type": "synonym_graph", "synonyms": ["fox, foxes", "river, red stone", "of the => a, runs"]}},
    "analyzer": {"synonyms": {"tokenizer": "standard", "filter": ["lowercase", "graph"]}},
}


@dataclass
class Field:
    name: str
    definition: dict
    presence: float  # the share of documents that have it
    max_values: int

    @property
    def type(self) -> str:
        return self.definition["type"]

    @property
    def is_number(self) -> bool:
        return self.type in INTEGER_BITS or self.type in DECIMAL_TYPES

    @property
    def has_positions(self) -> bool:
        return self.type == "text" and self.definition.get("index_options", "positions") == "positions"


def random_words(rng: random.Random, most: int) -> list[str]:
    return rng.choices(WORDS, WORD_WEIGHTS, k=rng.randint(1, most))


def random_date(rng: random.Random) -> datetime:
    """Most fall within three weeks that hold the end of summer time in Europe and in America."""
    days = rng.randint(-30_000, 3000) if rng.random() < 0.1 else rng.randint(0, 20)
    return FIRST_DATE + timedelta(days=days, milliseconds=rng.choice([0, rng.randrange(86_400_000)]))


def random_point(rng: random.Random) -> list[float]:
    return [rng.uniform(-180, 180), rng.uniform(-80, 80)]


def random_value(rng: random.Random, field: Field):
    if field.type in INTEGER_BITS:
        limit = 1 << (INTEGER_BITS[field.type] - 1)
        return rng.choice([rng.randint(-5, 20), rng.randint(-5, 20), rng.randrange(-limit + 1, limit - 1)])
    if field.type == "half_float":  # only exact ones: OpenSearch rounds a document's value, but not a range's bounds
        return rng.randint(-400, 400) / 8
    if field.type in DECIMAL_TYPES:
        return rng.choice([rng.randint(-5, 20), rng.randint(-50, 50) / 10, round(rng.uniform(-6e4, 6e4), 3)])
    match field.type:
        case "text":
            return " ".join(random_words(rng, rng.choice([3, 12, 80])))
        case "keyword":
            return rng.choice(TAGS) if rng.random() < 0.8 else f"tag{rng.randrange(300)}"
        case "boolean":
            return rng.choice([True, False, "true", "false"])
        case "ip":
            return rng.choice([f"10.{rng.randrange(3)}.0.{rng.randrange(20)}", f"2001:db8::{rng.randrange(20):x}"])
    moment = random_date(rng)
    millis = round(moment.timestamp() * 1000)
    # OpenSearch takes a negative number of up to ten digits for a year.
    return rng.choice([moment.isoformat(), moment.date().isoformat(), *([millis] if abs(millis) >= 10**10 else [])])


def _random_definition(rng: random.Random, field_type: str) -> dict:
    if field_type == "text":
        options = {
            "analyzer": rng.choice(["english", "french", "whitespace", "simple", "stop"]),
            "norms": False,
            "index_options": rng.choice(["docs", "freqs"]),
            "position_increment_gap": rng.choice([0, 2]),
        }
    elif field_type == "keyword":
        # Not `index: false`, with which OpenSearch misses some matches of wildcards.
        options = {"normalizer": "folded", "ignore_above": 4, "null_value": "red"}
    else:
        options = {"index": False}
    definition = {"type": field_type} | {name: value for name, value in options.items() if rng.random() < 0.25}
    if "index_options" in definition:
        definition.pop("position_increment_gap", None)
    return definition


def random_fields(rng: random.Random) -> list[Field]:
    types = ["text", "text", "text", "keyword", "keyword", "date", "boolean", "ip"]
    types += [*rng.sample(list(INTEGER_BITS), 2), *rng.sample(DECIMAL_TYPES, 2)]
    return [
        Field(
            name=f"{rng.choice(['', '', 'box.'])}{field_type}{number}",
            definition=_random_definition(rng, field_type),
            presence=rng.choice([1, 0.9, 0.9, 0.2]),
            max_values=rng.choice([1, 1, 3]),
        )
        for number, field_type in enumerate(types)
    ]


def random_document(rng: random.Random, fields: list[Field]) -> dict:
    document = {}
    for field in fields:
        parent, _, name = field.name.rpartition(".")
        holder = document.setdefault(parent, {}) if parent else document
        if rng.random() < field.presence:
            values = [random_value(rng, field) for _ in range(rng.randint(1, field.max_values))]
            holder[name] = values if len(values) > 1 else values[0]
        elif rng.random() < 0.2:
            holder[name] = rng.choice([None, []])
    return document
