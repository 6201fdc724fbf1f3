"""Users, roles and API keys through the `_security` API."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from elasticsearch import AuthenticationException, AuthorizationException, Elasticsearch

from tamis.node.security import api_keys, sign_in
from tests.api.harness import Client
from tests.security.site import PASSWORD, SIGN_IN, Caller, administrator, role, served

WHO = "/_security/_authenticate"


def test_the_official_client_manages_accounts(admin):
    with Elasticsearch(f"http://127.0.0.1:{admin.port}", headers={"Authorization": admin.authorization}) as es:
        granted = role("manage_own_api_key", read="open")
        assert es.security.put_role(name="staff", **granted)["role"] == {"created": True}
        stored = es.security.get_role(name="staff")["staff"]
        assert es.security.put_role(name="staff", **stored)["role"] == {"created": False}
        assert es.security.put_user(username="ann", password="p:ssword", roles=["staff"], email="a@b")["created"]
        assert es.security.get_user(username="ann,nobody").body == {
            "ann": {
                "username": "ann",
                "roles": ["staff"],
                "full_name": None,
                "email": "a@b",
                "metadata": {},
                "enabled": True,
            }
        }
    with Elasticsearch(f"http://127.0.0.1:{admin.port}") as es:
        ann = es.options(basic_auth=("ann", "p:ssword"))
        answer = ann.security.has_privileges(
            cluster=["monitor"], index=[{"names": ["open", "o*"], "privileges": ["read"]}]
        )
        assert (answer["cluster"], answer["index"]) == (
            {"monitor": False},
            {"open": {"read": True}, "o*": {"read": False}},
        )
        key = ann.security.create_api_key(name="phone", expiration="1d")
        assert es.options(api_key=(key["id"], key["api_key"])).count()["count"] == 2
        with pytest.raises(AuthorizationException):
            es.options(api_key=key["encoded"]).count(index="vault")
        assert ann.security.invalidate_api_key(owner=True)["invalidated_api_keys"] == [key["id"]]
        with pytest.raises(AuthenticationException):
            es.options(api_key=key["encoded"]).count()


def test_a_change_to_a_user_holds_from_the_next_request(admin):
    user = admin.add_user(read="open")
    path = f"/_security/user/{user.name}"
    assert user.ok("GET", WHO)["roles"] == [user.name]
    admin.ok("PUT", f"{path}/_disable")
    assert user.status("GET", WHO) == 401
    admin.ok("PUT", f"{path}/_enable")
    user.ok("POST", "/_security/user/_password", {"password": "another one"})
    assert user.status("GET", WHO) == 401
    user = admin.as_user(user.name, "another one")
    assert user.status("GET", "/open/_count") == 200
    assert admin.ok("DELETE", f"/_security/role/{user.name}") == {"found": True}
    assert user.status("GET", "/open/_count") == 403
    assert admin.ok("PUT", path, {"roles": ["superuser"]}) == {"created": False}
    assert user.status("GET", "/vault/_count") == 200
    assert [admin.status("DELETE", path), user.status("GET", WHO), admin.status("DELETE", path)] == [200, 401, 404]


@pytest.mark.parametrize(
    "header", ["Basic", "Basic !!", "Basic ZWxhc3RpYw==", "Basic /zr/", "Bearer YTpi", "ApiKey YTpi", "Basic é"]
)
def test_malformed_credentials_are_refused(admin, header):
    assert admin.using(header).refusal("GET", WHO)[:2] == (401, "security_exception")


def test_a_password_is_hashed_once_for_all_requests_and_a_wrong_one_each_time(admin, monkeypatch):
    user, checked, fits = admin.add_user(), [], sign_in.password_fits
    monkeypatch.setattr(sign_in, "password_fits", lambda *arguments: checked.append(1) or fits(*arguments))
    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(lambda _: user.status("GET", WHO), range(16))) == {200}
    assert len(checked) == 1
    for stranger in (admin.as_user(user.name, "wrong"), admin.as_user("unknown")) * 2:
        assert stranger.status("GET", WHO) == 401
    assert len(checked) == 5
    monkeypatch.setattr(admin.client.node.pools.passwords, "unfinished", 10**6)
    assert (admin.as_user("unknown").status("GET", WHO), user.status("GET", WHO)) == (429, 200)


def test_a_key_can_do_no_more_than_its_roles_and_its_owner_then_and_now(admin):
    owner = admin.add_user("manage_own_api_key", read="open")
    greedy = owner.add_key(role_descriptors={"all": role("all", all="*")})
    modest, plain = owner.add_key(role_descriptors={"none": {}}), owner.add_key()
    assert [key.status("GET", "/open/_count") for key in (greedy, modest, plain)] == [200, 403, 200]
    assert greedy.status("GET", "/vault/_count") == greedy.status("GET", "/") == 403
    assert plain.status("POST", "/_security/user/_password", {"password": "taken over"}) == 403
    assert plain.status("POST", "/_security/api_key", {"name": "child"}) == 400
    admin.ok("PUT", f"/_security/role/{owner.name}", role(read="vault"))
    assert plain.status("GET", "/open/_count") == plain.status("GET", "/vault/_count") == 403
    admin.ok("DELETE", f"/_security/user/{owner.name}")
    admin.ok("PUT", f"/_security/user/{owner.name}", {"password": PASSWORD, "roles": ["superuser"]})
    assert plain.status("GET", WHO) == 401


def test_keys_end_and_are_forgotten(admin, monkeypatch):
    owner, other = admin.add_user("manage_own_api_key"), admin.add_user("manage_own_api_key")
    expired, lasting = owner.add_key(expiration="0ms"), owner.add_key(name="lasting", metadata={"a": 1})
    assert (expired.status("GET", WHO), lasting.ok("GET", WHO)["api_key"]["name"]) == (401, "lasting")
    [listed] = owner.ok("GET", "/_security/api_key?owner=true&active_only=true")["api_keys"]
    assert lasting.ok("GET", f"/_security/api_key?id={lasting.name}")["api_keys"] == [listed]
    assert (listed["metadata"], listed["username"], listed["invalidated"]) == ({"a": 1}, owner.name, False)
    doomed = {"ids": [lasting.name]}
    assert other.status("GET", "/_security/api_key") == other.status("DELETE", "/_security/api_key", doomed) == 403
    assert other.ok("DELETE", "/_security/api_key", doomed | {"owner": True})["invalidated_api_keys"] == []

    monkeypatch.setattr(api_keys, "MAX_KEYS_PER_USER", 2)
    owner.add_key()
    assert owner.status("POST", "/_security/api_key", {"name": "third"}) == 400
    assert admin.ok("GET", f"/_security/api_key?id={expired.name}") == {"api_keys": []}
    admin.ok("DELETE", "/_security/api_key", {"name": "last*"})
    assert admin.ok("DELETE", "/_security/api_key", doomed)["previously_invalidated_api_keys"] == [lasting.name]


@pytest.mark.parametrize(
    ("method", "path", "body", "cause"),
    [
        ("PUT", "role/r", {"indices": [{"names": "a", "privileges": ["read"], "query": {}}]}, "[query]"),
        ("PUT", "role/r", {"indices": [{"names": "a", "privileges": ["read"], "field_security": {}}]}, "[field_sec"),
        ("PUT", "role/r", {"run_as": ["elastic"]}, "[run_as] is not supported"),
        ("PUT", "role/r", {"global": {"profile": {}}}, "[global] is not supported"),
        ("PUT", "role/r", role("fly"), "unknown cluster privilege [fly]"),
        ("PUT", "role/r", role(read="/a.*/"), "only [*] is special"),
        ("PUT", "role/r", {"description": "x" * 300_000}, "at most"),
        ("PUT", "role/r?refresh=soon", {}, "refresh"),
        ("PUT", "role/superuser", {}, "reserved"),
        ("PUT", "user/elastic", {"roles": []}, "reserved"),
        ("DELETE", "user/elastic", None, "reserved"),
        ("PUT", "user/elastic/_disable", None, "their own account"),
        ("PUT", "user/u", {"roles": []}, "password must be specified"),
        ("PUT", "user/u", {"roles": [], "password": "short"}, "at least [6]"),
        ("PUT", "user/u", {"password": PASSWORD}, "roles are missing"),
        ("PUT", "user/u", {"roles": [], "password_hash": "$2a$10$"}, "[password_hash] is not supported"),
        ("PUT", "user/a:b", {"roles": [], "password": PASSWORD}, "may not contain [:]"),
        ("PUT", "user/u/_password", {"password": PASSWORD}, "must exist"),
        ("POST", "api_key", {}, "api key name"),
        ("POST", "api_key", {"name": "k", "expiration": "soon"}, "[expiration]"),
        ("POST", "api_key", {"name": "k", "role_descriptors": {"r": role(fly="a")}}, "unknown index privilege"),
        ("DELETE", "api_key", {}, "must be specified"),
        ("DELETE", "api_key", {"ids": [], "owner": True}, "cannot be empty"),
    ],
)
def test_what_is_wrong_or_not_built_is_refused(admin, method, path, body, cause):
    status, _, reason = admin.refusal(method, f"/_security/{path}", body)
    assert status == 400 and cause in reason and PASSWORD not in reason


def test_accounts_are_not_made_where_nothing_would_enforce_them(tmp_path):
    api = Client(tmp_path)
    status, _, reason = api.refusal("PUT", "/_security/user/u", {"password": PASSWORD, "roles": []})
    api.close()
    assert status == 400 and "xpack.security.enabled" in reason


def test_accounts_hold_on_every_node_at_once(nodes):
    data, coordinator = nodes.add(SIGN_IN), nodes.add(SIGN_IN | {"node.roles": ""})
    with served(data) as data_port, served(coordinator) as port:
        admin = administrator(data, data_port)
        assert not coordinator.node.folder.first_password_path.exists()
        for index in ("open", "vault"):
            admin.ok("PUT", f"/{index}/_doc/1?refresh", {})
        near = admin.add_user(read="open", write="open")
        far = Caller(coordinator, port, near.authorization)
        assert far.status("PUT", "/open/_doc/2?refresh", {"new": 1}) == 201
        assert (far.ok("GET", "/_count")["count"], far.status("GET", "/vault/_doc/1")) == (2, 403)
        scroll = {"scroll_id": near.ok("GET", "/_search?scroll=1m&size=1")["_scroll_id"]}
        assert (admin.status("POST", "/_search/scroll", scroll), far.status("POST", "/_search/scroll", scroll)) == (
            404,
            200,
        )
        admin.ok("PUT", f"/_security/user/{near.name}/_disable")
        assert far.status("GET", "/_count") == 401
