"""The two servers that are compared.

TAMIS_ORACLE_URL names an OpenSearch 2.19.1. For a longer run, set TAMIS_DIFFERENTIAL_SEEDS to the number of indices to
try; to ask a cluster, set TAMIS_DIFFERENTIAL_NODES to its size.
"""

import os
import uuid
from contextlib import closing

import pytest

from tests.cluster.nodes import Nodes
from tests.differential.peers import Peer
from tests.servers import Server, missing

NODES = int(os.environ.get("TAMIS_DIFFERENTIAL_NODES", "1"))


@pytest.fixture(scope="package")
def oracle():
    url = os.environ.get("TAMIS_ORACLE_URL") or missing("TAMIS_ORACLE_URL does not name an OpenSearch 2.19.1")
    with closing(Peer(url)) as peer:
        assert peer.call("GET", "/")["version"]["number"].startswith("2.19.1")
        yield peer


@pytest.fixture(scope="package")
def tamis_url(oracle, tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("differential")
    if NODES == 1:
        with Server(folder / "served") as server:
            yield server.url
    else:
        with Nodes(folder, request.getfixturevalue("shared_etcd")) as nodes:
            yield nodes.serve(NODES)[0].url


@pytest.fixture
def tamis(tamis_url):
    with closing(Peer(tamis_url)) as peer:
        assert not peer.call("GET", f"/_cluster/health?wait_for_nodes={NODES}")["timed_out"]
        yield peer


@pytest.fixture
def index(oracle, tamis):
    path = f"/differential-{uuid.uuid4().hex}"
    yield path
    for peer in (oracle, tamis):
        peer.call("DELETE", path)
