"""The file beside a segment that holds an HNSW graph, built and searched by faiss, for each of its large vector fields.

A graph keeps its own copy of the vectors, which may be quantised. It only proposes candidates, and never scores them.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tamis.errors import CancelledError
from tamis.native import F32, I64, Bytes
from tamis.segment.file import FileReader, FileWriter, Footer, Sink
from tamis.segment.reader import Segment
from tamis.segment.vectors import Metric, Vectors, load_faiss

VECTORS_PER_STEP = 500  # between two looks at whether to stop
TRAINING_VECTORS = 20_000  # from which a quantiser learns each dimension's range


class GraphSpec(NamedTuple):
    metric: Metric
    encoding: str  # of its vectors, as faiss's index factory names it
    links: int
    effort: int  # the candidates that are weighed for each vector's links


def write_graphs(out: Sink, segment: Segment, specs: Mapping[str, GraphSpec], should_stop: Callable[[], bool]) -> None:
    """Raises CancelledError at `should_stop`."""
    file = FileWriter(out)
    sections = {name: file.section(_build(segment.vectors(name), spec, should_stop)) for name, spec in specs.items()}
    file.finish(Footer(segment.row_count, segment.document_count, sections, {}))


def _build(vectors: Vectors, spec: GraphSpec, should_stop: Callable[[], bool]) -> Bytes:
    faiss, matrix = load_faiss(), vectors.matrix
    metric = faiss.METRIC_L2 if spec.metric == Metric.L2_NORM else faiss.METRIC_INNER_PRODUCT
    index = faiss.index_factory(matrix.shape[1], f"HNSW{spec.links},{spec.encoding}", metric)
    index.hnsw.efConstruction = spec.effort
    index.train(_comparable(matrix[:: len(matrix) // TRAINING_VECTORS + 1], spec.metric))
    for first in range(0, len(matrix), VECTORS_PER_STEP):
        if should_stop():
            raise CancelledError("the graph is no longer wanted")
        index.add(_comparable(matrix[first : first + VECTORS_PER_STEP], spec.metric))
    serialized: Bytes = faiss.serialize_index(index)
    return serialized


def _comparable(vectors: F32, metric: Metric) -> F32:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) if metric == Metric.COSINE else vectors


@lru_cache(maxsize=64)
def _breadth(count: int) -> Any:
    return load_faiss().SearchParametersHNSW(efSearch=count)


class Graphs:
    """Immutable, and safe to share between threads. A graph's checksum is verified when it is first used."""

    def __init__(self, path: Path) -> None:
        self._file = FileReader(path)
        self._indexes: dict[str, Any] = {}  # they point into the file's mapping
        self.field_names = self._file.footer.sections.keys()
        self.size = len(self._file.data)

    @property
    def content(self) -> memoryview:
        """The whole file, unverified."""
        return self._file.data.data

    def verify(self) -> None:
        for name in self.field_names:
            self._section(name)

    def is_unread(self, name: str) -> bool:
        return name in self.field_names and name not in self._indexes

    def nearest(self, name: str, query: F32, count: int) -> I64:
        """The ordinals of up to that many vectors, nearest first. The query's length does not matter to a cosine."""
        faiss = load_faiss()
        if name not in self._indexes:
            data = self._section(name)
            reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(data), len(data))
            self._indexes.setdefault(name, faiss.read_index(reader, faiss.IO_FLAG_MMAP_IFC))
        ordinals: I64 = self._indexes[name].search(query[None], count, params=_breadth(count))[1][0]
        return ordinals[ordinals >= 0]

    def _section(self, name: str) -> Bytes:
        return self._file.section(self._file.footer.sections[name], f"graph of field [{name}]")
