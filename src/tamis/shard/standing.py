"""How new a copy is, told from its files alone, for when no cluster state says so."""

from pathlib import Path
from typing import NamedTuple

from tamis.shard.commit import Commit
from tamis.shard.disk import Disk
from tamis.shard.folder import Folder, reading
from tamis.shard.log import last_logged
from tamis.shard.terms import highest, term_at


class Standing(NamedTuple):
    """The newest copy of a shard has the highest `(last_term, max_seq_no)`."""

    last_term: int  # that of its last operation
    max_seq_no: int
    highest_term: int  # that it has seen: a new primary needs a higher one


def standing(path: Path) -> Standing:
    """Changes no file."""
    folder = Folder(path, Disk())
    with reading(path):
        commit = Commit.read(folder)
        max_seq_no = last_logged(folder, commit.manifest.checkpoint, commit.manifest.checkpoint)
    return Standing(term_at(commit.terms, max_seq_no), max_seq_no, highest(commit.terms))
