"""How a client writes requests and reads responses, in each protocol."""

import json
import re
from dataclasses import dataclass

from dsh_core.testing.provider_history import blocks_of, read_items

SCHEMA = {
    "type": "object",
    "properties": {"file_path": {"type": "string"}},
    "required": ["file_path"],
    "additionalProperties": False,
}
NO_CONTENT = "(no content)"


class BrokenStreamError(Exception):
    pass


@dataclass
class Response:
    message: dict
    input_tokens: int
    output_tokens: int
    container: str | None = None


def user(text):
    return {"role": "user", "content": text}


def _events(stream):
    events = [json.loads(data) for data in re.findall(r"^data: ?(\{.*)$", stream, re.MULTILINE)]
    for event in events:
        if "error" in event:
            raise BrokenStreamError(json.dumps(event))
    return events


class OpenAi:
    path = "/v1/chat/completions"
    reasoning_fields = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")

    def headers(self, key):
        return {"authorization": f"Bearer {key}"}

    def tool(self, name, **more):
        return {"type": "function", "function": {"name": name, "parameters": SCHEMA, **more}}

    def body(self, system, messages, stream):
        body = {"messages": [{"role": "system", "content": system}, *messages]}
        if stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return body

    def results(self, pairs):
        return [{"role": "tool", "tool_call_id": id_, "content": text} for id_, text in pairs]

    def drop_reasoning(self, message):
        for name in self.reasoning_fields:
            message.pop(name, None)
        if isinstance(message.get("content"), list):
            message["content"] = "".join(part.get("text", "") for part in message["content"])

    def read_whole(self, text):
        completion = json.loads(text)
        return self._response(completion["choices"][0]["message"], completion["usage"])

    def read_stream(self, text):
        message = {"role": "assistant", "content": ""}
        usage = None
        finish = None
        for event in _events(text):
            usage = event.get("usage") or usage
            for choice in event["choices"]:
                finish = choice.get("finish_reason") or finish
                self._add_delta(message, choice["delta"])
        if not finish or not usage:
            raise BrokenStreamError("the stream ended early")
        return self._response(message, usage)

    def _response(self, message, usage):
        return Response(message, usage["prompt_tokens"], usage["completion_tokens"])

    def _add_delta(self, message, delta):
        content = delta.get("content") or ""
        if isinstance(content, list) or isinstance(message["content"], list):
            message["content"] = blocks_of(message["content"])
            for part in blocks_of(content):
                self._add_part(message["content"], part)
        else:
            message["content"] += content
        for name in ("reasoning_content", "reasoning"):
            if delta.get(name) is not None:
                message[name] = message.get(name, "") + delta[name]
        for name, key in (("reasoning_details", "text"), ("thinking_blocks", "thinking")):
            for piece in delta.get(name) or ():
                entries = message.setdefault(name, [])
                if entries and not entries[-1].get("signature"):
                    entries[-1] |= piece | {key: entries[-1][key] + piece.get(key, "")}
                else:
                    entries.append({key: ""} | piece)
        for piece in delta.get("tool_calls") or ():
            calls = message.setdefault("tool_calls", [])
            index = piece.pop("index", len(calls))
            if index == len(calls):
                calls.append(piece)
            else:
                calls[index]["function"]["arguments"] += piece["function"]["arguments"]

    def _add_part(self, parts, part):
        if not parts or parts[-1]["type"] != part["type"]:
            parts.append(part)
        elif part["type"] == "text":
            parts[-1]["text"] += part["text"]
        else:
            parts[-1]["thinking"][0]["text"] += part["thinking"][0]["text"]


