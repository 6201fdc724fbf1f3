"""Scripts over `doc`: a batch gives what its documents give one at a time."""

import json
import random

import numpy as np
import pytest

from tamis.context import RequestContext
from tamis.query.scripts import ViewScript
from tamis.script import Script, contexts, program
from tamis.script.errors import ScriptError
from tests.api.harness import Client

COUNT = 300
FIELDS = {"n": "long", "x": "double", "some": "integer", "many": "long", "k": "keyword", "flag": "boolean"}
FIELDS |= {"d": "date", "at": "geo_point", "big": "unsigned_long", "text": "text"}


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    api, rng = Client(tmp_path_factory.mktemp("documents")), random.Random(1)
    api.ok("PUT", "/i", {"mappings": {"properties": {name: {"type": kind} for name, kind in FIELDS.items()}}})
    for _ in range(2):
        lines = []
        for _ in range(COUNT // 2):
            document = {
                "n": rng.choice([0, 1, -7, 2**31, -(2**63), 2**63 - 1, rng.randrange(100)]),
                "x": rng.choice([0.0, -1.5, 1e300, rng.random()]),
                "some": rng.choice([None, rng.randrange(5)]),
                "many": rng.sample(range(20), rng.randrange(4)),
                "big": 2**62 + rng.randrange(9),
                "k": rng.choice("abc"),
                "flag": rng.random() < 0.5,
                "d": rng.randrange(10**12, 2 * 10**12),
                "at": [rng.uniform(-9, 9), rng.uniform(-9, 9)],
            }
            lines += [{"index": {}}, document]
        api.ok("POST", "/i/_bulk?refresh", lines)
    yield api.node.index("i").shards[0].view
    api.close()


def scores(view, source, docs=None):
    docs = np.arange(COUNT) if docs is None else np.array(docs)
    script = Script(source, params={"w": {"a": 1, "b": 2.5, "c": 0}, "now": 15 * 10**11})
    return ViewScript(script, contexts.SCORE, view, RequestContext()).column(docs, docs.astype(np.float32))


def one_at_a_time(view, source, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(program, "MIN_GROUP", COUNT + 1)
        return scores(view, source)


@pytest.mark.parametrize(
    ("source", "most_runs"),
    [
        ("_score * Math.log(2 + doc['x'].value) + doc.n.value / 3 % 5", 1),
        ("doc['some'].size() == 0 ? 1 : doc['some'].value * 2", 3),
        ("double s = _score; if (doc.x.value > 0.5 && !doc.some.empty) { s *= 2 } return s", 5),
        ("long t = 0; for (v in doc['many']) { t += v } t", 5),
        ("params.w[doc.k.value] * _score", 7),
        ("doc.flag.value ? 1 : 0", 7),
        ("double half(double v) { v / 2 } half(doc.n.value) + (int) doc.x.value", 1),
        ("def d = doc.d.value; d.year + d.monthValue + d.dayOfMonth + d.hour + d.toInstant().toEpochMilli()", 1),
        ("doc.d.value.withZoneSameInstant(ZoneId.of('Europe/Paris')).hour", 1),
        ("doc.d.value.dayOfWeekEnum.value", 8),
        ("ChronoUnit.MONTHS.between(Instant.ofEpochMilli(params.now), doc.d.value)", 1),
        ("Duration.between(doc.d.value, Instant.ofEpochMilli(params.now)).toDays()", 1),
        ("saturation(doc.x.value, 1) + sigmoid(_score, 2, 1) + randomScore(3) + randomScore(3, 'x')", 1),
        ("decayNumericGauss(0, 9, 1, 0.5, doc.n.value) + decayGeoExp('1,2', '99km', '0km', 0.5, doc.at.value)", 1),
        ("decayDateLinear('2020-01-01', '9999d', '0', 0.5, doc.d.value) + doc.at.arcDistance(1, 2) + doc.at.lat", 1),
        ("$('some', -1) + field('absent').get(2) + field('many').size()", 3),
        ("try { return 9 / doc.some.value } catch (Exception e) { return -1 }", 2 * COUNT),
        ("[doc.n.value, 3L].stream().max(Long::compare).get() + ('' + doc.x.value).length()", 2 * COUNT),
        ("int i = 0; while (i < _score) { i++ } i + params._source.many.size()", COUNT),
    ],
)
def test_a_batch_takes_few_runs_and_agrees_with_its_documents(view, monkeypatch, source, most_runs):
    expected, runs, execute = one_at_a_time(view, source, monkeypatch), [], program.Program.execute
    monkeypatch.setattr(program.Program, "execute", lambda *arguments: runs.append(1) or execute(*arguments))
    np.testing.assert_allclose(scores(view, source), expected, rtol=1e-14)
    assert len(set(expected)) > 1
    assert len(runs) <= most_runs


def expression(rng, depth):
    if depth == 0:
        return rng.choice(
            ["doc.n.value", "doc.x.value", "doc.many.size()", "_score", "3", "-2L", "0.5f", "$('some', 1)"]
        )
    left, right, other = (expression(rng, depth - 1) for _ in range(3))
    return rng.choice(
        [
            f"({left} {rng.choice('+-*/%')} {right})",
            f"((long) {left} {rng.choice(['<<', '>>', '>>>', '&', '^'])} (int) {right})",
            f"({left} {rng.choice(['<', '==', '>='])} {right} ? {other} : {left})",
            f"(({rng.choice(['int', 'long', 'float', 'short'])}) {left})",
            f"Math.max({left}, Math.round({right}))",
        ]
    )


@pytest.mark.parametrize("seed", range(40))
def test_random_arithmetic_is_the_same_on_columns(view, monkeypatch, seed):
    source = expression(random.Random(seed), 3)
    try:
        expected = one_at_a_time(view, source, monkeypatch)
    except ScriptError:
        with pytest.raises(ScriptError):
            scores(view, source)
    else:
        np.testing.assert_array_equal(scores(view, source), expected)


def test_values_are_those_of_the_source(view):
    singles = ", ".join(f"'{name}': doc.{name}.value" for name in ("n", "x", "big", "k", "flag"))
    source = f"[{singles}, 'many': doc.many, 'd': doc.d.value.millis]"
    docs = np.arange(COUNT)[::-1].copy()
    values = ViewScript(Script(source), contexts.FIELD, view, RequestContext()).values(docs)
    for value, stored in zip(values, view.stored(docs.tolist()), strict=True):
        document = json.loads(stored.source)
        assert value == {name: sorted(document[name]) if name == "many" else document[name] for name in value}


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("doc.some.value", "doesn't have a value"),
        ("doc.absent.value", "No field found for [absent]"),
        ("doc.text.value", "no doc values"),
        ("doc.remove('k')", "a field at a time"),
        ("doc.k.value", "Cannot cast from [String] to [double]"),
    ],
)
def test_a_field_that_cannot_serve_is_named(view, source, reason):
    with pytest.raises(ScriptError) as caught:
        scores(view, source)
    assert reason in caught.value.details["caused_by"]["reason"]
