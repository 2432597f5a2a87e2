"""A client that keeps its own history and sends all of it each time, as the gateway's do."""

import copy
import http.client
import json
from contextlib import closing

from dsh_core.testing.provider_history import blocks_of, read_history, text_of

from .client import PRUNE_EVERY, PRUNED, SLIDE_AT, SLIDE_BY, SUMMARY_START, Client
from .model import SUMMARY_DEMAND
from .plans import EVENTS, HABITS
from .protocols import PROTOCOLS, BrokenStreamError, user
from .task import OPENING, TaskFailedError

MARKER = {"cache_control": {"type": "ephemeral"}}
ATTEMPTS = 3


class RefusedError(TaskFailedError):
    pass


class ResendingClient(Client):
    habits = HABITS
    events = EVENTS

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.protocol = PROTOCOLS[self.route.protocol]
        self.tool_names = ["read"]
        self.container = None
        self.opening = [user(OPENING)]
        self.exchanges = []
        """Each is a reply and what answered it, so that dropping one leaves a valid history."""
        self.pruned_at = 0
        self.has_joined = "join" not in self.plan.events.values()

    @property
    def messages(self):
        return self.opening + [message for exchange in self.exchanges for message in exchange]

    def advance(self):
        response = self._step()
        (reply,) = read_history([response.message])
        if strangers := [made["name"] for made in reply.calls if made["name"] != "read"]:
            raise TaskFailedError(f"the client was asked to run {strangers}")
        if reply.calls:
            pairs = [(made["id"], self.task.read(**made["input"])) for made in reply.calls]
            answers = self.protocol.results(pairs)
        else:
            answers = [user(self.task.answer(reply.text))]
        if self.task.finished:
            return
        self.exchanges.append([response.message, *answers])
        self._tidy()
        if self.is_full(response.input_tokens):
            self.on_compact()

    def _step(self):
        notes = [self.note()] if "notes" in self.plan.habits else []
        newest = self.task.must_see
        own_words = [entry.text for entry in read_history(self.messages) if entry.role == "user"]
        self.task.must_see = [*newest, *own_words, *notes]
        response = self._ask(lambda: self._body([*self.messages, *map(user, notes)]))
        self.task.must_see = newest
        return response

    def _tidy(self):
        habits = self.plan.habits
        if "drops_reasoning" in habits:
            self._drop_reasoning()
        elif self.route.has("refuses_reasoning"):
            self.exchanges[-1][0].pop("reasoning_content", None)
        if "clock" in habits:
            self.minute += 1
        if "notes" in habits or "clock" in habits:
            self._history_changed()
        if "slides" in habits and len(self.exchanges) > SLIDE_AT:
            del self.exchanges[:SLIDE_BY]
            self._history_changed()
        if "prunes" in habits and self.task.position >= self.pruned_at + PRUNE_EVERY:
            self.pruned_at = self.task.position
            for exchange in self.exchanges[:-4]:
                if calls := read_history(exchange)[0].calls:
                    exchange[1:] = self.protocol.results([(made["id"], PRUNED) for made in calls])
            self._history_changed()

    def _history_changed(self):
        """Where signatures bind, a client that changes what was signed must drop its thinking."""
        if self.route.has("binds_history"):
            self._drop_reasoning()

    def _drop_reasoning(self):
        for message in self.messages:
            self.protocol.drop_reasoning(message)

    # Events.

    def on_regenerate(self):
        self._step()

    def on_rewind(self):
        if len(self.exchanges) < 4:
            return
        self.task.position -= _parts_read(self.exchanges[-3:])
        del self.exchanges[-3:]
        self.task.must_see = []

    def on_edit(self):
        if isinstance(self.opening[0]["content"], str):
            self.opening = [user(f"{self.opening[0]['content']} Mind the cents, {self.name}.")]
            self._history_changed()

    def on_new_key(self):
        self.key += "-renewed"

    def on_new_day(self):
        self.day += 1
        self._history_changed()

    def on_new_tool(self):
        self.tool_names = ["read", f"write_{self.task.position}"]
        self._history_changed()

    def on_join(self):
        self.has_joined = True

    def on_count_tokens(self):
        count_request = self.protocol.count_request
        self._with_recovery(lambda: self._post(*count_request(self._body(self.messages))))

    def on_compact(self):
        if not self.exchanges:
            return
        form = self.plan.summary_form
        # Claude Code leaves its last exchange out of the request, and so has to keep it.
        kept = max(self.plan.kept, form == "with_tools")
        kept = min(kept, len(self.exchanges) - 1)
        older = self.exchanges[: len(self.exchanges) - kept]
        summarized = self.opening + [message for exchange in older for message in exchange]
        if form == "elsewhere":
            position = self.task.position - _parts_read(self.exchanges[len(older) :])
            opening = [user(SUMMARY_START + self.task.summary(position))]
        else:
            reply = self._ask(lambda: self._summary_body(copy.deepcopy(summarized))).message
            opening = [user(SUMMARY_START + text_of(reply["content"]))]
            if form == "on_demand":
                opening = [reply] if kept else [reply, user("Go on.")]
        self.opening = opening
        del self.exchanges[: len(older)]
        self.task.must_see = self.task.must_see if kept else []
        if form != "on_demand":
            self._history_changed()

    def _summary_body(self, messages):
        form = self.plan.summary_form
        if form == "on_demand":
            return self.protocol.compaction_body(self._body(messages))
        if form == "with_tools":
            demand = f"CRITICAL: Respond with TEXT ONLY. Do NOT call any tools. {SUMMARY_DEMAND}"
            if messages[-1]["role"] == "tool":
                return self._body([*messages, user(demand)])
            messages[-1]["content"] = blocks_of(messages[-1]["content"]) + blocks_of(demand)
            return self._body(messages)
        if form == "without_tools":
            if self.route.has("binds_history"):
                for message in messages:
                    self.protocol.drop_reasoning(message)
            return self._body([*messages, user(SUMMARY_DEMAND)], with_tools=False)
        pasted = user(f"<conversation>\n{_as_text(messages)}\n</conversation>\n\n{SUMMARY_DEMAND}")
        return self._body([pasted], with_tools=False, system="You summarize conversations.")

    # Requests.

    def _body(self, messages, with_tools=True, system=None):
        body = self.protocol.body(system or self.system, messages, self.plan.stream)
        body["model"] = self.route.model
        if with_tools:
            strict = {"strict": True} if "strict_tools" in self.plan.habits else {}
            body["tools"] = [self.protocol.tool(name, **strict) for name in self.tool_names]
        if self.container:
            body["container"] = self.container
        return _with_markers(body) if "marks_cache" in self.plan.habits else body

    def _ask(self, make_body):
        read = self.protocol.read_stream if self.plan.stream else self.protocol.read_whole
        for _ in range(ATTEMPTS):
            start = len(self.world.provider.requests)
            try:
                response = read(self._with_recovery(lambda: self._post(make_body())))
            except BrokenStreamError as error:
                failure = error
                continue
            answered = self.world.answered_since(start)
            told = (response.input_tokens, response.output_tokens)
            true = (answered[-1].input_tokens, sum(request.output_tokens for request in answered))
            self.world.usage.append((told, true))
            self.container = response.container or self.container
            return response
        raise TaskFailedError(f"{ATTEMPTS} attempts failed, the last with {failure}")

    def _with_recovery(self, post):
        try:
            return post()
        except RefusedError as error:
            if "claude_code" not in self.plan.habits or "signature" not in str(error):
                raise
            self._drop_reasoning()
            return post()

    def _post(self, body, path=None):
        headers = self.protocol.headers(self.key) | {"content-type": "application/json"}
        if "claude_code" in self.plan.habits:
            headers["user-agent"] = "claude-cli/2.1.358 (external, cli)"
            headers["x-claude-code-session-id"] = self.name
        elif "one_name" in self.plan.habits:
            headers["x-session-id"] = "everyone"
        elif "named" in self.plan.habits:
            headers["x-session-id"] = self.name
        url = self.world.url if self.has_joined else self.world.provider.url
        with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as link:
            link.request("POST", path or self.protocol.path, json.dumps(body), headers)
            response = link.getresponse()
            try:
                text = response.read().decode()
            except http.client.IncompleteRead as error:
                raise BrokenStreamError("the connection was dropped") from error
        if response.status >= 500:
            raise BrokenStreamError(text)
        if response.status != 200:
            raise RefusedError(f"HTTP {response.status}: {text}")
        return text


def _parts_read(exchanges):
    return sum(bool(read_history(exchange)[0].calls) for exchange in exchanges)


def _with_markers(body):
    body = copy.deepcopy(body)
    body["system"] = [block | MARKER for block in blocks_of(body["system"])]
    if "tools" in body:
        body["tools"][-1] |= MARKER
    for message in [message for message in body["messages"] if message["role"] == "user"][-2:]:
        message["content"] = blocks_of(message["content"])
        message["content"][-1] |= MARKER
    return body


def _as_text(messages):
    lines = []
    for message, entry in zip(messages, read_history(messages), strict=True):
        if message.get("reasoning_content"):
            lines.append(f"[Assistant thinking]: {message['reasoning_content']}")
        if entry.text:
            lines.append(f"[{entry.role.capitalize()}]: {entry.text}")
        for made in entry.calls:
            lines.append(f"[Assistant tool calls]: read({json.dumps(made['input'])})")
        for result in entry.results:
            lines.append(f"[Tool result]: {text_of(result['content'])[:2000]}")
    return "\n\n".join(lines)
