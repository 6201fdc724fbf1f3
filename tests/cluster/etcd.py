"""A real etcd on loopback, of one member or several, that tests can stop, freeze, wipe and restore."""

import os
import shutil
import signal
import ssl
import subprocess
import time
from contextlib import suppress

import pytest
import urllib3

from tamis.cli.local_etcd import free_port, start_etcd

START_SECONDS = 60
QUICK_ELECTIONS = ("--heartbeat-interval=20", "--election-timeout=200")  # a lone member then starts in 0.2 s


def require_etcd():
    if shutil.which("etcd") is None and not os.environ.get("CI"):
        pytest.skip("etcd is not installed: apt install etcd-server")


def etcdctl(*arguments):
    if shutil.which("etcdctl") is None and not os.environ.get("CI"):
        pytest.skip("etcdctl is not installed: apt install etcd-client")
    subprocess.run(["etcdctl", *arguments], check=True, capture_output=True)


class Member:
    def __init__(self, folder, name, scheme, peers, options):
        self.name = name
        self.data = folder / name
        self.port = free_port()
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        self.peers = peers
        self._options = options
        self.process = None

    def start(self):
        if self.process is None:
            self.process = start_etcd(self.data, self.name, self.url, self.peers, self._options)

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            self.process = None

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class Etcd:
    """`with Etcd(folder) as etcd` runs it. Its ports stay the same through restarts. `tls` is a client's context."""

    def __init__(self, folder, members=1, options=(), tls: ssl.SSLContext | None = None):
        require_etcd()
        self.folder = folder
        peers = {f"etcd-{n}": f"http://127.0.0.1:{free_port()}" for n in range(members)}
        options = (*options, *(QUICK_ELECTIONS if members == 1 else ()))
        self.members = [Member(folder, name, "https" if tls else "http", peers, options) for name in peers]
        self.urls = ",".join(member.url for member in self.members)  # for --etcd
        self.http = urllib3.PoolManager(ssl_context=tls, retries=False, timeout=5)

    def start(self):
        """Those members that are not running. Returns once all answer."""
        for member in self.members:
            member.start()
        deadline = time.monotonic() + START_SECONDS
        for member in self.members:
            while not self._is_healthy(member):
                if member.process.poll() is not None or time.monotonic() > deadline:
                    self.stop()
                    raise RuntimeError(f"etcd did not start:\n{(self.folder / f'{member.name}.log').read_text()}")
                time.sleep(0.02)

    def stop(self):
        for member in self.members:
            member.kill()

    def wipe(self):
        """Leaves it stopped."""
        self.stop()
        for member in self.members:
            shutil.rmtree(member.data)

    def back_up(self):
        """As a snapshot of all the members' disks would. Returns what `restore` takes."""
        backup = self.folder / f"backup-{time.monotonic_ns()}"
        running = [member for member in self.members if member.process]
        for member in running:
            member.freeze()
        for member in self.members:
            shutil.copytree(member.data, backup / member.name, ignore=shutil.ignore_patterns("*.tmp"))
        for member in running:
            member.thaw()
        return backup

    def restore(self, backup):
        """Leaves it stopped."""
        self.wipe()
        for member in self.members:
            shutil.copytree(backup / member.name, member.data)

    def save_snapshot(self):
        """With `etcdctl`, as an operator would. Returns what `restore_snapshot` takes."""
        snapshot = self.folder / "snapshot.db"
        etcdctl("--endpoints", self.members[0].url, "snapshot", "save", snapshot)
        return snapshot

    def restore_snapshot(self, snapshot):
        """With the same names and addresses, so that even the cluster's id stays. Leaves it stopped."""
        self.wipe()
        cluster = ",".join(f"{member.name}={member.peers[member.name]}" for member in self.members)
        for member in self.members:
            own = ("--name", member.name, "--initial-advertise-peer-urls", member.peers[member.name])
            etcdctl("snapshot", "restore", snapshot, "--data-dir", member.data, "--initial-cluster", cluster, *own)

    def call(self, path, request):
        """For example `call("kv/compaction", {"revision": 5})`."""
        reply = self.http.request("POST", f"{self.members[0].url}/v3/{path}", json=request)
        assert reply.status == 200, reply.data
        return reply.json()

    def _is_healthy(self, member):
        with suppress(urllib3.exceptions.HTTPError):
            return self.http.request("GET", f"{member.url}/health").status == 200
        return False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.http.clear()
        for folder in self.folder.iterdir():  # each member's log takes 128 MB
            if folder.is_dir() and folder.name.startswith(("etcd-", "backup-")):
                shutil.rmtree(folder)
