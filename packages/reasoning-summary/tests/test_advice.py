from dsh_core import Reasoning, Route
from dsh_core.testing import call
from dsh_reasoning_summary.plugin import plugin_spec
from dsh_reasoning_summary.settings import SummarySettings


def problems(models, seen):
    return list(plugin_spec().check(SummarySettings(models=models), seen))


def findings(session):
    return [finding for _, finding in session.session.review()]


def steps(session, count, *blocks):
    for _ in range(count):
        session.step(*blocks, call("read"))
        session.results("contents")


def test_doctor_names_an_entry_that_matches_nothing_and_the_nearest_route():
    seen = [Route("local", "qwen"), Route("openai", "gpt-5")]
    models = [{"provider": "openai", "model": "gpt5"}, {"provider": "local", "model": "*"}]
    (problem,) = problems(models, seen)
    assert "openai/gpt5" in problem
    assert problem.endswith("openai/gpt-5")
    assert problems([], seen) == []


def test_fields_left_by_old_versions_are_dropped():
    entry = {"provider": "p", "model": "m", "label": "old"}
    assert SummarySettings(models=[entry], retired=1).selects(Route("p", "m"))


def test_review_suggests_routes_that_leave_no_trace_or_stall(begin):
    session = begin()
    session.route = Route("p", "silent")
    steps(session, 5)
    session.route = Route("p", "thinks-aloud")
    steps(session, 5, Reasoning("Because."))
    session.route = Route("p", "stalls")
    session.step(Reasoning("Hm."))
    silent, stalls = findings(session)
    assert silent.data == {"steps": 5, "silent": 5, "stalled": 0}
    assert "p/stalls" in stalls.title
    assert [entry["model"] for entry in silent.suggest["models"]] == ["model", "silent", "stalls"]


def test_review_counts_what_the_plugin_did(begin):
    session = begin(warmup=False)
    steps(session, 2, "<summary>Reading.</summary>")
    steps(session, 5)
    (finding,) = findings(session)
    assert finding.data == {"complete": 2, "partial": 0, "missing": 5, "continued": 0, "spins": 0}
    assert finding.suggest == {}
