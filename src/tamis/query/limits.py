"""How many leaves a query may have, both as it is written and as a pattern expands."""

from tamis.errors import BadRequestError

MAX_CLAUSES = 1024


class TooManyClausesError(BadRequestError):
    type = "too_many_clauses"

    def __init__(self) -> None:
        super().__init__(f"Query contains too many clauses; maxClauseCount is set to {MAX_CLAUSES}")
