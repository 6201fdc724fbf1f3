"""Explains a document's score. Every value in an explanation comes from running that part of the query on it."""

from functools import partial

import numpy as np

from tamis.query import tree
from tamis.query.description import describe
from tamis.query.evaluator.clauses import BM25, BM25F
from tamis.query.explanation import Explanation, shown
from tamis.query.matches import score_only_match
from tamis.query.plan import Plan
from tamis.query.searcher import Searcher, exactly
from tamis.query.statistics import FieldStatistics
from tamis.segment.norms import LENGTH_OF_NORM

_EXPLAINED_NODE = 1  # the root is the boolean that restricts it to one doc


def explain(searcher: Searcher, doc: int, query: tree.Query, boost: float = 1.0) -> Explanation | None:
    """None if the doc does not match. `boost` is what the query inherits."""
    plan = searcher.plan(tree.Bool(must=[query], filter=[exactly(np.array([doc]))], boost=boost))
    scores, evaluator = score_only_match(plan, searcher.context)
    if not len(scores):
        return None
    boost *= query.boost
    explain_inner = partial(explain, searcher, doc, boost=boost)
    node = evaluator.nodes[_EXPLAINED_NODE : _EXPLAINED_NODE + 1]
    match query:
        case tree.Bool():
            parts = list(filter(None, map(explain_inner, [*query.must, *query.should])))
            parts += [_filter_clause(describe(inner, searcher.view.mapping)) for inner in query.filter]
            explanation = Explanation(0, "sum of:", parts)
        case tree.DisMax(queries, tie_breaker):
            description = f"max plus {tie_breaker} times others of:" if tie_breaker else "max of:"
            explanation = Explanation(0, description, list(filter(None, map(explain_inner, queries))))
        case tree.Boosting(positive, negative, factor):
            demotion = [Explanation(factor, "negative_boost")] if explain_inner(negative) else []
            explanation = Explanation(0, "product of:", [*filter(None, [explain_inner(positive)]), *demotion])
        case tree.Deferred():
            explanation = query.explain_parts(searcher, doc, explain_inner)
        case _ if node["clause"]["scoring"][0] in (BM25, BM25F):
            frequency, norm, weight = (node[name].item() for name in ("frequency", "norm", "weight"))
            explanation = _bm25(searcher, plan, frequency, norm, weight, boost, scores.item())
            row = searcher.view.locate(doc)[1]
            description = f"weight({describe(query, searcher.view.mapping)} in {row}) [PerFieldSimilarity], result of:"
            explanation = Explanation(0, description, [explanation])
        case _:
            explanation = Explanation(0, describe(query, searcher.view.mapping))
    explanation.value = shown(scores.item())
    return explanation


def _filter_clause(description: str) -> Explanation:
    return Explanation(
        0.0, "match on required clause, product of:", [Explanation(0.0, "# clause"), Explanation(1.0, description)]
    )


def _bm25(
    searcher: Searcher, plan: Plan, frequency: float, norm: int, weight: float, boost: float, score: float
) -> Explanation:
    name, own = next(iter(plan.statistics(searcher.context).fields.items()))
    counts: FieldStatistics = searcher.statistics.fields.get(name, own) if searcher.statistics else own
    field = searcher.view.mapping.field(name)
    assert field is not None
    k1, b = field.similarity
    boost *= 1 + k1
    length, average_length = LENGTH_OF_NORM[norm], counts.total_frequency / counts.doc_count
    idf = [
        *(
            Explanation(counts.doc_freqs.get(term, count), "n, number of documents containing term")
            for term, count in own.doc_freqs.items()
        ),
        Explanation(counts.doc_count, "N, total number of documents with field"),
    ]
    tf = [
        Explanation(shown(frequency), "freq, occurrences of term within document"),
        Explanation(k1, "k1, term saturation parameter"),
        Explanation(b, "b, length normalization parameter"),
        Explanation(shown(length), "dl, length of field"),
        Explanation(shown(average_length), "avgdl, average length of field"),
    ]
    saturation = frequency / (frequency + k1 * (1 - b + b * length / average_length))
    factors = [
        Explanation(shown(boost), "boost"),
        Explanation(
            shown(weight / boost if boost else 0), "idf, computed as log(1 + (N - n + 0.5) / (n + 0.5)) from:", idf
        ),
        Explanation(shown(saturation), "tf, computed as freq / (freq + k1 * (1 - b + b * dl / avgdl)) from:", tf),
    ]
    return Explanation(shown(score), f"score(freq={shown(frequency)}), computed as boost * idf * tf from:", factors)
