"""Tamis inside a Python program: no server and no socket."""

from tamis.embedded.database import Database, open
from tamis.embedded.index import Index, RejectedDocumentsError
from tamis.embedded.results import Hit, Hits

__all__ = ["Database", "Hit", "Hits", "Index", "RejectedDocumentsError", "open"]
