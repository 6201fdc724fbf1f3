"""Conditions, failures, pipelines within pipelines, and their limits."""

from tamis.ingest import document
from tests.ingest.trials import outcome, results


def note(value, **options):
    return {"append": {"field": "notes", "value": value, **options}}


def fail(message, **options):
    return {"fail": {"message": message, **options}}


def call(name, **options):
    return {"pipeline": {"name": name, **options}}


def test_conditions():
    processors = [{"drop": {"if": "ctx.level == 'debug'"}}, note("big", **{"if": "ctx.a?.n != null && ctx.a.n > 1"})]
    assert outcome(processors, {"level": "debug"}) is None
    assert outcome(processors, {}) == {}
    assert outcome(processors, {"a": {"n": 2}})["notes"] == ["big"]


def test_a_condition_cannot_change_the_document():
    changing = note("x", ignore_failure=True, **{"if": "ctx.remove('a'); true"})
    assert outcome([changing], {"a": 1}) == {"a": 1}


def test_a_script_that_fails_changes_nothing():
    assert outcome([{"script": {"source": "ctx.a = ctx; ctx.b.c = 1", "ignore_failure": True}}], {}) == {}


def test_handlers_nest_and_the_pipeline_goes_on():
    reason = note("{{_ingest.on_failure_message}}/{{_ingest.on_failure_processor_tag}}")
    processors = [fail("outer", tag="t", on_failure=[fail("inner", on_failure=[reason]), reason]), reason]
    assert outcome(processors, {}) == {"notes": ["inner/", "outer/t", "/"]}


def test_the_pipelines_handler_ends_it_and_learns_where_the_failure_was():
    handler = note("{{_ingest.on_failure_processor_type}} in {{_ingest.on_failure_pipeline}}")
    result = outcome([call("inner"), note("after")], {}, others={"inner": [fail("x")]}, on_failure=[handler])
    assert result == {"notes": ["fail in inner"]}


def test_terminate_ends_one_pipeline_and_drop_all():
    others = {"ends": [{"terminate": {}}, note("no")], "drops": [{"drop": {}}]}
    processors = [call("ends"), call("none", ignore_missing_pipeline=True), note("yes")]
    assert outcome(processors, {}, others=others) == {"notes": ["yes"]}
    assert outcome([call("drops", ignore_failure=True)], {}, others=others) is None


def test_cycles_and_depth_are_bounded():
    assert outcome([call("a")], {}, others={"a": [call("b")], "b": [call("a")]}) == "Cycle detected for pipeline: a"
    chain = {str(number): [call(str(number + 1))] for number in range(50)}
    assert "Too many nested pipelines" in outcome([call("0")], {}, others=chain)


def test_what_doubles_is_bounded(monkeypatch):
    monkeypatch.setattr(document, "MAX_GROWTH", 1 << 16)
    calls = {str(number): [call(str(number + 1))] * 3 for number in range(25)} | {"25": []}
    assert "for one document" in outcome([call("0")], {}, others=calls)
    for doubling in (
        {"set": {"field": "a", "value": "{{a}}{{a}}"}},
        {"append": {"field": "a", "copy_from": "a"}},
        {"gsub": {"field": "a", "pattern": ".+", "replacement": "$0$0"}},
    ):
        assert "for one document" in outcome([doubling] * 60, {"a": "x"})


def test_a_verbose_simulation_shows_each_processor():
    loop = {"foreach": {"field": "notes", "processor": {"trim": {"field": "_ingest._value"}}}}
    processors = [
        note(" a"),
        fail("x", ignore_failure=True),
        call("inner"),
        loop,
        fail("y", **{"if": "false"}),
        fail("z"),
    ]
    (result,) = results(processors, [{}], verbose=True, others={"inner": [note("b")]})
    steps = result["processor_results"]
    assert [(step["processor_type"], step["status"]) for step in steps] == [
        *[("append", "success"), ("fail", "error_ignored"), ("pipeline", "success"), ("append", "success")],
        *[("foreach", "success"), ("fail", "skipped"), ("fail", "error")],
    ]
    assert [steps[at]["doc"]["_source"]["notes"] for at in (0, 3, 4)] == [[" a"], [" a", "b"], ["a", "b"]]


def test_runaway_scripts_fail_no_ordinary_document(monkeypatch):
    monkeypatch.setattr("tamis.script.budget.MAX_ITERATIONS", 1000)
    processors = [{"script": {"source": "while (ctx.spin) {}"}}, {"set": {"if": "!ctx.spin", "field": "a", "value": 1}}]
    *runaways, ordinary = results(processors, [{"spin": True}] * 4 + [{"spin": False}])
    assert ["given up" in each["error"]["reason"] for each in runaways] == [False, False, False, True]
    assert ordinary["doc"]["_source"] == {"spin": False, "a": 1}
