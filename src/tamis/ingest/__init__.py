"""Ingest pipelines, which change documents before they are written.

    definition → parsing → pipeline of stages, each a processor's step with its condition and its failure handlers

A pipeline takes a batch through one stage at a time. A processor is a function that reads its options and returns a
step, and a step changes one document. Nothing here knows of indices or nodes.
"""
