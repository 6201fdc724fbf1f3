"""Lifecycle policies: what becomes of an index as it ages.

An index's metadata says how far it has come, and every action can be repeated, so any master can carry on from there.
"""
