"""A collection's schema: a description in Solr's words, and the mapping that follows from it."""
