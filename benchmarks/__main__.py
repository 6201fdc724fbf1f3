"""The command line of the benchmarks."""

import gc
import random
import sys
from pathlib import Path
from typing import NamedTuple

import msgspec
from cyclopts import App, Parameter

from benchmarks.aggregations import AggregationQueries
from benchmarks.analyzers import measure_analyzers
from benchmarks.cluster.failover import measure_failover
from benchmarks.cluster.replica_cost import measure_replica_cost
from benchmarks.cluster.restarts import measure_restarts
from benchmarks.cluster.storm import measure_storm
from benchmarks.connection import BenchmarkError
from benchmarks.corpus import Corpus
from benchmarks.feature_queries import FeatureQueries
from benchmarks.places import PlaceQueries, Places
from benchmarks.race import Race, Workload, say
from benchmarks.report import Figure, Measure, judge, measure_table, race_table
from benchmarks.server import Server
from benchmarks.soak import run_soak
from benchmarks.startup import measure_startup

SHOWN_DIFFERENCES = 20

app = App(name="python -m benchmarks", version_flags=(), default_parameter=Parameter(negative=()))


class Part(NamedTuple):
    """The classes of a group that run on one index. Each group has a mean of its own."""

    group: str
    race: Race
    workloads: list[Workload]


@app.default
def race(
    url: str,
    peer_url: str,
    corpus_folder: Path,
    /,
    *,
    places: Path | None = None,
    seed: int | None = None,
    documents: int | None = None,
    skip_load: bool = False,
    classes: str | None = None,
    requests: int = 200,
    warm_up: float = 60,
    queries: Path | None = None,
    index: str | None = None,
    json: Path | None = None,
) -> int:
    """Race two servers. The exit status is 1 if their answers differ.

    Parameters
    ----------
    url
        The server that the targets apply to.
    peer_url
        The server to compare it with.
    corpus_folder
        A folder with docs.ndjson and mapping.json.
    places
        A corpus of places, on which to time the nested, completion and geo classes as well.
    seed
        Decides the queries; a new one each run by default.
    documents
        Use only the first so many documents.
    skip_load
        Search the index that an earlier run left.
    classes
        The classes to time, between commas; all by default, or "none".
        "common", "features" and "aggregations" are groups.
    requests
        The number of timed requests in each class.
    warm_up
        The most seconds to spend on warming up, shared among the classes.
    queries
        Also time the queries of this file, in the format of search-benchmark-game.
    index
        The index to replace on both servers; benchmark-CORPUS by default.
    json
        Also write the results to this file.
    """
    seed = random.randrange(1_000_000) if seed is None else seed
    corpus = Corpus(corpus_folder, documents)
    servers = Server(url), Server(peer_url)
    contest = Race(servers, corpus, index or f"benchmark-{corpus.name.lower()}", seed)
    parts = [
        Part("common", contest, contest.workloads(requests, queries)),
        Part(
            "features",
            contest,
            contest.search_workloads(FeatureQueries(corpus, random.Random(seed)).classes(), requests),
        ),
    ]
    if dashboards := AggregationQueries(corpus, random.Random(seed)).classes():
        parts.append(Part("aggregations", contest, contest.search_workloads(dashboards, requests)))
    if places:
        gazetteer = Places(places, documents)
        side_contest = Race(servers, gazetteer, f"{index or 'benchmark'}-gazetteer", seed)
        draws = PlaceQueries(gazetteer, random.Random(seed)).classes()
        parts.append(Part("features", side_contest, side_contest.search_workloads(draws, requests)))
    if classes is not None:
        parts = _chosen(parts, set(classes.split(",")) - {"none"})

    groups: dict[str, list[Figure]] = {"common": [*([] if skip_load else [contest.load()]), contest.size()]}
    if places and not skip_load:
        side_contest.load()
    gc.freeze()  # a collection of the corpus's objects would land in some request's time
    class_count = sum(len(part.workloads) for part in parts)
    for group, part_contest, workloads in parts:
        seconds = warm_up * len(workloads) / class_count
        groups.setdefault(group, []).extend(part_contest.latencies(workloads, seconds))

    rows = {group: judge(figures, group) for group, figures in groups.items()}
    differences = contest.differences + (side_contest.differences if places else [])
    names = [server.name for server in servers]
    print(f"{corpus.name}: {len(corpus.lines):,} documents, seed {seed}. Times are medians; the mean is geometric.")
    for table in rows.values():
        print(f"\n{race_table(table, names)}")
    print(f"\n{len(differences)} answers differ." if differences else "\nAll answers agree.")
    for difference in differences[:SHOWN_DIFFERENCES]:
        print(f"- {difference}")
    if json:
        run = {"corpus": corpus.name, "documents": len(corpus.lines), "seed": seed, "servers": names}
        _write_json(json, run | {"rows": rows, "differences": differences})
    return 1 if differences else 0


@app.command
def analyzers(
    url: str, corpus_folder: Path, /, *, documents: int | None = None, trials: int = 3, json: Path | None = None
) -> None:
    """Compare the speed at which a server loads a corpus with the english analyzer and with the standard one."""
    _show(measure_analyzers(Server(url), Corpus(corpus_folder, documents), trials), json)


@app.command
def startup(*, json: Path | None = None) -> None:
    """Time this checkout's first and later starts, and measure its idle memory.

    Parameters
    ----------
    json
        Also write the results to this file.
    """
    _show(measure_startup(), json)


@app.command
def failover(*, trials: int = 3, json: Path | None = None) -> None:
    """Time how soon writes resume after a primary's node is killed or frozen."""
    _show(measure_failover(trials), json)


@app.command
def restarts(*, json: Path | None = None) -> None:
    """Count the requests that fail while three nodes restart in turn, and while a fourth joins."""
    _show(measure_restarts(), json)


@app.command
def storm(*, indices: int = 300, json: Path | None = None) -> None:
    """Kill one of three nodes that hold 1,000 small shards each, and let 200 of them recover at once."""
    _show(measure_storm(indices), json)


@app.command
def replica_cost(
    corpus_folder: Path, /, *, documents: int | None = None, trials: int = 3, json: Path | None = None
) -> None:
    """Compare the CPU time of loading a corpus with one replica and with none."""
    _show(measure_replica_cost(Corpus(corpus_folder, documents), trials), json)


@app.command
def soak(*, seconds: float = 600, seed: int = 0) -> int:
    """Offer a node twice the load that it can serve. The exit status is 1 if it grows, errs or loses a write."""
    return 0 if run_soak(seconds, seed) else 1


def _chosen(parts: list[Part], names: set[str]) -> list[Part]:
    known = dict.fromkeys(name for part in parts for name in (part.group, *(w.name for w in part.workloads)))
    if unknown := names - set(known):
        raise BenchmarkError(f"no class is named {', '.join(unknown)}; there are {', '.join(known)}")
    narrowed = (part._replace(workloads=[w for w in part.workloads if names & {part.group, w.name}]) for part in parts)
    return [part for part in narrowed if part.workloads]


def _show(measures: list[Measure], json: Path | None) -> None:
    print(measure_table(measures))
    if json:
        _write_json(json, [measure._asdict() for measure in measures])


def _write_json(path: Path, results: object) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(results)) + b"\n")


try:
    app()
except (BenchmarkError, OSError) as error:
    say(f"benchmark: {error}")
    sys.exit(2)
