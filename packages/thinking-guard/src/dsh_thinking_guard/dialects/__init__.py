"""The ways in which models write a tool call as text. Each module has a table of its kind."""

from dsh_thinking_guard.dialects import (
    call_objects,
    element_calls,
    gemma,
    json_calls,
    keyed_calls,
    name_first,
    python_calls,
)

DIALECTS = (
    *element_calls.DIALECTS,
    *json_calls.DIALECTS,
    *keyed_calls.DIALECTS,
    *call_objects.DIALECTS,
    *python_calls.DIALECTS,
    *gemma.DIALECTS,
    *name_first.DIALECTS,
)
"""Where two openers match, the first is read. The last has no opener, so it matches anything."""
