"""A session's messages, each as it was and as the model last got it."""

from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from dsh_core.model.events import Event
from dsh_core.model.jsonio import Json
from dsh_core.model.messages import Block, Message, Opaque, ToolCall
from dsh_core.panel.timeline import Steps, time_of
from dsh_core.panel.tool_arguments import readable_arguments, subject_of
from dsh_core.panel.withdrawn import withdrawn_seqs
from dsh_core.runtime.sessions.session import Session
from dsh_core.runtime.steps.sent_texts import sent_texts

PREVIEW_CHARS = 1200


@dataclass
class ShownMessage:
    event: Event
    message: Message
    """Empty if it was withdrawn."""
    step: int
    call: ToolCall | None
    """The one that a result answers, or a reply's first."""
    project: str
    fate: str = ""
    """`compacted`, `withdrawn` or `dropped`, once it has left the model's history."""
    is_shortened: bool = False
    sent: str | None = None
    """What stood in for it. Earlier releases did not keep that."""
    shortened_at: list[int] = field(default_factory=list)
    """The steps."""

    @property
    def key(self) -> str:
        return f"m{self.event.seq}"

    @cached_property
    def text(self) -> str:
        """All that the page shows of it."""
        blocks = (_block_json(block, self.project) for block in self.message.content)
        return "\n".join(f"{block.get('name', '')} {block['text']}".strip() for block in blocks)

    def label(self) -> Json:
        """Who or what it is from."""
        message = self.message
        is_summary = message.source_kind == "compact-checkpoint"
        return {
            "key": self.key,
            "step": self.step,
            "role": "summary" if is_summary else "plugin" if message.plugin else message.role,
            "plugin": message.plugin,
            "tool": self.call and self.call.name,
            "subject": self.call and subject_of(self.call, self.project),
            "size": message.size,
            "shortenedAt": self.shortened_at,
        }

    def to_json(self, *, whole: bool = False) -> Json:
        limit = None if whole else PREVIEW_CHARS
        blocks = [_block_json(block, self.project) for block in self.message.content]
        longest = max([len(self.sent or ""), *(len(block["text"]) for block in blocks)])
        return self.label() | {
            "time": time_of(self.event),
            "blocks": [block | {"text": block["text"][:limit]} for block in blocks],
            "isCut": not whole and longest > PREVIEW_CHARS,
            "isError": self.message.is_error,
            "isShortened": self.is_shortened,
            "sent": self.sent and self.sent[:limit],
            "fate": self.fate,
        }


def shown_messages(session: Session, steps: Steps, project: str) -> list[ShownMessage]:
    """Oldest first, with those that were compacted. A copy that the client pruned is not one."""
    history = session.history
    calls: dict[str | None, ToolCall] = {}
    shown: dict[int, ShownMessage] = {}
    sent = sent_texts(session.data.memory)
    withdrawn = withdrawn_seqs(history)
    for event in history.events:
        if (message := event.message) is None:
            continue
        step = max(steps.before(event.seq) + (message.role not in ("assistant", "tool")), 1)
        if event.seq in withdrawn:
            empty = replace(message, content=())
            one = ShownMessage(event, empty, step, None, project, fate="withdrawn")
            shown.setdefault(history.original(event).seq, one)
            continue
        if pruned := shown.get(history.original(event).seq):
            pruned.is_shortened = True
            pruned.sent = message.all_text
            pruned.shortened_at.append(steps.before(event.seq) + 1)
            continue
        own_calls = message.tool_calls
        calls.update((call.id, call) for call in own_calls)
        call = own_calls[0] if own_calls else calls.get(message.tool_call_id)
        one = shown[event.seq] = ShownMessage(event, message, step, call, project)
        one.is_shortened = message.id in sent or message.id in history.shortened
        if forms := sent.get(message.id):
            one.sent = forms[-1].text(message.all_text)
            one.shortened_at = [steps.before(form.seq) + 1 for form in forms]
    _note_fates(session, shown)
    return list(shown.values())


def _note_fates(session: Session, shown: dict[int, ShownMessage]) -> None:
    history = session.history
    live = {history.original(e).seq for e in map(history.event, history.surface) if e}
    compacted = {event.seq for compaction in history.compactions for event in compaction.shadowed}
    for seq in shown.keys() - live:
        shown[seq].fate = shown[seq].fate or ("compacted" if seq in compacted else "dropped")


def _block_json(block: Block, project: str) -> Json:
    if isinstance(block, ToolCall):
        about = {"name": block.name, "subject": subject_of(block, project)}
        return {"type": block.type, "text": readable_arguments(block)} | about
    return {"type": block.type, "text": "" if isinstance(block, Opaque) else block.text}
