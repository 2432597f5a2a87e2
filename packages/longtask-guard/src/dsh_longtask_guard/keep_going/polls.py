"""Recognises steps that may be a poll, though they neither pause nor say that work is under way."""

import re
from collections.abc import Sequence

from dsh_core import Message, ToolCall
from dsh_longtask_guard.context_size.calls import arguments_of
from dsh_longtask_guard.keep_going.waits import command_of, has_failed

_FLAGS = re.VERBOSE | re.IGNORECASE
_STATUS_TOOL = re.compile(
    r"status|progress|health|(?:get|check|query|describe)\w*(?:job|run|task|build|deploy|pod)",
    _FLAGS,
)
_STATUS_COMMAND = re.compile(
    r"""
    \b (?: (?: gh | glab | kubectl | oc | helm | docker | podman | aws | gcloud | az | systemctl )
            [ ] (?: [^\s|;&]+ [ ] ){0,5}?
            (?: get | view | list | describe | show | status | checks | ps | logs | inspect )
        | squeue | sacct | qstat | pgrep | nvidia-smi
        | (?:curl|wget) [ ] [^|;&\n]{0,200}? / (?: status | health | ready | jobs? | tasks? ) )
    """,
    _FLAGS,
)
_OUTCOME = re.compile(
    r"""
    (?<![a-z]) (?: completed? | finished | succeeded | success(?:ful)? | done | failed | failure
        | cancell?ed | exited | denied | cannot | not [ ] found | \w*BackOff ) (?![a-z])
    (?! "? [ ]? [:=] [ ]? (?: false | null | 0 ) )
    | 已完成 | 成功 | 失败
    """,
    _FLAGS,
)
_STATE_LINES = 3
"""A longer result is a list, in which one part may have ended and another not."""
_SAYS_IT_WAITS = re.compile(
    r"(?i)\b(?:waiting|polling|still (?:running|building|deploying|in progress))\b|等待|轮询|待ち"
)


def may_be_poll(words: str, calls: Sequence[ToolCall], results: Sequence[Message]) -> bool:
    """`words` are the model's own, beside the calls."""
    if _SAYS_IT_WAITS.search(words):
        return True
    return any(map(_asks_for_state, calls)) and not any(map(_is_final, results))


def _asks_for_state(call: ToolCall) -> bool:
    """Of something that changes by itself, as the model's own working tree does not."""
    is_status_tool = _STATUS_TOOL.search(call.name) and "git" not in call.name.split("_")
    # A bare `status` may be of anything.
    if is_status_tool and (call.name != "status" or arguments_of(call)):
        return True
    return bool(_STATUS_COMMAND.search(command_of(call)))


def _is_final(result: Message) -> bool:
    is_one_state = result.text.strip().count("\n") < _STATE_LINES
    return has_failed(result) or (is_one_state and bool(_OUTCOME.search(result.text)))
