"""The errors that a user can meet, each with Elasticsearch's type name and HTTP status.

An error that only one package raises is declared there, as a subclass of one of these.
"""

import logging
from typing import Any, ClassVar

logger = logging.getLogger(__name__)


class TamisError(Exception):
    """Keyword arguments become extra members of the error's JSON, and `raise ... from` becomes its `caused_by`."""

    type: ClassVar[str] = "exception"
    status: ClassVar[int] = 500
    node_id: str | None = None  # of the shard copy that it came from, if any

    def __init__(self, reason: str, **details: Any) -> None:
        super().__init__(reason)
        self.reason = reason.encode(errors="backslashreplace").decode()  # it may quote bytes that are not UTF-8
        self.details = details

    def describe(self) -> dict[str, Any]:
        described = {"type": self.type, "reason": self.reason, **self.details}
        if isinstance(self.__cause__, TamisError):
            described["caused_by"] = self.__cause__.describe()
        return described

    def root_causes(self) -> list[dict[str, Any]]:
        """The reply's `root_cause`. An error that only gathers others, such as those of shards, lists them instead."""
        return [{"type": self.type, "reason": self.reason, **self.details}]


class BadRequestError(TamisError):
    status = 400


class IllegalArgumentError(BadRequestError):
    type = "illegal_argument_exception"


class IllegalStateError(BadRequestError):
    """A request that would be right if the index or alias were in another state."""

    type = "illegal_state_exception"


class NumberFormatError(IllegalArgumentError):
    type = "number_format_exception"


class ValidationError(BadRequestError):
    type = "action_request_validation_exception"

    def __init__(self, problem: str) -> None:
        super().__init__(f"Validation Failed: 1: {problem};")


class ParseError(BadRequestError):
    """A value, such as a date or a size, that cannot be read."""

    type = "parse_exception"


class MalformedContentError(BadRequestError):
    """A body that is not JSON, or not of the expected shape."""

    type = "x_content_parse_exception"


class ParsingError(BadRequestError):
    """A search body or query that breaks the DSL's rules."""

    type = "parsing_exception"


class QueryShardError(BadRequestError):
    """A well-formed query that does not suit the index's mapping."""

    type = "query_shard_exception"


class MapperParsingError(BadRequestError):
    type = "mapper_parsing_exception"


class DocumentParsingError(BadRequestError):
    type = "document_parsing_exception"


class UnauthenticatedError(TamisError):
    type = "security_exception"
    status = 401


class ForbiddenError(TamisError):
    type = "security_exception"
    status = 403


class NotFoundError(TamisError):
    type = "resource_not_found_exception"
    status = 404


class IndexNotFoundError(NotFoundError):
    type = "index_not_found_exception"

    def __init__(self, index: str) -> None:
        resource = {"resource.type": "index_or_alias", "resource.id": index}
        super().__init__(f"no such index [{index}]", **resource, index_uuid="_na_", index=index)


class VersionConflictError(TamisError):
    type = "version_conflict_engine_exception"
    status = 409


class RejectedError(TamisError):
    """The node is too busy; the same request may succeed later."""

    type = "es_rejected_execution_exception"
    status = 429


class MemoryBudgetError(RejectedError):
    type = "circuit_breaking_exception"


class CancelledError(BadRequestError):
    type = "task_cancelled_exception"


class CorruptFileError(TamisError):
    type = "corrupt_index_exception"

    def __init__(self, path: object, problem: str) -> None:
        super().__init__(f"file [{path}] is damaged: {problem}")


class UnknownFormatError(CorruptFileError):
    """No checksum covers a file's version, so it cannot tell which of the two has happened."""

    def __init__(self, path: object, found: int, known: int) -> None:
        versions = f"it has format version [{found}], and this release reads [{known}]"
        TamisError.__init__(self, f"file [{path}] is damaged, or from a later release: {versions}")


def as_tamis_error(error: Exception) -> TamisError:
    """What to tell whoever asked. An error that nothing foresaw is logged as well."""
    if isinstance(error, TamisError):
        return error
    if isinstance(error, RecursionError):
        return IllegalArgumentError("the request is nested too deeply")
    logger.error("A request failed unexpectedly", exc_info=error)
    return TamisError(f"{type(error).__name__}: {error}")
