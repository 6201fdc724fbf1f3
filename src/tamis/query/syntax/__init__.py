"""Lucene's query syntax, from text to clauses. It knows no mapping: `dsl.query_string` gives the clauses meaning."""

from tamis.query.syntax.parser import parse_syntax
from tamis.query.syntax.tokens import escape

__all__ = ["escape", "parse_syntax"]
