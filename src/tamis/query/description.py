"""A query tree as text, close to how Lucene prints its queries."""

from collections.abc import Iterable

from tamis.mapping.fields.base import NumbersField
from tamis.mapping.mapping import Mapping
from tamis.query import tree
from tamis.query.multi_term import TermPattern


def describe(query: tree.Query, mapping: Mapping) -> str:
    text = _without_boost(query, mapping)
    return text if query.boost == 1 else f"({text})^{float(query.boost)}"


def _without_boost(query: tree.Query, mapping: Mapping) -> str:
    match query:
        case tree.MatchAll():
            return "*:*"
        case tree.MatchNone():
            return 'MatchNoDocsQuery("")'
        case tree.Term(field, term):
            return f"{field}:{_words([term])}"
        case tree.Phrase(field=field, terms=terms, slop=slop):
            return f'{field}:"{_words(terms)}"' + (f"~{slop}" if slop else "")
        case tree.MultiPhrase(field=field, slots=slots, slop=slop):
            words = " ".join(f"({_words(terms)})" if len(terms) > 1 else _words(terms) for terms in slots)
            return f'{field}:"{words}"' + (f"~{slop}" if slop else "")
        case tree.Synonyms(field, terms):
            return f"Synonym({' '.join(f'{field}:{_words([term])}' for term in terms)})"
        case tree.CombinedFields(weights, terms):
            fields = " ".join(name if weight == 1 else f"{name}^{weight}" for name, weight in weights.items())
            return f"CombinedFieldQuery(({fields})({_words(terms)}))"
        case tree.FoundTerms(pattern=pattern) | (TermPattern() as pattern):
            return str(pattern)
        case tree.TermSet(field, terms):
            return f"{field}:({_words(terms)})"
        case tree.TermRange(field, low, high) if high == low + b"\xff":
            return f"{field}:{_words([low])}*"
        case tree.TermRange(field, low, high):
            return f"{field}:[{_words([low or b'*'])} TO {_words([high or b'*'])}}}"
        case tree.NumberRange(field, low, high):
            return f"{field}:[{_number(mapping, field, low)} TO {_number(mapping, field, high)}]"
        case tree.NumberSet(field, numbers):
            return f"{field}:{{{' '.join(_number(mapping, field, number) for number in numbers)}}}"
        case tree.Exists(field):
            return f"FieldExistsQuery [field={field}]"
        case tree.ConstantScore(inner):
            return f"ConstantScore({describe(inner, mapping)})"
        case tree.DisMax(queries, tie_breaker):
            clauses = " | ".join(_clause(inner, mapping) for inner in queries)
            return f"({clauses})" + (f"~{tie_breaker}" if tie_breaker else "")
        case tree.Bool():
            signs = ("+", query.must), ("-", query.must_not), ("", query.should), ("#", query.filter)
            clauses = " ".join(sign + _clause(inner, mapping) for sign, queries in signs for inner in queries)
            return f"({clauses})~{query.minimum_should_match}" if query.minimum_should_match else clauses
    parts = [describe(inner, mapping) for inner in tree.children(query)]
    return f"{type(query).__name__}({', '.join(parts) or getattr(query, 'field', '')})"


def _clause(query: tree.Query, mapping: Mapping) -> str:
    text = describe(query, mapping)
    return f"({text})" if isinstance(query, tree.Bool) and query.boost == 1 else text


def _words(terms: Iterable[bytes]) -> str:
    return b" ".join(terms).decode(errors="backslashreplace")


def _number(mapping: Mapping, name: str, encoded: int) -> str:
    field = mapping.field(name)
    is_unbounded = encoded in (-(2**63), 2**63 - 1)
    return str(field.sort_value(encoded) if isinstance(field, NumbersField) and not is_unbounded else encoded)
