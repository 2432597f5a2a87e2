"""Reads version 1 of the gateway's links, whose keys cannot be converted without the requests."""

import hmac
from contextlib import suppress
from itertools import accumulate

import msgspec
from msgspec import Struct

from dsh_core.engine import Snapshot, canonical, digest
from dsh_core.frontends.gateway.evidence import KEY_HEADERS, Evidence, chained, session_name
from dsh_core.frontends.gateway.protocols.request import ClientRequest
from dsh_core.frontends.gateway.session_index import LINK_FORMAT, Link, SessionIndex
from dsh_core.model.jsonio import load_json

_NEWEST_REPLIES = 32


class _FirstLink(Struct):
    mark: Snapshot
    setup: str
    """A digest of the model, the system prompt and the tools' names."""
    replied: bool


def find_first_link(
    index: SessionIndex, request: ClientRequest, evidence: Evidence, target: str
) -> Link | None:
    """Such a key ignores the system prompt, so that is checked here, unless there is a token."""
    secrets = [request.headers.get(header) for header in KEY_HEADERS]
    seed = hmac.digest(index.salt, canonical([target, secrets, session_name(request)]), "sha256")
    system = request.system_as_sent
    tools = sorted(tool.name for tool in request.tools)
    setup = digest(canonical([request.body.get("model"), system, tools]))
    skipped = request.prompt_length
    entry_keys = (entry.key[:16] for entry in request.entries[skipped:])
    chain = list(accumulate(entry_keys, chained, initial=chained(seed, "history")))
    for at in reversed(evidence.replies[-_NEWEST_REPLIES:]):
        key = chain[at + 1 - skipped]
        # A second conversation with the same messages was filed under its setup.
        keys = [chained(key, setup), key]
        stored = index.read_stored(keys)
        for body in filter(None, map(stored.get, keys)):
            with suppress(ValueError):
                link = msgspec.convert(load_json(body), _FirstLink)
                if link.replied and (link.setup == setup or evidence.holds_token_up_to(at + 1)):
                    return Link(LINK_FORMAT, link.mark, link.mark.base.session, "", partial=True)
    return None
