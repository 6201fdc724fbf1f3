"""Ingest pipelines on a node: storing them, choosing those of a write, and running them on an ingest node."""
