"""Writes each step's request as one line of OpenAI chat messages."""

from typing import BinaryIO

from dsh_core.formats.openai_messages import message_to_openai
from dsh_core.model.jsonio import dump_json
from dsh_core.model.messages import Message
from dsh_core.model.meter import shared_prefix
from dsh_core.model.requests import Request


class RequestLog:
    """Every line repeats the history, so a message is encoded only when it is new or changed."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._messages: tuple[Message, ...] = ()
        self._encoded: list[bytes] = []

    def write(self, request: Request) -> None:
        shared = shared_prefix(self._messages, request.messages)
        self._messages = request.messages
        self._encoded[shared:] = [dump_json(message_to_openai(m)) for m in self._messages[shared:]]
        self._file.writelines((b'{"messages":[', b",".join(self._encoded), b"]}\n"))
