"""Reads a stream as strictly as all clients together do."""

import json
from collections import defaultdict
from typing import Annotated, get_args

from openai import omit
from openai.lib.streaming.responses import ResponseStreamState
from openai.types.responses import ResponseStreamEvent
from pydantic import Field, TypeAdapter

_EVENT = TypeAdapter(Annotated[get_args(ResponseStreamEvent)[0], Field(discriminator="type")])


def events_in(raw):
    return [json.loads(line[6:]) for line in raw.splitlines() if line.startswith(b"data: {")]


def frames(*events):
    """For `Answer(raw=…)`."""
    return [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events]


def checked_response(events):
    """The final response, once every copy of each text is known to say the same."""
    state = ResponseStreamState(input_tools=omit, text_format=omit)
    streamed = defaultdict(str)
    ids = []
    done = {}
    for number, event in enumerate(events):
        assert event["sequence_number"] == number
        state.handle_event(_EVENT.validate_python(event))
        kind = event["type"]
        at = event.get("output_index")
        place = (at, event.get("summary_index"), event.get("content_index"))
        if kind == "response.output_item.added":
            assert at == len(ids)
            ids.append(event["item"]["id"])
        elif kind == "response.output_item.done":
            assert at not in done
            done[at] = event["item"]
        elif at is not None:
            assert at not in done and event["item_id"] == ids[at]
            whole = event.get("part", event)
            if kind.endswith(".delta"):
                streamed[place] += event["delta"]
            elif kind.endswith(".done"):
                assert streamed[place] == _text(whole)
    response = events[-1]["response"]
    assert [item["id"] for item in response["output"]] == ids
    assert all(response["output"][at] == item for at, item in done.items())
    assert len(done) == len(ids) or response["status"] != "completed"
    for (at, summary, content), text in streamed.items():
        if at in done and done[at].get("encrypted_content") is None:
            item = done[at]
            part = item if content is None else item["content"][content]
            assert text == _text(part if summary is None else item["summary"][summary])
    return response


def _text(holder):
    return next(holder[name] for name in ("text", "arguments", "input") if name in holder)
