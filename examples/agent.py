"""An agent with every installed plugin: python agent.py MODEL TASK [SESSION]"""

import json
import sys
from pathlib import Path

from openai import OpenAI

from dsh_core import Chat, Host

PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TOOLS = [{"type": "function", "function": {"name": "read", "parameters": PATH}}]
SUMMARISE = "Summarise the task and the work so far, with exact names, paths and errors."


def read(path: str) -> str:
    if not Path(path).resolve().is_relative_to(Path.cwd().resolve()):
        raise PermissionError(f"{path} is outside the project")
    return Path(path).read_text("utf-8")


model, task, session, *_ = *sys.argv[1:], None
create = OpenAI().chat.completions.create  # Set OPENAI_BASE_URL and OPENAI_API_KEY.
host = Host(settings={"reasoning-summary": {"models": [{"provider": "*", "model": "*"}]}})
with host, Chat(host, model=model, tools=TOOLS, cwd=".", id=session) as chat:
    chat.add(task)
    while chat.needs_step:
        if len(chat.messages) > 200:
            summary = create(**chat.summary_request(SUMMARISE)).choices[0].message.content
            if summary:
                chat.compact(summary, keep=20)
        for delta in chat.stream(create(**chat.request(stream=True))):
            if delta.kind == "text":
                print(delta.text, end="", flush=True)
        for call in chat.calls:
            try:
                chat.add_result(call, {"read": read}[call.name](**json.loads(call.arguments)))
            except (KeyError, OSError, TypeError, ValueError) as error:
                chat.add_result(call, repr(error), is_error=True)
    print(f"\n[session {chat.id}]")
