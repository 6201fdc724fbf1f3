"""A small client for either server, and the comparison of their answers."""

import http.client
import json
import math
import os
from urllib.parse import urlsplit

SCORE_TOLERANCE = 1e-5
SEEDS = int(os.environ.get("TAMIS_DIFFERENTIAL_SEEDS", "6"))


class Peer:
    def __init__(self, url: str) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=300)

    def call(self, method: str, path: str, body: dict | list[dict] | None = None) -> dict:
        """A list is sent as bulk lines. An error is returned like any answer."""
        lines = body if isinstance(body, list) else [] if body is None else [body]
        content = "".join(json.dumps(line) + "\n" for line in lines)
        self._connection.request(method, path, content, {"Content-Type": "application/json"})
        return json.loads(self._connection.getresponse().read())

    def close(self) -> None:
        self._connection.close()


def fill(peer: Peer, index: str, definition: dict, bulks: list[list[dict]], merge: bool) -> None:
    created = peer.call("PUT", index, definition)
    assert created.get("acknowledged"), created
    for lines in bulks:
        items = peer.call("POST", f"{index}/_bulk?refresh=true", lines)["items"]
        assert [outcome["error"] for item in items for outcome in item.values() if "error" in outcome] == []
    if merge:
        peer.call("POST", f"{index}/_forcemerge?max_num_segments=1")
        peer.call("POST", f"{index}/_refresh")


def difference(request: dict, answer: dict, everything: dict, compare_scores: bool) -> str | None:
    """How Tamis's answer to a request departs from the oracle's list of all its matches, if it does.

    Hits that tie may come in any order: each must rank as the oracle's hit in its place does, and as the oracle ranks
    that same document.
    """
    if "error" in answer or "error" in everything:
        return f"Tamis: {answer.get('error', 'no error')}; oracle: {everything.get('error', 'no error')}"
    matches = everything["hits"]["hits"]
    total = _expected_total(len(matches), request["track_total_hits"])
    if answer["hits"].get("total") != total:
        return f"the total is {answer['hits'].get('total')}, not {total}"
    hits, page = answer["hits"]["hits"], matches[request["from"] :][: request["size"]]
    if len({hit["_id"] for hit in hits}) != len(hits) or len(hits) != len(page):
        return f"the hits are {[hit['_id'] for hit in hits]}, but {len(page)} distinct ones were due"
    by_id = {match["_id"]: match for match in matches}
    for hit, in_its_place in zip(hits, page, strict=True):
        if hit["_id"] not in by_id:
            return f"{hit} should not match"
        for expected in (by_id[hit["_id"]], in_its_place):
            if not _ranks_alike(hit, expected, request.get("sort"), compare_scores):
                return f"{hit} should rank as {expected}"
    return None


def _expected_total(count: int, tracked: bool | int) -> dict | None:
    if tracked is False:
        return None
    if tracked is True or count <= tracked:
        return {"value": count, "relation": "eq"}
    return {"value": tracked, "relation": "gte"}


def _scores_alike(score: float, expected: float) -> bool:
    """Lucene computes a small saturation as one minus nearly one, which keeps few digits."""
    return math.isclose(score, expected, rel_tol=SCORE_TOLERANCE, abs_tol=SCORE_TOLERANCE / 10)


def _ranks_alike(hit: dict, expected: dict, sort: list[dict] | None, compare_scores: bool) -> bool:
    if "sort" not in expected:
        return not compare_scores or _scores_alike(hit["_score"], expected["_score"])
    for key, value, expected_value in zip(sort, hit["sort"], expected["sort"], strict=True):
        if "_score" in key:  # scores that differ by rounding alone may order the later keys differently
            return not compare_scores or _scores_alike(value, expected_value)
        if value != expected_value:
            return False
    return True
