"""Chooses which of the user's past messages fit, and writes the note that quotes them."""

from collections.abc import Sequence

from dsh_core import History, Message
from dsh_summary_index.entries import IndexContext
from dsh_summary_index.user_words.ledger import Ledger, Said, request_in

_OPENING = (
    "[past user messages] The user wrote these earlier, and the summary lacks them. They are a "
    "record, oldest first, and not new requests. A standing rule still holds unless the user has "
    "changed it since."
)
_CLOSING = "End of the record. Do not redo finished work; go on from where the conversation stands."
_UNFINISHED = "the latest request so far, still in progress"
_ANSWERED = "the latest request so far, already answered"
_AN_ANSWER = "it answered a question of that time, and approves nothing that was asked later"
_GAP = "[…]"
_SHORT_MESSAGE = 500
"""Up to this size a rule comes with its whole message, which may say when it applies."""
_SHORTEST_CUT = 200


def past_messages(ctx: IndexContext, incoming: Sequence[Message]) -> str:
    """The note for the newest compaction. It is empty if the model still sees all there is."""
    history = ctx.session
    ledger: Ledger = ctx.cache.setdefault("ledger", Ledger())
    everything = ledger.messages(history)
    compacted = {seq for compaction in history.compactions for seq in compaction.shadowed_seqs}
    # Of a repeated message, the last time counts.
    by_text = {said.text: said for said in everything if said.seq in compacted}
    gone = sorted(by_text.values(), key=lambda said: -said.place)
    note = _Note(ctx.settings.user_words_max_chars, _shown_text(history))
    latest = None
    if gone and gone[0] is everything[-1] and not any(map(request_in, incoming)):
        latest = gone[0]
        answered = ledger.answered_up_to > latest.place
        note.statuses[latest] = _ANSWERED if answered else _UNFINISHED
    _fill(note, gone, latest)
    return note.text()


def _fill(note: "_Note", newest_first: list[Said], latest: Said | None) -> None:
    """The latest request, then standing rules, then the newest of the rest."""
    if latest and not note.quote(latest, latest.text):
        # It must be cut anyway, so it takes half now and later what the rules leave.
        note.quote_ends(latest, note.room // 2)
    with_rules = [said for said in newest_first if said.rules and said is not latest]
    # A long message, such as a plan, has many sentences that sound like rules and are not.
    for said in sorted(with_rules, key=lambda said: len(said.text) > _SHORT_MESSAGE):
        if len(said.text) > _SHORT_MESSAGE or not note.quote(said, said.text):
            note.quote_rules(said)
    if latest and not note.quote(latest, latest.text):
        note.quote_ends(latest, note.room)
    for said in newest_first:
        if note.quote(said, said.text) or note.has(said):
            continue
        # An older request must not come back without the newer ones that may have replaced it.
        if not note.quote_ends(said, min(note.room, _SHORT_MESSAGE)):
            break


class _Note:
    """Quotations within a size. Quoting a message again replaces what was quoted of it."""

    def __init__(self, size: int, shown: str) -> None:
        self.room = size - len(_OPENING) - len(_CLOSING) - 1
        self.statuses: dict[Said, str] = {}
        self._shown = shown
        self._quotes: dict[Said, str] = {}

    def quote(self, said: Said, text: str) -> bool:
        """Returns whether the model will have `text`, from here or from what it still sees."""
        element = self._element(said, text)
        cost = len(element) - len(self._quotes.get(said, ""))
        if self._is_shown(text):
            return True
        if cost > self.room:
            return False
        self._quotes[said] = element
        self.room -= cost
        return True

    def has(self, said: Said) -> bool:
        return said in self._quotes

    def quote_rules(self, said: Said) -> None:
        chosen: list[str] = []
        for rule in said.rules:
            excerpt = "\n".join([_GAP, *(f"{line} {_GAP}" for line in (*chosen, rule))])
            if not self._is_shown(rule) and self.quote(said, excerpt):
                chosen.append(rule)

    def quote_ends(self, said: Said, room: int) -> bool:
        """The start and the end, in `room` more characters than the message has so far."""
        gap = f"\n{_GAP} (sumidx_read seq={said.seq} has it all)\n"
        size = room + len(self._quotes.get(said, "")) - len(self._element(said, gap))
        if size < _SHORTEST_CUT:
            return False
        tail = size // 3
        return self.quote(said, said.text[: size - tail] + gap + said.text[-tail:])

    def text(self) -> str:
        in_order = sorted(self._quotes, key=lambda said: said.place)
        quotes = "".join(self._quotes[said] for said in in_order)
        return f"{_OPENING}\n{quotes}{_CLOSING}" if quotes else ""

    def _element(self, said: Said, text: str) -> str:
        status = f' status="{self.statuses[said]}"' if said in self.statuses else ""
        scope = f' scope="{_AN_ANSWER}"' if said.is_answer else ""
        return f'<past seq="{said.seq}"{scope}{status}>\n{text}\n</past>\n'

    def _is_shown(self, text: str) -> bool:
        return _on_one_line(text) in self._shown


def _shown_text(history: History) -> str:
    """Where a quotation counts as the user's: a tool's result or a reply may only echo it."""
    texts = [m.text for m in history.messages if m.role not in ("assistant", "tool")]
    return _on_one_line("\n".join([history.compactions[-1].summary, *texts]))


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
