"""Painless's grammar: source → tokens → nodes."""
