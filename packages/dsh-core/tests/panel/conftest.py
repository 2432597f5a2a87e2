from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, model_validator

from dsh_core import (
    About,
    Finding,
    Inject,
    PluginSpec,
    RoutePattern,
    Settings,
    Tool,
    Words,
    dump_json,
    load_json,
)
from dsh_core.panel.api import Api
from dsh_core.panel.calls import Call


class ToySettings(Settings):
    shout: Annotated[bool, About(Words("Shout", "喊"), Words("Loudly."), rule=True)] = False
    at_end: Annotated[bool, About(Words("At the end"), parent="shout")] = True
    fold: Annotated[bool | Literal["auto"], About(Words("Fold"), rule=True)] = "auto"
    low: int = Field(1, ge=0)
    high: int = 10
    note: str = ""
    models: tuple[RoutePattern, ...] = ()

    @model_validator(mode="after")
    def ordered(self):
        if self.low > self.high:
            raise ValueError("low must not be above high")
        return self


class Query(BaseModel):
    query: str


def find(ctx, arguments):
    ctx.state["searched"] = True
    return " | ".join(m.text for m in ctx.session.messages if arguments.query in m.text)


def after_reply(ctx, reply):
    if reply.text.startswith("keep "):
        ctx.files.write("archive", f"n{len(ctx.session.events)}.txt", reply.text)
        ctx.report("archive", "kept one", brief=True)
    if reply.text.startswith("mend"):
        ctx.report("repair", "1 call restored")
        return [Inject("Carry on.")]
    if reply.text == "break":
        raise RuntimeError("boom")
    return None


@pytest.fixture
def toy(plugin):
    spec = PluginSpec(
        settings=ToySettings,
        tools=[Tool("toy_find", "Finds.", Query, find, True), Tool("toy_do", "Acts.", Query, find)],
        review=lambda ctx: [Finding(Words("Size", "大小").say(ctx.language), "small")],
    )
    return plugin(
        spec,
        llm_reply=after_reply,
        compaction_summary=lambda ctx, compaction: ctx.report(
            "compaction", "checked", verdict="admitted", card=compaction.summary.upper()
        ),
    )


@pytest.fixture
def run(scripted, toy):
    """A stored session named `test`."""
    return scripted({"toy": toy}, strict=False)


@pytest.fixture
def ask(run):
    """`ask("GET", "/api/…", body, **query)` checks the status and returns the JSON."""
    api = Api(run.host)

    def send(method, path, body=None, status=200, **query):
        raw = body if isinstance(body, bytes) else dump_json(body)
        answer = api.answer(Call(method, path, query, raw))
        assert answer.status == status, answer.body
        return load_json(answer.body)

    return send
