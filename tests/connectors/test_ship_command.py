import socket
import subprocess
import sys
import time

import pytest

from tamis.connectors.client import Client
from tests.connectors.exactly_once import Trial
from tests.servers import Server

ACCESS = '1.2.3.4 - - [10/Oct/2024:13:55:36 +0000] "GET /a HTTP/1.1" 200 5 "-" "curl"\n'


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("ship") / "node") as server, Client(server.url) as client:
        yield client


@pytest.fixture
def ship(client, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "tamis", "ship", *arguments, "--url", client.url]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen(command, cwd=tmp_path, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def await_messages(client, stream, count):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        client.call("POST", f"/{stream}*/_refresh")
        hits = client.call("GET", f"/{stream}*/_search?allow_partial_search_results=true")["hits"]["hits"]
        if len(hits) >= count:
            return sorted(hit["_source"]["message"] for hit in hits)
        time.sleep(0.05)
    raise TimeoutError


def test_files_are_followed_with_no_set_up(ship, client, tmp_path):
    (tmp_path / "access.log").write_text(ACCESS * 2)
    shipper = ship("*.log", "--index", "logs-nginx-default", "--format", "nginx")
    await_messages(client, "logs-nginx-default", 2)
    (tmp_path / "later.log").write_text("nonsense\n")
    assert await_messages(client, "logs-nginx-default", 3) == [ACCESS.strip(), ACCESS.strip(), "nonsense"]
    query = "http.response.status_code:200 AND source.ip:1.2.3.4 AND @timestamp:2024-10-10"
    assert (
        client.call("POST", "/logs-nginx-default/_count", {"query": {"query_string": {"query": query}}})["count"] == 2
    )
    shipper.terminate()
    assert shipper.communicate()[0].startswith("Shipped 3 events to logs-nginx-default; 1 did not parse")
    assert shipper.returncode == 0


def test_standard_input_and_refused_lines(ship, client):
    client.call("PUT", "/strict", {"mappings": {"properties": {"n": {"type": "long"}, "error": {"type": "long"}}}})
    out, _ = ship("-", "--index", "strict", "--format", "json").communicate('{"n":1,"message":"a"}\n{"n":"b"}')
    assert out == "Shipped 2 events to strict; 1 were refused and are kept as raw messages.\n"
    assert await_messages(client, "strict", 2) == ["a", '{"n":"b"}']


def test_syslog_by_udp_and_both_framings_of_tcp(ship, client):
    shipper = ship("--syslog", "0", "--index", "logs-syslog-default")
    host, port = shipper.stderr.readline().split()[4].rstrip(",").split(":")
    assert host == "127.0.0.1"
    heading = b"<13>Oct 11 22:14:15 box app: "
    with socket.socket(type=socket.SOCK_DGRAM) as udp, socket.create_connection((host, port)) as tcp:
        udp.sendto(heading + b"a", (host, int(port)))
        tcp.sendall(b"%bb\n%d %bc\nd12 monkeys\n" % (heading, len(heading) + 3, heading))
    assert await_messages(client, "logs-syslog-default", 4) == ["12 monkeys", "a", "b", "c\nd"]


def test_the_command_loads_none_of_the_engine():
    code = "import sys, tamis.cli.ship; assert not {'numpy', 'numba', 'tamis.node'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_line_is_there_once_despite_kills_and_rollovers(tmp_path):
    assert Trial(tmp_path, lines=20_000, seed=1).run(rounds=2, node_kills=1) == ([], [])
