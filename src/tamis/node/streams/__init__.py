"""Data streams: a name for a row of hidden indices, of which the last takes the writes.

A stream has no record of its own. Each backing index says which stream it is in, and holds the stream's aliases, so a
stream is created, rolled over, backed up and deleted by the same edits as its indices are.
"""
