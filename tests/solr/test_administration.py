import pytest

from tamis.api.solr.app import is_for_solr
from tamis.api.solr.bodies import FORM
from tests.api.harness import api
from tests.security.site import secured
from tests.solr.harness import Collection

__all__ = ["api"]

STEMMED = {
    "name": "stemmed",
    "class": "solr.TextField",
    "analyzer": {
        "charFilters": [{"class": "solr.HTMLStripCharFilterFactory"}],
        "tokenizer": {"class": "solr.StandardTokenizerFactory"},
        "filters": [
            {"name": "lowercase"},
            {"name": "asciiFolding"},
            {"class": "solr.StopFilterFactory", "words": "lang/stopwords_en.txt", "ignoreCase": "true"},
            {"class": "solr.SnowballPorterFilterFactory", "language": "English"},
        ],
    },
}


def test_a_schema_shapes_documents_and_outlasts_a_restart(api):
    shop = Collection(api)
    shop.update([{"id": "0", "early_s": "before the change"}])
    fields = [
        {"name": "name", "type": "stemmed", "required": True},
        {"name": "stock", "type": "pint", "default": "0"},
        {"name": "secret", "type": "string", "stored": "false"},
        {"name": "all", "type": "strings"},
    ]
    copies = [{"source": "*", "dest": "_text_"}, {"source": "*_tag", "dest": ["all"]}]
    commands = {
        "add-field-type": STEMMED,
        "add-field": fields,
        "add-dynamic-field": {"name": "*_tag", "type": "string"},
    }
    shop.ok("schema", {}, commands | {"add-copy-field": copies})
    shop.update([{"id": "1", "name": "<b>Running</b> cafés", "secret": "x", "a_tag": "red", "early_s": "after"}])
    api.restart()
    shop = Collection(api, shop.name)
    shop.update([{"id": "2", "name": "runs", "b_tag": "blue"}])
    assert (shop.ids("name:run"), shop.ids("name:cafe AND secret:x AND red AND after")) == ("12", "1")
    assert shop.get("2") == {"name": "runs", "stock": 0, "b_tag": "blue", "all": ["blue"]}
    assert "secret" not in shop.get("1")
    assert "missing required field: name" in shop.refusal("update", {}, [{"id": "3"}])[1]
    assert shop.ok("schema/fieldtypes/stemmed")["fieldType"] == STEMMED
    assert shop.ok("schema/fields/all", {"showDefaults": "true"})["field"]["multiValued"] is True
    assert shop.ok("schema/copyfields")["copyFields"][1] == {"source": "*_tag", "dest": "all"}
    assert shop.ok("schema/uniquekey")["uniqueKey"] == shop.ok("schema")["schema"]["uniqueKey"] == "id"


def test_a_field_changes_freely_until_a_document_uses_it(empty):
    empty.ok("schema", {}, {"add-field": [{"name": name, "type": "string"} for name in ("n", "spare")]})
    empty.ok("schema", {}, {"replace-field": {"name": "n", "type": "pint"}, "delete-field": {"name": "spare"}})
    empty.update([{"id": "1", "n": "5", "guessed": "x"}])
    empty.ok("schema", {}, {"replace-field": {"name": "n", "type": "pints"}})
    assert empty.get("1")["n"] == [5]
    before = empty.ok("schema")["schema"]
    assert {"name": "guessed", "type": "text_general"} in before["fields"]
    for command, named in [
        ({"replace-field": {"name": "n", "type": "string"}}, "[n]"),
        ({"delete-field": {"name": "n"}}, "[n]"),
        ({"add-field": {"name": "guessed", "type": "string"}}, "already exists"),
        ({"add-field": {"name": "_version_", "type": "plong"}}, "already exists"),
        ({"add-field": {"name": "m", "type": "pint", "default": "none"}}, "'none'"),
        ({"add-field": {"name": "m", "type": "absent"}}, "'absent' not found"),
        ({"add-copy-field": {"source": "n", "dest": "absent"}}, "'absent'"),
        ({"add-field-type": {"name": "money", "class": "solr.CurrencyFieldType"}}, "CurrencyFieldType"),
        ({"add-field-type": STEMMED | {"analyzer": {"tokenizer": {"name": "magic"}}}}, "magic"),
    ]:
        status, message = empty.refusal("schema", {}, {"add-dynamic-field": {"name": "x_*", "type": "pint"}} | command)
        assert status == 400 and named in message
    assert empty.ok("schema")["schema"] == before


