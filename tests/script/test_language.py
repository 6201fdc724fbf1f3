"""Painless by itself: its meaning, its errors and its limits."""

import random
from pathlib import Path

import pytest

from tamis.context import RequestContext
from tamis.errors import CancelledError, IllegalArgumentError, TamisError
from tamis.script import budget, contexts
from tamis.script.classes import CLASSES
from tamis.script.errors import ScriptError
from tamis.script.library import regexes
from tamis.script.operators import BINARY
from tamis.script.program import compile_script
from tamis.script.values import to_json, to_text

PARAMS = {"i": 7, "j": 2, "d": 1.5, "big": 5_000_000_000, "l": [1, 2, 3]}
_, *PARAGRAPHS = Path(__file__).with_name("language_cases.txt").read_text().strip().split("\n\n")
CASES = [paragraph.split("\n=> ") for paragraph in PARAGRAPHS]


def run(source, finish=to_text, context=None):
    return compile_script(source, contexts.TEST).run(PARAMS, {}, context or RequestContext(), finish)


def outcome(source):
    try:
        return run(source)
    except ScriptError as error:
        return f"{error.reason} {error.details['caused_by']['type']}"


def cause(source):
    with pytest.raises(ScriptError) as caught:
        run(source)
    return caught.value.details["caused_by"]["reason"]


@pytest.mark.parametrize(("source", "expected"), CASES)
def test_a_script_means_what_it_does_in_java(source, expected):
    assert outcome(source) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def l = [1,2,3]; def i = l.iterator(); while (i.hasNext()) { if (i.next() > 1) i.remove() } l", "[1]"),
        ("def l = [1,2,3,4]; for (x in l) { l.remove(0) }", "runtime error concurrent_modification_exception"),
        ("def l = [1,2,3,4]; l.subList(1, 3).clear(); l", "[1, 4]"),
        ("Map m = [:]; m.merge('a', 1, Integer::sum); m.merge('a', 2, (x, y) -> x + y); m", "{a=3}"),
        ("Map m = [:]; m.computeIfAbsent('l', k -> []).add(1); m.putIfAbsent('l', 9); m", "{l=[1]}"),
        ("Set s = new HashSet([1,2,2]); s.add(3); s.remove(1); '' + s + new TreeSet(['b','a'])", "[2, 3][a, b]"),
        ("def l = ['bb','c','ab']; l.sort(Comparator.comparing(String::length).thenComparing(s -> s)); l[1]", "ab"),
        ("int x = 'a'; x", "runtime error class_cast_exception"),
        ("long y = 1; int x = y; x", "runtime error class_cast_exception"),
    ],
)  # fmt: skip
def test_collections_and_declared_types(source, expected):
    assert outcome(source) == expected


def test_an_error_points_into_the_source():
    with pytest.raises(ScriptError) as caught:
        run("def a = null; return a.b")
    assert caught.value.describe() == {
        "type": "script_exception",
        "reason": "runtime error",
        "script_stack": ["def a = null; return a.b", "                      ^---- HERE"],
        "script": "def a = null; return a.b",
        "lang": "painless",
        "position": {"offset": 22, "start": 0, "end": 24},
        "caused_by": {
            "type": "null_pointer_exception",
            "reason": "cannot access method/field [b] from a null def reference",
        },
    }


def test_a_script_cannot_change_its_callers_params():
    assert run("params.l.add(4); params.l") == "[1, 2, 3, 4]"
    assert PARAMS["l"] == [1, 2, 3]


