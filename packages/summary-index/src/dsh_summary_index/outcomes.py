"""What became of the last tool calls of a compaction."""

import re
from collections.abc import Sequence

from dsh_core import Event
from dsh_summary_index.entries import Outcome
from dsh_summary_index.excerpts import excerpt
from dsh_summary_index.texts import tool_names

_KEPT, _TEXT_CHARS = 200, 220
_EXIT_CODE = re.compile(r"(?:^|\[)[Ee]xit(?:ed with)? code:? (-?\d{1,10})\b", re.MULTILINE)


def tool_outcomes(events: Sequence[Event]) -> list[Outcome]:
    names: dict[str | None, str] = {}
    results = []
    for event in events:
        names.update(tool_names(event))
        if event.message and event.message.role == "tool":
            results.append((event, event.message, names.get(event.message.tool_call_id, "tool")))
    outcomes = []
    for event, message, tool in results[-_KEPT:]:
        text, error = message.text, event.data.get("error")
        # A shell that ran is no error to DSH, whatever the command's status.
        exited = _EXIT_CODE.search(f"{text[:40]}\n{text[-80:]}")
        code = error.get("code", "") if isinstance(error, dict) else exited[1] if exited else ""
        status = "failed" if message.is_error or (exited and exited[1] != "0") else "passed"
        start = excerpt(text, 0, _TEXT_CHARS)
        outcomes.append(
            Outcome(seq=event.seq, tool=tool, status=status, code=str(code), text=start)
        )
    return outcomes
