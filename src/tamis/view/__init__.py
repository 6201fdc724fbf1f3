"""Manifests, and the immutable set of segments that one names."""
