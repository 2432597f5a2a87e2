"""The plugins in a hand-written loop, on OpenAI-style messages, streams and completions."""

from dsh_core.frontends.chat.asynchronous import AsyncChat
from dsh_core.frontends.chat.reader import UnfinishedReplyError
from dsh_core.frontends.chat.synchronous import Chat

__all__ = ["AsyncChat", "Chat", "UnfinishedReplyError"]
