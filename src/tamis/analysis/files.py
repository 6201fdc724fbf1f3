"""The word lists and rules that analysis settings name by path.

They are read from one node's config folder when the index is created, and kept in its settings from then on. So every
copy analyzes alike, and an index opens wherever it goes, whatever becomes of the files.
"""

import base64
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import zstandard

from tamis.errors import IllegalArgumentError

MAX_FILE_SIZE = 16 << 20
MAX_PACKED_SIZE = 1 << 20  # an index's metadata is one value in etcd, which takes 1.5 MB

Files = Mapping[str, str]  # the text of each path


def read_files(analysis: Mapping[str, Any], folder: Path, only_updateable: bool = False) -> dict[str, str]:
    return {path: _read(folder, path) for path in _paths(analysis, only_updateable)}


def pack(files: Files) -> str:
    if not files:
        return ""
    packed = base64.b64encode(zstandard.compress(msgspec.json.encode(files, order="sorted"), 9)).decode()
    if len(packed) > MAX_PACKED_SIZE:
        raise IllegalArgumentError(f"an index's analysis files may take at most [{MAX_PACKED_SIZE}] bytes compressed")
    return packed


def unpack(packed: str) -> dict[str, str]:
    return msgspec.json.decode(zstandard.decompress(base64.b64decode(packed)), type=dict[str, str]) if packed else {}


def _paths(definition: Mapping[str, Any], only_updateable: bool) -> Iterator[str]:
    is_wanted = not only_updateable or definition.get("updateable") == "true"
    for key, value in definition.items():
        if isinstance(value, Mapping):
            yield from _paths(value, only_updateable)
        elif is_wanted and isinstance(value, str) and (key.endswith("_path") or key == "user_dictionary"):
            yield value


def _read(folder: Path, name: str) -> str:
    try:
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise ValueError("it lies outside the config folder [path.conf]")
        if not path.is_file():
            raise ValueError("the config folder [path.conf] holds no such file")
        if path.stat().st_size > MAX_FILE_SIZE:
            raise ValueError(f"it is longer than [{MAX_FILE_SIZE}] bytes")
        text = path.read_text("utf-8-sig")
        if "\0" in text:
            raise ValueError("it is not text in UTF-8")
    except UnicodeDecodeError:
        raise IllegalArgumentError(f"cannot read [{name}]: it is not text in UTF-8") from None
    except (OSError, ValueError) as problem:
        raise IllegalArgumentError(f"cannot read [{name}]: {getattr(problem, 'strerror', problem)}") from None
    return text
