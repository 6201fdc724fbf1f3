"""Finds the spans of one document after another, with a stack machine whose values are ascending runs of spans.

The steps give the spans that Lucene's iterators do. Those never move back, so not every possible span is found.
"""

from tamis.native import (
    F32,
    I64,
    Array,
    Bytes,
    Float32,
    Growable,
    Int32,
    Strings,
    Struct,
    copy,
    entry_point,
    float32,
    inlined,
    kernel,
    reserve,
    string_at,
)
from tamis.query.evaluator.bm25 import bm25
from tamis.query.evaluator.opening import NO_POSTINGS, locate_postings
from tamis.segment.field import Field
from tamis.segment.postings import Postings, find_row, norm_at, open_postings, position_at, position_range
from tamis.segment.terms import TermFinder
from tamis.view.lookup import SegmentRows

BY_GAPS = -1  # a span is worth less the more gaps it has

# These take no run.
NOTHING = 0
TERM = 1
GIVEN = 2  # the machine's given spans from `before` up to `after`
# These take one.
MINIMAL = 3  # drops spans that contain others
MAX_GAPS = 4  # keeps spans that have at most `after` gaps
ENDS_BY = 5  # keeps spans that end at `after` or earlier
AMONG = 6  # keeps spans that are among the given ones from `before` up to `after`
EXTEND = 7  # by `before` and `after` positions
ALL_GAPS = 8  # counts each span's whole length as gaps
REPEAT = 9  # joins every `after` spans in a row, and makes their gaps count in the spans that are built of them
# These take two, and keep the spans of the first that are so related to one of the second or, if negated, to none.
CONTAINING = 10
WITHIN = 11
OVERLAPPING = 12  # once it is extended by `before` and `after`
BEFORE = 13
AFTER = 14
# These take several.
UNION = 15  # two at a time
CHAIN = 16  # one of each, in order and without overlap
WINDOW = 17  # one of each, in any order


class Step(Struct):
    kind: Int32
    arity: Int32
    is_negated: bool
    before: int
    after: int
    field: int  # a term's, among the machine's fields


class SpanField(Struct):
    segments: Array[Field]


class Span(Struct):
    start: int
    end: int  # after its last position
    gaps: int
    shown_gaps: int


class Run(Struct):
    first: int
    end: int
    at: int


class Machine(Struct):
    steps: Array[Step]  # children first
    terms: Strings  # of each step
    fields: Array[SpanField]  # the first has the norms
    given: Array[Span]  # ascending for each step
    inverse_norms: F32
    weight: Float32
    least_length: int  # of an interval, which is worth less the longer it is; else BY_GAPS
    is_listing: bool  # it gathers the spans of all docs in `listed`, and scores none
    listed: Growable[Array[Span]]
    listed_count: int
    finder: TermFinder
    postings: Growable[Array[Postings]]  # of each step, in the current segment
    runs: Growable[Array[Run]]
    spans: Growable[Array[Span]]
    size: int


@inlined
def push(machine: Machine, start: int, end: int, gaps: int, shown_gaps: int) -> None:
    span = machine.spans[machine.size]
    span.start, span.end, span.gaps, span.shown_gaps = start, end, gaps, shown_gaps
    machine.size += 1


@inlined
def push_copy(machine: Machine, span: Span) -> None:
    push(machine, span.start, span.end, span.gaps, span.shown_gaps)


@inlined
def comes_before(span: Span, other: Span) -> bool:
    return span.start < other.start or (span.start == other.start and span.end < other.end)


@kernel
def push_positions(machine: Machine, postings: Postings, row: int) -> None:
    if postings.doc_freq and find_row(postings, row):
        first, end = position_range(postings, postings.index)
        machine.spans = reserve(machine.spans, machine.size + end - first)
        for index in range(first, end):
            position = position_at(postings, index)
            push(machine, position, position + 1, 0, 0)


@kernel
def push_given(machine: Machine, given: Array[Span]) -> None:
    machine.spans = reserve(machine.spans, machine.size + len(given))
    for span in given:
        push_copy(machine, span)


