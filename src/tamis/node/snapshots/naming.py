"""The names of repositories and snapshots, and the patterns that choose among them."""

from collections.abc import Callable, Iterable, Sequence

from tamis.node.name_syntax import FORBIDDEN_CHARACTERS, MAX_NAME_BYTES, is_wildcard
from tamis.repository.errors import InvalidSnapshotNameError, RepositoryError
from tamis.wildcards import matches


def check_repository_name(name: str) -> None:
    if problem := _problem_with(name):
        raise RepositoryError(name, f"Invalid repository name [{name}], {problem}")


def check_snapshot_name(repository: str, name: str) -> None:
    if problem := _problem_with(name) or (name != name.lower() and "must be lowercase"):
        raise InvalidSnapshotNameError(repository, name, problem)


def choose(names: Iterable[str], patterns: Sequence[str], missing: Callable[[str], Exception] | None) -> list[str]:
    """No patterns mean all names. After a wildcard, a pattern that starts with `-` takes names away again."""
    known = dict.fromkeys(names)
    chosen: set[str] = set()
    wildcard_seen = False
    for pattern in patterns or ["_all"]:
        if wildcard_seen and pattern.startswith("-"):
            chosen = {name for name in chosen if not matches(pattern[1:], name)}
        elif is_wildcard(pattern):
            wildcard_seen = True
            chosen.update(name for name in known if pattern == "_all" or matches(pattern, name))
        elif pattern in known:
            chosen.add(pattern)
        elif missing is not None:
            raise missing(pattern)
    return [name for name in known if name in chosen]


def _problem_with(name: str) -> str | None:
    if any(character in name for character in FORBIDDEN_CHARACTERS):
        return f"must not contain the following characters [{', '.join(FORBIDDEN_CHARACTERS)}]"
    if "#" in name:
        return "must not contain '#'"
    if not name.isprintable():
        return "must not contain control characters"
    if name.startswith("_"):
        return "must not start with '_'"
    return f"must not be longer than {MAX_NAME_BYTES} bytes" if len(name.encode()) > MAX_NAME_BYTES else None
