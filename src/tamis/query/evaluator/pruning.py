"""Finds the few rows of a window that could beat the worst of the best hits so far, without scoring the others.

This is block-max MaxScore (Turtle and Flood, 1995; Ding and Suel, 2011), run on the upper bound that `leads`
describes. Each leaf *leads* in turn, best first. It proposes those of its rows whose score,
with the best that the leaves after it could add, beats the threshold; whole blocks are skipped by their impacts.
Rows that earlier leaves proposed get its real score, and are dropped once they cannot make it.
"""

import numpy as np

from tamis.native import (
    F32,
    UInt64,
    copy,
    fill,
    float32,
    inlined,
    kernel,
    prefetch,
    reserve,
    trailing_zeros,
    unsigned,
)
from tamis.query.evaluator.bm25 import bm25, least_norm_of
from tamis.query.evaluator.clauses import GIVEN
from tamis.query.evaluator.expansion import count_given_below
from tamis.query.evaluator.leads import BOUNDED_NORMS, Lead, Pruner, can_beat, choose_leads
from tamis.query.evaluator.matching import match_rows
from tamis.query.evaluator.state import WINDOW_WORDS, Evaluator, Node, field_of
from tamis.query.evaluator.window import select_possible, select_rows, window_part
from tamis.query.evaluator.window_bounds import bound_by_norm, rest_for
from tamis.segment.bitmap import WORD_SHIFT, bit_of, count_bits, has_bit, set_bit, without_lowest_bit, words_for
from tamis.segment.columns import CHUNK_ROWS
from tamis.segment.encoding import read_packed
from tamis.segment.postings import (
    GREATEST_FREQUENCY_OF_CLASS,
    IMPACT_CLASSES,
    NO_IMPACT,
    blocks_of_ranks,
    enter_block_for_ranks,
    find_row,
    frequency_at,
    norm_at,
    repeats_before,
)

NO_FREQUENCY = 0
# What it costs to look a row up, in units of passing over a posting.
PROBE_COST = 16
BITMAP_PROBE_COST = 2
PROPOSING_PROBE_COST = 4


@kernel
def open_pruner(pruner: Pruner, evaluator: Evaluator) -> None:
    """For the current segment."""
    pruner.candidates = reserve(pruner.candidates, CHUNK_ROWS)
    pruner.partial_scores = reserve(pruner.partial_scores, CHUNK_ROWS)
    pruner.is_candidate = reserve(pruner.is_candidate, WINDOW_WORDS)
    pruner.is_chosen = reserve(pruner.is_chosen, WINDOW_WORDS)
    pruner.may_match = reserve(pruner.may_match, WINDOW_WORDS)
    pruner.is_open = reserve(pruner.is_open, WINDOW_WORDS)
    pruner.strengths = reserve(pruner.strengths, BOUNDED_NORMS)
    pruner.rest_space = reserve(pruner.rest_space, len(evaluator.nodes) * BOUNDED_NORMS)
    fill(pruner.is_candidate, 0)
    fill(pruner.is_chosen, 0)
    choose_leads(pruner, evaluator)


@inlined
def propose(pruner: Pruner, row: int, score: float) -> None:
    set_bit(pruner.is_candidate, row)
    pruner.partial_scores[row] = score
    pruner.candidates[pruner.candidate_count] = row
    pruner.candidate_count += 1


@inlined
def credit(pruner: Pruner, row: int, score: float, may_propose: bool) -> None:
    if has_bit(pruner.is_candidate, row):
        pruner.partial_scores[row] += score
    elif may_propose and has_bit(pruner.is_open, row):
        propose(pruner, row, score)


@kernel
def run_constant_lead(pruner: Pruner, evaluator: Evaluator, lead: Lead, may_propose: bool) -> None:
    if may_propose:
        select_possible(evaluator, lead.node)
    else:
        select_rows(evaluator, evaluator.nodes[lead.node], pruner.is_candidate)
    match_rows(evaluator, lead.node)
    for slot in range(len(evaluator.words)):
        bits, first_row = evaluator.nodes[lead.node].bits[slot], (evaluator.words[slot] << WORD_SHIFT) - evaluator.start
        while bits:
            credit(pruner, first_row + trailing_zeros(bits), lead.weight, may_propose)
            bits = without_lowest_bit(bits)


@kernel
def run_given_lead(pruner: Pruner, evaluator: Evaluator, lead: Lead) -> None:
    node, first_doc = evaluator.nodes[lead.node], evaluator.segments[evaluator.segment].base + evaluator.start
    docs, scores, first = node.clause.given.docs, node.clause.given.scores, count_given_below(node, first_doc)
    for index in range(first, first + node.estimate):
        credit(pruner, docs[index] - first_doc, scores[index], can_beat(pruner, scores[index] + lead.rest))


