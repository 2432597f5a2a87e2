"""The stages of all plugins for one reply, in order, and what happens when one fails."""

from functools import partial

from dsh_core.api.effects import Effect, Stop
from dsh_core.api.stage import Output, Stage
from dsh_core.model.chunks import Chunk, Finish
from dsh_core.model.requests import Request
from dsh_core.runtime.plugins.context import HookContext
from dsh_core.runtime.plugins.discovery import PLUGIN_ERRORS, Plugin
from dsh_core.runtime.plugins.dispatch import Dispatcher
from dsh_core.runtime.plugins.results import as_list
from dsh_core.runtime.steps.journal import JournaledStage, RetiredError


class StageChain:
    def __init__(self, dispatcher: Dispatcher, request: Request) -> None:
        self.contexts: list[HookContext] = []
        self.stages: list[JournaledStage] = []
        self.may_block = False
        """Some stage runs in a thread of its own, and feeding waits for it."""
        self._dispatcher = dispatcher
        for plugin in dispatcher.plugins_for_reply("llm_stream", request):
            self._add(plugin, request)
        self.stages.sort(key=lambda stage: (stage.order, stage.context.plugin.name))

    def run(self, chunks: list[Chunk], first: int = 0) -> list[Chunk]:
        """Pass chunks through the stages from position `first` on."""
        for stage in self.stages[first:]:
            if not chunks:
                break
            passed: list[Chunk] = []
            for chunk in chunks:
                try:
                    output = stage.feed(chunk)
                except PLUGIN_ERRORS as error:
                    passed += self.recover(stage, chunk, error)
                    continue
                if output is None and not stage.journal and type(chunk) is not Finish:
                    passed.append(chunk)
                else:
                    passed += self.accept(stage, chunk, output)
            chunks = passed
        return chunks

    def accept(self, stage: JournaledStage, chunk: Chunk, output: Output) -> list[Chunk]:
        """What goes on to the next stage, given what `stage` returned for `chunk`."""
        try:
            chunks = stage.accept(chunk, output)
        except PLUGIN_ERRORS as error:
            return self.recover(stage, chunk, error)
        if stage.context.stops:
            self._stop(stage.context)
        return [*chunks, stage.finish or chunk] if type(chunk) is Finish else chunks

    def recover(self, stage: JournaledStage, chunk: Chunk, error: BaseException) -> list[Chunk]:
        """A plugin's stages rely on each other, so they leave together."""
        if not isinstance(error, RetiredError):
            self._dispatcher.fault(stage.context, "a stream stage", error)
            for sibling in self.stages:
                if sibling.context is stage.context:
                    sibling.retire()
        if stage.context.plugin.spec.required:
            stage.block()
            return [chunk] if type(chunk) is Finish else []
        return [*stage.bypass(), chunk]

    def _add(self, plugin: Plugin, request: Request) -> None:
        context = HookContext(plugin, self._dispatcher.data)
        self.contexts.append(context)
        seconds = self._dispatcher.data.frontend.stage_seconds
        try:
            made = []
            for item in self._dispatcher.call(context, "llm_stream", request=request):
                if isinstance(item, Effect):
                    context.take_effect(item)
                else:
                    made.append(item)
            stages = [JournaledStage(stage, context) for stage in made]
        except PLUGIN_ERRORS as error:
            self._dispatcher.fault(context, "llm_stream", error)
            return
        if context.stops:
            self._stop(context)
        for journaled in stages:
            journaled.may_sleep &= not plugin.spec.required  # Nothing passes that one unseen.
        if seconds and not plugin.spec.quick_stages:
            for journaled, stage in zip(stages, made, strict=True):
                journaled.feed = partial(self._feed_in_thread, plugin, stage, seconds)
                journaled.may_sleep = False
                self.may_block = True
        self.stages += stages

    def _feed_in_thread(self, plugin: Plugin, stage: Stage, seconds: float, chunk: Chunk) -> Output:
        def feed() -> Output:
            output = stage.feed(chunk)
            return None if output is None else as_list(output)

        return self._dispatcher.invoke(plugin, feed, seconds)

    def _stop(self, context: HookContext) -> None:
        """It cannot wait for the end of the reply, as other effects do: it brings that end."""
        for effect in context.effects:
            if isinstance(effect, Stop):
                self._dispatcher.inbox.put(context.plugin.name, effect)
        context.effects = [effect for effect in context.effects if not isinstance(effect, Stop)]
        context.stops = False
