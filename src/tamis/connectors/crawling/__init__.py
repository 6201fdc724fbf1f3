"""Keeps an index in step with a web site."""
