"""The test kit. It is told each reply, so its driver reads the provider's script itself."""

from contextlib import contextmanager
from types import SimpleNamespace

from dsh_core import Message
from dsh_core.formats.openai_messages import message_to_openai, tool_to_openai
from dsh_core.testing import ScriptedSession
from dsh_core.testing.provider import Answer

from .sdk import openai_client


@contextmanager
def kit(setup):
    def ask(prompt):
        session.user(prompt)
        told = []
        while session.run.needs_step:
            answer = next_answer(setup.provider)
            streamed = session.step(*answer.blocks, finish=answer.finish)
            show_to_provider(streamed.request)
            told.append(streamed.shown)
            calls = session.run.calls
            session.results(*(setup.run_tool(call.name, call.arguments) for call in calls))
        return "".join([*told, *session.end_turn()])

    def show_to_provider(request):
        client.chat.completions.create(
            model=setup.model,
            messages=[message_to_openai(message) for message in request.messages],
            tools=[tool_to_openai(tool) for tool in request.tools],
        )

    # The kit keeps its home in the folder that it is given.
    (setup.home / "home").symlink_to(setup.home, target_is_directory=True)
    session = ScriptedSession(setup.plugins, setup.home, tools=setup.tools, strict=False)
    session.run.add(Message.of("system", setup.system_prompt))
    with session.host, openai_client(setup.provider.url) as client:
        yield SimpleNamespace(ask=ask, summarize=lambda summary: session.compact(summary, keep=3))


def next_answer(provider):
    scripted = provider.replies[0] if provider.replies else "The script is over."
    if isinstance(scripted, Answer):
        return scripted
    return Answer(scripted if isinstance(scripted, list) else [scripted])
