"""Batches that a window, a client's compaction or a refusal forces."""

import pytest

from dsh_core import Message, Opaque, ProviderError, Route, Text
from dsh_core.testing import call

MARKER = "[ctx-externalized]"
TOO_LONG = ProviderError("size", limit=8000, requested=10_000)


def size(messages):
    return sum(message.size for message in messages)


def refuse(t, error=TOO_LONG):
    return t.run.session.refused(t.run.request(), error)


def show(t, chars):
    image = Opaque("image", extra={"data": "x" * chars})
    t.run.conversation.add(Message((Text("The screen."), image), role="user"))
    t.read(1, 10)


def images(t):
    return [len(b.extra["data"]) for m in t.sent() for b in m.content if b.type == "image"]


def test_a_known_window_forces_batches_whatever_the_price(task):
    t = task(cachedPrice=0)
    t.model(window=20_000)
    t.read(40, 4000)
    assert max(size(request.messages) for request in t.requests) < 20_000 * 3
    assert 2 <= len(t.breaks()) <= 12
    assert all(a.data["forced"] for a in t.run.activities if a.kind == "archive")


def test_a_window_that_is_full_of_what_must_stay_breaks_no_cache(task):
    t = task(cachedPrice=0)
    t.model(window=100_000)
    t.run.user("rule " * 60_000)
    t.read(30, 1000)
    assert not t.breaks()


@pytest.mark.parametrize(("steps", "learns"), [(30, True), (5, False)])
def test_the_size_at_which_the_client_compacted_is_not_reached_again(task, steps, learns):
    t = task(cachedPrice=0)
    t.read(steps, 4000)
    t.run.compact("Summary.")
    t.requests.clear()
    t.read(40, 4000)
    assert (max(size(request.messages) for request in t.requests) < 110_000) == learns


@pytest.mark.parametrize(("error", "lasts"), [(TOO_LONG, True), (ProviderError("size"), False)])
def test_a_limit_that_was_only_guessed_does_not_last(task, error, lasts):
    t = task(cachedPrice=0)
    t.read(3, 6000)
    assert refuse(t, error)
    t.read(30, 100)
    t.read(1, 30_000)
    assert (t.sent()[-1].text != t.logs[-1]) == lasts


def test_a_new_result_is_not_cut_on_a_guess_until_it_has_been_refused(task):
    t = task(cachedPrice=0)
    t.read(3, 6000)
    assert refuse(t, ProviderError("size"))
    t.read(1, 100)
    t.read(1, 30_000)
    assert t.sent()[-1].text == t.logs[-1]
    assert refuse(t, ProviderError("size"))
    assert len(t.sent()[-1].text) < 30_000


@pytest.mark.parametrize(
    "error", [TOO_LONG, ProviderError("size"), ProviderError("size", status=413)]
)
def test_a_refusal_moves_recent_text_too_and_its_limit_is_remembered(task, error):
    t = task(cachedPrice=0)
    t.read(10, 6000)
    refused = size(t.sent())
    assert refuse(t, error)
    assert t.sent()[-1].text == t.logs[-1]
    t.read(1, 6000)
    t.run.restart()
    t.requests.clear()
    t.read(20, 6000)
    assert max(size(request.messages) for request in t.requests) < refused
    t.run.route = Route("other", "model")
    t.read(12, 6000)
    assert size(t.sent()) > refused


def test_a_limit_that_no_request_has_proved_is_forgotten(task):
    t = task(cachedPrice=0)
    t.read(6, 6000)
    assert refuse(t, ProviderError("size"))
    t.run.compact("Summary.")
    t.read(10, 6000)
    assert not t.stubs()


def test_a_huge_result_keeps_its_ends_and_pages_fit_the_limit(task):
    t = task()
    t.read(1, 400_000)
    assert refuse(t, ProviderError("size", limit=1, requested=8))
    shown = t.sent()[-1].text
    assert shown.startswith(t.logs[0][:500])
    assert shown.endswith(t.logs[0][-500:])
    t.read(1, 10)
    entry_id = shown.partition("id=")[2][:8]
    assert "line 12345\n" in t.run.tool("longtask_read", id=entry_id, query="line 12345")
    assert len(t.run.tool("longtask_read", id=entry_id, limit=40_000)) < 12_000


def test_bulk_in_the_newest_call_can_go(task):
    t = task()
    t.run.step(call("write", path="a", content="word " * 20_000), cut=None)
    t.run.results("ok")
    assert refuse(t)
    assert size(t.sent()) < 1000


@pytest.mark.parametrize(
    "error", [ProviderError("size", limit=10, requested=10_000), ProviderError("invalid")]
)
def test_a_refusal_that_cannot_be_helped_changes_nothing(task, error):
    t = task()
    t.read(5, 6000)
    assert not refuse(t, error)
    t.read(2, 6000)
    assert not t.stubs()


def test_an_oversized_image_goes_alone_and_so_does_the_next(task):
    t = task()
    for chars in (2000, 3 << 20, 3000):
        show(t, chars)
    assert refuse(t, ProviderError("size", "image exceeds 2 MB maximum"))
    t.read(1, 10)
    show(t, (2 << 20) + 9)
    assert images(t) == [2000, 3000]
    assert sum(m.text.startswith(f"The screen.{MARKER} An image") for m in t.sent()) == 2


def test_of_too_many_images_the_oldest_go(task):
    t = task()
    for number in range(11):
        show(t, 2000 + number)
    assert refuse(t, ProviderError("size", "too many images"))
    assert images(t) == [*range(2004, 2011)]


def test_a_refusal_for_pixels_takes_only_the_new_image_and_teaches_no_limit(task):
    t = task()
    error = ProviderError("size", "image dimensions exceed max allowed size: 8000 pixels")
    show(t, 90_000)
    t.run.conversation.add(Message((Opaque("image", extra={"data": "x" * 5000}),), role="user"))
    assert refuse(t, error)
    assert not refuse(t, error)
    t.read(1, 10)
    show(t, 95_000)
    assert images(t) == [90_000, 95_000]
