"""pysolr, unmodified, over HTTP."""

from datetime import datetime

import pysolr
import pytest

from tests.security.site import served


@pytest.fixture
def solr(empty):
    with served(empty.client) as port:
        connection = pysolr.Solr(f"http://127.0.0.1:{port}/solr/{empty.name}", always_commit=True)
        yield connection
        connection.get_session().close()


def test_a_whole_session(solr):
    def ids(results):
        return [document["id"] for document in results]

    solr.ping()
    solr.add([{"id": "1", "title": "A ripe banana", "n_i": 1}, {"id": "2", "title": "Banana bread", "n_i": 2}])
    solr.add([{"id": "3", "title": "Rye <bread> & butter", "at_dt": datetime(2020, 1, 2)}], boost={"title": 2})
    solr.add([{"id": "1", "n_i": 4}], fieldUpdates={"n_i": "inc"})
    assert solr.search("id:3", fl="title,at_dt").docs == [
        {"title": ["Rye <bread> & butter"], "at_dt": "2020-01-02T00:00:00Z"}
    ]
    found = solr.search("title:banana", sort="n_i desc", facet="on", hl="true", **{"facet.field": "n_i", "hl.fl": "*"})
    assert (ids(found), found.facets["facet_fields"]) == (["1", "2"], {"n_i": ["2", 1, "5", 1]})
    assert found.highlighting["2"] == {"title": ["<em>Banana</em> bread"]}
    assert ids(solr.search(" OR ".join(f"id:{number}" for number in range(3, 300)))) == ["3"]  # goes as a form
    assert ids(solr.search("*:*", sort="id asc", rows=2, cursorMark="*")) == ["1", "2", "3"]
    assert solr.search("bananna", df="title", spellcheck="true").spellcheck["suggestions"][1]["suggestion"] == [
        "banana"
    ]
    assert ids(solr.more_like_this("id:1", "title", **{"mlt.mintf": 1, "mlt.mindf": 1})) == ["2"]
    assert solr.suggest_terms("title", "b") == {"title": [("banana", 2), ("bread", 2), ("butter", 1)]}
    with pytest.raises(pysolr.SolrError, match="undefined field nowhere"):
        solr.search("nowhere:1")
    solr.delete(id=["1"])
    solr.delete(q="title:rye")
    solr.commit(expungeDeletes=True)
    solr.optimize()
    assert ids(solr.search("*:*")) == ["2"]
