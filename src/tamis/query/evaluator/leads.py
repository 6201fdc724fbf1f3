"""The upper bound by which `pruning` works: a base, plus the sum of the scored leaves, each of which is a *lead*.

That bounds any tree, but a dis_max poorly. So where one holds all the leads, each of its branches is a *case* with
leads of its own: that in which the branch is the best, and the others count only by the tie breaker.
"""

import numpy as np

from tamis.native import F32, F64, I32, U64, Array, Float32, Growable, Struct, UInt64, float32, inlined, kernel, reserve
from tamis.query.evaluator.bm25 import best_score
from tamis.query.evaluator.clauses import (
    BEST,
    BM25,
    BM25F,
    COMBINING,
    CONSTANT,
    GIVEN,
    NO_NODE,
    PROHIBITED,
    REQUIRED,
    UNSCORED,
)
from tamis.query.evaluator.state import NO_ROWS, POSITIONS, POSTINGS, Evaluator, Node

ROUNDING_ALLOWANCE = 1 + 16 * float(np.finfo(np.float32).eps)
BOUNDED_NORMS = 96  # greater ones, of texts of 4,000 terms and more, are bounded as the last of these
MOST_CASES = 16
MOST_SHARED_WORK = 1.0  # the tie breaker times the number of branches: past this, cases repeat too much of each other


class Lead(Struct):
    node: int
    is_term: bool  # else it is constant or precomputed
    is_required: bool  # in its case
    weight: Float32
    bound: Float32  # in the segment
    impacts: UInt64  # in the window
    window_bound: Float32
    rest: float  # the most that the leads after it, and the base, add in the current window
    rest_by_norm: F64  # the same for rows that have at least that norm in a term's field


class Case(Struct):
    leads: Array[Lead]


class Pruner(Struct):
    lead_space: Growable[Array[Lead]]
    lead_total: int
    cases: Growable[Array[Case]]
    case_count: int
    leads: Array[Lead]  # of the current case
    bound: float  # of the best case, in the segment
    base: float  # what the required constant clauses give every match
    allowance: float  # a factor on bounds, for trees that round their partial sums
    matching_helps: bool  # it is cheap, and rules out rows that the leads hold
    threshold: Float32
    candidates: Growable[I32]  # rows, counted from the window's first
    candidate_count: int
    is_candidate: Growable[U64]
    is_chosen: Growable[U64]  # by any case
    may_match: Growable[U64]
    is_open: Growable[U64]  # to being proposed in the current case
    partial_scores: Growable[F64]  # by row
    rest_space: Growable[F64]
    strengths: Growable[F32]


@inlined
def can_beat(pruner: Pruner, bound: float) -> bool:
    """Rows come in order, so a tie loses."""
    return float32(bound * pruner.allowance) > pruner.threshold


@kernel
def is_needed_by(nodes: Array[Node], index: int, branch: int) -> bool:
    while index > branch and nodes[index].clause.role == REQUIRED:
        index = nodes[index].clause.parent
    return index == branch


@kernel
def add_lead(pruner: Pruner, nodes: Array[Node], index: int, is_term: bool, weight: Float32, branch: int) -> None:
    """Keeps the leads in order, by falling bound."""
    node, bound, place = nodes[index], weight, len(pruner.leads)
    if is_term and len(node.postings.impacts):
        bound = best_score(weight, node.postings.impacts[0], node.clause.field.inverse_norms)
    first = pruner.lead_total - place
    pruner.lead_total += 1
    pruner.leads = leads = pruner.lead_space[first : pruner.lead_total]
    while place and leads[place - 1].bound < bound:
        leads[place] = leads[place - 1]
        place -= 1
    lead = leads[place]
    lead.node, lead.is_term, lead.weight, lead.bound = index, is_term, weight, bound
    lead.is_required = is_needed_by(nodes, index, branch)


@kernel
def add_term_leads(pruner: Pruner, nodes: Array[Node], index: int, weight: Float32, branch: int) -> None:
    """An exact phrase occurs no more often than its rarest slot, and anything else than all its terms together."""
    node = nodes[index]
    slot = node.first_child if node.source == POSITIONS and not node.clause.parameter else NO_NODE
    for term in range(index, node.end):
        if nodes[term].source == POSTINGS and slot in (NO_NODE, term, int(nodes[term].clause.parent)):
            add_lead(pruner, nodes, term, True, weight, branch)


