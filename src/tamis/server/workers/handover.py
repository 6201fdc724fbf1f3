"""Passes connections between the owner and a worker, each as its descriptor and one byte."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from tamis.server.connections import Connection

_FRESH = 0  # in place of a patience: it has only just been accepted


class Handover:
    """One end of a pair of local sockets. `adopt` is given the patience of a connection that has been served before."""

    def __init__(self, channel: socket.socket, adopt: Callable[[socket.socket, int | None], None]) -> None:
        self._channel = channel
        self._adopt = adopt
        self._loop = asyncio.get_running_loop()
        channel.setblocking(False)
        self._loop.add_reader(channel, self._receive)

    def give_fresh(self, accepted: socket.socket) -> bool:
        """Returns whether it has gone."""
        is_sent = self._send(accepted.fileno(), _FRESH)
        if is_sent:
            accepted.close()
        return is_sent

    def give(self, connection: Connection) -> bool:
        """One that is between requests. If it has gone, the caller closes its own descriptor."""
        return self._send(connection.transport.get_extra_info("socket").fileno(), connection.habits.patience)

    def stop_receiving(self) -> None:
        self._loop.remove_reader(self._channel)

    def close(self) -> None:
        """First takes the connections that are on their way."""
        self._receive()
        self.stop_receiving()
        self._channel.close()

    def _send(self, descriptor: int, patience: int) -> bool:
        try:
            socket.send_fds(self._channel, [bytes([patience])], [descriptor])
        except OSError:  # the other side lags, or has ended
            return False
        return True

    def _receive(self) -> None:
        with suppress(OSError):
            while True:
                patience, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
                if not patience:
                    self.stop_receiving()
                    return
                for descriptor in descriptors:  # none, if this process may open no more
                    self._adopt(socket.socket(fileno=descriptor), patience[0] or None)
