"""The catalogue of a small library."""

from django.db import models


class Author(models.Model):
    name = models.CharField(max_length=100)


class Book(models.Model):
    title = models.CharField(max_length=200)
    summary = models.TextField()
    genre = models.CharField(max_length=30)
    published = models.DateField()
    pages = models.IntegerField()
    on_shelf = models.BooleanField(default=True)
    authors = models.ManyToManyField(Author)
