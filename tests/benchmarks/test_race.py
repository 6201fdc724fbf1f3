import json
import random
from contextlib import closing

import pytest

from benchmarks import server as benchmark_server
from benchmarks.corpus import Corpus
from benchmarks.feature_queries import FeatureQueries
from benchmarks.race import Race
from tests.servers import Server

WORDS = ["ash", "birch", "cedar", "elm", "fir", "larch", "oak", "pine", "rowan", "yew"]
TYPES = {"serial": "long", "text": "text", "kind": "keyword", "size": "integer"}


@pytest.fixture
def corpus(tmp_path):
    chance = random.Random(1)
    documents = (
        {"serial": n, "text": " ".join(chance.choices(WORDS, k=6)), "kind": WORDS[n % 3], "size": chance.randrange(999)}
        for n in range(200)
    )
    (tmp_path / "docs.ndjson").write_text("\n".join(map(json.dumps, documents)))
    properties = {name: {"type": type} for name, type in TYPES.items()}
    (tmp_path / "mapping.json").write_text(json.dumps({"mappings": {"properties": properties}}))
    return Corpus(tmp_path, None)


def test_a_race_notices_when_the_answers_part(corpus, server, tmp_path, monkeypatch):
    monkeypatch.setattr(benchmark_server, "QUIET_SECONDS", 0)
    with (
        Server(tmp_path / "peer") as other,
        closing(benchmark_server.Server(server.url)) as ours,
        closing(benchmark_server.Server(other.url)) as theirs,
    ):
        race = Race((ours, theirs), corpus, "trees", seed=1)
        race.load()
        workloads = race.workloads(5, None)
        workloads += race.search_workloads(FeatureQueries(corpus, random.Random(1)).classes(), 5)
        for workload in workloads:
            assert not set(workload.timed) & set(workload.warm_up)
        assert len(race.latencies(workloads, warm_up_seconds=0.01)) == len(workloads)
        assert race.differences == []

        theirs.call("PUT", "/trees/_doc/extra?refresh=true", {"text": " ".join(WORDS)})
        race.latencies(workloads[:1], warm_up_seconds=0)
        assert len(race.differences) == 5
