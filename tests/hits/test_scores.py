import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.hits.scores import shortest_decimals


def test_everyday_scores_have_their_shortest_spelling():
    scores = (10 ** np.random.default_rng(1).uniform(-8, 6, 20_000)).astype(np.float32)
    assert shortest_decimals(scores.tolist()) == [float(str(score)) for score in scores]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0, width=32)))
def test_any_score_reads_back_as_the_same_float32(scores):
    assert np.array(shortest_decimals(scores), np.float32).tolist() == scores
