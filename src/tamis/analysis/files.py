"""The word lists and rules that analysis settings name by path, or as a synonym set.

They are read from one node's config folder when the index is created, and kept in its settings from then on. So every
copy analyzes alike, and an index opens wherever it goes, whatever becomes of the files.
"""

import base64
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import msgspec
import zstandard

from tamis.errors import IllegalArgumentError
from tamis.settings.base import Settings

MAX_FILE_SIZE = 16 << 20
MAX_PACKED_SIZE = 1 << 20  # an index's metadata is one value in etcd, which takes 1.5 MB

_SET_KEY = ".synonyms_set"

Files = Mapping[str, str]  # the text of each path


def read_files(
    analysis: Mapping[str, Any], folder: Path, only_updateable: bool = False, secret: Sequence[Path] = ()
) -> dict[str, str]:
    """`secret` are files and folders that must not be read, even if they lie in the `folder`."""
    return {path: _read(folder, path, secret) for path in _paths(analysis, only_updateable)}


def synonym_sets(analysis: Mapping[str, Any]) -> set[str]:
    """The ids of those that its filters name."""
    return {value for key, value in Settings.flatten(analysis).items() if key.endswith(_SET_KEY) and type(value) is str}


def name_of_set(set_id: str) -> str:
    """A synonym set is kept among the files, under a name that no path has."""
    return f"\0{set_id}"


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


def _read(folder: Path, name: str, secret: Sequence[Path]) -> str:
    try:
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise ValueError("it lies outside the config folder [path.conf]")
        if any(path.is_relative_to(each.resolve()) for each in secret):
            raise ValueError("it holds a key or a password")
        if not path.is_file():
            raise ValueError("the config folder [path.conf] holds no such file")
        if path.stat().st_size > MAX_FILE_SIZE:
            raise ValueError(f"it is longer than [{MAX_FILE_SIZE}] bytes")
        if path.suffix.lower() == ".xml":  # it names its own encoding
            return ElementTree.tostring(ElementTree.parse(path).getroot(), "unicode")
        text = path.read_text("utf-8-sig")
        if "\0" in text:
            raise ValueError("it is not text in UTF-8")
    except UnicodeDecodeError:
        raise IllegalArgumentError(f"cannot read [{name}]: it is not text in UTF-8") from None
    except (OSError, ValueError, LookupError, RecursionError, ElementTree.ParseError) as problem:
        raise IllegalArgumentError(f"cannot read [{name}]: {getattr(problem, 'strerror', problem)}") from None
    return text
