"""What a sync remembers between its runs."""

import time

import msgspec

from tamis.connectors.checkpoint import Checkpoint
from tamis.connectors.mysql.events import Bookmark, Progress
from tamis.connectors.mysql.figures import Figures

STATE_VERSION = 1
SAVE_SECONDS = 1.0


class State(msgspec.Struct):
    bookmark: Bookmark = Bookmark()
    indices: dict[str, str] = {}  # each group's live index


class Ledger:
    """The state file. It trails what is acknowledged, which costs only a replay."""

    def __init__(self, checkpoint: Checkpoint[State] | None, figures: Figures) -> None:
        self.state = (checkpoint and checkpoint.load()) or State()
        self.figures = figures
        self._checkpoint = checkpoint
        self._saved = self.state.bookmark
        self._save_at = 0.0

    def reach(self, progress: Progress) -> None:
        self.state.bookmark, self.figures.as_of = progress.bookmark, progress.as_of
        if time.monotonic() >= self._save_at or progress.bookmark.copies != self._saved.copies:
            self.save()

    def outdate(self, group: str) -> None:
        bookmark = self.state.bookmark
        copies = {name: copy.outdated() if name == group else copy for name, copy in bookmark.copies.items()}
        self.state.bookmark = msgspec.structs.replace(bookmark, copies=copies)

    def save(self) -> None:
        if self._checkpoint and self.state.bookmark != self._saved:
            self._checkpoint.save(self.state)
        self._saved, self._save_at = self.state.bookmark, time.monotonic() + SAVE_SECONDS
