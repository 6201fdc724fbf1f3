"""The segment file: terms, postings, columns and stored source, and how segments are built and merged."""
