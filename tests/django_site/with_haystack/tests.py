from datetime import date

from django.core.management import call_command
from django.test import TestCase
from haystack.forms import SearchForm
from haystack.query import SQ, SearchQuerySet
from library.models import Book


def numbers(results):
    return [int(result.pk) for result in results]


class Catalogue(TestCase):
    fixtures = ("catalogue",)

    def setUp(self):
        call_command("rebuild_index", interactive=False, verbosity=0)
        self.books = SearchQuerySet().order_by("published")

    def test_searching_for_words(self):
        [result] = SearchForm({"q": "hunting whales"}).search()
        self.assertEqual(result.object.title, "Moby-Dick")

    def test_searching_with_operators(self):
        self.assertEqual(numbers(self.books.auto_query("captain -submarine")), [3, 1])
        self.assertEqual(numbers(self.books.auto_query('"white whale"')), [1])
        self.assertEqual(numbers(self.books.filter(SQ(content="austen") | SQ(title__startswith="treas"))), [2, 3, 5])
        self.assertEqual(numbers(self.books.filter(content__fuzzy="sistor")), [2])

    def test_filtering_sorting_and_paging(self):
        self.assertEqual(numbers(self.books.filter(pages__gte=430)), [2, 1])
        self.assertEqual(numbers(self.books.filter(published__lt=date(1860, 1, 1)).exclude(on_shelf="true")), [3])
        self.assertEqual(numbers(self.books.filter(pages__in=[249, 292]).narrow("genre_exact:adventure")), [5])
        self.assertEqual(numbers(SearchQuerySet().models(Book).order_by("-pages")[1:3]), [2, 4])
        self.assertEqual(self.books.count(), 5)

    def test_completing(self):
        self.assertEqual(numbers(self.books.autocomplete(title_start="pri prej")), [2])
        self.assertEqual(numbers(self.books.autocomplete(title_part="suasi")), [3])

    def test_highlighting_and_spelling(self):
        [result] = self.books.filter(content="pirate").highlight()
        self.assertIn("with <em>pirates</em> to", result.highlighted[0])
        self.assertEqual(self.books.auto_query("captian").spelling_suggestion(), "captain")

    def test_similar_books(self):
        """Elasticsearch's defaults ask for a word that occurs twice in the book, and in five books."""
        sequels = [
            Book.objects.create(title="Whale", summary="A whale.", genre="nature", published=date.today(), pages=9)
            for _ in range(4)
        ]
        similar = SearchQuerySet().more_like_this(sequels[0])
        self.assertEqual(sorted(numbers(similar)), [1, 4, *(book.pk for book in sequels[1:])])

    def test_the_index_follows_the_database(self):
        book = Book.objects.get(pk=5)
        book.summary = "A parrot counts pieces of eight."
        book.save()
        self.assertEqual(numbers(self.books.filter(content="parrots")), [5])
        book.delete()
        self.assertEqual(numbers(self.books.filter(content="parrots")), [])
