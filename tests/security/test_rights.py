"""What a role lets a user reach, directly and by every way round."""

import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.cluster.definitions import IndexGrant, Role
from tamis.node.security.principal import Rights
from tamis.wildcards import matches
from tests.security.conftest import SECRET
from tests.security.site import role

LOOKUP = {"terms": {"word": {"index": "vault", "id": "1", "path": "word"}}}


@pytest.fixture(scope="module")
def reader(admin):
    return admin.add_user(read="open*")


def indices_of(reply):
    return {hit["_index"] for hit in reply["hits"]["hits"]}


def test_names_are_refused_and_wildcards_narrow(reader):
    for target in ("/_search", "/*/_search", "/op*,va*/_search", "/open,vault/_search?ignore_unavailable=true"):
        assert indices_of(reader.ok("GET", target)) == {"open"}
    status, kind, reason = reader.refusal("GET", "/open,vault/_search")
    assert (status, kind) == (403, "security_exception")
    assert reason.endswith("on indices [vault], this action is granted by the index privileges [read,all]")
    assert reader.status("GET", "/absent/_search") == 403  # as if it existed
    assert reader.status("GET", "/open-absent/_search") == 404
    assert reader.status("GET", "/%3Cvault%3E/_search") == 403


@pytest.mark.parametrize(
    "body",
    [
        {"query": LOOKUP},
        {"post_filter": {"bool": {"must_not": [LOOKUP]}}},
        {"query": {"wrapper": {"query": base64.b64encode(json.dumps(LOOKUP).encode()).decode()}}},
        {"query": {"more_like_this": {"fields": ["word"], "like": [{"_index": "vault", "_id": "1"}]}}},
        {"query": {"geo_shape": {"shape": {"indexed_shape": {"index": "vault", "id": "1"}}}}},
        {"indices_boost": [{"vault": 2}]},
    ],
)
def test_a_query_reads_no_other_index(admin, reader, body):
    assert admin.status("POST", "/open/_search", body) == 200
    assert reader.status("POST", "/open/_search", body) == 403


def test_validating_a_query_reads_no_other_index(admin):
    assert SECRET in json.dumps(admin.ok("POST", "/open/_validate/query?explain", {"query": LOOKUP}))
    viewer = admin.add_user(view_index_metadata="*", read="open")
    assert viewer.status("POST", "/open/_validate/query?explain", {"query": LOOKUP}) == 403


def test_each_part_of_a_request_is_judged_alone(reader):
    wanted = {"docs": [{"_index": index, "_id": "1"} for index in ("open", "vault")]}
    for endpoint in ("/_mget", "/_mtermvectors"):
        allowed, refused = reader.ok("POST", endpoint, wanted)["docs"]
        assert (allowed["found"], refused["error"]["type"]) == (True, "security_exception")
    searches = [{"index": "open"}, {}, {"index": "vault"}, {}, {}, {}]
    allowed, refused, narrowed = reader.ok("POST", "/_msearch", searches)["responses"]
    assert (allowed["status"], refused["status"], indices_of(narrowed)) == (200, 403, {"open"})


@pytest.mark.parametrize(
    ("privilege", "allowed"),
    [
        ("create_doc", {"generated", "create"}),
        ("create", {"generated", "create", "index"}),
        ("index", {"generated", "create", "index", "update"}),
        ("delete", {"delete"}),
        ("write", {"generated", "create", "index", "update", "delete"}),
        ("all", {"generated", "create", "index", "update", "delete", "returning", "scripted"}),
    ],
)
def test_each_kind_of_write_has_its_privilege(admin, privilege, allowed):
    admin.ok("PUT", "/written/_doc/1", {})
    writes = {
        "generated": [{"index": {}}, {}],
        "create": [{"create": {"_id": privilege}}, {}],
        "index": [{"index": {"_id": "1"}}, {}],
        "update": [{"update": {"_id": "1"}}, {"doc": {f"new_{privilege}": 1}}],
        "returning": [{"update": {"_id": "1"}}, {"doc": {}, "_source": True}],
        "scripted": [{"update": {"_id": "1"}}, {"script": "ctx.op = 'noop'"}],
        "delete": [{"delete": {"_id": "1"}}],
        "elsewhere": [{"index": {"_index": "vault"}}, {}],
    }
    lines = [line for write in writes.values() for line in write]
    items = admin.add_user(**{privilege: "written"}).ok("POST", "/written/_bulk", lines)["items"]
    statuses = {kind: next(iter(item.values()))["status"] for kind, item in zip(writes, items, strict=True)}
    assert {kind for kind, status in statuses.items() if status < 300} == allowed
    assert {status for status in statuses.values() if status >= 300} == {403}


