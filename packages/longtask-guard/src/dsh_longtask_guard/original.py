"""The settings of the JavaScript original, for `config import`."""

from collections.abc import Mapping

from dsh_core import Json, Original

_DEFAULTS: Json = {
    "enabled": True,
    "externalizeAtChars": 600_000,
    "keepRecentMessages": 40,
    "minMessageChars": 1200,
    "cooldownMessages": 60,
    "archiveDir": ".dsh-task/archive",
    "captureReasoning": True,
    "minReasoningChars": 400,
    "minTextChars": 20,
    "reasoningDir": ".dsh-task/reasoning",
    "appendSummary": True,
    "summaryExcerptChars": 2400,
}


def _read_state_file(saved: Json) -> Mapping[str, Json]:
    """The file holds every setting, beside counters that all sessions shared."""
    values = {key: value for key, value in saved.items() if key in _DEFAULTS}
    if (values.get("externalizeAtChars"), values.get("keepRecentMessages")) == (30_000, 8):
        # Left by the original's own test script. It ignores these four too.
        for key in (
            "externalizeAtChars",
            "keepRecentMessages",
            "minMessageChars",
            "minReasoningChars",
        ):
            values.pop(key, None)
    return {"global": values}


ORIGINAL = Original(_DEFAULTS, _read_state_file)
