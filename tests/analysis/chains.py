"""Short ways to build an analyzer and look at its tokens."""

from tamis.analysis.registry import Analysis


def chain(tokenizer="standard", filters=(), char_filters=()):
    return Analysis().custom_analyzer(tokenizer, filters, char_filters)


def terms(analyzer, text):
    return [token.term for token in analyzer.tokens(text)]


def spans(analyzer, text):
    return [(token.term, token.start_offset, token.end_offset) for token in analyzer.tokens(text)]


def positions(analyzer, text):
    return [(token.term, token.position) for token in analyzer.tokens(text)]