def test_a_write_creates_an_index_only_with_the_privilege(admin):
    writer = admin.add_user(write="new-*", auto_configure="new-mine")
    assert writer.status("PUT", "/new-other/_doc/1", {}) == 403
    assert admin.status("HEAD", "/new-other") == 404
    assert writer.status("PUT", "/new-mine") == 403
    assert writer.status("PUT", "/new-mine/_doc/1", {"field": 1}) == 201


def test_a_pipeline_needs_the_right_to_both_indices(admin):
    for index, destination in (("inlet-mine", "vault"), ("inlet-other", "inlet-end")):
        processors = [{"set": {"field": "word", "value": SECRET}}, {"reroute": {"destination": destination}}]
        admin.ok("PUT", f"/_ingest/pipeline/{index}", {"processors": processors})
        admin.ok("PUT", f"/{index}", {"settings": {"default_pipeline": index}})
    writer = admin.add_user(all="inlet-mine inlet-end")
    assert [writer.status("PUT", f"/{index}/_doc/9", {}) for index in ("inlet-mine", "inlet-other")] == [403, 403]
    admin.ok("DELETE", "/inlet-mine,inlet-other")


def test_a_write_is_judged_by_the_name_that_its_date_math_gives(admin):
    writer = admin.add_user(all="dated-* *now*")
    for name, status in (("<dated-{now/d}>", 201), ("<vault{now/d{yyyy}}>", 403)):
        assert writer.status("PUT", f"/{quote(name, safe='')}/_doc/1", {}) == status


def test_an_alias_grants_its_own_name_only(admin):
    admin.ok("PUT", "/behind", {"aliases": {"window": {}}})
    user = admin.add_user(read="window", write="window")
    assert user.status("PUT", "/window/_doc/1?refresh", {"new": 1}) == 201
    assert user.ok("GET", "/window/_doc/1")["found"]
    assert indices_of(user.ok("GET", "/_search")) == {"behind"}
    for target in ("/window/_termvectors/1", "/window/_explain/1?q=*", "/window/_search?scroll=1m"):
        assert user.status("GET", target) == 200
    like = {"query": {"more_like_this": {"like": [{"_id": "1"}]}}}
    assert user.status("POST", "/window/_search", like) == 200
    pit = user.ok("POST", "/window/_pit?keep_alive=1m")["id"]
    assert indices_of(user.ok("POST", "/_search", {"pit": {"id": pit}})) == {"behind"}
    assert {user.status("GET", target) for target in ("/behind/_search", "/behind/_doc/1")} == {403}


def test_nobody_gains_an_index_by_naming_it(admin):
    user = admin.add_user(all="own*")
    user.ok("PUT", "/own", {"settings": {"index.blocks.write": True}})
    attempts = [
        ("POST", "/_aliases", {"actions": [{"add": {"index": "vault", "alias": "own-vault"}}]}),
        ("POST", "/_aliases", {"actions": [{"add": {"index": "own", "alias": "theirs"}}]}),
        ("POST", "/_aliases", {"actions": [{"remove_index": {"index": "vault"}}]}),
        ("PUT", "/own-2", {"aliases": {"theirs": {}}}),
        ("POST", "/vault/_clone/own-clone", None),
        ("POST", "/own/_clone/theirs", None),
        ("POST", "/_reindex", {"source": {"index": "vault"}, "dest": {"index": "own-copy"}}),
        ("POST", "/_reindex", {"source": {"index": "own", "query": LOOKUP}, "dest": {"index": "own-copy"}}),
    ]
    assert [attempt for attempt in attempts if user.status(*attempt) != 403] == []


