"""With the default folders, nothing that the model has read is written into the project."""

import pytest

from dsh_core import Reasoning, hookimpl, replace
from dsh_core.storage.database import StoreError
from dsh_core.storage.sessions import SessionStore


@pytest.fixture
def unset(eager):
    return lambda others=None: eager(others, archiveDir=None, reasoningDir=None)


def test_stubs_need_no_file_and_rescued_reasoning_goes_to_the_home(unset):
    t = unset()
    t.read(4)
    first, *_ = t.ids()
    t.run.step(Reasoning("The lock is stale. " * 100))
    t.run.restart()
    assert t.run.tool("longtask_read", id=first).endswith(t.logs[0])
    assert not list(t.run.cwd.iterdir())
    (file,) = (t.run.home / "files").glob("*/reasoning/*")
    assert file.read_text() == "The lock is stale. " * 100
    records = t.run.host.store.sessions.records(t.run.session.info)
    assert records
    assert not any(b"line 50" in record.body for record in records)


def test_nothing_is_shortened_until_the_store_has_it(unset, monkeypatch):
    def full(*_):
        raise StoreError("the disk is full")

    t = unset()
    with monkeypatch.context() as patch:
        patch.setattr(SessionStore, "save", full)
        t.read(4)
        assert not t.stubs()
    t.read(1)
    assert t.stubs()


def test_a_read_back_gives_what_an_earlier_plugin_left(unset):
    class Redactor:
        @hookimpl
        def llm_request(self, request):
            edited = (
                m.with_text(m.text.replace("line", "****")) if m.role == "tool" else m
                for m in request.messages
            )
            return replace(request, messages=tuple(edited))

    t = unset({"redactor": Redactor()})
    t.read(3)
    first, *_ = t.ids()
    t.run.restart()
    assert t.run.tool("longtask_read", id=first).endswith(t.logs[0].replace("line", "****"))