@pytest.mark.parametrize("source", ["'a'.__class__", "'a'.getClass()", "(x -> x).call", "/a/.java", "[].__len__()"])
def test_python_is_out_of_reach(source):
    assert "not found" in cause(source)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("while (true) {}", "maximum number of statements"),
        ("try { while (true) {} } catch (Exception e) { return 1 }", "maximum number of statements"),
        ("int f(int n) { n < 2 ? n : f(n - 1) + f(n - 2) } f(99)", "ran for more than"),
        ("def l = [1]; for (int i = 0; i < 99; i++) { l = [l, l] } l.hashCode()", "ran for more than"),
        ("IntStream.range(0, Integer.MAX_VALUE).sum()", "ran for more than"),
        ("def s = 'x'; while (true) { s += s }", "allocated more than"),
        ("def l = [1]; while (true) { l.addAll(l) }", "more than"),
        ("'ab'.repeat(2000000000)", "allocated more than"),
        ("def s = 'a'.repeat(99999); s.replace('a', s)", "allocated more than"),
        ("new int[2000000000]", "allocated more than"),
        ("new int[99999][99999]", "allocated more than"),
        ("def s = [].stream(); while (true) { s = s.skip(0) }", "stages"),
        ("('a'.repeat(99) + 'b') ==~ /(a|aa)+\\1/", "regular expression"),
        ("(" * 500 + "1" + ")" * 500, "nested more than"),
        ("- " * 500 + " params.i", "nested more than"),
        ("1" + " + 1" * 500, "chains more than"),
    ],
)
def test_a_runaway_is_stopped(source, reason, monkeypatch):
    monkeypatch.setattr(budget, "MAX_SECONDS", 0.1 if "while (true) {}" not in source else 60)
    monkeypatch.setattr(budget, "MAX_ITERATIONS", 10_000)
    monkeypatch.setattr(regexes, "MAX_SECONDS", 0.1)
    assert reason in cause(source)


def test_a_long_source_is_refused():
    with pytest.raises(IllegalArgumentError, match="script size"):
        run("1;" * 40_000)


def test_a_cancelled_request_ends_its_script():
    context = RequestContext()
    context.stop()
    with pytest.raises(CancelledError):
        run("while (true) {}", context=context)


def test_results_become_json():
    source = "['f': 0.1f, 1: [(char) 'c', 1.0 / 0], 'd': Instant.ofEpochMilli(0), 's': '😀'.substring(1)]"
    assert run(source, to_json) == {"f": 0.1, "1": ["c", "Infinity"], "d": "1970-01-01T00:00:00.000Z", "s": "\ufffd"}


VALUES = [
    *("null", "true", "-1", "2", "9000000000000000000L", "1.5", "0.0/0", "'a'", "''", "'1'", "(char) 'a'", "[]"),
    *("[1, 'a', null]", "[:]", "['a': [1]]", "new int[2]", "new HashSet([1])", "new TreeMap()", "/a/", "(x -> x)"),
    *("((x, y) -> x)", "/a/.matcher('a')", "[1, 2].stream()", "Optional.empty()", "new StringBuilder('ab')"),
    *("Instant.EPOCH", "LocalDate.of(2020, 1, 1)", "ZonedDateTime.parse('2020-01-01T00:00Z[Europe/Paris]')"),
    *("ChronoUnit.DAYS", "ChronoField.YEAR", "ZoneId.of('UTC')", "Duration.ofDays(1)", "Collectors.toList()"),
    *("DateTimeFormatter.ISO_DATE", "new Date(0)", "new SimpleDateFormat('yyyy')", "[1].iterator()", "Month.MAY"),
    *("['a': 1].entrySet()", "['a': 1].entrySet().iterator().next()", "new Exception()", "Locale.ROOT"),
]


def test_any_call_on_any_values_gives_a_result_or_a_clear_error(monkeypatch):
    monkeypatch.setattr(budget, "MAX_SECONDS", 0.05)
    choose = random.Random(4).choice
    methods = [(f"({{}}).{name}", arity) for known in CLASSES.values() for name, arity in known.methods]
    statics = [(f"{known.name}.{name}", arity) for known in CLASSES.values() for name, arity in known.statics]
    calls = [f"{callee}({', '.join(['{}'] * arity)})" for callee, arity in methods + statics if arity < 4]
    calls = [f"new {call.replace('.new', '')}" if ".new(" in call else call for call in calls]
    calls += [f"({{}}) {symbol} ({{}})" for symbol in BINARY] + ["({})[{}]"]
    successes = 0
    for call in calls * 4:
        source = call.format(*[choose(VALUES) for _ in range(call.count("{}"))])
        try:
            run(source, lambda result: (to_text(result), to_json(result)))
            successes += 1
        except TamisError:
            pass
    assert successes > 100
