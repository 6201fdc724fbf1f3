"""The BM25 parameters that an index's settings define and its fields choose by name."""

import math
from typing import Any, NamedTuple

from tamis.errors import IllegalArgumentError

BM25_TYPES = ("BM25", "LegacyBM25")  # OpenSearch's name for the scale that Elasticsearch keeps


class Similarity(NamedTuple):
    k1: float = 1.2
    b: float = 0.75


def read_similarities(defined: dict[str, Any]) -> dict[str, Similarity]:
    """`defined` is what stands under `index.similarity`."""
    if "BM25" in defined:
        raise IllegalArgumentError("Cannot redefine built-in Similarity [BM25]")
    built_in = {"default": Similarity(), "BM25": Similarity()}
    return built_in | {name: _read_similarity(name, given) for name, given in defined.items()}


def _read_similarity(name: str, given: Any) -> Similarity:
    if not isinstance(given, dict) or "type" not in given:
        raise IllegalArgumentError(f"Similarity [{name}] must have an associated type")
    if given["type"] not in BM25_TYPES:
        raise IllegalArgumentError(f"Similarity type [{given['type']}] for [{name}] is not supported: only [BM25] is")
    if unknown := sorted(given.keys() - {"type", "discount_overlaps", *Similarity._fields}):
        raise IllegalArgumentError(f"Unknown settings for similarity of type [BM25]: [{', '.join(unknown)}]")
    if given.get("discount_overlaps", "true") != "true":
        raise IllegalArgumentError(f"Similarity [{name}] supports only [true] for [discount_overlaps]")
    try:
        similarity = Similarity(**{key: float(given[key]) for key in Similarity._fields if key in given})
    except (TypeError, ValueError):
        raise IllegalArgumentError(f"Similarity [{name}] needs numbers for [k1] and [b]") from None
    if not (0 <= similarity.k1 < math.inf and 0 <= similarity.b <= 1):
        raise IllegalArgumentError(f"Similarity [{name}] needs a finite [k1] of at least 0 and a [b] from 0 to 1")
    return similarity
