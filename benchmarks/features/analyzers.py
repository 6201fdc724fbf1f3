"""What stemming and stop words cost while loading."""

import copy
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.corpus import Corpus, leaf_fields
from benchmarks.figures import Measure
from benchmarks.report import publish_measures
from benchmarks.server import Server, bulk_bodies

INDEX = "benchmark-analyzers"
LEAST_SPEED_SHARE = 0.7


def analyzers(
    url: str, corpus_folder: Path, /, *, documents: int | None = None, trials: int = 3, json: Path | None = None
) -> int:
    return publish_measures("Analyzers", _measure(Server(url), Corpus(corpus_folder, documents), trials), json)


def _measure(server: Server, corpus: Corpus, trials: int) -> list[Measure]:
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
