"""What to try after a refusal: the remedy for that error, and then the client's own request."""

import time
from collections.abc import Container, Hashable
from typing import Literal, TypeAlias
from weakref import WeakKeyDictionary

from dsh_core.api.words import Words
from dsh_core.engine.policies import MAX_RETRIES
from dsh_core.model.provider_error import ErrorKind, ProviderError
from dsh_core.runtime.host import Host
from dsh_core.runtime.sessions.session import Session

Remedy: TypeAlias = Literal[
    "no-tools",
    "merge",
    "reasoning-back",
    "no-reasoning",
    "own-request",
    "no-thinking",
    "no-hidden",
    "take-over",
]
REMEMBERED_SECONDS = 3600
"""A route is tried in full again after this long, since one refusal may have been a slip."""
_MAX_REMEMBERED = 1024
_ONCE = object()
"""Marks the remedies that have worked once after a refusal that gave no reason."""
_REMEDIES: dict[ErrorKind, tuple[Remedy, ...]] = {
    "size": ("take-over", "no-hidden"),
    "signature": ("no-thinking",),
    "tools": ("no-tools",),
    "roles": ("merge",),
    "reasoning": ("reasoning-back",),
    "pairing": ("no-hidden",),
    "filter": ("no-hidden",),
    "invalid": ("no-hidden", "no-tools", "merge"),
}
OF_THE_MESSAGES: tuple[ErrorKind, ...] = ("pairing", "roles", "invalid")
"""Refusals that a client's own broken history may cause."""
_OF_THE_ROUTE: frozenset[Remedy] = frozenset(
    {"no-tools", "merge", "reasoning-back", "no-reasoning", "own-request"}
)
TOLD: dict[Remedy, Words] = {
    "no-tools": Words(
        "{route} refused the plugins' tools, so they are left out.",
        "{route} 拒绝了插件的工具，因此不再提供。",
    ),
    "merge": Words(
        "{route} refused a message from a plugin, so such text now joins the message before it.",
        "{route} 拒绝了插件的消息，因此这类文字改为并入前一条消息。",
    ),
    "reasoning-back": Words(
        "{route} wants its reasoning back and the client drops it, so it is put back.",
        "{route} 要求回传推理内容，而客户端将其丢弃，因此已补回。",
    ),
    "no-reasoning": Words(
        "{route} refused its own reasoning as input, so that is left out.",
        "{route} 不接受回传的推理内容，因此不再发送。",
    ),
    "own-request": Words(
        "{route} refused the request as the plugins had changed it, and took the client's own.",
        "{route} 拒绝了插件修改后的请求，但接受了客户端的原始请求。",
    ),
    "no-thinking": Words(
        "{route} refused the earlier thinking, so that is left out from now on.",
        "{route} 拒绝了先前的思考内容，此后不再发送。",
    ),
    "no-hidden": Words(
        "{route} refused the request, so earlier uses of the plugins' tools are left out.",
        "{route} 拒绝了请求，因此不再发送先前对插件工具的调用。",
    ),
    "take-over": Words(
        "{route} refused the history as it was, so plugins now change it, without its thinking.",
        "{route} 拒绝了原有的历史，因此改由插件修改，并且不再发送其中的思考内容。",
    ),
}

_by_host: WeakKeyDictionary[Host, dict[Hashable, tuple[frozenset[Remedy], float]]]
_by_host = WeakKeyDictionary()


def remedies_for(error: ProviderError, in_use: Container[Remedy], retries: int) -> list[Remedy]:
    """In the order to try them. There are none where our changes cannot be the cause."""
    remedies: list[Remedy] = []
    if error.kind == "invalid" and "reasoning" in error.message:
        remedies.append("no-reasoning")
    if error.kind in _REMEDIES:
        remedies += [*_REMEDIES[error.kind], "own-request"]
    untried = [remedy for remedy in remedies if remedy not in in_use]
    if retries == MAX_RETRIES - 1 and "own-request" in untried:
        untried.insert(0, "own-request")  # The last try is for the surest one.
    return untried


def remembered(host: Host, setup: Hashable, session: Session) -> frozenset[Remedy]:
    """What has worked for this session, and for others with the same `setup`."""
    of_the_route = _read(host, setup)
    if session.history.shortened:
        # Its own history may be far beyond the window, so it cannot do without the plugins.
        of_the_route -= {"no-tools", "own-request"}
    return of_the_route | _read(host, (setup, _family(session)))


def remember(
    host: Host, setup: Hashable, session: Session, remedy: Remedy, cause: ErrorKind, tries: int
) -> None:
    """`remedy` has worked. Those that leave out messages are in the session's terms instead."""
    if remedy not in _OF_THE_ROUTE or cause in ("size", "signature"):
        return
    known = _by_host.setdefault(host, {})
    if len(known) >= _MAX_REMEMBERED:
        known.clear()
    keys = [(setup, _family(session)), setup]
    if cause == "filter":  # It objects to one conversation's text, and says nothing of the route.
        keys.remove(setup)
    elif cause == "invalid" and tries == 1 and remedy not in _read(host, (setup, _ONCE)):
        keys = [(setup, _ONCE)]  # It may have been a slip, which any retry would have got past.
    for key in keys:
        known[key] = (_read(host, key) | {remedy}, time.monotonic())


def forget_slip(host: Host, setup: Hashable) -> None:
    """A request has gone through without a remedy."""
    _by_host.get(host, {}).pop((setup, _ONCE), None)


def _read(host: Host, key: Hashable) -> frozenset[Remedy]:
    remedies, since = _by_host.get(host, {}).get(key, (frozenset[Remedy](), 0.0))
    return remedies if time.monotonic() - since < REMEMBERED_SECONDS else frozenset()


def _family(session: Session) -> str:
    return session.info.family or session.id
