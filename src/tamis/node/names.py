"""Index names: which are valid, and which indices a list of names and wildcards stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tamis.errors import BadRequestError, IllegalArgumentError, IndexNotFoundError
from tamis.node.index import Index
from tamis.node.security.access import permits, require
from tamis.wildcards import matches

MAX_NAME_BYTES = 255
_FORBIDDEN_CHARACTERS = ' "*\\<|,>/?'
_STATES = {
    "open": {"open"},
    "closed": {"closed"},
    "hidden": {"hidden"},
    "all": {"open", "closed", "hidden"},
    "none": (),
}


class InvalidIndexNameError(BadRequestError):
    type = "invalid_index_name_exception"

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"Invalid index name [{name}], {problem}", index_uuid="_na_", index=name)


@dataclass(frozen=True)
class IndexOptions:
    ignore_unavailable: bool = False
    allow_no_indices: bool = True
    expand_wildcards: frozenset[str] = frozenset({"open"})

    @staticmethod
    def read_states(text: str) -> frozenset[str]:
        names = text.split(",")
        if not _STATES.keys() >= set(names):
            raise ValueError(f"it must be among [{', '.join(_STATES)}]")
        return frozenset(state for name in names for state in _STATES[name])


DEFAULT_OPTIONS = IndexOptions()
EVERY_INDEX = IndexOptions(expand_wildcards=IndexOptions.read_states("all"))


def check_index_name(name: str) -> None:
    if problem := _problem_with(name):
        raise InvalidIndexNameError(name, problem)


def is_wildcard(name: str) -> bool:
    return name == "_all" or "*" in name


def resolve(indices: Mapping[str, Index], names: Sequence[str], options: IndexOptions) -> list[Index]:
    """No names mean all indices. After a wildcard, a name that starts with `-` takes indices away again."""
    if len(names) == 1 and (index := indices.get(names[0])) and permits(index.name):
        return [index]
    chosen: dict[str, Index] = {}
    wildcard_seen = False
    for name in names or ["_all"]:
        if wildcard_seen and name.startswith("-"):
            chosen = {kept: index for kept, index in chosen.items() if not matches(name[1:], kept)}
        elif is_wildcard(name):
            wildcard_seen = True
            chosen |= _expand(indices, name, options)
        elif not permits(name):
            if not options.ignore_unavailable:
                require(name)
        elif name in indices:
            chosen[name] = indices[name]
        elif name.startswith("_"):
            raise InvalidIndexNameError(name, "must not start with '_'.")
        elif name.startswith("<"):
            raise IllegalArgumentError(f"date math in an index name is not supported: [{name}]")
        elif not options.ignore_unavailable:
            raise IndexNotFoundError(name)
    if not chosen and not options.allow_no_indices:
        raise IndexNotFoundError(",".join(names) or "_all")
    return [chosen[name] for name in sorted(chosen)]


def _expand(indices: Mapping[str, Index], pattern: str, options: IndexOptions) -> dict[str, Index]:
    states = options.expand_wildcards
    with_hidden = "hidden" in states or pattern.startswith(".")
    found = {
        name: index
        for name, index in indices.items()
        if "open" in states and (with_hidden or not index.settings.hidden)
        if (pattern == "_all" or matches(pattern, name)) and permits(name)
    }
    if not found and not options.allow_no_indices:
        raise IndexNotFoundError(pattern)
    return found


def _problem_with(name: str) -> str | None:
    if not name:
        return "must not be empty"
    if any(character in name for character in _FORBIDDEN_CHARACTERS):
        return f"must not contain the following characters [{', '.join(_FORBIDDEN_CHARACTERS)}]"
    for character in "#:":
        if character in name:
            return f"must not contain '{character}'"
    if not name.isprintable():
        return "must not contain control characters"
    if name[0] in "_-+":
        return "must not start with '_', '-', or '+'"
    if len(name.encode()) > MAX_NAME_BYTES:
        return f"index name is too long, ({len(name.encode())} > {MAX_NAME_BYTES})"
    if name in (".", ".."):
        return "must not be '.' or '..'"
    return "must be lowercase" if name != name.lower() else None
