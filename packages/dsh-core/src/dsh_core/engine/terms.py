"""The terms on which a session's requests are made. Where signatures bind, they must not change."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dsh_core.engine.signatures import signatures_in
from dsh_core.model.requests import ToolSchema
from dsh_core.runtime.sessions.session import Session

_RECORD = "terms"


class Terms(Struct, frozen=True, omit_defaults=True):
    tools: tuple[ToolSchema, ...] | None = None
    """The plugins' tools that signed thinking is tied to. None where they may change."""
    left_alone: bool = False
    """Plugins repair replies, and only required ones add to a request or edit it."""
    thinking_from: int = 0
    """Signed thinking in a message with a lower seq is left out, for good."""
    hidden_from: int = 0
    """Before this seq, hidden rounds are left out and the client's own replies are sent."""


def stored_terms(session: Session) -> Terms:
    return msgspec.convert(next(session.kept(_RECORD), {}), Terms)


def store_terms(session: Session, terms: Terms) -> None:
    if terms != stored_terms(session):
        session.keep(_RECORD, terms)


def terms_for_step(
    session: Session, tools: tuple[ToolSchema, ...], binds: bool, leave_alone: bool
) -> Terms:
    """`tools` are the plugins' tools that would be offered now."""
    terms = stored_terms(session)
    if not binds:
        return replace(terms, tools=None, left_alone=False)
    if holds_signed_thinking(session, terms.thinking_from):
        if terms.tools is not None:
            return replace(terms, left_alone=terms.left_alone and leave_alone)
        if any(event.type == "step/start" for event in session.history.events):
            return replace(terms, tools=tools)  # Earlier steps had them.
        tools = ()  # It began without us, and was signed without our tools.
    if not leave_alone:
        return replace(terms, tools=tools, left_alone=False)
    hidden_from = terms.hidden_from if terms.left_alone else session.history.next_seq
    return replace(terms, tools=(), left_alone=True, hidden_from=hidden_from)


def holds_signed_thinking(session: Session, first_seq: int) -> bool:
    history = session.history
    pairs = zip(reversed(history.surface), reversed(history.messages), strict=True)
    return any(seq >= first_seq and signatures_in(message) for seq, message in pairs)
