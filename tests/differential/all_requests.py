"""Random queries of every family, inside one another: scripts, score functions, places and nested objects too."""

import dataclasses
import random
from functools import partial

from tests.differential.corpus import INTEGER_BITS, Field, random_date, random_point
from tests.differential.text_requests import TextRequests

NESTED = "part"
PLACE = "place"
SCORE_MODES = ["avg", "sum", "max", "min"]
# Few, with parameters: OpenSearch limits how many scripts it compiles a minute.
SCORING_SCRIPTS = [
    "_score * params.factor + doc[params.field].size()",
    "doc[params.field].empty ? params.factor : Math.log(2 + Math.abs((double) doc[params.field].value)) * _score",
]
FILTERING_SCRIPT = "doc[params.field].size() > 0 && doc[params.field].value > params.factor"


class AllRequests(TextRequests):
    """Documents have a `PLACE`, and `NESTED` objects with the same fields as their own."""

    def __init__(self, rng: random.Random, fields: list[Field], document_count: int) -> None:
        super().__init__(rng, fields, document_count)
        inner_fields = [dataclasses.replace(field, name=f"{NESTED}.{field.name}") for field in fields]
        self._inner = TextRequests(rng, inner_fields, document_count)

    def query(self, depth: int = 0) -> dict:
        kinds = [self.script, self.geo_distance, self.geo_bounding_box, self.geo_polygon]
        if depth < 2:
            kinds += [partial(kind, depth + 1) for kind in (self.function_score, self.script_score, self.nested)] * 2
        return self.rng.choice(kinds)() if self.rng.random() < 0.2 else super().query(depth)

    def nested(self, depth: int) -> dict:
        options = self._options(score_mode=[*SCORE_MODES, "none"])
        return {"nested": {"path": NESTED, "query": self._inner.query(depth)} | options}

    def function_score(self, depth: int) -> dict:
        functions = [self._function(depth) for _ in range(self.rng.randint(1, 3))]
        options = self._options(score_mode=[*SCORE_MODES, "first"], boost_mode=[*SCORE_MODES, "replace"], max_boost=[3])
        return {"function_score": {"query": self.query(depth), "functions": functions} | options}

    def script_score(self, depth: int) -> dict:
        script = self._script(self.rng.choice(SCORING_SCRIPTS))
        return {"script_score": {"query": self.query(depth), "script": script} | self._options()}

    def script(self) -> dict:
        return {"script": {"script": self._script(FILTERING_SCRIPT)} | self._options()}

    def geo_distance(self) -> dict:
        distance = self.rng.choice(["90km", "400mi", "3000km"])
        return {"geo_distance": {PLACE: random_point(self.rng), "distance": distance} | self._options()}

    def geo_bounding_box(self) -> dict:
        """It crosses the date line half of the time."""
        (left, first), (right, second) = random_point(self.rng), random_point(self.rng)
        box = {"top_left": [left, max(first, second)], "bottom_right": [right, min(first, second)]}
        return {"geo_bounding_box": {PLACE: box} | self._options()}

    def geo_polygon(self) -> dict:
        return {"geo_polygon": {PLACE: {"points": [random_point(self.rng) for _ in range(3)]}} | self._options()}

    def _function(self, depth: int) -> dict:
        decay = self.rng.choice(["gauss", "exp", "linear"])
        factor = {"field": self._field_of(*INTEGER_BITS).name, "modifier": "square", "factor": 1e-10, "missing": 1e10}
        functions = [
            {"weight": 2},
            {"field_value_factor": factor},
            {decay: {self._field_of("date").name: {"origin": random_date(self.rng).isoformat(), "scale": "9000d"}}},
            {decay: {PLACE: {"origin": random_point(self.rng), "scale": "9000km"}}},
            {"script_score": {"script": self._script(self.rng.choice(SCORING_SCRIPTS))}},
        ]
        return self.rng.choice(functions) | self._some(weight=[0.7], filter=[self.query(depth + 1)])

    def _script(self, source: str) -> dict:
        field = self._field(lambda field: field.is_number)
        return {"source": source, "params": {"field": field.name, "factor": self.rng.choice([0.5, 3])}}
