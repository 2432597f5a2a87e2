"""Rebuilds DSH's requests from what changed, and answers with only the messages that DSH lacks.

`js/requests.mjs` is the other end.
"""

import uuid

from msgspec.structs import replace

from dsh_core.frontends.bridge.log_formats import LogFormat
from dsh_core.model.errors import InputError
from dsh_core.model.history import History
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Message
from dsh_core.model.meter import shared_prefix
from dsh_core.model.requests import Request, Route, ToolSchema


class Requests:
    def __init__(self, history: History, log_format: LogFormat) -> None:
        self._history = history
        self._format = log_format
        self._tools: tuple[ToolSchema, ...] = ()
        self._given: tuple[Message, ...] = ()
        self._given_at: dict[str, int] = {}
        """By id, where a message last stood that DSH has just as we do."""
        self._sent: tuple[Message, ...] = ()
        """The last request's messages as the plugins left them. JavaScript has them too."""

    def build(self, params: Json) -> Request:
        """`keep` messages stay from the last request. Each of `added` is a seq, or a message."""
        keep = params["keep"]
        if not keep:
            self._sent = ()
            self._given_at = {}
        added = (self._message(item, at) for at, item in enumerate(params["added"], keep))
        self._given = self._given[:keep] + tuple(added)
        if "tools" in params:
            self._tools = tuple(
                ToolSchema(raw["name"], raw.get("parameters") or {}, raw.get("description", ""))
                for raw in params["tools"]
            )
        route = Route(**params["route"])
        return Request(route, self._given, self._tools, purpose=params["purpose"])

    def describe(self, request: Request) -> Json:
        """`keep` messages stay from the last answer, and `added` follow.

        Each of those is a position in DSH's request, [a position in the last answer], or a message.
        `tools` is there if they changed, with only the name of each that is as DSH has it.
        """
        earlier = self._sent
        self._sent = request.messages
        keep = shared_prefix(earlier, request.messages)
        sent_at = {earlier[at].id: at for at in range(keep, len(earlier))}
        added: list[int | list[int] | Json] = []
        for message in request.messages[keep:]:
            if _stands_at(self._given, self._given_at, message):
                added.append(self._given_at[message.id])
            elif _stands_at(earlier, sent_at, message):
                added.append([sent_at[message.id]])
            else:
                added.append(self._format.write_message(self._complete(message, request.route)))
        answer: Json = {"keep": keep, "added": added}
        if request.tools != self._tools:
            answer["tools"] = [tool.name if tool in self._tools else tool for tool in request.tools]
        return answer

    def _message(self, item: int | Json, at: int) -> Message:
        if not isinstance(item, int):
            message = self._format.read_message(item)
            self._given_at[message.id] = at
            return message
        event = self._history.event(item)
        if event is None or event.message is None:
            raise InputError(f"a request names event {item}, which holds no message")
        if event.client and event.client.kind == "edited":
            self._given_at.pop(event.message.id, None)
        else:
            self._given_at[event.message.id] = at
        return event.message

    def _complete(self, message: Message, route: Route) -> Message:
        """DSH needs an id and a source, which a plugin may have left out."""
        if not message.id:
            message = replace(message, id=str(uuid.uuid4()))
        if message.source:
            return message
        for given in self._given:
            if given.id == message.id:
                return replace(message, source=given.source)
        sources: dict[str, Json] = {
            "assistant": {"kind": "model", "provider": route.provider, "model": route.model},
            "tool": {"kind": "tool", "callId": message.tool_call_id},
            "system": {"kind": "system-prompt"},
        }
        return replace(message, source=sources.get(message.role, {"kind": "user"}))


def _stands_at(messages: tuple[Message, ...], positions: dict[str, int], message: Message) -> bool:
    at = positions.get(message.id, len(messages))
    return at < len(messages) and (messages[at] is message or messages[at] == message)
