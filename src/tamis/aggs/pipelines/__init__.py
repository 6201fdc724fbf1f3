"""Pipelines, which work on the results of other aggregations."""
