from django.core.management import call_command
from django.test import TestCase
from library.models import Author, Book

from with_dsl.documents import BookDocument


def titles(search):
    return [hit.title for hit in search]


def written_by(name):
    return BookDocument.search().query("nested", path="authors", query={"match": {"authors.name": name}})


class Catalogue(TestCase):
    fixtures = ("catalogue",)

    def setUp(self):
        call_command("search_index", "--rebuild", "-f", "--refresh")

    def test_searching(self):
        search = BookDocument.search()
        found = search.query("multi_match", query="hunting whales", fields=["title^2", "summary"])
        self.assertEqual([book.pk for book in found.to_queryset()], [1, 4])
        self.assertEqual(titles(search.query("match", title={"query": "tresure", "fuzziness": 1})), ["Treasure Island"])
        self.assertEqual(titles(written_by("austen").filter("term", on_shelf=True)), ["Pride and Prejudice"])

    def test_filtering_sorting_and_paging(self):
        search = BookDocument.search().filter("range", published={"gte": "1815-01-01"}).sort("-pages")
        self.assertEqual(search.count(), 4)
        self.assertEqual(titles(search[2:4]), ["Treasure Island", "Persuasion"])
        self.assertEqual(len(list(search.params(size=3).scan())), 4)

    def test_highlighting_and_completing(self):
        [hit] = BookDocument.search().query("match", summary="pirate").highlight("summary")
        self.assertEqual(hit.meta.highlight.summary, ["A boy sails with <em>pirates</em> to find buried gold."])
        reply = BookDocument.search().suggest("titles", "pers", completion={"field": "title.suggest"}).execute()
        self.assertEqual([option.text for option in reply.suggest.titles[0].options], ["Persuasion"])

    def test_the_index_follows_the_database(self):
        Author(pk=1, name="H. Melvill").save()
        self.assertEqual(titles(written_by("melvill")), ["Moby-Dick"])
        Book.objects.get(pk=1).delete()
        self.assertEqual(titles(written_by("melvill")), [])
