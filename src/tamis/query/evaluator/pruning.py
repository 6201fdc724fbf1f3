"""Finds the few rows of a window that could beat the worst of the best hits so far, without scoring the others.

This is block-max MaxScore (Turtle and Flood, 1995; Ding and Suel, 2011), run on the upper bound that `leads`
describes. Each leaf *leads* in turn, best first. It proposes those of its rows whose score,
with the best that the leaves after it could add, beats the threshold; whole blocks are skipped by their impacts.
Rows that earlier leaves proposed get its real score, and are dropped once they cannot make it.
"""

import numpy as np

from tamis.native import (
    F32,
    Float32,
    UInt64,
    fill,
    float32,
    inlined,
    kernel,
    reserve,
    trailing_zeros,
    unsigned,
)
from tamis.query.evaluator.bm25 import best_score, bm25, least_norm_of
from tamis.query.evaluator.clauses import GIVEN
from tamis.query.evaluator.expansion import count_given_below
from tamis.query.evaluator.leads import Lead, Pruner, can_beat, choose_leads
from tamis.query.evaluator.matching import match_rows
from tamis.query.evaluator.state import WINDOW_WORDS, Evaluator, Node, field_of
from tamis.query.evaluator.window import select_possible, select_rows
from tamis.segment.bitmap import WORD_SHIFT, bit_of, has_bit, set_bit, without_lowest_bit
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
    impacts_of_ranks,
    norm_at,
    repeats_before,
)

UNKNOWN = -1.0
MOST_LEADS_TO_REFINE = 8
PROBE_COST = 12  # of looking a row up, in units of scoring the next posting


@kernel
def open_pruner(pruner: Pruner, evaluator: Evaluator) -> None:
    """For the current segment."""
    pruner.candidates = reserve(pruner.candidates, CHUNK_ROWS)
    pruner.partial_scores = reserve(pruner.partial_scores, CHUNK_ROWS)
    pruner.is_candidate = reserve(pruner.is_candidate, WINDOW_WORDS)
    pruner.is_chosen = reserve(pruner.is_chosen, WINDOW_WORDS)
    pruner.may_match = reserve(pruner.may_match, WINDOW_WORDS)
    pruner.rest_by_norm = reserve(pruner.rest_by_norm, 256)
    fill(pruner.is_candidate, 0)
    fill(pruner.is_chosen, 0)
    choose_leads(pruner, evaluator)


@kernel
def bound_window(pruner: Pruner, evaluator: Evaluator) -> int:
    """Bounds each lead in the window. Returns the number of postings of the leads that could propose rows."""
    total_work = 0
    for case in pruner.cases[: pruner.case_count]:
        rest, work = pruner.base, 0
        for place in range(len(case.leads) - 1, -1, -1):
            lead = case.leads[place]
            node = evaluator.nodes[lead.node]
            lead.rest, lead.window_bound = rest, lead.weight if node.estimate else float32(0)
            if lead.is_term and node.estimate:
                lead.impacts = impacts_of_ranks(node.postings, node.first_rank, node.end_rank)
                lead.window_bound = best_score(lead.weight, lead.impacts, node.clause.field.inverse_norms, 0)
            rest += lead.window_bound
            work = 0 if lead.is_required else work
            work += node.estimate if can_beat(pruner, rest) else 0
        total_work += work
    return total_work


@kernel
def refine_rest(pruner: Pruner, evaluator: Evaluator, place: int, norm: int) -> float:
    field = evaluator.nodes[pruner.leads[place].node].clause.field
    rest = pruner.base
    for lead in pruner.leads[place + 1 :]:
        node = evaluator.nodes[lead.node]
        if lead.is_term and node.estimate and node.clause.field.number == field.number:
            rest += best_score(lead.weight, lead.impacts, field.inverse_norms, norm)
        else:
            rest += lead.window_bound
    return rest


@inlined
def rest_for(pruner: Pruner, evaluator: Evaluator, place: int, norm: int) -> float:
    """A lead's `rest` for rows of at least this norm, which the later leads in the same field share."""
    if pruner.rest_by_norm[norm] == UNKNOWN:
        pruner.rest_by_norm[norm] = refine_rest(pruner, evaluator, place, norm)
    return float(pruner.rest_by_norm[norm])


@inlined
def block_can_beat(pruner: Pruner, evaluator: Evaluator, place: int, impacts: UInt64, inverse_norms: F32) -> bool:
    for frequency_class in range(IMPACT_CLASSES):
        norm = least_norm_of(impacts, frequency_class)
        if norm != NO_IMPACT:
            score = bm25(pruner.leads[place].weight, GREATEST_FREQUENCY_OF_CLASS[frequency_class], inverse_norms[norm])
            if can_beat(pruner, score + rest_for(pruner, evaluator, place, norm)):
                return True
    return False


@inlined
def credit(pruner: Pruner, row: int, score: float, may_propose: bool) -> None:
    if has_bit(pruner.is_candidate, row):
        pruner.partial_scores[row] += score
    elif may_propose and has_bit(pruner.may_match, row):
        set_bit(pruner.is_candidate, row)
        pruner.partial_scores[row] = score
        pruner.candidates[pruner.candidate_count] = row
        pruner.candidate_count += 1


@kernel
def run_constant_lead(pruner: Pruner, evaluator: Evaluator, lead: Lead) -> None:
    select_possible(evaluator, lead.node)
    match_rows(evaluator, lead.node)
    may_propose = can_beat(pruner, lead.weight + lead.rest)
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
def score_posting(evaluator: Evaluator, node: Node, weight: Float32, index: int, row: int) -> Float32:
    inverse_norm = node.clause.field.inverse_norms[norm_at(field_of(evaluator, node).norms, row)]
    return bm25(weight, float32(frequency_at(node.postings, index)), inverse_norm)


