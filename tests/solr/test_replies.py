def typed(element):
    return [(child.tag, child.get("name"), child.text) for child in element]


def test_xml_names_the_type_of_each_value(empty):
    fields = {"n_l": 1, "n_i": 2, "x_f": 0.5, "on_b": True, "at_dt": "2020-01-02T03:04:05Z", "s_s": "<&\r\x01"}
    empty.update([{"id": "1", **fields, "x_ds": [1]}])
    result = empty.select(wt="xml", fl="*,score,new:n_l").find("result")
    assert (result.get("name"), result.get("numFound"), result.get("start")) == ("response", "1", "0")
    found = {name: (tag, text) for tag, name, text in typed(result.find("doc"))}
    assert [found.pop(name)[0] for name in ("_version_", "score", "x_ds")] == ["long", "float", "arr"]
    assert found == {
        **{"id": ("str", "1"), "n_l": ("long", "1"), "new": ("long", "1"), "n_i": ("int", "2")},
        **{"x_f": ("float", "0.5"), "on_b": ("bool", "true"), "at_dt": ("date", fields["at_dt"])},
        "s_s": ("str", "<&\r#1;"),
    }
    assert result.find("doc/arr")[0].tag == "double"
    assert typed(empty.ok("get", {"id": "1", "fl": "n_i", "wt": "xml"}).find("doc")) == [("int", "n_i", "2")]


def test_components_and_errors_in_xml(books):
    counting = {"facet": "on", "facet__field": "genre_s", "facet__limit": 1, "facet__missing": "on"}
    reply = books.select(wt="xml", stats="on", stats__field="published_dt", **counting)
    assert typed(reply.find(".//lst[@name='genre_s']")) == [("int", "sea", "2"), ("int", None, "1")]
    assert reply.find(".//date[@name='min']").text == "1813-01-28T00:00:00Z"
    status, reply = books.call("select", {"wt": "xml", "q": "absent:1"})
    assert status == 400 and "absent" in reply.find("lst[@name='error']/str[@name='msg']").text


def test_the_header_echoes_what_was_sent(books):
    body = "{query: {term: {f: genre_s, query: sea}}, facet: {pages: 'sum(pages_i)'}}"
    reply = books.ok("query", {"useParams": "", "debugQuery": "false"}, body)
    assert reply["responseHeader"]["params"] == {"useParams": "", "debugQuery": "false", "json": body}
    assert reply["facets"] == {"count": 2, "pages": 935}
    assert "debugQuery" in books.refusal("select", {"debugQuery": "true"})[1]


def test_group_values_have_their_fields_types(empty):
    fields = {"on_b": False, "at_dt": "1970-01-01T00:00:00Z", "x_f": 0.1, "n_i": 0, "s_s": ""}
    empty.update([{"id": "1", **fields}])
    reply = empty.select(group="true", group__field=list(fields))
    assert repr({name: each["groups"][0]["groupValue"] for name, each in reply["grouped"].items()}) == repr(fields)
    assert reply["responseHeader"]["params"]["group"] == "true"