def test_reindexing_and_changing_by_query_need_the_right_to_write(admin, reader):
    copier = admin.add_user(read="open", all="copies")
    copy = {"source": {"index": "open"}, "dest": {"index": "copies"}}
    assert copier.ok("POST", "/_reindex", copy)["created"] == 2
    astray = copy | {"script": {"source": "ctx._index = 'vault'"}}
    for user in (reader, copier):
        assert user.status("POST", "/_reindex", astray) == 403
        assert user.status("POST", "/open/_delete_by_query", {"query": {"match_all": {}}}) == 403
        assert user.status("POST", "/open/_update_by_query") == 403
    assert admin.ok("GET", "/vault/_doc/1")["_version"] == admin.ok("GET", "/open/_doc/1")["_version"] == 1


def test_a_scroll_or_point_in_time_serves_only_who_opened_it(admin):
    owner, other = admin.add_user(read="vault"), admin.add_user(read="vault")
    scroll = {"scroll_id": owner.ok("GET", "/vault/_search?scroll=1m&size=1")["_scroll_id"]}
    pit = {"id": owner.ok("POST", "/vault/_pit?keep_alive=1m")["id"]}
    uses = [("POST", "/_search/scroll?scroll=1m", scroll), ("POST", "/_search", {"pit": pit})]
    ends = [("DELETE", "/_search/scroll", scroll), ("DELETE", "/_pit", pit)]
    assert [other.status(*request) for request in uses + ends] == [404] * 4
    assert other.status("DELETE", "/_search/scroll/_all") == 403
    assert [owner.status(*request) for request in uses] == [200, 200]
    admin.ok("PUT", f"/_security/role/{owner.name}", role(read="open"))
    assert [owner.status(*request) for request in uses + ends] == [403, 403, 200, 200]


def test_monitoring_shows_no_documents_and_no_secrets(admin):
    admin.add_key()
    watcher = admin.add_user("monitor")
    shown = [
        watcher.ok("GET", target) for target in ("/_cluster/state", "/_nodes", "/_cluster/settings?include_defaults")
    ]
    state = admin.client.node.cluster.state
    secrets = [user.password_hash for user in state.users.values()] + [
        key.secret_hash for key in state.api_keys.values()
    ]
    assert not [secret for secret in secrets if secret in json.dumps(shown)]
    assert watcher.status("GET", "/_search") == watcher.status("POST", "/_tasks/_cancel") == 403


def test_the_secrets_of_remotes_and_repositories_are_never_shown(admin, caplog):
    own_address = f"127.0.0.1:{admin.port}"
    remote = {"seeds": own_address, "username": "someone", "password": SECRET[::-1]}
    bucket = {"bucket": "b", "endpoint": f"http://{own_address}", "access_key": "k", "secret_key": SECRET[::-1]}
    shown = [
        admin.ok("PUT", "/_cluster/settings", {"persistent": {"cluster.remote.far": remote}}),
        admin.ok("PUT", "/_snapshot/bucket?verify=false", {"type": "s3", "settings": bucket}),
        admin.call("GET", "/far:open/_search"),
        *(admin.ok("GET", path) for path in ("/_cluster/settings", "/_cluster/state", "/_snapshot", "/_remote/info")),
    ]
    assert admin.add_user(read="open").status("GET", "/far:open/_search") == 403
    admin.ok("PUT", "/_cluster/settings", {"persistent": {"cluster.remote.*": None}})
    admin.ok("DELETE", "/_snapshot/bucket")
    assert SECRET[::-1] not in json.dumps(shown) + caplog.text


_patterns = st.text("ab*", min_size=1, max_size=5)


@settings(derandomize=True, deadline=None)
@given(_patterns, _patterns, st.data())
def test_a_right_on_a_pattern_covers_every_name_that_it_matches(granted, asked, data):
    rights = Rights([Role(indices=(IndexGrant((granted,), ("write",)),))])
    name = "".join(data.draw(st.text("abc", max_size=3)) if letter == "*" else letter for letter in asked)
    assert rights.on_index(["delete"], name) == matches(granted, name)
    assert rights.on_index(["delete"], name) or not rights.on_index(["delete"], asked)
    assert not rights.on_index(["read"], name)