def test_a_tenant_stays_on_one_shard(client):
    shared = Collection(client, numShards=4)
    shared.update([{"id": f"{tenant}!{number}", "t_s": tenant} for tenant in "abcdefgh" for number in range(5)])
    routed = shared.select(_route_="a!", facet="true", facet__field="t_s", facet__mincount=1, json__nl="map")
    counts = routed["facet_counts"]["facet_fields"]["t_s"]
    assert "a" in counts and len(counts) < 8 and set(counts.values()) == {5}
    assert shared.get("c!3") == {"t_s": "c"} and client.ok("GET", f"/{shared.name}/_doc/c!3")["found"]
    status = shared.admin("CLUSTERSTATUS", collection=shared.name, _route_="a!")["cluster"]["collections"]
    assert len(status[shared.name]["shards"]) == 1


def test_aliases_and_deletion(client):
    old, new, alias = Collection(client), Collection(client), Collection(client, "current")
    old.update([{"id": "1", "n_i": 1}])
    alias.admin("CREATEALIAS", name="current", collections=old.name)
    assert alias.ids() == "1"
    alias.admin("createalias", name="current", collections=f"{new.name},{old.name}")
    alias.update([{"id": "2"}])
    assert (alias.ids(sort="n_i desc"), new.ids()) == ("12", "2")
    assert alias.admin("LISTALIASES")["aliases"] == {"current": f"{new.name},{old.name}"}
    assert (
        alias.refusal("/admin/collections", {"action": "CREATEALIAS", "name": "current", "collections": ","})[0] == 400
    )
    alias.admin("DELETEALIAS", name="current")
    old.admin("DELETE", name=old.name)
    assert {old.name, new.name} & set(old.admin("LIST")["collections"]) == {new.name}
    assert old.refusal("update", {}, [{"id": "1"}])[0] == alias.refusal("select")[0] == 404
    for params in ({"action": "DELETE", "name": "*"}, {"action": "SPLITSHARD"}, {"action": "CREATE", "name": new.name}):
        assert new.refusal("/admin/collections", params)[0] == 400


@pytest.mark.parametrize("mark", [{"user-agent": "Mozilla/5.0"}, {"sec-fetch-site": "none"}])
def test_no_link_image_or_form_changes_anything(books, mark):
    assert books.refusal("/admin/collections", {"action": "DELETE", "name": books.name}, headers=mark)[0] == 403
    assert books.refusal("/admin/collections", {}, f"action=DELETE&name={books.name}", FORM, mark)[0] == 403
    for path, content_type in (("update", FORM), ("update/json", "text/plain"), ("schema", "")):
        assert books.refusal(path, {}, '{"delete": "a"}', content_type, mark)[0] == 403
    assert "stream.body" in books.refusal("update", {"stream.body": "<delete><id>a</id></delete>"})[1]
    books.ok("update", {}, "<commit/>", "text/xml", mark)
    assert books.ok("select", {"q": "*:*"}, headers=mark)["response"]["numFound"] == 5


def test_an_index_may_be_named_solr():
    assert not any(map(is_for_solr, ["/solr", "/solr/", "/solr/?pretty", "/solr/_search", "/solrs/a/select"]))


@pytest.fixture
def admin(tmp_path):
    with secured(tmp_path / "data") as caller:
        yield caller


def test_each_step_of_an_update_needs_its_privilege(admin):
    admin.ok("GET", "/solr/admin/collections?action=CREATE&name=notes")
    writer, editor = admin.add_user(create="notes"), admin.add_user(write="notes", read="notes")

    def statuses(body, query="commit=true"):
        return [user.status("POST", f"/solr/notes/update?{query}", body) for user in (writer, editor)]

    assert statuses({"add": {"doc": {"id": "1"}}}) == [200, 200]
    assert statuses({"add": {"doc": {"id": "1", "_version_": 1}}}) == [403, 200]
    assert statuses({"delete": "1"}) == statuses({"delete": {"query": "*:*"}}) == [403, 200]
    assert statuses({"optimize": {}}) == [403, 403]
    assert (writer.status("GET", "/solr/notes/select"), editor.status("GET", "/solr/notes/select")) == (403, 200)
    assert editor.status("GET", "/solr/notes/select?collection=notes,other") == 403
    assert admin.using(None).call("GET", "/solr/notes/select")[1]["error"]["code"] == 401
