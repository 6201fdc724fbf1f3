"""Documents and searches through the Python API."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pytest

import tamis
from tamis.embedded import index as index_module


@dataclass
class Book:
    isbn: int
    title: str
    published: date


@pytest.fixture
def books(db):
    index = db.create_index("books", {"title": {"type": "text", "analyzer": "english"}, "published": "date"})
    shelf = [
        Book(1, "Moby-Dick; or, The Whale", date(1851, 10, 18)),
        Book(2, "Whales", date(1987, 1, 1)),
        Book(3, "Emma", date(1815, 12, 23)),
    ]
    assert index.add_many(shelf, id_field="isbn") == 3
    return index


def ids(hits):
    return [hit.id for hit in hits]


def test_search_by_string_or_dsl(books):
    hits = books.search("whale")
    assert (ids(hits), hits.total) == (["2", "1"], 2)
    assert hits[0].score > hits[1].score
    assert (hits[0]["title"], hits[0].get("author"), "title" in hits[0]) == ("Whales", None, True)
    assert ids(books.search({"range": {"published": {"lt": date(1820, 1, 1)}}})) == ["3"]
    assert (books.count("title:whale"), len(books)) == (2, 3)


def test_sorting_paging_and_fields(books):
    page = books.search(sort="-published", offset=1, size=1, fields=("title",))
    assert (page, page.total) == ([tamis.Hit("1", None, {"title": "Moby-Dick; or, The Whale"})], 3)
    assert ids(books.search(sort=[{"published": {"order": "asc"}}, "isbn"])) == ["3", "1", "2"]
    assert books.search(fields=[])[0].source == {}


def test_every_change_shows_in_the_next_search(books):
    made_up = books.add({"title": "Persuasion"})
    assert ids(books.search("persuasion")) == [made_up]
    books.update(3, {"title": "Emma and the whale"})
    assert books.get(3) == {"isbn": 3, "title": "Emma and the whale", "published": "1815-12-23"}
    assert books.count("whale") == 3
    assert (books.delete(2), books.delete(2), 2 in books, books.get(2)) == (True, False, False, None)
    assert books.count("whale") == 2


def test_numpy_values_and_uuids(books):
    assert books.add({"ratings": np.array([4, 5]), "mean": np.float32(4.5)}, id=np.int64(9)) == "9"
    assert books.get(9) == {"ratings": [4, 5], "mean": 4.5}
    assert books.add({}, id=UUID(int=1)) == str(UUID(int=1))


def test_bad_documents_are_named_and_the_others_added(books, monkeypatch):
    monkeypatch.setattr(index_module, "BATCH_DOCUMENTS", 2)
    documents = [{"isbn": 4}, {"isbn": 5, "published": "soon"}, {}, {"isbn": 6, "cover": object()}, {"isbn": 7}]
    with pytest.raises(tamis.RejectedDocumentsError, match="3 of 5 documents were rejected") as raised:
        books.add_many(iter(documents), id_field="isbn")
    assert [position for position, _ in raised.value.rejections] == [1, 2, 3]
    assert all(cause in str(raised.value) for cause in ("[published]", "no [isbn]", "[object]"))
    assert ids(books.search(sort="isbn")) == ["1", "2", "3", "4", "7"]


def test_a_number_too_long_to_spell_is_one_bad_id(books):
    with pytest.raises(tamis.RejectedDocumentsError, match="1 of 2 documents were rejected"):
        books.add_many([{"isbn": 10**5000}, {"isbn": 9}], id_field="isbn")
    assert 9 in books


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda books: books.add({"published": "soon"}), r"\[published\]"),
        (lambda books: books.add([{"title": "Emma"}]), "use add_many"),
        (lambda books: books.add({"title": "\ud800"}), "surrogate"),
        (lambda books: books.add({}, id=""), "must not be empty"),
        (lambda books: books.add({}, id=1.5), "a string or an integer"),
        (lambda books: books.add({}, id="\ud800"), "surrogate"),
        (lambda books: books.update(99, {"title": "Emma"}), "document missing"),
        (lambda books: books.search('"whale'), "whale"),
        (lambda books: books.search("\ud800"), "surrogate"),
        (lambda books: books.search(sort="nonesuch"), r"No mapping found for \[nonesuch\]"),
        (lambda books: books.search({"query": {"match_all": {}}}), r"unknown query \[query\]"),
    ],
)
def test_mistakes_raise_an_error_that_names_them(books, mistake, named):
    with pytest.raises(tamis.TamisError, match=named):
        mistake(books)
    assert len(books) == 3


def test_one_document_is_not_many(books):
    with pytest.raises(TypeError, match="use add"):
        books.add_many({"title": "Emma"})


def test_numpy_dates_and_decimals_are_searched_as_what_they_are(books):
    days = np.array(["2024-01-31T12:00", "NaT"], "datetime64[ns]")
    books.add({"published": days[0], "reprinted": days, "withdrawn": days[1], "price": Decimal("10.50")}, id="new")
    noon = "2024-01-31T12:00:00.000000000"
    assert books.get("new") == {"published": noon, "reprinted": [noon, None], "withdrawn": None, "price": 10.5}
    assert books.count("published:2024-01-31 AND price:>9") == 1


def test_a_float_that_json_lacks_never_passes_for_no_bound_or_no_value(books):
    with pytest.raises(tamis.TamisError, match=r"\[inf\] cannot be written"):
        books.add({"sizes": np.array([1, np.inf])})
    with pytest.raises(tamis.TamisError, match=r"\[nan\] cannot be written"):
        books.count({"range": {"isbn": {"gt": float("nan")}}})


def test_the_source_cannot_be_queried(books):
    with pytest.raises(tamis.TamisError, match=r"Cannot search on field \[_source\]"):
        books.count({"match": {"_source": "whale"}})