@kernel
def probe_candidates(pruner: Pruner, evaluator: Evaluator, lead: Lead) -> None:
    node = evaluator.nodes[lead.node]
    for candidate in pruner.candidates[: pruner.candidate_count]:
        row = evaluator.start + candidate
        if find_row(node.postings, row):
            pruner.partial_scores[candidate] += score_posting(evaluator, node, lead.weight, node.postings.index, row)
        elif lead.is_required:
            pruner.partial_scores[candidate] = -np.inf


@kernel
def scan_postings(pruner: Pruner, evaluator: Evaluator, place: int, may_propose: bool, credits_all: bool) -> None:
    """Proposes rows. With `credits_all` it also adds to the scores of the candidates, and so can skip no block."""
    lead, start = pruner.leads[place], evaluator.start
    node, weight = evaluator.nodes[lead.node], lead.weight
    postings, inverse_norms, norms = node.postings, node.clause.field.inverse_norms, field_of(evaluator, node).norms
    refines = 0 < len(pruner.leads) - place - 1 <= MOST_LEADS_TO_REFINE
    fill(pruner.rest_by_norm, -np.inf if not may_propose else UNKNOWN if refines else lead.rest)
    may_skip = len(postings.impacts) > 0 and not credits_all
    if may_skip and not block_can_beat(pruner, evaluator, place, lead.impacts, inverse_norms):
        return
    first_block, end_block = blocks_of_ranks(node.first_rank, node.end_rank)
    for block in range(first_block, end_block):
        if may_skip and not block_can_beat(pruner, evaluator, place, postings.impacts[block + 1], inverse_norms):
            continue
        first, end = enter_block_for_ranks(postings, block, node.first_rank, node.end_rank)
        rows, repeats, base = postings.rows, postings.repeats, postings.base_row
        row_width, repeat_width = postings.row_width, postings.repeat_width
        earlier_repeats = repeats_before(postings, first)
        for index in range(first, end):
            row, repeat_total = base + read_packed(rows, row_width, index), read_packed(repeats, repeat_width, index)
            norm = norm_at(norms, row)
            score = bm25(weight, float32(1 + repeat_total - earlier_repeats), inverse_norms[norm])
            earlier_repeats = repeat_total
            is_promising = can_beat(pruner, score + rest_for(pruner, evaluator, place, norm))
            if credits_all or (is_promising and not has_bit(pruner.is_candidate, row - start)):
                credit(pruner, row - start, score, is_promising)


@kernel
def drop_hopeless(pruner: Pruner, rest: float) -> None:
    kept = 0
    for candidate in pruner.candidates[: pruner.candidate_count]:
        is_kept = can_beat(pruner, pruner.partial_scores[candidate] + rest)
        pruner.candidates[kept] = candidate
        pruner.is_candidate[candidate >> WORD_SHIFT] ^= unsigned(0) if is_kept else bit_of(candidate)
        kept += is_kept
    pruner.candidate_count = kept


@kernel
def find_candidates(pruner: Pruner, evaluator: Evaluator) -> None:
    """Of the current case."""
    pruner.candidate_count, may_propose = 0, True
    for place in range(len(pruner.leads)):
        lead = pruner.leads[place]
        postings_count = evaluator.nodes[lead.node].estimate
        may_propose &= can_beat(pruner, lead.window_bound + lead.rest)
        if not postings_count or not (may_propose or pruner.candidate_count):
            continue
        if lead.is_term:
            credits_all = pruner.candidate_count * PROBE_COST > postings_count and not lead.is_required
            if not credits_all:
                probe_candidates(pruner, evaluator, lead)
            if may_propose or credits_all:
                scan_postings(pruner, evaluator, place, may_propose, credits_all)
        elif evaluator.nodes[lead.node].clause.scoring == GIVEN:
            run_given_lead(pruner, evaluator, lead)
        else:
            run_constant_lead(pruner, evaluator, lead)
        if lead.is_required or not can_beat(pruner, lead.rest):  # else every candidate could still make it
            drop_hopeless(pruner, lead.rest)
        may_propose &= not lead.is_required  # rows without it do not match


@kernel
def select_competitive(pruner: Pruner, evaluator: Evaluator, is_matched: bool) -> bool:
    """Selects, for the root, rows among which are all that beat the threshold. False if there are none.

    Follows `bound_window` and, if `is_matched`, `find_matches`.
    """
    fill(pruner.may_match, unsigned(0) if is_matched else ~unsigned(0))
    for slot in range(len(evaluator.words) if is_matched else 0):
        pruner.may_match[evaluator.words[slot] - (evaluator.start >> WORD_SHIFT)] = evaluator.nodes[0].bits[slot]
    chosen_count = 0
    for case in pruner.cases[: pruner.case_count]:
        pruner.leads = case.leads
        find_candidates(pruner, evaluator)
        for candidate in pruner.candidates[: pruner.candidate_count]:
            set_bit(pruner.is_chosen, candidate)
            pruner.is_candidate[candidate >> WORD_SHIFT] = 0
        chosen_count += pruner.candidate_count
    if chosen_count:
        select_rows(evaluator, evaluator.nodes[0], pruner.is_chosen)
        fill(pruner.is_chosen, 0)
    return chosen_count > 0
