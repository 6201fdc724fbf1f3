"""What a data stream costs a load, and what a search by time saves among many backing indices."""

import time
from statistics import median

import msgspec

from benchmarks.connection import BenchmarkError, Connection, encode_request

STREAM, PLAIN = "logs-benchmark-streams", "benchmark-streams-plain"
START_MILLIS, HOUR_MILLIS = 1_700_000_000_000, 3_600_000
BULK_SIZE = 5000


def bulk_body(hour: int, count: int) -> bytes:
    def event(number: int) -> dict[str, object]:
        return {
            "@timestamp": START_MILLIS + hour * HOUR_MILLIS + number * HOUR_MILLIS // count,
            "message": f"GET /items/{number} took {number % 97} ms",
            "source": {"ip": f"10.0.{number % 251}.{number % 241}"},
            "status": 200 + number % 5,
        }

    return b"".join(b'{"create":{}}\n%b\n' % msgspec.json.encode(event(number)) for number in range(count))


def load(connection: Connection, name: str, bodies: list[bytes]) -> float:
    started = time.perf_counter()
    for body in bodies:
        if connection.call("POST", f"/{name}/_bulk?filter_path=errors", body)["errors"]:
            raise BenchmarkError(f"[{name}] refused documents")
    connection.call("POST", f"/{name}/_refresh")
    return time.perf_counter() - started


def compare_loads(connection: Connection, trials: int) -> None:
    """The plain index has the stream's fields, but neither asks for a timestamp nor ignores conflicts."""
    bodies = [bulk_body(hour, BULK_SIZE) for hour in range(10)]
    load(connection, STREAM, bodies[:1])
    (made,) = connection.call("GET", f"/{STREAM}/_mapping").values()
    connection.call("PUT", f"/{PLAIN}", {"mappings": {"properties": made["mappings"]["properties"]}})
    ratios = [load(connection, STREAM, bodies) / load(connection, PLAIN, bodies) for _ in range(trials)]
    print(f"a load into a stream takes {median(ratios):.2f}x the time of one into a plain index")
    connection.call("DELETE", f"/{PLAIN}")
    connection.call("DELETE", f"/_data_stream/{STREAM}")


def compare_searches(connection: Connection, index_count: int, trials: int) -> None:
    for hour in range(index_count):
        load(connection, STREAM, [bulk_body(hour, 200)])
        connection.call("POST", f"/{STREAM}/_rollover")
    seconds: dict[str, list[float]] = {"": [], "pre_filter_shard_size=100000": []}
    for trial in range(trials * 10):
        start = START_MILLIS + trial % index_count * HOUR_MILLIS
        query = {"range": {"@timestamp": {"gte": start, "lt": start + 2 * HOUR_MILLIS}}}
        bars = {"date_histogram": {"field": "@timestamp", "fixed_interval": "5m"}}
        body = {"query": query, "sort": {"@timestamp": "desc"}, "aggs": {"bars": bars}}
        answers = []
        for parameter, times in seconds.items():
            started = time.perf_counter()
            reply = connection.exchange(encode_request("POST", f"/{STREAM}/_search?{parameter}", body))
            times.append(time.perf_counter() - started)
            answers.append(reply[reply.index(b'"hits"') :])
        if len(set(answers)) > 1:
            raise BenchmarkError(f"skipping changed the answer to {body}")
    spared, whole = (median(times) * 1000 for times in seconds.values())
    print(f"two hours among {index_count} indices: {spared:.1f} ms, or {whole:.1f} ms without skipping")
    connection.call("DELETE", f"/_data_stream/{STREAM}")


def streams(url: str, /, *, indices: int = 300, trials: int = 7) -> None:
    connection = Connection(url)
    compare_loads(connection, trials)
    compare_searches(connection, indices, trials)
