from django_elasticsearch_dsl import Document, fields
from django_elasticsearch_dsl.registries import registry
from library.models import Author, Book


@registry.register_document
class BookDocument(Document):
    title = fields.TextField(fields={"raw": fields.KeywordField(), "suggest": fields.CompletionField()})
    summary = fields.TextField(analyzer="english")
    genre = fields.KeywordField()
    authors = fields.NestedField(properties={"name": fields.TextField()})

    class Index:
        name = "dsl-books"

    class Django:
        model = Book
        fields = ("published", "pages", "on_shelf")
        related_models = (Author,)

    def get_instances_from_related(self, author):
        return author.book_set.all()
