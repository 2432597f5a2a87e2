"""A pydantic-ai agent with every installed plugin: python pydantic_ai_agent.py MODEL TASK...

MODEL is a pydantic-ai name, such as openai-chat:deepseek-flash. Each TASK is one run.
"""

import sys
from pathlib import Path

from pydantic_ai import Agent, ModelMessage, ModelRetry

from dsh_core import Host
from dsh_core.frontends.pydantic_ai import DshPlugins

model, *tasks = sys.argv[1:]
host = Host(settings={"reasoning-summary": {"models": [{"provider": "*", "model": "*"}]}})
agent = Agent(model, capabilities=[DshPlugins(host, cwd=".")])


@agent.tool_plain
def read(path: str) -> str:
    """Read a text file of the project."""
    file = Path(path).resolve()
    if not (file.is_relative_to(Path.cwd().resolve()) and file.is_file()):
        raise ModelRetry(f"{path} is no file of the project")
    return file.read_text("utf-8")


with host:
    history: list[ModelMessage] = []
    for task in tasks:
        result = agent.run_sync(task, message_history=history)
        history = result.all_messages()
        print(result.output)
