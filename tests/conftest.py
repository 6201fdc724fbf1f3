"""Fixtures that many tests share."""

import pytest

import tamis
from tamis.native.warm import warm
from tests.cluster.etcd import Etcd
from tests.servers import Server


@pytest.fixture(scope="session", autouse=True)
def kernels():
    """Compiles on all cores at once, so that no single test pays for it."""
    warm()


@pytest.fixture
def db(tmp_path):
    with tamis.open(tmp_path / "db") as database:
        yield database


@pytest.fixture
def es(db):
    """The official client, in-process, on an empty node."""
    return db.client()


@pytest.fixture
def server(tmp_path):
    """A real `tamis serve` process on an empty folder."""
    with Server(tmp_path / "served") as running:
        yield running


@pytest.fixture(scope="session")
def shared_etcd(tmp_path_factory):
    """For tests that leave etcd alone."""
    with Etcd(tmp_path_factory.mktemp("etcd")) as etcd:
        yield etcd


@pytest.fixture
def nodes(tmp_path, shared_etcd):
    """A cluster without nodes yet: `a, b, c = nodes.start(3)`."""
    from tests.cluster.nodes import Nodes  # the whole engine, which the tests of one package can do without

    with Nodes(tmp_path, shared_etcd) as cluster:
        yield cluster
