"""Builds two corpora unlike the usual ones: long documents in many languages, and documents with hundreds of fields."""

import gzip
import random
import re
import string
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal

import msgspec

from benchmarks.timing import chosen_seed

Document = dict[str, Any]

LANGUAGES = ("ru", "uk", "de", "fr", "pl", "ja")
MANUAL_TYPES = {"title": "text", "body": "text", "language": "keyword", "section": "keyword", "words": "integer"}
TROFF_MARKUP = re.compile(r"""^[.']\\".*|^[.']\w*|\\[f*]?(?:\(..|\[[^]]*])|\\f.|\\[^-]|\\""", re.MULTILINE)
FEWEST_WORDS = 50

WIDE_DOCUMENTS = 50_000
GROUPS, GROUPS_PER_DOCUMENT = 50, 6
GROUP_TYPES = {"note": "text", "kind": "keyword", "code": "keyword", "tags": "keyword", "count": "integer"}
GROUP_TYPES |= {"total": "long", "price": "double", "is_open": "boolean"}
VOCABULARY_SIZE = 30_000
START_MILLIS = 1_700_000_000_000


def corpora(name: Literal["manuals", "wide"], folder: Path, /, *, seed: int | None = None) -> None:
    """`manuals` needs Debian's `apt-get`, and keeps the licences of its pages."""
    chance = random.Random(chosen_seed(seed))
    if name == "manuals":
        pages = list(_manual_pages())
        chance.shuffle(pages)
        _write(folder, _properties(MANUAL_TYPES), pages)
    else:
        groups = {f"group{number:02}": {"properties": _properties(GROUP_TYPES)} for number in range(GROUPS)}
        _write(folder, _properties({"time": "date", "body": "text"}) | groups, _wide_documents(list(groups), chance))


def _write(folder: Path, properties: Document, documents: Iterable[Document]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    mapping = {"mappings": {"properties": {"id": {"type": "long"}} | properties}}
    (folder / "mapping.json").write_bytes(msgspec.json.format(msgspec.json.encode(mapping)))
    with (folder / "docs.ndjson").open("wb") as file:
        file.writelines(msgspec.json.encode({"id": number} | each) + b"\n" for number, each in enumerate(documents))


def _properties(types: dict[str, str]) -> Document:
    return {name: {"type": kind} for name, kind in types.items()}


def _manual_pages() -> Iterator[Document]:
    packages = [f"manpages-{language}{part}" for language in LANGUAGES for part in ("", "-dev")]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["apt-get", "download", *packages], cwd=folder, check=True)
        for package in Path(folder).glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        for path in sorted(Path(folder).glob("usr/share/man/*/man*/*.gz")):
            words = (
                [] if path.is_symlink() else TROFF_MARKUP.sub("", gzip.decompress(path.read_bytes()).decode()).split()
            )
            if len(words) >= FEWEST_WORDS:
                title, _, section = path.stem.rpartition(".")
                page = {"title": title, "body": " ".join(words), "language": path.parts[-3], "section": section}
                yield page | {"words": len(words)}


def _wide_documents(groups: list[str], chance: random.Random) -> Iterator[Document]:
    """Each has the fields of a few groups, some of which are far commoner than others."""
    spellings = (chance.choices(string.ascii_lowercase, k=chance.randint(3, 10)) for _ in range(VOCABULARY_SIZE))
    vocabulary = list(map("".join, spellings))
    words, kinds, some_groups = (_zipf(values, chance) for values in (vocabulary, vocabulary[:20], groups))
    for number in range(WIDE_DOCUMENTS):
        document: Document = {"time": START_MILLIS + 60_000 * number, "body": " ".join(words(chance.randint(10, 60)))}
        for group in some_groups(GROUPS_PER_DOCUMENT):
            document[group] = {
                "note": " ".join(words(4)),
                "kind": kinds(1)[0],
                "code": words(1)[0],
                "tags": kinds(3),
                "count": chance.randrange(1000),
                "total": chance.randrange(10**12),
                "price": round(chance.lognormvariate(3, 1), 2),
                "is_open": chance.random() < 0.3,
            }
        yield document


def _zipf(values: list[str], chance: random.Random) -> Callable[[int], list[str]]:
    weights = list(accumulate(1 / rank for rank in range(1, len(values) + 1)))
    return lambda count: chance.choices(values, cum_weights=weights, k=count)
