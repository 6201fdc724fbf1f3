"""The searches that need a gazetteer: nested, completion and geo."""

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.corpus import Corpus
from benchmarks.queries.common import Body

NEEDED_FIELDS = ("name", "alternate_names", "location", "population")
MOST_SPELLINGS = 3
DERIVED_FIELDS = {
    "suggest": {"type": "completion"},
    "spellings": {"type": "nested", "properties": {"text": {"type": "text"}, "letters": {"type": "integer"}}},
}


def is_gazetteer(corpus: Corpus) -> bool:
    return all(field in corpus.definition["mappings"]["properties"] for field in NEEDED_FIELDS)


class Places(Corpus):
    """Each place gains its name as a completion, weighted by population, and its other names as nested documents."""

    def __init__(self, folder: Path, limit: int | None) -> None:
        super().__init__(folder, limit)
        self.definition["mappings"]["properties"] |= DERIVED_FIELDS
        self.lines = [msgspec.json.encode(_enriched(msgspec.json.decode(line))) for line in self.lines]


class PlaceQueries:
    def __init__(self, places: Places, chance: random.Random) -> None:
        self._chance = chance
        self._sample = places.sample(chance)
        self._spellings = [place["spellings"] for place in self._sample if "spellings" in place]

    def classes(self) -> dict[str, Callable[[], Body]]:
        return {
            "nested": self._nested,
            "completion": self._completion,
            "geo-distance": self._geo_distance,
            "geo-sort": self._geo_sort,
        }

    def _nested(self) -> Body:
        spelling = self._chance.choice(self._spellings)
        both = {
            "must": {"match": {"spellings.text": spelling["text"]}},
            "filter": {"range": {"spellings.letters": {"lte": spelling["letters"] + self._chance.randrange(5)}}},
        }
        mode = self._chance.choice(("avg", "max"))
        return {"query": {"nested": {"path": "spellings", "query": {"bool": both}, "score_mode": mode}}}

    def _completion(self) -> Body:
        typed = self._chance.choice(self._sample)["name"][: self._chance.randint(2, 6)]
        return {"suggest": {"names": {"prefix": typed, "completion": {"field": "suggest", "size": 10}}}}

    def _geo_distance(self) -> Body:
        kilometres = 10 ** self._chance.uniform(0.5, 2.7)
        return {"query": {"geo_distance": {"distance": f"{kilometres:.1f}km", "location": self._point()}}}

    def _geo_sort(self) -> Body:
        """The nearest places, of any size or of some size at least."""
        populous = {"range": {"population": {"gte": self._chance.randrange(1000, 100_000)}}}
        large = {"bool": {"must": {"match_all": {}}, "filter": populous}}  # OpenSearch 3 cuts a bare range short
        nearest = {"sort": [{"_geo_distance": {"location": self._point()}}]}
        return nearest | self._chance.choice(({}, {"query": large}))

    def _point(self) -> dict[str, float]:
        place = self._chance.choice(self._sample)
        return {"lat": round(0.999 * place["location.lat"], 4), "lon": round(0.999 * place["location.lon"], 4)}


def _enriched(place: dict[str, Any]) -> dict[str, Any]:
    names = place.get("alternate_names", [])[:MOST_SPELLINGS]
    return place | {
        "suggest": {"input": place["name"], "weight": place["population"]},
        "spellings": [{"text": name, "letters": len(name)} for name in names],
    }
