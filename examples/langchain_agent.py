"""A LangChain agent with every installed plugin: python langchain_agent.py MODEL TASK...

MODEL is a LangChain name, such as deepseek:deepseek-flash. Each TASK is one turn of a thread.
"""

import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from dsh_core import Host
from dsh_core.frontends.langchain import DshPlugins


def read(path: str) -> str:
    """Read a text file of the project."""
    file = Path(path).resolve()
    if not (file.is_relative_to(Path.cwd().resolve()) and file.is_file()):
        return f"{path} is no file of the project"
    return file.read_text("utf-8")


model, *tasks = sys.argv[1:]
with Host(settings={"reasoning-summary": {"models": [{"provider": "*", "model": "*"}]}}) as host:
    plugins = DshPlugins(host, cwd=".")
    agent = create_agent(model, [read], middleware=[plugins], checkpointer=InMemorySaver())
    for task in tasks:
        state = agent.invoke({"messages": [HumanMessage(task)]}, {"configurable": {"thread_id": 1}})
        print(state["messages"][-1].text)
