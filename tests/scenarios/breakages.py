"""Each function breaks one policy with `patch`, which is like `setattr`.

Its name is that of a scenario that must notice.
"""

from msgspec.structs import replace

from dsh_core.engine import Compact, Drop, Edit, mirroring, planner, way_back
from dsh_core.runtime.plugins.dispatch import Dispatcher
from dsh_core.runtime.plugins.inbox import Inbox
from dsh_core.runtime.sessions import session
from dsh_core.runtime.steps.call_gate import CallGate


def a_client_without_tools_gets_none(patch):
    """The plugins' tools are offered to every client."""
    plan = planner.Planner._terms

    def terms(self, asked, remedies):
        return plan(self, asked, remedies)[0], tuple(self._session.tools())

    patch(planner.Planner, "_terms", terms)


def a_corrected_call_runs_in_place_of_the_models(patch):
    patch(CallGate, "_with_changes", lambda self, chunks, changed: chunks)


def a_denied_call_does_not_run_and_the_model_goes_on(patch):
    patch(CallGate, "_deny", lambda self, plugin, call, reason: None)


def an_edited_result_is_all_that_the_model_ever_gets(patch):
    plugins_for = Dispatcher.plugins_for

    def none_for_results(self, hook):
        return [] if hook == "tool_result" else plugins_for(self, hook)

    patch(Dispatcher, "plugins_for", none_for_results)


def a_required_plugin_fails_closed_in_tool_call(patch):
    patch(Inbox, "stop_turn", lambda *arguments, **options: None)


def a_call_comes_with_its_arguments_and_its_result(patch):
    record = session.Session.record

    def without_arguments(self, event, **options):
        if event.type == "tool/call":
            event = replace(event, data=event.data | {"arguments": "{}"})
        return record(self, event, **options)

    patch(session.Session, "record", without_arguments)


def a_sliding_window_is_neither_a_compaction_nor_a_fork(patch):
    _write_as_compaction(patch, Drop)


def an_edited_prompt_whose_replies_stay_changes_in_place(patch):
    _write_as_compaction(patch, Edit)


def the_way_back_ends_at_the_clients_own_request(patch):
    patch(way_back, "_REMEDIES", {})


def _write_as_compaction(patch, kind):
    write = mirroring.ChangeWriter.write

    def wrongly(self, change, *arguments):
        mistaken = Compact(change.old, change.new) if isinstance(change, kind) else change
        return write(self, mistaken, *arguments)

    patch(mirroring.ChangeWriter, "write", wrongly)


BREAKAGES = [
    a_client_without_tools_gets_none,
    a_corrected_call_runs_in_place_of_the_models,
    a_denied_call_does_not_run_and_the_model_goes_on,
    an_edited_result_is_all_that_the_model_ever_gets,
    a_required_plugin_fails_closed_in_tool_call,
    a_call_comes_with_its_arguments_and_its_result,
    a_sliding_window_is_neither_a_compaction_nor_a_fork,
    an_edited_prompt_whose_replies_stay_changes_in_place,
    the_way_back_ends_at_the_clients_own_request,
]
