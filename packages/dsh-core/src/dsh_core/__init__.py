"""A plugin host that keeps LLM agents reliable over long sessions.

Everything that a plugin needs is importable from here; `dsh_core.api` lists it. Names load on
first use, so that `dsh-plugins --help` does not pay for pydantic.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.3"

if TYPE_CHECKING:
    from dsh_core.api import *  # noqa: F403
    from dsh_core.engine import TurnStoppedError as TurnStoppedError
    from dsh_core.frontends.chat import AsyncChat as AsyncChat
    from dsh_core.frontends.chat import Chat as Chat
    from dsh_core.frontends.chat import UnfinishedReplyError as UnfinishedReplyError
    from dsh_core.runtime.host import Host as Host
    from dsh_core.runtime.sessions.conversation import Conversation as Conversation
else:
    _FOR_LOOPS = {
        "AsyncChat": "frontends.chat",
        "Chat": "frontends.chat",
        "Conversation": "runtime.sessions.conversation",
        "Host": "runtime.host",
        "TurnStoppedError": "engine",
        "UnfinishedReplyError": "frontends.chat",
    }

    def __dir__() -> list[str]:
        return sorted([*import_module("dsh_core.api").__all__, *_FOR_LOOPS])

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return [*import_module("dsh_core.api").__all__, *_FOR_LOOPS]
        if name[0] != "_":
            module = import_module(f"dsh_core.{_FOR_LOOPS.get(name, 'api')}")
            if name in _FOR_LOOPS or name in module.__all__:
                return getattr(module, name)
        raise AttributeError(f"module 'dsh_core' has no attribute {name!r}")