class Anthropic:
    path = "/v1/messages"

    def headers(self, key):
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def tool(self, name, **more):
        return {"name": name, "input_schema": SCHEMA, **more}

    def body(self, system, messages, stream):
        return {
            "max_tokens": 4000,
            "thinking": {"type": "adaptive"},
            "system": system,
            "messages": messages,
            "stream": stream,
        }

    def count_request(self, body):
        counted = {key: body[key] for key in ("model", "system", "tools", "messages", "thinking")}
        return counted, self.path + "/count_tokens"

    def compaction_body(self, body):
        return body | {"compaction": {"type": "summarize"}}

    def results(self, pairs):
        blocks = [
            {"type": "tool_result", "tool_use_id": id_, "content": text} for id_, text in pairs
        ]
        return [user(blocks)]

    def drop_reasoning(self, message):
        if message["role"] == "assistant":
            kept = [block for block in blocks_of(message["content"]) if block["type"] != "thinking"]
            message["content"] = kept or blocks_of(NO_CONTENT)

    def read_whole(self, text):
        return self._response(json.loads(text))

    def read_stream(self, text):
        message = {}
        blocks = []
        for event in _events(text):
            if event["type"] == "message_start":
                message = event["message"]
            elif event["type"] == "content_block_start":
                assert event["index"] == len(blocks), "a block has the wrong index"
                blocks.append(event["content_block"])
            elif event["type"] == "content_block_delta":
                block = blocks[event["index"]]
                for key in event["delta"].keys() - {"type"}:
                    block[key] = (block.get(key) or "") + event["delta"][key]
            elif event.get("incomplete"):
                del blocks[event["index"]]
            elif event["type"] == "message_delta":
                message |= event["delta"]
                message["usage"] |= event["usage"]
        if not message.get("stop_reason"):
            raise BrokenStreamError("the stream ended early")
        for block in blocks:
            if "partial_json" in block:
                block["input"] = json.loads(block.pop("partial_json"))
        return self._response(message | {"content": blocks})

    def _response(self, message):
        usage = message["usage"]
        counts = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        return Response(
            {"role": "assistant", "content": message["content"] or blocks_of(NO_CONTENT)},
            sum(usage.get(name) or 0 for name in counts),
            usage["output_tokens"],
            (message.get("container") or {}).get("id"),
        )


class Responses:
    """A message of the client's has its `items`, beside a `content` for the test to read."""

    path = "/v1/responses"
    headers = OpenAi.headers

    def tool(self, name, **more):
        return {"type": "function", "name": name, "parameters": SCHEMA, **more}

    def body(self, system, messages, stream):
        items = [item for message in messages for item in self._items(message)]
        return {"instructions": system, "input": items, "store": False, "stream": stream}

    def count_request(self, body):
        return body | {"stream": False}, self.path + "/input_tokens"

    def compaction_body(self, body):
        return body | {"input": [*body["input"], {"type": "compaction_trigger"}]}

    results = OpenAi.results

    def drop_reasoning(self, message):
        if message["role"] == "assistant":
            kept = [item for item in message["items"] if item["type"] != "reasoning"]
            bare = [{key: value for key, value in item.items() if key != "id"} for item in kept]
            message |= self._message(bare)

    def read_whole(self, text):
        return self._response(json.loads(text))

    def read_stream(self, text):
        events = _events(text)
        final = events[-1].get("response", {})
        if final.get("status") not in ("completed", "incomplete"):
            raise BrokenStreamError("the stream ended early")
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        assert final["id"] == events[0]["response"]["id"]
        done = {e["output_index"]: e["item"] for e in events if e["type"].endswith("item.done")}
        assert done == dict(enumerate(final["output"]))
        return self._response(final)

    def _response(self, response):
        items = list(response["output"])
        while items and items[-1]["type"] == "reasoning":
            items.pop()  # The provider refuses it with nothing after it.
        usage = response["usage"]
        return Response(self._message(items), usage["input_tokens"], usage["output_tokens"])

    def _message(self, items):
        items = items or [{"type": "message", "role": "assistant", "content": NO_CONTENT}]
        (entry,) = read_items(items)
        return {"role": entry.role, "content": entry.blocks, "items": items}

    def _items(self, message):
        if message["role"] == "tool":
            output = {"call_id": message["tool_call_id"], "output": message["content"]}
            return [{"type": "function_call_output", **output}]
        if "items" in message:
            return message["items"]
        parts = [part | {"type": "input_text"} for part in blocks_of(message["content"])]
        return [message | {"content": parts}]


PROTOCOLS = {"openai": OpenAi(), "anthropic": Anthropic(), "responses": Responses()}
