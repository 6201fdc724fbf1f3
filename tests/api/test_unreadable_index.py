from msgspec.structs import replace

from tamis.cluster.service import Edit


def test_an_index_that_cannot_be_read_keeps_no_other_shut(api, caplog):
    names = [f"index-{number}" for number in range(6)]
    for name in names:
        api.ok("PUT", f"/{name}/_doc/1", {"n": 1})

    def spoil(state):
        return Edit(put=[replace(state.indices[names[0]], mapping={"properties": {"n": {"type": "from_the_future"}}})])

    api.run(api.node.cluster.update(spoil))
    api.restart()
    assert "mapping of the index [index-0]" in caplog.text
    assert all(api.ok("GET", f"/{name}/_doc/1")["found"] for name in names[1:])
