"""What the plugin remembers of a session."""

from dataclasses import dataclass, field
from typing import TypeAlias

from dsh_core import Context
from dsh_longtask_guard.context_size.measures import Limit, Weight
from dsh_longtask_guard.settings import GuardSettings


@dataclass
class RouteFacts:
    """What the session has learnt about the size of requests on one route."""

    limit: Limit = field(default_factory=Limit)
    """From refusals."""
    trial: Limit | None = None
    """What the last refusal suggests. It becomes `limit` once a request has been taken."""
    guessed_for: int | None = None
    """While the limit rests on refusals without figures: the steps until it is put to the test."""
    refusals: int = 0
    """How many of those there have been."""
    largest: Weight = field(default_factory=Weight)
    """Of the requests that the provider has taken."""
    latest_chars: int = 0
    compacts_at: int | None = None
    """The characters at which the client has compacted."""
    chars_per_token: float = 3.5


@dataclass
class Loop:
    """What has been done about a loop of calls."""

    start: int = -1
    """The seq of its first step."""
    notices: int = 0
    noticed_in_round: int = 0


@dataclass
class GuardState:
    last_length: int = 0
    """Messages in the last step's request."""
    last_message: str = ""
    """The id of the newest of them."""
    last_size: int = 0
    last_saving: int = 0
    last_time: float = 0
    last_route: str = ""
    unanswered: Weight | None = None
    """Of the last step's request, until its reply has come."""
    routes: dict[str, RouteFacts] = field(default_factory=dict)
    carried: int = 0
    """What a batch could have saved in each step since the last one, summed."""
    batches: int = 0
    last_batch_time: float = 0
    last_batch_size: int = 0
    cooldown_from: str | None = None
    """The id of the newest message when a batch was last tried."""
    offered: bool = False
    """The last step offered the model the tool that reads stubs back."""
    asked: bool = False
    """A tool call asked for a batch."""
    obstacle: str = ""
    """Why old text stays in the request, as a key of `texts.OBSTACLES`."""
    denied_steps: int = 0
    """Steps in a row in which a call imitated a stub."""
    last_denied_step: list[int] = field(default_factory=list)
    """The turn and the step."""
    loop: Loop = field(default_factory=Loop)
    asked_again: int = 0
    """Times in a row, after replies with no answer."""
    empty_turns: int = 0
    rescues: int = 0


GuardContext: TypeAlias = Context[GuardSettings, GuardState]
