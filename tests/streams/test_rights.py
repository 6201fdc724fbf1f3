from tests.security.site import secured
from tests.streams.test_data_streams import LOGS, append, count, rolled


def test_a_right_to_a_stream_covers_its_backing_indices_and_no_others(tmp_path):
    with secured(tmp_path / "data") as admin:
        shipper = admin.add_user(create_doc="logs-web-*", auto_configure="logs-web-*")
        old = append(shipper)
        foreign, _ = rolled(admin, "logs-vault-default")
        owner = admin.add_user(all="logs-web-*")
        owner.ok("POST", f"/{LOGS}/_rollover")
        append(shipper)
        assert [count(owner, name) for name in (LOGS, old, "logs-*", "*", ".ds-*")] == [2, 1, 2, 2, 2]
        assert [each["name"] for each in owner.ok("GET", "/_data_stream")["data_streams"]] == [LOGS]
        assert len(owner.ok("GET", f"/{LOGS}/_ilm/explain")["indices"]) == 2
        taking = {"actions": [{"add_backing_index": {"data_stream": LOGS, "index": foreign}}]}
        for user, method, target, body in (
            (owner, "GET", f"/{foreign}/_search", None),
            (owner, "DELETE", "/_data_stream/logs-vault-default", None),
            (owner, "PUT", "/_data_stream/logs-new-default", None),
            (owner, "POST", "/_data_stream/_modify", taking),
            (shipper, "GET", f"/{old}/_search", None),
            (shipper, "DELETE", f"/{old}/_doc/1", None),
            (shipper, "POST", "/logs-new-default/_doc", {}),
        ):
            assert user.status(method, target, body) == 403
        assert owner.ok("POST", f"/{LOGS}/_delete_by_query", {"query": {"match_all": {}}})["deleted"] == 2
        owner.ok("DELETE", f"/_data_stream/{LOGS}")
