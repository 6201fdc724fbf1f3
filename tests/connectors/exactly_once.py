"""Ships numbered lines while the file rotates, the stream rolls over, and shipper and node get SIGKILL at random.

Then it checks that each line is there exactly once: `python -m tests.connectors.exactly_once`.
"""

import argparse
import random
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from tamis.connectors.client import Client, ServerError
from tests.servers import Server

STREAM = "logs-trial-default"
LINES_PER_WRITE = 500
CATCH_UP_SECONDS = 600


class Relay(socketserver.ThreadingTCPServer):
    """One address for a node whose port changes with each start. It tells when a bulk request passes."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.target = None
        self.bulk_seen = threading.Event()

    def finish_request(self, request, client_address):
        if target := self.target:
            with suppress(OSError), socket.create_connection(target) as upstream:
                threading.Thread(target=self._pump, args=(upstream, request), daemon=True).start()
                self._pump(request, upstream)

    def _pump(self, source, destination):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                destination.sendall(data)
                if b"/_bulk " in data[:100]:
                    self.bulk_seen.set()
        with suppress(OSError):
            destination.shutdown(socket.SHUT_RDWR)


class Trial:
    def __init__(self, folder, lines, seed):
        self.faults = Counter()
        self._folder, self._lines, self._chance = folder, lines, random.Random(seed)
        self._log = folder / "app.log"
        self._node = Server(folder / "node")
        self._relay = Relay()
        self._client = Client(f"127.0.0.1:{self._relay.server_address[1]}")
        self._written = 0

    def run(self, rounds, node_kills):
        """Returns the numbers of the missing lines and of the repeated ones."""
        node_rounds = self._chance.sample(range(1, rounds), node_kills)
        with self._running():
            for round in range(rounds):
                faults = [self._rotate, self._roll_over, self._kill_shipper]
                faults += [self._kill_node] * (round in node_rounds)
                self._chance.shuffle(faults)
                for fault in faults:
                    self._relay.bulk_seen.clear()
                    self._write_up_to(self._written + self._lines // (3 * rounds + node_kills))
                    self._await_a_moment()
                    fault()
            self._write_up_to(self._lines)
            self._shipper.kill()
            self._shipper.wait()
            assert self._ship("--once").wait(CATCH_UP_SECONDS) == 0, self._shipper_output()
            stored = Counter(self._stored_numbers())
        return sorted(set(range(self._lines)) - set(stored)), [number for number, count in stored.items() if count > 1]

    @contextmanager
    def _running(self):
        threading.Thread(target=self._relay.serve_forever, args=[0.05], daemon=True).start()
        self._log.touch()
        self._node.start()
        self._open_relay()
        self._ship()
        try:
            yield
        finally:
            self._shipper.kill()
            self._shipper.wait()
            self._node.kill()
            self._relay.shutdown()
            self._relay.server_close()

    def _write_up_to(self, end):
        with self._log.open("ab", buffering=0) as log:
            for start in range(self._written, end, LINES_PER_WRITE):
                numbers = range(start, min(end, start + LINES_PER_WRITE))
                data = b"".join(b'{"number":%d,"message":"request served"}\n' % number for number in numbers)
                half = self._chance.randrange(len(data))
                log.write(data[:half])
                log.write(data[half:])
        self._written = end

    def _await_a_moment(self):
        """One at which a batch is likely to be under way, or answered but not yet saved."""
        assert self._relay.bulk_seen.wait(CATCH_UP_SECONDS), self._shipper_output()
        time.sleep(self._chance.uniform(0, 0.2))

    def _rotate(self):
        for age in range(self.faults["rotations"], 0, -1):
            Path(f"{self._log}.{age}").rename(f"{self._log}.{age + 1}")
        self._log.rename(f"{self._log}.1")
        self._log.touch()
        self.faults["rotations"] += 1

    def _roll_over(self):
        with suppress(ServerError):  # the stream may not exist yet
            self._client.call("POST", f"/{STREAM}/_rollover")
            self.faults["rollovers"] += 1

    def _kill_shipper(self):
        self._shipper.kill()
        self._shipper.wait()
        self.faults["shipper kills"] += 1
        if self._chance.random() < 0.5:
            self._roll_over()
        self._ship()

    def _kill_node(self):
        self._relay.target = None
        self._node.kill()
        self.faults["node kills"] += 1
        self._node.start()
        with Client(self._node.url) as client, suppress(ServerError):  # before the shipper can try again
            client.call("POST", f"/{STREAM}/_rollover")
            self.faults["rollovers"] += 1
        self._open_relay()

    def _open_relay(self):
        self._relay.target = ("127.0.0.1", int(self._node.url.rpartition(":")[2]))

    def _ship(self, *options):
        command = [sys.executable, "-m", "tamis", "ship", self._log, "--index", STREAM, "--format", "json", *options]
        command += ["--url", self._client.url, "--state", self._folder / "state.json"]
        with (self._folder / "shipper.out").open("ab") as output:
            self._shipper = subprocess.Popen(command, stdout=output, stderr=output)
        return self._shipper

    def _shipper_output(self):
        return (self._folder / "shipper.out").read_text()

    def _stored_numbers(self):
        with Client(self._node.url) as client:
            page = client.call("POST", f"/{STREAM}/_search?scroll=5m", {"size": 10_000, "sort": ["_doc"]})
            while hits := page["hits"]["hits"]:
                yield from (hit["_source"]["number"] for hit in hits)
                page = client.call("POST", "/_search/scroll", {"scroll": "5m", "scroll_id": page["_scroll_id"]})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=20, help="each has a rotation, a rollover and a killed shipper")
    parser.add_argument("--node-kills", type=int, default=8)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tamis-exactly-once-") as folder:
        trial = Trial(Path(folder), arguments.lines, arguments.seed)
        missing, repeated = trial.run(arguments.rounds, arguments.node_kills)
    print(f"seed {arguments.seed}:", ", ".join(f"{count} {fault}" for fault, count in sorted(trial.faults.items())))
    print(
        f"{arguments.lines:,} lines: {len(missing):,} missing {missing[:5]}, {len(repeated):,} repeated {repeated[:5]}"
    )
    sys.exit(1 if missing or repeated else 0)


if __name__ == "__main__":
    main()