@kernel
def is_among(span: Span, given: Array[Span]) -> bool:
    low, high = 0, len(given)
    while low < high:
        middle = low + high >> 1
        other = given[middle]
        if other.start != span.start or other.end != span.end:
            is_earlier = comes_before(other, span)
        elif other.gaps == span.gaps:
            return True
        else:
            is_earlier = other.gaps < span.gaps
        low, high = (middle + 1, high) if is_earlier else (low, middle)
    return False


@kernel
def push_repeats(machine: Machine, count: int, run: Run) -> None:
    """The spans may overlap. Lucene takes one of `n` positions to cover `2 - n`, which is right for single words."""
    spans = machine.spans
    for first in range(run.first, run.end - count + 1):
        start, end = spans[first].start, spans[first + count - 1].end
        gaps = end - start
        for span in spans[first : first + count]:
            gaps -= 2 - (span.end - span.start)
        push(machine, start, end, gaps, gaps)


@kernel
def push_each(machine: Machine, step: Step, run: Run) -> None:
    spans, first = machine.spans, machine.size
    for span in spans[run.first : run.end]:
        if step.kind == MINIMAL:
            if machine.size > first and spans[machine.size - 1].start == span.start:
                continue
            while machine.size > first and spans[machine.size - 1].end >= span.end:
                machine.size -= 1
        elif step.kind == EXTEND:
            span.start, span.end, span.shown_gaps = max(span.start - step.before, 0), span.end + step.after, 0
        elif step.kind == ALL_GAPS:
            span.gaps = span.end - span.start
        elif step.kind == AMONG:
            if not is_among(span, machine.given[step.before : step.after]):
                continue
        elif (span.gaps if step.kind == MAX_GAPS else span.end) > step.after:
            continue
        push_copy(machine, span)


@inlined
def relate(step: Step, span: Span, other: Span) -> tuple[bool, bool]:
    """Whether the other lies too early for this span and all later ones, and else whether the two are related."""
    if step.kind == CONTAINING:
        return other.start < span.start, other.end <= span.end
    if step.kind == WITHIN:
        return other.end < span.end, other.start <= span.start
    if step.kind == OVERLAPPING:
        return other.end <= span.start - step.before, other.start < span.end + step.after
    if step.kind == BEFORE:
        return other.start < span.end, True
    return False, other.end <= span.start


@kernel
def push_related(machine: Machine, step: Step, run: Run, others: Run) -> None:
    for span in machine.spans[run.first : run.end]:
        is_related = False
        while others.at < others.end:
            is_passed, fits = relate(step, span, machine.spans[others.at])
            if not is_passed:
                is_related = fits
                break
            others.at += 1
        if is_related != step.is_negated:
            push_copy(machine, span)


@kernel
def push_union(machine: Machine, left: Run, right: Run) -> None:
    spans = machine.spans
    for _ in range(right.end - left.first):
        takes_right = left.at == left.end or (right.at < right.end and comes_before(spans[right.at], spans[left.at]))
        run = right if takes_right else left
        push_copy(machine, spans[run.at])
        run.at += 1


@kernel
def push_chains(machine: Machine, runs: Array[Run]) -> None:
    spans = machine.spans
    for first in spans[runs[0].first : runs[0].end]:
        end, gaps = first.end, first.shown_gaps
        for run in runs[1:]:
            while run.at < run.end and spans[run.at].start < end:
                run.at += 1
            if run.at == run.end:
                return
            end, gaps = spans[run.at].end, gaps + spans[run.at].start - end + spans[run.at].shown_gaps
        push(machine, first.start, end, gaps, 0)


@kernel
def swap_if_earlier(spans: Array[Span], run: Run, parent: Run) -> bool:
    is_earlier = comes_before(spans[run.at], spans[parent.at])
    if is_earlier:
        run.at, run.end, parent.at, parent.end = parent.at, parent.end, run.at, run.end
    return is_earlier


