"""The file in which a connector remembers how far it has come."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, Self, TypeVar

import filelock
import msgspec
import platformdirs

from tamis import durable
from tamis.errors import IllegalArgumentError

State = TypeVar("State")


class _Envelope(msgspec.Struct):
    format: str
    version: int
    state: msgspec.Raw


def default_path(connector: str, *identity: str) -> Path:
    """A file in the user's state folder. `identity` tells one job from another, and is only hashed."""
    digest = hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:16]
    return platformdirs.user_state_path("tamis") / f"{connector}-{digest}.json"


class Checkpoint(Generic[State]):
    """Only its owner can read it, and one process at a time can enter it. A crash leaves the old state or the new."""

    def __init__(self, path: Path, connector: str, version: int, state_type: type[State]) -> None:
        self.path = path
        self._format = f"tamis {connector}"
        self._version = version
        self._state_type = state_type
        self._lock = filelock.FileLock(f"{path}.lock", blocking=False, thread_local=False)

    def __enter__(self) -> Self:
        with self._explained():
            durable.make_folder(self.path.parent)
            self._lock.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def load(self) -> State | None:
        with self._explained():
            if not self.path.exists():
                return None
            envelope = msgspec.json.decode(self.path.read_bytes(), type=_Envelope)
            if (envelope.format, envelope.version) != (self._format, self._version):
                found = f"version {envelope.version} of [{envelope.format}]"
                raise self._error(f"it holds {found}, not version {self._version} of [{self._format}]")
            return msgspec.json.decode(envelope.state, type=self._state_type)

    def save(self, state: State) -> None:
        envelope = _Envelope(self._format, self._version, msgspec.Raw(msgspec.json.encode(state)))
        with self._explained():
            durable.replace(self.path, msgspec.json.encode(envelope), mode=0o600)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except filelock.Timeout:
            raise self._error("another process is using it; give each its own with --state") from None
        except OSError as error:
            raise self._error(error.strerror or str(error)) from None
        except msgspec.DecodeError as error:
            raise self._error(f"it is damaged ({error}); remove it to start over") from None

    def _error(self, problem: str) -> IllegalArgumentError:
        return IllegalArgumentError(f"cannot use the state file [{self.path}]: {problem}")
