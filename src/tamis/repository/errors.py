"""What can be wrong with a repository, or with a request for one of its snapshots."""

from tamis.errors import TamisError


class RepositoryError(TamisError):
    type = "repository_exception"

    def __init__(self, repository: str, problem: str) -> None:
        super().__init__(f"[{repository}] {problem}")


class RepositoryMissingError(RepositoryError):
    type = "repository_missing_exception"
    status = 404

    def __init__(self, repository: str) -> None:
        super().__init__(repository, "missing")


class RepositoryInUseError(RepositoryError):
    type = "repository_conflict_exception"
    status = 409

    def __init__(self, repository: str) -> None:
        super().__init__(repository, "trying to modify or unregister repository that is currently used")


class VerificationError(RepositoryError):
    type = "repository_verification_exception"


class SnapshotError(TamisError):
    type = "snapshot_exception"

    def __init__(self, repository: str, snapshot: str, problem: str) -> None:
        super().__init__(f"[{repository}:{snapshot}] {problem}")


class SnapshotMissingError(SnapshotError):
    type = "snapshot_missing_exception"
    status = 404

    def __init__(self, repository: str, snapshot: str) -> None:
        super().__init__(repository, snapshot, "is missing")


class InvalidSnapshotNameError(SnapshotError):
    type = "invalid_snapshot_name_exception"
    status = 400

    def __init__(self, repository: str, snapshot: str, problem: str) -> None:
        super().__init__(repository, snapshot, f"Invalid snapshot name [{snapshot}], {problem}")


class SnapshotNameInUseError(InvalidSnapshotNameError):
    type = "snapshot_name_already_in_use_exception"

    def __init__(self, repository: str, snapshot: str) -> None:
        super().__init__(repository, snapshot, "snapshot with the same name already exists")


class ConcurrentSnapshotError(SnapshotError):
    type = "concurrent_snapshot_execution_exception"
    status = 503


class RestoreError(SnapshotError):
    type = "snapshot_restore_exception"