@inlined
def score_posting(node: Node, lead: Lead, index: int, norm: int) -> float:
    return bm25(lead.weight, float32(frequency_at(node.postings, index)), node.clause.field.inverse_norms[norm])


@kernel
def credit_candidates(pruner: Pruner, evaluator: Evaluator, lead: Lead) -> None:
    """Looks them up in the term's postings or goes through those, whichever is less work."""
    node, start, scores = evaluator.nodes[lead.node], evaluator.start, pruner.partial_scores
    postings, norms, is_candidate = node.postings, field_of(evaluator, node).norms, pruner.is_candidate
    probe_cost = BITMAP_PROBE_COST if len(postings.bitmap) else PROBE_COST
    if lead.is_required or pruner.candidate_count * probe_cost < node.estimate:
        for candidate in pruner.candidates[: pruner.candidate_count]:
            if find_row(postings, start + candidate):
                scores[candidate] += score_posting(node, lead, postings.index, norm_at(norms, start + candidate))
            elif lead.is_required:
                scores[candidate] = -np.inf
        return
    first_block, end_block = blocks_of_ranks(node.first_rank, node.end_rank)
    for block in range(first_block, end_block):
        first, end = enter_block_for_ranks(postings, block, node.first_rank, node.end_rank)
        rows, width, base = postings.rows, postings.row_width, postings.base_row - start
        for index in range(first, end):
            row = base + read_packed(rows, width, index)
            if has_bit(is_candidate, row):
                scores[row] += score_posting(node, lead, index, norm_at(norms, start + row))


@inlined
def least_promising_frequency(pruner: Pruner, lead: Lead, impacts: UInt64, inverse_norms: F32) -> int:
    """Among the postings that the impacts describe, or NO_FREQUENCY."""
    for frequency_class in range(IMPACT_CLASSES):
        norm = least_norm_of(impacts, frequency_class)
        if norm != NO_IMPACT:
            score = bm25(lead.weight, GREATEST_FREQUENCY_OF_CLASS[frequency_class], inverse_norms[norm])
            if can_beat(pruner, score + rest_for(lead.rest_by_norm, norm)):
                return 1 + int(GREATEST_FREQUENCY_OF_CLASS[frequency_class - 1]) if frequency_class else 1
    return NO_FREQUENCY


@kernel
def propose_from_postings(pruner: Pruner, evaluator: Evaluator, lead: Lead) -> None:
    node, start, weight, rests = evaluator.nodes[lead.node], evaluator.start, lead.weight, lead.rest_by_norm
    postings, inverse_norms, norms = node.postings, node.clause.field.inverse_norms, field_of(evaluator, node).norms
    promising, scores = evaluator.batch.rows, evaluator.batch.scores  # they have room for a block
    first_block, end_block = blocks_of_ranks(node.first_rank, node.end_rank)
    for block in range(first_block, end_block):
        least = 1
        if len(postings.impacts):
            least = least_promising_frequency(pruner, lead, postings.impacts[block + 1], inverse_norms)
            if least == NO_FREQUENCY:
                continue
            prefetch(postings.blocks, postings.block_offsets[min(block + 1, end_block - 1)])
        first, end = enter_block_for_ranks(postings, block, node.first_rank, node.end_rank)
        rows, repeats, base = postings.rows, postings.repeats, postings.base_row
        row_width, repeat_width = postings.row_width, postings.repeat_width
        earlier_repeats, count = repeats_before(postings, first), 0
        for index in range(first, end):
            repeat_total = read_packed(repeats, repeat_width, index)
            frequency, earlier_repeats = 1 + repeat_total - earlier_repeats, repeat_total
            if frequency >= least:
                row = base + read_packed(rows, row_width, index)
                norm = norm_at(norms, row)
                score = bm25(weight, float32(frequency), inverse_norms[norm])
                promising[count], scores[count] = row - start, score
                count += can_beat(pruner, score + rest_for(rests, norm))  # a branch on this could not be foreseen
        for place in range(count):
            if has_bit(pruner.is_open, promising[place]) and not has_bit(pruner.is_candidate, promising[place]):
                propose(pruner, promising[place], scores[place])


@kernel
def propose_from_open_rows(pruner: Pruner, evaluator: Evaluator, lead: Lead) -> None:
    node, start = evaluator.nodes[lead.node], evaluator.start
    norms, bitmap = field_of(evaluator, node).norms, window_part(evaluator, node.postings.bitmap)
    for word in range(len(bitmap)):
        unseen = pruner.is_open[word] & ~pruner.is_candidate[word] & bitmap[word]
        while unseen:
            row = (word << WORD_SHIFT) + trailing_zeros(unseen)
            unseen = without_lowest_bit(unseen)
            find_row(node.postings, start + row)
            norm = norm_at(norms, start + row)
            score = score_posting(node, lead, node.postings.index, norm)
            if can_beat(pruner, score + rest_for(lead.rest_by_norm, norm)):
                propose(pruner, row, score)


