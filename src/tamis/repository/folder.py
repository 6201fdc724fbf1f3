"""Storage in a folder, which in a cluster every node mounts.

obstore's own folders will not do: it never syncs a file, and cannot list or remove those that a crash left half done.
"""

import os
import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from tamis import durable
from tamis.shard.disk import Disk

_DISK = Disk()


class FolderStorage:
    def __init__(self, location: str, allowed: Sequence[str]) -> None:
        """`location` must lead into one of the `allowed` folders. A relative one starts in the first."""
        if not location:
            raise ValueError("missing location")
        roots = [Path(root).resolve() for root in allowed]
        refusal = f"location [{location}] doesn't match any of the locations specified by path.repo"
        if not roots:
            raise ValueError(f"{refusal} because this setting is empty")
        self._root = (roots[0] / location).resolve()
        if not any(map(self._root.is_relative_to, roots)):
            raise ValueError(refusal)

    def write(self, path: str, data: bytes | memoryview) -> None:
        target = self._root / path
        durable.make_folder(target.parent)
        with target.open("xb") as file:
            file.write(data)
            file.flush()
            _DISK.sync(file.fileno())
        durable.sync(target.parent)

    def claim(self, path: str, data: bytes) -> None:
        draft, target = f"{path}.{secrets.token_hex(8)}", self._root / path
        try:
            self.write(draft, data)
            target.hardlink_to(self._root / draft)
        except FileNotFoundError:  # a writer that is further on has swept the draft away
            raise FileExistsError(path) from None
        finally:
            self.remove([draft])
        durable.sync(target.parent)

    def read(self, path: str) -> bytes:
        return (self._root / path).read_bytes()

    def sizes(self, area: str) -> dict[str, int]:
        found = {}
        with suppress(FileNotFoundError), os.scandir(self._root / area) as entries:
            for entry in filter(os.DirEntry.is_file, entries):
                with suppress(FileNotFoundError):
                    found[f"{area}/{entry.name}"] = entry.stat().st_size
        return found

    def remove(self, paths: Collection[str]) -> None:
        for path in paths:
            _DISK.remove(self._root / path)
