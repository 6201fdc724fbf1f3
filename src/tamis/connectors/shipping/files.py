"""Keeps a follower for each log in the named files, through rotations, and saves their positions."""

import hashlib
import os
import secrets
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from tamis.connectors.checkpoint import Checkpoint
from tamis.connectors.shipping.content import Content, Entry, Inode
from tamis.connectors.shipping.events import PIECE_BYTES, Cutter, Piece
from tamis.connectors.shipping.follower import SAMPLE_BYTES, Follower, Position
from tamis.connectors.shipping.listing import Listing, as_text, family
from tamis.errors import IllegalArgumentError

STATE_VERSION = 1
SCAN_SECONDS = 0.25
FORGET_SECONDS = 24 * 3600
TOKEN_BYTES = 8


class State(msgspec.Struct):
    followed_since: dict[str, float] = {}
    positions: list[Position] = []


class Files:
    def __init__(
        self,
        patterns: list[str],
        checkpoint: Checkpoint[State],
        cutter: Cutter,
        once: bool,
        note: Callable[[str], None],
    ) -> None:
        self.failed = False
        self.behind = False  # the latest reading left more to read
        self._patterns = patterns
        self._checkpoint = checkpoint
        self._cutter = cutter
        self._once = once
        self._note = note
        self._saved = (state := checkpoint.load()) and msgspec.json.encode(state)
        self._followed_since = state.followed_since if state else {}
        self._followers = [Follower(position, cutter, once) for position in state.positions] if state else []
        self._next_scan = 0.0
        for pattern in self._scan().unmatched:
            self._report_unmatched(pattern)
        self.save()

    def read(self) -> Iterator[Piece]:
        """At most one piece of each log. Little is noted ahead of sending, since a crash puts all of it in doubt."""
        if time.monotonic() >= self._next_scan:
            self._scan()
        self.behind = False
        pieces: list[Piece] = []
        size = 0
        for follower in self._followers:
            start = follower.offset
            if piece := self._read_from(follower):
                pieces.append(piece)
                size += follower.offset - start
            if pieces and (size >= PIECE_BYTES // 2 or follower is self._followers[-1]):
                self.save()
                yield from pieces
                pieces, size = [], 0

    def save(self) -> None:
        state = State(self._followed_since, [follower.position for follower in self._followers])
        if (encoded := msgspec.json.encode(state)) != self._saved:
            self._checkpoint.save(state)
            self._saved = encoded

    def close(self) -> None:
        for follower in self._followers:
            if self._once and (leftover := follower.leftover()):
                self._note(f"{follower.position.path}: {leftover}")
            follower.close()
        self.save()

    def _read_from(self, follower: Follower) -> Piece | None:
        if not follower.is_open:
            return None
        with self._reported(follower.path):
            try:
                piece = follower.read()
            except OSError:
                follower.close()
                raise
            if follower.position.inode is None:  # truncated: the rest of the log may be in a copy
                self._next_scan = 0.0
            self.behind |= follower.behind
            return piece
        return None

    def _scan(self) -> Listing:
        self._next_scan = time.monotonic() + SCAN_SECONDS
        listing = Listing(self._patterns, self._followed_since, ignored=os.path.realpath(self._checkpoint.path))
        strangers = dict(listing.files)
        vanished = [follower for follower in self._followers if not self._find_again(follower, listing, strangers)]
        known = list(self._followers)
        # Plain files first, since a gzip beside one may be half made. Then the oldest, which a lost log goes on in.
        for entry in sorted(strangers.values(), key=lambda entry: (entry.path.suffix == ".gz", entry.modified)):
            if entry.stamp[0]:
                with self._reported(entry.path):
                    self._meet(entry, known, vanished)
        for follower in vanished:
            if follower.entry is None:
                follower.position.lost_at = time.time()
        self._forget(listing)
        return listing

    def _find_again(self, follower: Follower, listing: Listing, strangers: dict[Inode, Entry]) -> bool:
        """By its inode. False only if that has just gone from the folder."""
        position = follower.position
        if position.inode is None:
            return True
        entry = strangers.pop(position.inode, None)
        if entry is None:
            entry, origin = listing.folder(follower.path.parent).get(position.inode), Path(position.origin)
            if entry and listing.families.isdisjoint((origin, family(origin))):
                return True  # it belongs to a run that named other files
        if entry is None:
            follower.entry = None
            return follower.is_open or position.lost_at is not None
        with self._reported(entry.path):
            if not follower.move_to(entry):
                follower.lose()
                if entry.inode in listing.files:
                    strangers[entry.inode] = entry
        return True

    def _meet(self, entry: Entry, known: list[Follower], vanished: list[Follower]) -> None:
        """A file with a new inode or new content goes on with a lost log, copies a live one, or is a new log."""
        with closing(Content(entry)) as content:
            head = content.head(SAMPLE_BYTES)
        base = family(entry.path)
        alike = [each for each in self._followers if each.resembles(entry, head) and family(each.path) == base]
        for follower in alike:
            gone = follower.entry is None and not follower.is_open
            if gone and follower in vanished and follower.move_to(entry):
                return
            rotated_into = gone and entry.path != follower.path and entry.path != base
            was_lost = follower in vanished or follower.position.lost_at is not None
            if rotated_into and was_lost and (follower.move_to(entry) or follower.end_in(entry)):
                return
        if head and not any(_is_copy(entry, follower, follower in known) for follower in alike):
            self._begin(entry, head)

    def _begin(self, entry: Entry, head: bytes) -> None:
        path = as_text(entry.path)
        if self._saved:
            token = secrets.token_hex(TOKEN_BYTES)
        else:  # the same as before, should the state file have been lost
            identity = msgspec.json.encode([socket.gethostname(), path, entry.inode[1]])
            token = hashlib.blake2b(identity, digest_size=TOKEN_BYTES).hexdigest()
        follower = Follower(Position(token, path, path, None, entry.modified, head), self._cutter, self._once)
        if follower.move_to(entry):
            self._followers.append(follower)

    def _forget(self, listing: Listing) -> None:
        long_ago = time.time() - FORGET_SECONDS
        self._followers = [each for each in self._followers if (each.position.lost_at or time.time()) > long_ago]
        in_use = {each.position.origin for each in self._followers}
        in_use.update(as_text(family(Path(path))) for path in list(in_use))
        in_use.update(as_text(entry.path) for entry in listing.files.values())
        self._followed_since = {
            path: since for path, since in self._followed_since.items() if path in in_use or since > long_ago
        }

    def _report_unmatched(self, pattern: str) -> None:
        if Path(pattern).exists() and not Path(pattern).is_dir():
            raise IllegalArgumentError(f"[{pattern}] is not a regular file; pipe it in, and give a dash as the path")
        if self._once:
            raise IllegalArgumentError(f"no file matches [{pattern}]")
        self._note(f"No file matches [{pattern}] yet.")

    @contextmanager
    def _reported(self, path: Path) -> Iterator[None]:
        """One unreadable file stops no other. It is tried again at the next scan, as is one that has just moved."""
        try:
            yield
        except FileNotFoundError:
            pass
        except OSError as error:
            self.failed = True
            self._note(f"{as_text(path)}: {error.strerror or error}")


def _is_copy(entry: Entry, original: Follower, was_known: bool) -> bool:
    """Whether rotation is copying or packing a live log into a file that begins like it."""
    if original.entry is None:
        return original.is_open
    being_packed = entry.path == Path(f"{original.path}.gz")
    made_since = was_known or entry.modified > original.entry.modified
    return being_packed or (made_since and original.path == family(entry.path))