@kernel
def push_windows(machine: Machine, runs: Array[Run]) -> None:
    """Keeps the runs in a heap, as Lucene does: which of two equal spans moves on first changes what is found."""
    spans, end, top = machine.spans, 0, runs[0]
    for place in range(len(runs)):
        if runs[place].at == runs[place].end:
            return
        child = place
        while child and swap_if_earlier(spans, runs[child], runs[child - 1 >> 1]):
            child = child - 1 >> 1
    while top.at < top.end:
        child = 1
        while child < len(runs):
            parent = child - 1 >> 1
            child += child + 1 < len(runs) and comes_before(spans[runs[child + 1].at], spans[runs[child].at])
            child = 2 * child + 1 if swap_if_earlier(spans, runs[child], runs[parent]) else len(runs)
        covered = 0
        for run in runs:
            span = spans[run.at]
            end, covered = max(end, span.end), covered + span.end - span.start - span.shown_gaps
        push(machine, spans[top.at].start, end, end - spans[top.at].start - covered, 0)
        top.at += 1


@kernel
def find_spans(machine: Machine, row: int) -> Array[Span]:
    """Each step writes its result above its operands, and then moves it down over them."""
    depth = machine.size = 0
    for index in range(len(machine.steps)):
        step, output = machine.steps[index], machine.size
        runs = machine.runs[depth - step.arity : depth]
        first = runs[0].first if step.arity else output
        machine.spans = reserve(machine.spans, 2 * output - first)
        if step.kind <= TERM:
            push_positions(machine, machine.postings[index], row)
        elif step.kind == GIVEN:
            push_given(machine, machine.given[step.before : step.after])
        elif step.kind == REPEAT:
            push_repeats(machine, step.after, runs[0])
        elif step.kind < CONTAINING:
            push_each(machine, step, runs[0])
        elif step.kind < UNION:
            push_related(machine, step, runs[0], runs[1])
        elif step.kind == UNION:
            push_union(machine, runs[0], runs[1])
        elif step.kind == CHAIN:
            push_chains(machine, runs)
        else:
            push_windows(machine, runs)
        copy(machine.spans[first:], machine.spans[output : machine.size])
        machine.size += first - output
        depth += 1 - step.arity
        result = machine.runs[depth - 1]
        result.first, result.at, result.end = first, first, machine.size
    return machine.spans[: machine.size]


@kernel
def open_terms(machine: Machine, segment: int) -> None:
    for index in range(len(machine.steps)):
        step, postings = machine.steps[index], machine.postings[index]
        postings.doc_freq = 0
        if step.kind == TERM:
            field = machine.fields[step.field].segments[segment]
            offset = locate_postings(machine.finder, field, string_at(machine.terms, index))[0]
            if offset != NO_POSTINGS:
                open_postings(postings, field.postings, offset, field.row_count)


@entry_point
def score_spans(machine: Machine, segments: Array[SegmentRows], docs: I64, scores: F32, stop_flag: Bytes) -> int:
    """Keeps those of the ascending docs that have a span, scores them, and returns their number."""
    machine.postings = reserve(machine.postings, len(machine.steps))
    machine.runs = reserve(machine.runs, len(machine.steps))
    count, segment, end_doc = 0, -1, 0
    for doc in docs:
        if stop_flag[0]:
            break
        if doc >= end_doc:
            while doc >= end_doc:
                segment += 1
                end_doc = segments[segment].base + segments[segment].count
            open_terms(machine, segment)
        row, frequency = doc - segments[segment].base, float32(0)
        spans = find_spans(machine, row)
        if machine.is_listing:
            machine.listed = reserve(machine.listed, machine.listed_count + len(spans))
            copy(machine.listed[machine.listed_count :], spans)
            machine.listed_count += len(spans)
            continue
        for span in spans:
            slack = span.end - span.start - machine.least_length if machine.least_length != BY_GAPS else span.gaps
            frequency = float32(frequency + 1 / (1 + max(slack, 0)))
        if frequency:
            inverse_norm = machine.inverse_norms[norm_at(machine.fields[0].segments[segment].norms, row)]
            docs[count], scores[count] = doc, bm25(machine.weight, frequency, inverse_norm)
            count += 1
    return count