@kernel
def close_rows_that_lack_terms(pruner: Pruner, evaluator: Evaluator, place: int) -> None:
    """A row that is proposed from this lead on must hold each dense term without which it could not make it."""
    bound, is_open = pruner.leads[place].window_bound + pruner.leads[place].rest, pruner.is_open
    for later in pruner.leads[place + 1 :]:
        postings = evaluator.nodes[later.node].postings
        is_needed = later.is_required or not can_beat(pruner, bound - later.window_bound)
        if is_needed and later.is_term and len(postings.bitmap):
            bitmap = window_part(evaluator, postings.bitmap)
            for word in range(len(bitmap)):
                is_open[word] &= bitmap[word]


@kernel
def propose_rows(pruner: Pruner, evaluator: Evaluator, place: int) -> None:
    lead = pruner.leads[place]
    node, is_open = evaluator.nodes[lead.node], pruner.is_open[: words_for(evaluator.end - evaluator.start)]
    if least_promising_frequency(pruner, lead, lead.impacts, node.clause.field.inverse_norms) == NO_FREQUENCY:
        return
    if node.estimate > len(is_open):
        close_rows_that_lack_terms(pruner, evaluator, place)
    if len(node.postings.bitmap) and count_bits(is_open) * PROPOSING_PROBE_COST < evaluator.end - evaluator.start:
        propose_from_open_rows(pruner, evaluator, lead)
    else:
        propose_from_postings(pruner, evaluator, lead)


@kernel
def drop_hopeless(pruner: Pruner, evaluator: Evaluator, lead: Lead) -> None:
    """Follows the lead's credit, and comes before its proposals."""
    candidates, scores, is_candidate, kept = pruner.candidates, pruner.partial_scores, pruner.is_candidate, 0
    node = evaluator.nodes[lead.node]
    for candidate in candidates[: pruner.candidate_count]:
        rest = lead.rest
        if lead.is_term:
            rest = rest_for(lead.rest_by_norm, norm_at(field_of(evaluator, node).norms, evaluator.start + candidate))
        is_kept = can_beat(pruner, scores[candidate] + rest)
        candidates[kept] = candidate
        is_candidate[candidate >> WORD_SHIFT] ^= unsigned(0) if is_kept else bit_of(candidate)
        kept += is_kept
    pruner.candidate_count = kept


@kernel
def find_candidates(pruner: Pruner, evaluator: Evaluator) -> None:
    """Of the current case."""
    pruner.candidate_count, may_propose = 0, True
    for place in range(len(pruner.leads)):
        lead = pruner.leads[place]
        node = evaluator.nodes[lead.node]
        may_propose &= can_beat(pruner, lead.window_bound + lead.rest)
        if not node.estimate or not (may_propose or pruner.candidate_count):
            continue
        if lead.is_term:
            credit_candidates(pruner, evaluator, lead)
        elif node.clause.scoring == GIVEN:
            run_given_lead(pruner, evaluator, lead)
        else:
            run_constant_lead(pruner, evaluator, lead, may_propose)
        if lead.is_required or not can_beat(pruner, lead.rest):  # else nearly every candidate could still make it
            drop_hopeless(pruner, evaluator, lead)
        if lead.is_term and may_propose:
            propose_rows(pruner, evaluator, place)
        may_propose &= not lead.is_required  # rows without it do not match


@kernel
def select_competitive(pruner: Pruner, evaluator: Evaluator, is_matched: bool) -> bool:
    """Selects, for the root, rows among which are all that beat the threshold. False if there are none.

    Follows `bound_window` and, if `is_matched`, `find_matches`.
    """
    live = window_part(evaluator, evaluator.segments[evaluator.segment].live)
    may_match = pruner.may_match[: len(live)] if is_matched else live
    if is_matched:
        fill(may_match, 0)
        for slot in range(len(evaluator.words)):
            may_match[evaluator.words[slot] - (evaluator.start >> WORD_SHIFT)] = evaluator.nodes[0].bits[slot]
    chosen_count = 0
    for case in pruner.cases[: pruner.case_count]:
        pruner.leads = case.leads
        copy(pruner.is_open, may_match)
        bound_by_norm(pruner, evaluator, case)
        find_candidates(pruner, evaluator)
        for candidate in pruner.candidates[: pruner.candidate_count]:
            set_bit(pruner.is_chosen, candidate)
            pruner.is_candidate[candidate >> WORD_SHIFT] = 0
        chosen_count += pruner.candidate_count
    if chosen_count:
        select_rows(evaluator, evaluator.nodes[0], pruner.is_chosen)
        fill(pruner.is_chosen, 0)
    return chosen_count > 0
