"""Random indices to aggregate: few enough distinct values that buckets fill, on three levels and in families."""

import random
from datetime import timedelta

from tests.differential.corpus import FIRST_DATE, TAGS, Field, random_words

LEVELS = ("", "parts.", "parts.bits.")
SERIAL = "serial"  # unique on each level: it breaks ties, and gives each document a score of its own
INEXACT = "decimal"  # its sums round, so nothing is ordered or selected by it
HUGE = "huge"  # its values are neighbours that a double cannot tell apart
POSITIVE = "positive"
FAMILY = {"type": "join", "relations": {"question": "answer"}}


class Corpus:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.days = rng.choice([0.002, 1, 20, 20, 20, 900])  # that the dates span; 20 hold two ends of summer time
        self.serials = iter(rng.sample(range(1, 100_000), 99_999))
        types = {
            **{"few": "keyword", "many": "keyword", "words": "text", "when": "date", "flag": "boolean", "host": "ip"},
            **{"whole": rng.choice(["byte", "short", "integer", "long"]), POSITIVE: "integer", HUGE: "long"},
            **{"eighths": rng.choice(["half_float", "float", "double"]), INEXACT: "double", "place": "geo_point"},
        }
        self.fields = [
            Field(name, {"type": kind}, rng.choice([1, 1, 0.9, 0.3]), rng.choice([1, 1, 3]))
            for name, kind in types.items()
        ]

    def single_valued(self, names: list[str], is_complete: bool = False) -> list[str]:
        single = (field for field in self.fields if field.max_values == 1 and field.presence >= is_complete)
        return [field.name for field in single if field.name in names]

    def mapping(self) -> dict:
        flat = {field.name: field.definition for field in self.fields} | {SERIAL: {"type": "integer"}}
        bits = {"type": "nested", "properties": flat}
        return {
            "properties": flat | {"family": FAMILY, "parts": {"type": "nested", "properties": flat | {"bits": bits}}}
        }

    def value(self, name: str):
        rng = self.rng
        match name:
            case "few":
                return rng.choice(TAGS[: rng.choice([3, len(TAGS)])])
            case "many":
                return f"tag{int(rng.paretovariate(0.4)) % 200}"
            case "words":
                return " ".join(random_words(rng, 8))
            case "when":
                moment = FIRST_DATE + timedelta(days=rng.uniform(0, self.days))
                return moment.isoformat(timespec=rng.choice(["milliseconds", "hours"]))
            case "flag":
                return rng.random() < 0.7
            case "host":
                return rng.choice([f"10.{rng.randrange(3)}.0.{rng.randrange(6)}", f"2001:db8::{rng.randrange(1, 6):x}"])
            case "whole":
                return rng.randint(-20, 40)
            case "positive":
                return rng.randint(1, rng.choice([10, 300]))
            case "huge":
                return (1 << 62) + rng.randrange(8)
            case "eighths":
                return rng.randint(-200, 400) / 8
            case "decimal":
                return round(rng.uniform(-50, 100), 2)
        spread = rng.choice([0.05, 3, 80])
        return [(rng.choice([5, 179]) + rng.uniform(-spread, spread) + 180) % 360 - 180, rng.uniform(-spread, spread)]

    def flat_object(self) -> dict:
        found = {SERIAL: next(self.serials)}
        for field in self.fields:
            if self.rng.random() < field.presence:
                values = [self.value(field.name) for _ in range(self.rng.randint(1, field.max_values))]
                found[field.name] = values if len(values) > 1 else values[0]
        return found

    def document(self, number: int) -> list[dict]:
        """Its two bulk lines. Every third one is a question, which the next two answer."""
        question = str(number - number % 3)
        family = {"name": "answer", "parent": question} if number % 3 else "question"
        parts = [
            self.flat_object() | {"bits": [self.flat_object() for _ in range(self.rng.choice([0, 0, 2]))]}
            for _ in range(self.rng.choice([0, 0, 1, 3]))
        ]
        action = {"index": {"_id": str(number), "routing": question}}
        return [action, self.flat_object() | {"family": family, "parts": parts}]

    def bulks(self, count: int, with_deletes: bool) -> list[list[dict]]:
        """Each becomes a segment."""
        ends = sorted({*self.rng.sample(range(1, count), 3), count})
        bulks = []
        for start, end in zip([0, *ends], ends, strict=False):
            bulks.append([])
            for number in range(start, end):
                bulks[-1] += self.document(number)
                if with_deletes and self.rng.random() < 0.2:
                    action, document = self.document(self.rng.randrange(number + 1))
                    bulks[-1] += self.rng.choice([[{"delete": action["index"]}], [action, document]])
        return bulks
