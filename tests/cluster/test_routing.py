import pytest

from tamis.cluster.routing import hashes, routing_shards, shard_numbers
from tamis.errors import IllegalArgumentError
from tamis.settings import IndexSettings

IDS = ["1", "2", "42", "user-7", "é", "東京", "😀", "a" * 40]


@pytest.mark.parametrize(
    ("given", "expected"),  # as OpenSearch 2.19.1 answers _search_shards
    [
        ({"number_of_shards": 2}, [0, 0, 0, 0, 0, 1, 1, 0]),
        ({"number_of_shards": 5}, [4, 3, 0, 2, 4, 0, 2, 2]),
        ({"number_of_shards": 7}, [0, 3, 4, 2, 4, 0, 6, 6]),
        ({"number_of_shards": 3, "number_of_routing_shards": 30}, [2, 2, 0, 0, 1, 2, 0, 1]),
    ],
)
def test_ids_land_where_elasticsearch_puts_them(given, expected):
    settings = IndexSettings(given)
    assert shard_numbers(hashes(IDS), routing_shards(settings), settings.number_of_shards) == expected


@pytest.mark.parametrize(("shards", "slots"), [(1, 1024), (3, 768), (5, 640), (512, 1024), (600, 1200), (1024, 2048)])
def test_the_default_slots_leave_room_to_split(shards, slots):
    assert routing_shards(IndexSettings({"number_of_shards": shards})) == slots


def test_slots_must_divide_evenly():
    with pytest.raises(IllegalArgumentError, match="factor"):
        routing_shards(IndexSettings({"number_of_shards": 3, "number_of_routing_shards": 10}))
