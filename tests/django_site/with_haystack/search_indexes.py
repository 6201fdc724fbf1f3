from haystack import indexes
from library.models import Book


class BookIndex(indexes.SearchIndex, indexes.Indexable):
    text = indexes.CharField(document=True, use_template=True)
    title = indexes.CharField(model_attr="title", boost=2)
    title_start = indexes.EdgeNgramField(model_attr="title")
    title_part = indexes.NgramField(model_attr="title")
    genre = indexes.CharField(model_attr="genre", faceted=True)
    published = indexes.DateField(model_attr="published")
    pages = indexes.IntegerField(model_attr="pages")
    on_shelf = indexes.BooleanField(model_attr="on_shelf")

    def get_model(self):
        return Book
