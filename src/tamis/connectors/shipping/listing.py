"""Finds the files to follow: those that are named, and those that rotation makes of them."""

import glob
import os
import re
import stat
import time
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from tamis.connectors.shipping.content import Entry, Inode

# app.log.1, app.log-20240131.gz, app.log.old, app-2024-01-31.log
_ROTATED = re.compile(
    r"(?P<stem>.+?)(?:[._-]\d{4}-?\d\d-?\d\d[\d._T-]*(?P<suffix>\.(?!gz$)[a-z]+)|[._-](?:\d[\d._T:-]*|old))?(?:\.gz)?"
)


def family(path: Path) -> Path:
    """The path that this one is a rotation of, or else itself."""
    name = _ROTATED.fullmatch(path.name)
    return path.with_name(name["stem"] + (name["suffix"] or "")) if name else path


def as_text(path: Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def look_at(path: Path) -> Entry | None:
    with suppress(OSError):
        if stat.S_ISREG((status := path.stat()).st_mode):
            return Entry.of(path, status)
    return None


class Listing:
    """One look at the disk.

    `followed_since` has the time from which each path has been followed, and is kept up to date. A rotated file that
    is not named itself counts only if it changed after that time: older ones are history that nobody asked for.
    """

    def __init__(self, patterns: list[str], followed_since: dict[str, float], ignored: str) -> None:
        self.files: dict[Inode, Entry] = {}
        self.families: set[Path] = set()
        self.unmatched: list[str] = []
        self._folders: dict[Path, dict[Inode, Entry]] = {}
        for pattern in patterns:
            entries = [entry for entry in _matches(pattern) if not str(entry.path).startswith(ignored)]
            for entry in entries:
                self.files.setdefault(entry.inode, entry)
                followed_since.setdefault(as_text(entry.path), time.time())
            resolved = os.path.realpath(Path(pattern, "*") if Path(pattern).is_dir() else pattern)
            earlier = [Path(path) for path in followed_since if path == resolved or _fits(path, resolved)]
            self.families.update(earlier, (entry.path for entry in entries))
            if not entries and not earlier:
                self.unmatched.append(pattern)
        for folder in {path.parent for path in self.families}:
            self._add_rotations(self.folder(folder), followed_since)

    def folder(self, path: Path) -> dict[Inode, Entry]:
        if path not in self._folders:
            self._folders[path] = {entry.inode: entry for entry in map(look_at, _children(path)) if entry}
        return self._folders[path]

    def _add_rotations(self, neighbours: dict[Inode, Entry], followed_since: dict[str, float]) -> None:
        paths = {entry.path for entry in neighbours.values()}
        for entry in neighbours.values():
            being_packed = entry.path.suffix == ".gz" and entry.path.with_suffix("") in paths
            base = family(entry.path)
            if base in self.families and not being_packed and entry.modified >= followed_since[as_text(base)]:
                self.files.setdefault(entry.inode, entry)


def _matches(pattern: str) -> list[Entry]:
    path = Path(pattern)
    if path.is_dir():
        paths = _children(path)
    else:
        paths = [path] if os.path.lexists(path) else list(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207
    return [entry for match in sorted(paths) if (entry := look_at(Path(os.path.realpath(match))))]


def _fits(path: str, pattern: str) -> bool:
    return fnmatchcase(path, pattern) and ("**" in pattern or path.count("/") == pattern.count("/"))


def _children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [path for path in folder.iterdir() if not path.name.startswith(".")]
    return []
