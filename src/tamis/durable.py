"""Changes to files that survive a power cut."""

import os
import shutil
from pathlib import Path


def sync(path: Path) -> None:
    """Of a file, or of a folder's list of names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync(path.parent)


def replace(path: Path, content: bytes, mode: int = 0o666) -> None:
    """A crash leaves the old content or the new. A file that already says the same is left alone."""
    if path.exists() and path.read_bytes() == content:
        return
    draft = path.with_name(f"{path.name}.tmp")
    draft.touch(mode)
    draft.write_bytes(content)
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def move(source: Path, target: Path) -> None:
    shutil.move(source, target)
    sync(target.parent)
    sync(source.parent)
