"""Follows one log through whichever file holds it now."""

import time
from collections import deque
from functools import partial
from pathlib import Path

import msgspec

from tamis.connectors.shipping.content import Content, Entry, Inode, Stamp
from tamis.connectors.shipping.events import HOLD_SECONDS, PIECE_BYTES, Cutter, Piece
from tamis.connectors.shipping.listing import as_text

SAMPLE_BYTES = 512
ROTATED_QUIET_SECONDS = 5.0  # a writer keeps a renamed file until it is told to reopen
QUIET_SECONDS = 60.0


class Position(msgspec.Struct):
    """What is saved of a log. Inodes are reused and logs are copied, so it is also known by samples of its content."""

    token: str  # begins the ids of its events
    origin: str  # the path at which it was first seen
    path: str
    inode: Inode | None
    first_modified: float
    head: bytes
    offset: int = 0  # all before it is acknowledged
    tail: bytes = b""  # the bytes just before `offset`
    ends: list[int] = []  # of the pieces after `offset` that may have been sent; a restart cuts at the same places
    finished: Stamp | None = None  # while the file has this stamp, it holds nothing new
    lost_at: float | None = None


class Follower:
    def __init__(self, position: Position, cutter: Cutter, once: bool) -> None:
        self.position = position
        self.entry: Entry | None = None
        self.behind = False  # the latest reading stopped before the end of the log
        self._cutter = cutter
        self._once = once
        self._content: Content | None = None
        self.offset, self._tail = position.offset, position.tail
        self._ends_to_replay = deque(position.ends)
        self._stamp: Stamp | None = None
        self._changed_at = 0.0
        self._spent: Stamp | None = None  # nothing more can be cut from the file while it has this stamp
        self._drained = False

    @property
    def is_open(self) -> bool:
        return self._content is not None

    @property
    def is_rotated(self) -> bool:
        return self.entry is None or self.position.path != self.position.origin

    def resembles(self, entry: Entry, head: bytes) -> bool:
        """Whether this may be a copy, whole or in the making. A copy's time may be cut to the second."""
        begins_alike = head.startswith(self.position.head) or self.position.head.startswith(head)
        return bool(head) and begins_alike and entry.modified + 1 >= self.position.first_modified

    def move_to(self, entry: Entry) -> bool:
        """Goes on in this file, if it holds what has been read."""
        if self._content:
            if not self._content.compressed and not self._is_in(self._content):
                return False
        elif (entry.inode, entry.stamp) != (self.position.inode, self.position.finished):
            content = Content(entry)
            try:
                if not self._is_in(content):
                    return False
                self._content = content
            finally:
                if not self.is_open:
                    content.close()
        self.entry = entry
        self.position.path, self.position.inode, self.position.lost_at = as_text(entry.path), entry.inode, None
        return True

    def end_in(self, entry: Entry) -> bool:
        """Settles on a copy that stops short of what has been read, as when lines come between copy and truncation."""
        content = Content(entry)
        try:
            if content.read(max(0, self.offset - 1), 1):
                return False
        finally:
            content.close()
        self.position.inode, self.position.finished = entry.inode, entry.stamp
        return self.move_to(entry)

    def close(self) -> None:
        if self._content:
            self._content.close()
        self._content = None

    def lose(self) -> None:
        """The file no longer holds this log."""
        self.close()
        self.entry = self.position.inode = None
        self.position.lost_at = self.position.lost_at or time.time()

    def read(self) -> Piece | None:
        """The position must be saved before the piece is sent."""
        self.behind = False
        if self._content is None or self._drained:
            return None
        entry = self._content.entry()
        if entry.stamp != self._stamp:
            self._stamp, self._changed_at = entry.stamp, time.monotonic()
        if entry.stamp in (self._spent, self.position.finished):
            self._rest(self._content, entry)
            return None
        self.behind = True
        replayed = bool(self._ends_to_replay)
        wanted = self._ends_to_replay[0] - self.offset if replayed else PIECE_BYTES
        if (data := self._read_on(self._content, wanted)) is None:
            self.lose()
            return None
        if replayed:
            self._ends_to_replay.popleft()
            return self._take(data, None, replayed=True)
        length = self._ready(self._content, entry, data)
        at_end = len(data) < PIECE_BYTES
        self.behind, self._drained = not at_end, self._once and at_end
        complete = at_end and length == len(data) and not self._content.cut_short
        if complete or (at_end and self._content.cut_short):
            self._spent = entry.stamp
        return self._take(data[:length], entry.stamp if complete else None) if length or complete else None

    def leftover(self) -> str | None:
        """Why the end of the file has not been shipped, if so."""
        if self._content and self._content.cut_short:
            return "the gzip data is cut short"
        if self._content and self._drained and self._spent != self._stamp:
            return "its last line has no line break yet, and is left for the next run"
        return None

    def _is_in(self, content: Content) -> bool:
        begins_alike = content.read(0, len(self.position.head)) == self.position.head
        return begins_alike and self._read_on(content, 0) is not None

    def _read_on(self, content: Content, length: int) -> bytes | None:
        """Checks and reads in one step, so that a truncation cannot come between."""
        start = self.offset - len(self._tail)
        data = content.read(start, max(len(self._tail) + length, SAMPLE_BYTES))
        if not data.startswith(self._tail if start else self.position.head):
            return None
        if start == 0:
            self.position.head = data[:SAMPLE_BYTES]
        return data[len(self._tail) : len(self._tail) + length]

    def _ready(self, content: Content, entry: Entry, data: bytes) -> int:
        quiet = time.monotonic() - self._changed_at
        if content.compressed:
            ended = not content.cut_short
        elif self._once:
            ended = self.is_rotated or time.time() - entry.modified > QUIET_SECONDS
        else:
            ended = self.is_rotated and quiet > ROTATED_QUIET_SECONDS
        return self._cutter.ready(data, idle=self._once or quiet > HOLD_SECONDS, ended=ended)

    def _take(self, data: bytes, finished: Stamp | None, replayed: bool = False) -> Piece:
        events = self._cutter.events(data, self.offset)
        self.offset += len(data)
        self._tail = (self._tail + data[-SAMPLE_BYTES:])[-SAMPLE_BYTES:]
        if data and not replayed:
            self.position.ends.append(self.offset)
        acknowledged = partial(self._advance, self.offset, self._tail, finished)
        return Piece(self.position.origin, self.position.token, events, replayed, acknowledged)

    def _advance(self, offset: int, tail: bytes, finished: Stamp | None) -> None:
        self.position.offset, self.position.tail, self.position.finished = offset, tail, finished
        self.position.ends = [end for end in self.position.ends if end > offset]

    def _rest(self, content: Content, entry: Entry) -> None:
        """Lets go of a file that is read to its end and unlikely to grow."""
        quiet = content.compressed or time.time() - entry.modified > QUIET_SECONDS
        if entry.stamp == self.position.finished and (quiet or content.is_deleted()):
            self.close()

    @property
    def path(self) -> Path:
        return self.entry.path if self.entry else Path(self.position.path)
