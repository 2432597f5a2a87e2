"""A ChatGPT workspace may keep its data in one region, which Codex ignores at our address."""

import subprocess
import threading
from contextlib import suppress

from dsh_core import __version__
from dsh_core.frontends.gateway.launcher.launch import ASKING_SECONDS, Command
from dsh_core.model.jsonio import Json, dump_json, is_json, load_json

CHATGPT_ORIGIN = "https://chatgpt.com"
_QUESTIONS = (
    {
        "id": "hello",
        "method": "initialize",
        "params": {
            "clientInfo": {"name": "dsh-plugins", "version": __version__},
            "capabilities": {"experimentalApi": True},
        },
    },
    {"method": "initialized"},
    {"id": "account", "method": "account/read", "params": {}},
)


def check_region(command: Command) -> None:
    """Raises `InputError` for such a workspace. Releases that have no regions name none."""
    answer = _account(command)
    if "routing" in str(answer.get("error", "")).lower():
        raise command.cannot("it could not learn where your ChatGPT workspace keeps its data")
    routing = (answer.get("result") or {}).get("workspaceRouting") or {}
    is_anywhere = routing.get("accountRoutingOverride", "NO_CONSTRAINT") == "NO_CONSTRAINT"
    if (
        not is_anywhere
        or routing.get("backendOrigin", CHATGPT_ORIGIN).rstrip("/") != CHATGPT_ORIGIN
    ):
        raise command.cannot("your ChatGPT workspace keeps its data in one region")


def _account(command: Command) -> Json:
    """The server leaves when its input ends, so that stays open until it has answered."""
    pipe = subprocess.PIPE
    arguments = [command.program, "app-server"]
    with subprocess.Popen(arguments, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server:
        assert server.stdin and server.stdout
        deadline = threading.Timer(ASKING_SECONDS, server.terminate)
        deadline.start()
        try:
            with suppress(BrokenPipeError):
                server.stdin.write(b"".join(dump_json(line) + b"\n" for line in _QUESTIONS))
                server.stdin.flush()
            for line in server.stdout:
                reply = load_json(line) if is_json(line.decode(errors="replace")) else None
                if isinstance(reply, dict) and reply.get("id") == "account":
                    return reply
        finally:
            deadline.cancel()
    return {}
