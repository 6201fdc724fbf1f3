"""Clusters for tests: of nodes in this process, or of real `tamis serve` processes."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from tests.api.harness import Client
from tests.servers import Server

_cluster_numbers = count()


def eventually(condition, seconds=30):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


class Member(Client):
    """A node with real transport and no HTTP socket. `stop` and `start` keep its folder."""

    is_running = False

    def start(self):
        super().start()
        self.is_running = True

    def stop(self):
        if self.is_running:
            self.is_running = False
            super().stop()

    @property
    def state(self):
        return self.node.cluster.state


class Nodes:
    """One cluster, under a name of its own so that tests can share an etcd. Settings apply to all its nodes."""

    def __init__(self, folder, etcd, settings=None):
        self.folder = folder
        self.etcd = etcd
        self.settings = {
            "etcd.endpoints": etcd.urls,
            "cluster.name": f"test-{next(_cluster_numbers)}",
            **(settings or {}),
        }
        self.members = []
        self.servers = []

    def add(self, settings=None, name=None):
        """A node in this process. Returns once all such nodes see each other."""
        name = name or self._next_name()
        member = Member(self.folder / name, {**self.settings, "node.name": name, **(settings or {})})
        self.members.append(member)
        self.wait_until_formed()
        return member

    def start(self, number, settings=None):
        return [self.add(settings) for _ in range(number)]

    def serve(self, number, settings=None):
        """Real processes, started together."""
        for _ in range(number):
            name = self._next_name()
            self.servers.append(Server(self.folder / name, {**self.settings, "node.name": name, **(settings or {})}))
        with ThreadPoolExecutor(number) as starters:
            list(starters.map(Server.start, self.servers[-number:]))
        return self.servers[-number:]

    @property
    def running(self):
        return [member for member in self.members if member.is_running]

    @property
    def master(self):
        return eventually(lambda: next((m for m in self.running if m.node.cluster.is_master_in(m.state)), None))

    def wait_until_formed(self):
        records = [member.node.record for member in self.running]
        eventually(lambda: all(m.state.nodes.get(record.id) == record for m in self.running for record in records))

    def _next_name(self):
        return f"node-{len(self.members) + len(self.servers)}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self.servers:
            if hasattr(server, "process"):
                server.kill()
        for member in self.members:  # in turn: a primary that stops would wait for a replica that has just gone
            member.close()
