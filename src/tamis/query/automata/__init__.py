"""Finite automata over code points, and the terms of a field that one accepts.

Python lists the few edges of a nondeterministic automaton, one kernel makes it deterministic, and another runs it
along a term dictionary, seeking past the terms that cannot match.
"""

from tamis.query.automata.automaton import DEFAULT_STATE_LIMIT, Automaton
from tamis.query.automata.dictionary import TermMatch, locate_terms, matching_terms
from tamis.query.automata.patterns import levenshtein, literally, wildcard
from tamis.query.automata.regexp import regexp

__all__ = [
    "DEFAULT_STATE_LIMIT",
    "Automaton",
    "TermMatch",
    "levenshtein",
    "literally",
    "locate_terms",
    "matching_terms",
    "regexp",
    "wildcard",
]
