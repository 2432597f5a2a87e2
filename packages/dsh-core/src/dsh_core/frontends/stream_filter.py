"""A filter from JSON Lines of stream chunks to JSON Lines."""

import codecs
from collections.abc import Iterator, Sequence
from io import BufferedReader
from typing import BinaryIO

from dsh_core.engine import Frontend, Host, Run, Step, TurnStoppedError
from dsh_core.formats.dsh_chunks import decode_chunk, encode_chunk
from dsh_core.formats.openai_messages import (
    allowed_tools_from_openai,
    message_from_openai,
    tools_from_openai,
    wants_json_from_openai,
)
from dsh_core.model.chunks import Chunk, Finish, UnknownChunk
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import Json
from dsh_core.model.requests import Route

MAX_LINE_BYTES = 64 << 20
_FRONTEND = Frontend("stream", workspace=False, continues=False, injects=False)


class _Responses:
    """The session that a request line begins. Each response after it is one step."""

    def __init__(self, host: Host, line: Json) -> None:
        messages, settings = line.get("messages") or [], line.get("settings")
        if not isinstance(messages, list):
            raise InputError('a request\'s "messages" must be a list')
        session = host.session(frontend=_FRONTEND, settings=settings, stored=False)
        self._route = Route(str(line.get("provider", "")), str(line.get("model", "")))
        self._tools = tools_from_openai(line.get("tools"))
        self._allowed = allowed_tools_from_openai(line.get("tool_choice"))
        self._wants_json = wants_json_from_openai(line.get("response_format"))
        session.settings.checked()
        self._run = Run(host, session)
        self._step: Step | None = None
        for message in messages:
            self._run.add(message_from_openai(message), past=True)

    def feed(self, chunk: Chunk) -> Sequence[Chunk]:
        step = self._step = self._step or self._begin()
        out = step.feed(chunk)
        if type(chunk) is not Finish:
            return out
        self._step = None
        outcome = step.finish(store=False)
        if step.stopped:
            self._run.end()
        return [*out, *outcome.chunks, outcome.finish]

    def break_off(self) -> Sequence[Chunk]:
        """What was held of a response that got no finish."""
        return self.feed(Finish("aborted"))[:-1] if self._step else ()

    def _begin(self) -> Step:
        try:
            return self._run.step(
                self._route,
                self._tools,
                allowed_tools=self._allowed,
                wants_json=self._wants_json,
                offers_plugin_tools=False,  # The request was sent without them.
            )
        except TurnStoppedError as error:
            raise InputError(str(error)) from None


def filter_stream(host: Host, source: BufferedReader, sink: BinaryIO) -> None:
    """Write once per read. If the input is bad or breaks off, what was held is written first."""
    responses: _Responses | None = None
    out: list[bytes] = []
    number = 0

    def flush() -> None:
        if out:
            sink.write(b"\n".join(out) + b"\n")
            sink.flush()
            out.clear()

    try:
        for lines in _batches(source):
            for line in lines:
                number += 1
                try:
                    chunk = decode_chunk(line)
                except InputError:
                    if line.removeprefix(codecs.BOM_UTF8).strip():
                        raise
                    continue
                if type(chunk) is UnknownChunk and chunk.raw["type"] == "request":
                    out += map(encode_chunk, responses.break_off() if responses else ())
                    responses = _Responses(host, chunk.raw)
                    continue
                responses = responses or _Responses(host, {})
                for result in responses.feed(chunk):
                    out.append(encode_chunk(result))
            flush()
    except InputError as error:
        raise InputError(f"line {number + isinstance(error, _LongLineError)}: {error}") from None
    finally:
        out += map(encode_chunk, responses.break_off() if responses else ())
        flush()


class _LongLineError(InputError):
    pass


def _batches(source: BufferedReader) -> Iterator[list[bytes]]:
    """The whole lines of each read, without waiting for more input."""
    partial = bytearray()
    while data := source.read1(1 << 16):
        *lines, rest = data.split(b"\n")
        if lines:
            lines[0] = bytes(partial) + lines[0]
            partial.clear()
            yield lines
        partial += rest
        if len(partial) > MAX_LINE_BYTES:
            raise _LongLineError(f"longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
    yield [bytes(partial)]
