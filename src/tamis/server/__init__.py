"""Serves a node over HTTP."""
