"""What stemming and stop words cost while loading."""

import copy
from statistics import median
from typing import Any

from benchmarks.corpus import Corpus, leaf_fields
from benchmarks.report import Measure
from benchmarks.server import Server, bulk_bodies

INDEX = "benchmark-analyzers"
LEAST_SPEED_SHARE = 0.7


def measure_analyzers(server: Server, corpus: Corpus, trials: int) -> list[Measure]:
    bodies = bulk_bodies(corpus.lines)

    def load(analyzer: str, bodies: list[bytes]) -> float:
        server.create_index(INDEX, _analyzed_by(analyzer, corpus.definition))
        seconds = server.load(INDEX, bodies)
        server.delete_index(INDEX)
        return seconds

    load("english", bodies[:1])
    standard, english = zip(*((load("standard", bodies), load("english", bodies)) for _ in range(trials)), strict=True)
    return [
        Measure("Documents a second with standard", round(len(corpus.lines) / median(standard))),
        Measure("Documents a second with english", round(len(corpus.lines) / median(english))),
        Measure("Time with english over standard", median(english) / median(standard), round(1 / LEAST_SPEED_SHARE, 2)),
    ]


def _analyzed_by(analyzer: str, definition: dict[str, Any]) -> dict[str, Any]:
    definition = copy.deepcopy(definition)
    for _, field in leaf_fields(definition["mappings"]):
        if field["type"] == "text":
            field["analyzer"] = analyzer
    return definition
