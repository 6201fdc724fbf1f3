"""The classes of search, drawn from the documents of a corpus."""
