"""Real text is cut into the same tokens by Tamis as by OpenSearch 2.19.1.

TAMIS_CORPORA names a folder of corpora, each a folder with `docs.ndjson`; by default the text is our manual.
"""

import json
import os
from itertools import islice
from pathlib import Path

import pytest

DOCUMENTS_PER_CORPUS = 25_000
CHARACTERS_PER_REQUEST = 100_000
TEXT_FIELDS = {"articles": ["title", "body"], "places": ["name", "alternate_names"]}


def real_texts():
    if "TAMIS_CORPORA" not in os.environ:
        yield from (page.read_text() for page in sorted(Path(__file__).parents[2].glob("docs/*.md")))
        return
    for corpus, fields in TEXT_FIELDS.items():
        with Path(os.environ["TAMIS_CORPORA"], corpus, "docs.ndjson").open("rb") as lines:
            for document in map(json.loads, islice(lines, DOCUMENTS_PER_CORPUS)):
                for value in filter(None, map(document.get, fields)):
                    yield from value if isinstance(value, list) else [value]


def batches(texts):
    batch = ""
    for text in texts:
        batch += f"{text}\n"
        if len(batch) > CHARACTERS_PER_REQUEST:
            yield batch
            batch = ""
    yield batch


@pytest.mark.parametrize("analyzer", ["standard", "english", "french"])
def test_same_tokens(oracle, tamis, index, analyzer):
    """Each token's text, type, position and offsets."""
    for peer in (oracle, tamis):
        assert peer.call("PUT", index, {"settings": {"analyze.max_token_count": 1_000_000}})["acknowledged"]
    differences = []
    for text in batches(real_texts()):
        request = {"analyzer": analyzer, "text": text}
        ours, theirs = (peer.call("POST", f"{index}/_analyze", request)["tokens"] for peer in (tamis, oracle))
        if ours != theirs:
            differences.append(
                next(pair for pair in zip([*ours, None], [*theirs, None], strict=False) if pair[0] != pair[1])
            )
    assert differences == []
