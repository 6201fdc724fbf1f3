"""What each lead can add to a score in the current window, and what the leads after it can.

The leads in one field share a row's norm, and a long text scores less for all of them. So what the later leads can add
is worked out for each norm.
"""

from tamis.native import F32, F64, fill, float32, inlined, kernel
from tamis.query.evaluator.bm25 import best_score, bm25, least_norm_of
from tamis.query.evaluator.leads import BOUNDED_NORMS, Case, Lead, Pruner, can_beat
from tamis.query.evaluator.state import Evaluator, Node
from tamis.segment.postings import GREATEST_FREQUENCY_OF_CLASS, IMPACT_CLASSES, NO_IMPACT, impacts_of_ranks


@kernel
def bound_window(pruner: Pruner, evaluator: Evaluator) -> int:
    """Returns the number of postings of the leads that could propose rows."""
    total_work = 0
    for case in pruner.cases[: pruner.case_count]:
        rest, work = pruner.base, 0
        for place in range(len(case.leads) - 1, -1, -1):
            lead = case.leads[place]
            node = evaluator.nodes[lead.node]
            lead.rest, lead.window_bound = rest, lead.weight if node.estimate else float32(0)
            if lead.is_term and node.estimate:
                lead.impacts = impacts_of_ranks(node.postings, node.first_rank, node.end_rank)
                lead.window_bound = best_score(lead.weight, lead.impacts, node.clause.field.inverse_norms)
            rest += lead.window_bound
            work = 0 if lead.is_required else work
            work += node.estimate if can_beat(pruner, rest) else 0
        total_work += work
    return total_work


@inlined
def rest_for(rest_by_norm: F64, norm: int) -> float:
    return float(rest_by_norm[min(norm, BOUNDED_NORMS - 1)])


@kernel
def find_strengths(strengths: F32, lead: Lead, node: Node) -> None:
    """For rows of at least each norm, the greatest product of the lead's frequency and the inverse norm."""
    inverse_norms = node.clause.field.inverse_norms
    fill(strengths, 0)
    for frequency_class in range(IMPACT_CLASSES):
        least_norm = least_norm_of(lead.impacts, frequency_class)
        frequency, greatest = GREATEST_FREQUENCY_OF_CLASS[frequency_class], inverse_norms[least_norm]
        for norm in range(BOUNDED_NORMS if least_norm != NO_IMPACT else 0):
            strength = frequency * (inverse_norms[norm] if inverse_norms[norm] < greatest else greatest)
            strengths[norm] = strength if strength > strengths[norm] else strengths[norm]


@kernel
def bound_by_norm(pruner: Pruner, evaluator: Evaluator, case: Case) -> None:
    """Follows `bound_window`, and fills the `rest_by_norm` of each term that is in the window."""
    leads, strengths = case.leads, pruner.strengths[:BOUNDED_NORMS]
    for place in range(len(leads) - 1, -1, -1):
        lead = leads[place]
        if not lead.is_term or not evaluator.nodes[lead.node].estimate:
            continue
        rests = pruner.rest_space[place * BOUNDED_NORMS : (place + 1) * BOUNDED_NORMS]
        lead.rest_by_norm, field = rests, evaluator.nodes[lead.node].clause.field.number
        fill(rests, lead.rest)
        for later in leads[place + 1 :]:
            node = evaluator.nodes[later.node]
            if later.is_term and node.estimate and node.clause.field.number == field:
                find_strengths(strengths, later, node)
                between, weight, beyond = (
                    lead.rest - (later.rest + later.window_bound),
                    later.weight,
                    later.rest_by_norm,
                )
                for norm in range(BOUNDED_NORMS):
                    rests[norm] = between + beyond[norm] + bm25(weight, strengths[norm], float32(1))
                break
