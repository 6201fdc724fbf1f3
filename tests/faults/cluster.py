"""Three real nodes and a three-member etcd, joined only through proxies, and the things that can be done to them."""

import asyncio
import itertools
import shutil
import signal
import time
from contextlib import suppress
from typing import NamedTuple

import aiohttp

from tamis.cli.local_etcd import free_port
from tests.faults.network import ETCD, Network, port_of
from tests.servers import Server

NODES = ("n1", "n2", "n3")
LEASE_SECONDS = 4  # half the default, to fit more faults into a run
PATIENCE_SECONDS = 120  # for what takes a few seconds, so that a loaded machine raises no false alarm
POLL_SECONDS = 0.25
NO_ANSWER = (aiohttp.ClientError, TimeoutError)

# One shard each. `async` loses nothing here, as no fault cuts the power.
INDICES = {
    "pair": {"number_of_replicas": 1},
    "trio": {"number_of_replicas": 2},
    "async": {"number_of_replicas": 1, "translog.durability": "async"},
}
COMMON_SETTINGS = {
    "gc_deletes": "1d",  # so that versions never start again
    "translog.flush_threshold_size": "8kb",  # so that logs are trimmed, and some recoveries must copy files
    "unassigned.node_left.delayed_timeout": "3s",  # so that some nodes return in time, and others are replaced
}
MAPPING = {"properties": {"key": {"type": "keyword"}, "value": {"type": "long"}, "text": {"type": "text"}}}


class StuckError(Exception):
    pass


class Layout(NamedTuple):
    """The cluster as one node sees it."""

    master: str | None
    nodes: set[str]
    primaries: dict[str, str]  # by index, if started
    copies: dict[str, set[str]]  # the started ones

    @property
    def is_whole(self):
        is_green = all(len(self.copies[index]) == 1 + INDICES[index]["number_of_replicas"] for index in INDICES)
        return is_green and self.master is not None and self.nodes == set(NODES)


class Cluster:
    def __init__(self, folder, etcd, module):
        """Nodes are started as `python -m MODULE serve`."""
        self.etcd = etcd
        self.network = Network()
        self._folder = folder
        self._module = module
        self._servers = {}  # those that run, frozen or not
        self._listeners = {}  # the proxies of their transport ports
        self._urls = {}
        self._etcd_proxies = {}
        self._new_limits = itertools.count(1000)
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def open(self):
        for name in NODES:
            self._etcd_proxies[name] = [
                await self.network.proxy(ETCD, member.port, name) for member in self.etcd.members
            ]
        await self.heal()
        for index, settings in INDICES.items():
            await self.demand(NODES[0], "PUT", index, {"settings": COMMON_SETTINGS | settings, "mappings": MAPPING})

    async def close(self):
        for name in list(self._servers):
            self.kill(name)
        for proxy in itertools.chain(*self._etcd_proxies.values()):
            proxy.close()
        await self.network.close()
        await self._session.close()

    # Faults

    def kill(self, name):
        self._servers.pop(name).kill()
        self._listeners.pop(name).close()  # nodes know a dead peer by its refused connections

    async def stop(self, name):
        await asyncio.to_thread(self._servers[name].stop)
        self.kill(name)

    def freeze(self, name):
        self._servers[name].process.send_signal(signal.SIGSTOP)

    def thaw(self):
        for server in self._servers.values():
            server.process.send_signal(signal.SIGCONT)

    def wipe(self, name):
        shutil.rmtree(self._folder / name)

    async def heal(self):
        """Undoes every fault at once."""
        self.network.heal()
        self.thaw()
        await asyncio.to_thread(self.etcd.start)
        await asyncio.gather(*(self.start(name) for name in NODES if name not in self._servers))

    async def start(self, name):
        port = free_port()
        self._listeners[name] = await self.network.proxy(name, port)
        settings = {
            "node.name": name,
            "transport.port": port,
            "transport.publish_port": port_of(self._listeners[name]),
            "etcd.endpoints": ",".join(f"http://127.0.0.1:{port_of(proxy)}" for proxy in self._etcd_proxies[name]),
            "etcd.lease_ttl": f"{LEASE_SECONDS}s",
            "etcd.history": "20s",  # so that a node which was cut off may find its place in etcd's history gone
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        server = self._servers[name] = Server(self._folder / name, settings, self._module)
        await asyncio.to_thread(server.start)
        self._urls[name] = server.url

    # Requests

    @property
    def listening(self):
        """The nodes to which a request can be sent, though a frozen one will not answer."""
        return [name for name, server in self._servers.items() if server.url]

    async def request(self, name, method, path, body=None, seconds=PATIENCE_SECONDS):
        """The status and the body of the reply. Raises one of NO_ANSWER."""
        content = {"data": body} if isinstance(body, str) else {"json": body}
        async with self._session.request(
            method,
            f"{self._urls[name]}/{path}",
            headers={"content-type": "application/json"},
            timeout=aiohttp.ClientTimeout(seconds),
            **content,
        ) as response:
            return response.status, await response.json()

    async def demand(self, name, method, path, body=None):
        status, reply = await self.request(name, method, path, body)
        if status >= 300:
            raise StuckError(f"{name} answered {method} /{path} with {reply}")
        return reply

    async def layout(self, name):
        state = await self.demand(name, "GET", "_cluster/state/master_node,nodes,routing_table?local=true")
        names = {node_id: node["name"] for node_id, node in state["nodes"].items()}
        primaries, copies = {}, {index: set() for index in INDICES}
        for index, table in state["routing_table"]["indices"].items():
            for copy in table["shards"]["0"]:
                if copy["state"] in ("STARTED", "RELOCATING") and copy["node"] in names:
                    copies[index].add(names[copy["node"]])
                    if copy["primary"]:
                        primaries[index] = names[copy["node"]]
        return Layout(names.get(state["master_node"]), set(names.values()), primaries, copies)

    async def until(self, what, observers, holds):
        """Returns the layout once all the observers see the same one, and `holds` accepts it."""
        deadline, layouts = time.monotonic() + PATIENCE_SECONDS, []
        while time.monotonic() < deadline:
            for name, server in self._servers.items():
                if server.process.poll() is not None:
                    raise StuckError(f"{name} has exited with status {server.process.returncode}")
            with suppress(*NO_ANSWER):
                layouts = [await self.layout(name) for name in observers]
                if layouts.count(layouts[0]) == len(layouts) and holds(layouts[0]):
                    return layouts[0]
            await asyncio.sleep(POLL_SECONDS)
        raise StuckError(f"no {what} within {PATIENCE_SECONDS} s; {', '.join(observers)} see {layouts}")

    async def until_healed(self):
        """Nodes go on showing their last state while etcd is away, so each must first get a change through."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        for name in NODES:
            change = {"persistent": {"cluster.max_shards_per_node": next(self._new_limits)}}
            while (answer := await self.request(name, "PUT", "_cluster/settings", change))[0] != 200:
                if time.monotonic() > deadline:
                    raise StuckError(f"{name} cannot change the cluster state: {answer}")
                await asyncio.sleep(POLL_SECONDS)
        await self.until_whole()

    async def until_whole(self):
        return await self.until("return to green", NODES, lambda layout: layout.is_whole)

    async def until_replaced(self, name):
        def holds(layout):
            return name not in layout.nodes and layout.master and len(layout.primaries) == len(INDICES)

        return await self.until(f"failover from {name}", others(name), holds)


def others(*names):
    return [name for name in NODES if name not in names]
