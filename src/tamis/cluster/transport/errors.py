"""How a call between nodes can fail, apart from whatever its action raises."""

from tamis.errors import RejectedError, TamisError


class NodeUnreachableError(TamisError):
    """No answer came. Unless `maybe_delivered` is false, the action may have run, and may still be running."""

    type = "node_not_connected_exception"
    status = 503
    maybe_delivered = True  # as it stays for an error that a third node met and reported

    def __init__(self, node_name: str, problem: str, maybe_delivered: bool) -> None:
        super().__init__(f"node [{node_name}] is unreachable: {problem}")
        self.maybe_delivered = maybe_delivered


class MessageTooLargeError(RejectedError):
    def __init__(self, size: int, limit: int) -> None:
        super().__init__(f"a message of [{size}] bytes cannot pass between nodes: the limit is [{limit}]")


class ProtocolError(ConnectionError):
    """The other side is not a member of this cluster, or does not speak as one."""
