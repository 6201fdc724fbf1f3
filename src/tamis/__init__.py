"""Tamis: a search and analytics engine."""
