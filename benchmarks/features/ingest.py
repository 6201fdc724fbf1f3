"""Races the loading of access-log lines through a grok and date pipeline."""

from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any

import msgspec

from benchmarks.connection import BenchmarkError
from benchmarks.corpus import Corpus
from benchmarks.report import say
from benchmarks.server import Server, bulk_bodies

NAME = "benchmark-ingest"  # of the index and of the pipeline
COMPARED_DOCUMENTS = 10_000
PROCESSORS = [
    {"grok": {"field": "message", "patterns": ["%{COMBINEDAPACHELOG}"]}},
    {"convert": {"field": "response", "type": "integer"}},
    {"convert": {"field": "bytes", "type": "long", "ignore_missing": True}},
    {"date": {"field": "timestamp", "formats": ["dd/MMM/yyyy:HH:mm:ss Z"]}},
    {"remove": {"field": "timestamp"}},
]
TYPES = {
    **dict.fromkeys(("ident", "auth", "verb", "request", "httpversion", "referrer", "agent"), "keyword"),
    **{"@timestamp": "date", "message": "text", "clientip": "ip", "response": "integer", "bytes": "long"},
}
DEFINITION = {
    "settings": {"default_pipeline": NAME},
    "mappings": {"properties": {field: {"type": kind} for field, kind in TYPES.items()}},
}
AGENTS = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.0.0 Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:{0}.0) Gecko/20100101 Firefox/{0}.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_1 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E{}",
    "curl/7.{}.0",
)


def access_line(event: dict[str, Any]) -> bytes:
    """An event of the `logs` corpus as a web server would have logged it."""
    number, time = event["id"], datetime.fromisoformat(event["@timestamp"])
    referrer = f"https://{event['service']}.example.org/" if number % 3 else "-"
    agent = AGENTS[number % len(AGENTS)].format(60 + number % 61)
    request = f'"{event["method"]} {event["path"]} HTTP/1.1" {event["status"]} {event["bytes"] or "-"}'
    line = f"{event['client_ip']} - {event.get('user', '-')} [{time:%d/%b/%Y:%H:%M:%S %z}] {request}"
    return msgspec.json.encode({"message": f'{line} "{referrer}" "{agent}"'})


def load(server: Server, lines: list[bytes], trials: int) -> tuple[float, list[Any]]:
    """Lines a second, and some of the documents that they have become."""
    say(f"Loading {len(lines):,} lines into {server.name}")
    server.call("PUT", f"/_ingest/pipeline/{NAME}", {"processors": PROCESSORS})
    bodies, seconds = bulk_bodies(lines), []
    for _ in range(trials):
        server.create_index(NAME, DEFINITION)
        seconds.append(server.load(NAME, bodies))
        say(f"  {seconds[-1]:.2f} s")
    server.expect_documents(NAME, len(lines))
    ids = [str(number) for number in range(0, len(lines), max(len(lines) // COMPARED_DOCUMENTS, 1))]
    documents = [found["_source"] for found in server.call("POST", f"/{NAME}/_mget", {"ids": ids})["docs"]]
    server.delete_index(NAME)
    server.call("DELETE", f"/_ingest/pipeline/{NAME}")
    return len(lines) / median(seconds), documents


def ingest(url: str, peer_url: str, corpus_folder: Path, /, *, documents: int = 300_000, trials: int = 3) -> None:
    """The corpus must be `logs`."""
    lines = [access_line(msgspec.json.decode(line)) for line in Corpus(corpus_folder, documents).lines]
    (rate, ours), (peer_rate, theirs) = (load(Server(each), lines, trials) for each in (url, peer_url))
    if differing := [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]:
        raise BenchmarkError(f"{len(differing):,} documents differ, such as {differing[0]}")
    print(f"{rate:,.0f} lines/s; peer {peer_rate:,.0f}: {rate / peer_rate:.2f}x")
