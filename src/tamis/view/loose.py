"""A view of one document that is in no index."""

from io import BytesIO
from pathlib import Path

import numpy as np

from tamis.mapping.mapping import Mapping
from tamis.segment.batch import Additions
from tamis.segment.builder import build_segment
from tamis.segment.packing import Packed
from tamis.segment.reader import Segment
from tamis.view.view import View

LOOSE_ID = "_id"


def loose_view(mapping: Mapping, source: bytes) -> View:
    """Its mapping also has whatever fields the document would add."""
    scan = mapping.scan([source], [LOOSE_ID])
    for error in scan.errors.values():
        raise error
    content, ones = BytesIO(), np.ones(1, np.int64)
    documents = Packed.of([LOOSE_ID], [None], scan.sources)
    additions = Additions(scan.batch, np.zeros(1, np.int32), documents, ones - 1, ones, ones)
    build_segment(content, [additions], None)
    return View([Segment(Path(LOOSE_ID), content.getvalue())], [None], scan.mapping)
