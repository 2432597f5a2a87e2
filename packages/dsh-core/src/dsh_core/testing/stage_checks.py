"""The two properties that every stream stage should have."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any

from dsh_core.api.hookspecs import hookimpl
from dsh_core.api.spec import PluginSpec
from dsh_core.api.stage import Output, Stage
from dsh_core.model.chunks import Chunk, FinishKind
from dsh_core.model.messages import Block, Reasoning, Text, ToolCall
from dsh_core.model.requests import Reply
from dsh_core.runtime.plugins.discovery import Plugin, discover
from dsh_core.runtime.plugins.results import as_list
from dsh_core.testing.scripted import ScriptedSession
from dsh_core.testing.streams import Cut, cuts


def check_any_cut(
    plugins: Mapping[str, object],
    *blocks: Block | str,
    finish: FinishKind | None = None,
    **options: Any,
) -> Reply:
    """Assert that the reply does not depend on where its stream is cut, and return it.

    `options` go to `ScriptedSession`.
    """
    replies = [_reply(plugins, blocks, finish, cut, options)[0] for cut in cuts()]
    for reply in replies[1:]:
        assert _gist(reply) == _gist(replies[0]), f"{_gist(reply)} != {_gist(replies[0])}"
    return replies[0]


def check_any_fault(
    plugins: Mapping[str, object],
    *blocks: Block | str,
    keeps: Sequence[str] | None = None,
    cut: Cut = 4,
    **options: Any,
) -> int:
    """Make each call of a stage's `feed` fail in turn, and assert that nothing is lost.

    Each string in `keeps` must end up exactly once in the reply's text, reasoning or calls.
    Without `keeps`, the reply must arrive as it was sent. Returns the number of faults tried.
    """
    sent = [Text(block) if isinstance(block, str) else block for block in blocks]
    loaded, _ = discover(plugins)
    for failing in count():
        calls = count()

        def fails(calls: "count[int]" = calls, failing: int = failing) -> bool:
            return next(calls) == failing

        fragile = {plugin.name: _Fragile(plugin, fails) for plugin in loaded}
        reply, faults = _reply(fragile, sent, None, cut, options | {"strict": False})
        if not faults:
            break
        where = f"after a fault at feed call {failing}"
        arrived = "".join(
            b.arguments if isinstance(b, ToolCall) else getattr(b, "text", "")
            for b in reply.content
        )
        for text in keeps or ():
            assert arrived.count(text) == 1, f"{text!r} is not once in {arrived!r} {where}"
        if keeps is None:
            whole = Reply(tuple(sent), reply.finish, reply.request)
            assert _gist(reply) == _gist(whole), f"the reply is {_gist(reply)} {where}"
    assert failing, "no stage was fed"
    return failing


def _reply(
    plugins: Mapping[str, object],
    blocks: Sequence[Block | str],
    finish: FinishKind | None,
    cut: Cut,
    options: dict[str, Any],
) -> tuple[Reply, list[str]]:
    session = ScriptedSession(plugins, **options)
    session.user("Go on.")
    return session.step(*blocks, finish=finish, cut=cut).reply, session.reported("fault")


def _gist(reply: Reply) -> tuple[object, ...]:
    calls = [(call.name, call.arguments) for call in reply.tool_calls]
    signed = [b for b in reply.content if isinstance(b, Reasoning) and b.signature]
    return reply.text, reply.reasoning, calls, signed, reply.finish.kind


class _Fragile:
    """A plugin whose stages do their work and then raise, when `fails` says so."""

    def __init__(self, plugin: Plugin, fails: Callable[[], bool]) -> None:
        self._plugin, self._fails = plugin, fails

    @hookimpl
    def plugin_spec(self) -> PluginSpec:
        return self._plugin.spec

    @hookimpl
    def agent_pre_step(self, ctx: Any, step: Any) -> Any:
        return self._call("agent_pre_step", ctx=ctx, step=step)

    @hookimpl
    def llm_stream(self, ctx: Any, request: Any) -> list[Stage]:
        stages = as_list(self._call("llm_stream", ctx=ctx, request=request))
        return [_FragileStage(stage, self._fails) for stage in stages]

    def _call(self, hook: str, **arguments: Any) -> Any:
        results = self._plugin.hooks[hook](**arguments) if hook in self._plugin.hooks else ()
        return next(iter(results), None)


class _FragileStage:
    def __init__(self, stage: Any, fails: Callable[[], bool]) -> None:
        self.order = stage.order
        self._stage: Stage = stage
        self._fails = fails

    @property
    def held(self) -> int:
        return self._stage.held

    def feed(self, chunk: Chunk) -> Output:
        output = self._stage.feed(chunk)
        if self._fails():
            raise RuntimeError("injected fault")
        return output
