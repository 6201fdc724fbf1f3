"""The cases for Haystack's Elasticsearch backend, and those for what only its Solr backend does."""

from datetime import date

from haystack.forms import SearchForm
from haystack.inputs import AltParser
from with_haystack import tests as shared

from with_solr.schema import create_collection

setUpModule = create_collection


class Catalogue(shared.Catalogue):
    def test_searching_for_words(self):
        """Solr joins words with OR."""
        self.assertEqual(shared.numbers(SearchForm({"q": "hunting whales"}).search()), [1, 4])

    def test_highlighting_and_spelling(self):
        [result] = self.books.filter(content="pirate").highlight()
        self.assertIn("with <em>pirates</em> to", result.highlighted["text"][0])
        self.assertEqual(self.books.spelling_suggestion("captian"), "captain")
        self.assertEqual(self.books.auto_query("captian").spelling_suggestion(), "(captain)")

    def test_facets_and_stats(self):
        faceted = self.books.facet("genre", mincount=1).query_facet("pages", "[400 TO *]")
        counts = faceted.date_facet("published", date(1800, 1, 1), date(1900, 1, 1), "year", 50).facet_counts()
        self.assertEqual(counts["fields"], {"genre": [("adventure", 3), ("romance", 2)]})
        self.assertEqual(counts["queries"], {"pages:[400 TO *]": 3})
        self.assertEqual(counts["ranges"], {"published": [("1800-01-01T00:00:00Z", 2), ("1850-01-01T00:00:00Z", 3)]})
        self.assertEqual(self.books.stats("pages").stats_results()["pages"]["max"], 635)

    def test_another_parser(self):
        found = self.books.filter(content=AltParser("dismax", "island persuasion", qf="title", mm=1))
        self.assertEqual(shared.numbers(found), [3, 5])
