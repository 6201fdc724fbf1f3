"""Span and interval queries, which both build stretches of a field's positions out of smaller ones."""