@inlined
def is_in_base(node: Node) -> bool:
    return node.clause.scoring == CONSTANT and node.is_required


@inlined
def has_leads(node: Node) -> bool:
    return node.clause.scoring in (CONSTANT, BM25, BM25F, GIVEN) and node.source != NO_ROWS and not is_in_base(node)


@kernel
def add_case(pruner: Pruner, nodes: Array[Node], branch: int, others_factor: Float32) -> None:
    pruner.leads = pruner.lead_space[:0]
    for index in range(len(nodes)):
        node = nodes[index]
        weight = node.weight if branch <= index < nodes[branch].end else node.weight * others_factor
        if weight and has_leads(node):
            if node.clause.scoring == BM25:
                add_term_leads(pruner, nodes, index, weight, branch)
            else:
                add_lead(pruner, nodes, index, False, weight, branch)
    bound = pruner.base
    for lead in pruner.leads:
        bound += lead.bound
    pruner.cases[pruner.case_count].leads, pruner.bound = pruner.leads, max(pruner.bound, bound)
    pruner.case_count += 1


@kernel
def find_dis_max(nodes: Array[Node]) -> int:
    """The one whose branches are worth being cases, or NO_NODE."""
    top = 0
    while top < len(nodes) and nodes[top].clause.scoring != BEST:
        top += 1
    if top == len(nodes):
        return NO_NODE
    branch_count = nodes[top].child_count
    suits = branch_count <= MOST_CASES and branch_count * nodes[top].clause.tie_breaker <= MOST_SHARED_WORK
    for index in range(len(nodes)):
        suits &= not has_leads(nodes[index]) or (top < index < nodes[top].end and nodes[index].clause.scoring != GIVEN)
    return top if suits else NO_NODE


@kernel
def count_roundings(nodes: Array[Node], node: Node) -> int:
    """How often a node rounds as it combines its children. If a tree rounds just once, ties can be pruned."""
    required_count = other_count = 0
    index = node.first_child
    while index != NO_NODE:
        child = nodes[index]
        required_count += child.clause.scoring != UNSCORED and child.clause.role == REQUIRED
        other_count += child.clause.scoring != UNSCORED and child.clause.role != REQUIRED
        index = child.next_sibling
    sum_count = (required_count > 1) + (other_count > 1) + (required_count > 0 and other_count > 0)
    return sum_count + 2 * (node.clause.tie_breaker > 0)


@kernel
def choose_leads(pruner: Pruner, evaluator: Evaluator) -> None:
    """For the current segment."""
    nodes = evaluator.nodes
    pruner.base, promotion, roundings = 0.0, 1.0, 0
    has_phrase = has_condition = False
    for index in range(len(nodes)):
        node = nodes[index]
        has_phrase |= node.source == POSITIONS
        has_condition |= (index > 0 and node.clause.role in (REQUIRED, PROHIBITED)) or node.clause.parameter > 1
        pruner.base += node.weight if is_in_base(node) else 0.0
        promotion *= max(node.clause.tie_breaker, 1.0)
        if node.clause.scoring in COMBINING:
            roundings += count_roundings(nodes, node)
        elif node.clause.scoring == BM25 and node.end > index + 1 and node.clause.parameter:
            roundings += 2  # its score comes from a sum of frequencies
    pruner.matching_helps = has_condition and not has_phrase
    pruner.allowance = promotion * (1.0 if roundings <= 1 else ROUNDING_ALLOWANCE**roundings)
    dis_max = find_dis_max(nodes)
    case_count = 1 if dis_max == NO_NODE else nodes[dis_max].child_count
    pruner.lead_space = reserve(pruner.lead_space, case_count * len(nodes))
    pruner.cases = reserve(pruner.cases, case_count)
    pruner.case_count, pruner.lead_total, pruner.bound = 0, 0, 0.0
    branch = dis_max + 1  # the root, if there is none
    for _ in range(case_count):
        add_case(pruner, nodes, branch, float32(nodes[max(dis_max, 0)].clause.tie_breaker))
        branch = nodes[branch].end
