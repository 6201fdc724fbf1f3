"""Scores the rows that match. Sums are taken in double precision and rounded where Lucene rounds them."""

from tamis.native import Float32, copy, float32, inlined, kernel
from tamis.query.evaluator.bm25 import bm25
from tamis.query.evaluator.clauses import BEST, BM25, BM25F, CONSTANT, DEMOTED, GIVEN, OPTIONAL, REQUIRED, UNSCORED
from tamis.query.evaluator.expansion import count_given_below
from tamis.query.evaluator.matching import match_rows
from tamis.query.evaluator.phrase import phrase_frequency
from tamis.query.evaluator.state import POSITIONS, POSTINGS, Evaluator, bits_of, field_of
from tamis.segment.bitmap import bit_of
from tamis.segment.norms import LENGTH_OF_NORM, encode_norm
from tamis.segment.postings import find_row, frequency_at, norm_at


@kernel
def match_scored_clauses(evaluator: Evaluator) -> None:
    """Follows `match_rows`. Afterwards each scored node's bits are just the rows to whose score it adds."""
    nodes = evaluator.nodes
    for index in range(1, len(nodes)):
        node = nodes[index]
        if node.clause.scoring != UNSCORED:
            bits, parent_bits = bits_of(evaluator, node), bits_of(evaluator, nodes[node.clause.parent])
            if node.clause.role == OPTIONAL:
                copy(bits, parent_bits)
                match_rows(evaluator, index)
            for slot in range(len(bits)):
                bits[slot] &= parent_bits[slot]


@kernel
def summed_frequency(evaluator: Evaluator, index: int, row: int) -> Float32:
    frequency = float32(0)
    for term in evaluator.nodes[index + 1 : evaluator.nodes[index].end]:
        if term.source == POSTINGS and find_row(term.postings, row):
            frequency += term.clause.boost * float32(frequency_at(term.postings, term.postings.index))
    return frequency


@kernel
def combined_norm(evaluator: Evaluator, index: int, row: int) -> int:
    """The terms of each field lie together."""
    length, counted_field = 0.0, 0
    for term in evaluator.nodes[index + 1 : evaluator.nodes[index].end]:
        field = field_of(evaluator, term)
        if term.clause.field.number != counted_field and field.row_count:
            length += term.clause.boost * LENGTH_OF_NORM[norm_at(field.norms, row)]
        counted_field = term.clause.field.number
    return encode_norm(int(min(length + 0.5, LENGTH_OF_NORM[len(LENGTH_OF_NORM) - 1])))


@inlined
def score_of_node(evaluator: Evaluator, index: int, slot: int, row: int) -> Float32:
    node = evaluator.nodes[index]
    scoring = node.clause.scoring
    if scoring in (BM25, BM25F):
        if node.source == POSTINGS:
            find_row(node.postings, row)
            frequency = float32(frequency_at(node.postings, node.postings.index))
        elif node.source == POSITIONS:
            frequency = phrase_frequency(evaluator.nodes, index, row, True)
        else:
            frequency = summed_frequency(evaluator, index, row)
        norm = (
            norm_at(field_of(evaluator, node).norms, row) if scoring == BM25 else combined_norm(evaluator, index, row)
        )
        node.frequency, node.norm = frequency, norm
        return bm25(node.weight, frequency, node.clause.field.inverse_norms[norm])
    if scoring == CONSTANT:
        return node.weight
    if scoring == GIVEN:
        return float32(
            node.clause.given.scores[count_given_below(node, evaluator.segments[evaluator.segment].base + row)]
        )
    if scoring == BEST:
        score = float32(node.best + (node.other_sum - node.best) * node.clause.tie_breaker)
    else:
        score = float32(node.required_sum) + float32(node.other_sum)
    if scoring == DEMOTED and evaluator.nodes[index + 1].bits[slot] & bit_of(row):
        score *= node.clause.tie_breaker
    node.required_sum = node.other_sum = node.best = 0
    return score


@kernel
def score_row(evaluator: Evaluator, slot: int, row: int) -> Float32:
    """Follows `match_scored_clauses`. The row lies in selected word `slot`."""
    nodes, bit = evaluator.nodes, bit_of(row)
    score = float32(0)
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.clause.scoring != UNSCORED and node.bits[slot] & bit:
            score = score_of_node(evaluator, index, slot, row)
            if index:
                parent = nodes[node.clause.parent]
                parent.required_sum += score if node.clause.role == REQUIRED else 0.0
                parent.other_sum += score if node.clause.role != REQUIRED else 0.0
                parent.best = max(parent.best, score)
    return score
