"""Which names of indices and aliases are valid, and what date math such as `<logs-{now/d}>` gives."""

import re
import time
from datetime import UTC

from tamis.errors import BadRequestError, ParseError
from tamis.mapping.dates import date_format, parse_date_math, parse_zone

MAX_NAME_BYTES = 255
BACKING_PREFIX = ".ds-"  # of the indices that a data stream makes
DEFAULT_DATE_PATTERN = "uuuu.MM.dd"
FORBIDDEN_CHARACTERS = ' "*\\<|,>/?'
_PIECE = re.compile(r"\\(?P<escaped>.)|\{(?P<math>[^{}]*)(?:\{(?P<format>[^{}]*)\})?\}|[{}]")


class InvalidIndexNameError(BadRequestError):
    type = "invalid_index_name_exception"

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"Invalid index name [{name}], {problem}", index_uuid="_na_", index=name)


class InvalidAliasNameError(BadRequestError):
    type = "invalid_alias_name_exception"

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"Invalid alias name [{name}]: {problem}")


def check_index_name(name: str) -> None:
    if problem := _problem_with(name) or (name != name.lower() and "must be lowercase"):
        raise InvalidIndexNameError(name, problem)


def check_alias_name(name: str) -> None:
    if problem := _problem_with(name):
        raise InvalidAliasNameError(name, problem)


def is_wildcard(name: str) -> bool:
    return name == "_all" or "*" in name


def is_remote(name: str) -> bool:
    """Whether it starts with a cluster's name. Date math may hold a colon too."""
    return ":" in name and "<" not in name.partition(":")[0]


def with_dates(name: str) -> str:
    """A name in angle brackets with each `{math}` or `{math{format|zone}}` worked out. Any other stays as it is."""
    if not (name.startswith("<") and name.endswith(">")):
        return name
    if len(name) > 4 * MAX_NAME_BYTES:
        raise InvalidIndexNameError(name[:MAX_NAME_BYTES], "the expression is too long")
    now = time.time_ns() // 1_000_000

    def work_out(piece: re.Match[str]) -> str:
        if piece["escaped"] is not None:
            return piece["escaped"]
        if piece["math"] is None:
            raise ParseError(
                f"invalid dynamic name expression [{name[1:-1]}]. invalid character at position [{piece.start()}]. "
                "`{` and `}` are reserved characters and should be escaped when used as part of the index name using "
                "`\\` (e.g. `\\{text\\}`)"
            )
        pattern, _, zone_name = (piece["format"] or "").partition("|")
        notation, zone = date_format(pattern or DEFAULT_DATE_PATTERN), parse_zone(zone_name) if zone_name else UTC
        return notation.format(parse_date_math(piece["math"], notation, now, zone=zone), zone)

    return _PIECE.sub(work_out, name[1:-1])


def _problem_with(name: str) -> str | None:
    if not name:
        return "must not be empty"
    if any(character in name for character in FORBIDDEN_CHARACTERS):
        return f"must not contain the following characters [{', '.join(FORBIDDEN_CHARACTERS)}]"
    for character in "#:":
        if character in name:
            return f"must not contain '{character}'"
    if not name.isprintable():
        return "must not contain control characters"
    if name[0] in "_-+":
        return "must not start with '_', '-', or '+'"
    if len(name.encode()) > MAX_NAME_BYTES:
        return f"index name is too long, ({len(name.encode())} > {MAX_NAME_BYTES})"
    return "must not be '.' or '..'" if name in (".", "..") else None
