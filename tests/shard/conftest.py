import pytest

from tamis.shard.shard import Shard
from tests.shard.helpers import SHARD_ID, make_mapping
from tests.shard.simulated_disk import SimulatedDisk


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shard"


@pytest.fixture
def disk(path):
    return SimulatedDisk(path)


@pytest.fixture
def shard(path, disk):
    shard = Shard.create(path, SHARD_ID, make_mapping(), disk=disk)
    yield shard
    shard.close()
