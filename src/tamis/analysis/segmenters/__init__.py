"""Tokenizers for the languages that are written without spaces between words, each on a library's dictionary."""
