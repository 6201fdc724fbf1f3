"""Aggregations that sum up the documents of a bucket."""
