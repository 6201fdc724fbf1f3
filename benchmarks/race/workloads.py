"""The encoded requests of a class, and how to send them and to compare their answers."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, islice
from typing import Any

import msgspec

from benchmarks.connection import encode_request
from benchmarks.corpus import Corpus
from benchmarks.queries.common import Body
from benchmarks.race.answers import (
    PAGE_SIZE,
    aggregation_difference,
    completion_difference,
    get_difference,
    scroll_difference,
    search_difference,
    write_difference,
)
from benchmarks.server import Server

WARM_UP_REQUESTS = 3000  # of each class: the JVM compiles a method fully after some thousands of calls
DRAWS_PER_REQUEST = 5

Draw = Callable[[], Body]
Difference = Callable[[Any, Any], str | None]


@dataclass
class Workload:
    name: str
    index: str
    timed: list[bytes]
    warm_up: list[bytes]
    difference: Difference
    audited: list[Body] = field(default_factory=list)  # the timed requests' bodies, if they ask for a page of hits
    exchange: Callable[[Server, bytes], bytes] = Server.exchange


def search_path(index: str) -> str:
    return f"/{index}/_search?request_cache=false"


def distinct(draw: Draw, count: int) -> list[Body]:
    """Fewer, if the corpus allows no more."""
    return list(islice(_distinct(draw, DRAWS_PER_REQUEST * count), count))


def drawn_searches(index: str, classes: dict[str, Draw], count: int) -> list[Workload]:
    """No timed query is among those that warm up, so none is answered from a cache."""
    timed = {name: distinct(draw, count) for name, draw in classes.items()}
    timed_keys = {_cache_key(body) for bodies in timed.values() for body in bodies}
    workloads = []
    for name, draw in classes.items():
        others = (draw() for _ in range(WARM_UP_REQUESTS))
        workloads.append(searches(name, index, timed[name], [b for b in others if _cache_key(b) not in timed_keys]))
    return workloads


def searches(name: str, index: str, timed: list[Body], warm_up: list[Body]) -> Workload:
    path = search_path(index) + ("&scroll=1m" if name == "scroll" else "")
    requests, warming = ([encode_request("POST", path, body) for body in bodies] for bodies in (timed, warm_up))
    workload = partial(Workload, name, index, requests, warming)
    if name == "scroll":
        return workload(scroll_difference, exchange=Server.scroll)
    if name == "completion":
        return workload(completion_difference)
    if "aggs" in timed[0]:
        return workload(aggregation_difference)
    return workload(partial(search_difference, page_size=timed[0].get("size", PAGE_SIZE)), timed)


def mixed_searches(index: str, classes: dict[str, Draw]) -> list[bytes]:
    """Of each class in turn."""
    draws = islice(cycle(classes.values()), WARM_UP_REQUESTS)
    return [encode_request("POST", search_path(index), draw()) for draw in draws]


def gets(index: str, corpus: Corpus, chance: random.Random, count: int) -> Workload:
    requests = [encode_request("GET", f"/{index}/_doc/{number}") for number in _numbers(corpus, chance, count)]
    return Workload("get", index, requests[:count], requests[count:], get_difference)


def writes(index: str, corpus: Corpus, chance: random.Random, count: int) -> Workload:
    numbers = enumerate(_numbers(corpus, chance, count))
    requests = [encode_request("PUT", f"/{index}/_doc/{id}", corpus.lines[number]) for id, number in numbers]
    return Workload("write", index, requests[:count], requests[count:], write_difference)


def _numbers(corpus: Corpus, chance: random.Random, count: int) -> list[int]:
    return chance.choices(range(len(corpus.lines)), k=count + WARM_UP_REQUESTS)


def _cache_key(body: Body) -> bytes:
    return msgspec.json.encode(body.get("query", body))


def _distinct(draw: Draw, draws: int) -> Iterator[Body]:
    seen = set()
    for _ in range(draws):
        body = draw()
        if (key := msgspec.json.encode(body)) not in seen:
            seen.add(key)
            yield body
