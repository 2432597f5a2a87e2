"""Words for people, and the names that the model sees."""

from dsh_core import Words

MARKER = "[ctx-externalized]"
READ_TOOL = "longtask_read"
REASONING_TOOL = "longtask_reasoning"

ABOUT = Words(
    "Moves old bulk out of long sessions, and gets a model that is stuck going again.",
    "移出长会话中较早的大段内容，并让卡住的模型继续工作。",
)

MOVED = Words(
    "messages moved to the archive: {count} ({saved:,} characters)",
    "已将 {count} 条消息移入归档（{saved:,} 字符）",
)
THINKING_DROPPED = Words("; earlier signed thinking dropped", "；已丢弃此前已签名的思考")
TRIMMED = Words("trimmed by {saved:,} characters: {about}", "已精简 {saved:,} 字符：{about}")
ARCHIVE_FAILED = Words(
    "archive not writable, so nothing more is moved out: {reason}",
    "归档不可写，暂停外化：{reason}",
)
IMITATES = Words(
    "Stopped: the model keeps calling {tool} with a placeholder in place of the real text. None "
    "of those calls ran.",
    "已停止：模型反复用占位文字代替真实内容来调用 {tool}。这些调用均未执行。",
)
OBSTACLES = {
    "no-tool": Words(
        f"The model is not allowed to call {READ_TOOL}, so it could not read anything back.",
        f"模型无法调用 {READ_TOOL}，移出的内容将读不回来。",
    ),
    "mid-turn": Words(
        "The model's signed thinking covers the messages before it, so a batch waits until the "
        "turn has ended.",
        "模型的签名思考覆盖其之前的消息，因此外化要等到本回合结束。",
    ),
    "signed": Words(
        "The model's signed thinking covers the messages before it, and dropSignedThinking is off.",
        "模型的签名思考覆盖其之前的消息，且 dropSignedThinking 已关闭。",
    ),
    "unwritable": Words("The archive is not writable.", "归档不可写。"),
}

HANDOFF = Words("handoff saved: {path}", "交接文件已保存：{path}")

SAVINGS_TITLE = Words("Externalization", "上下文外化")
SAVINGS = Words(
    "Messages moved out: {messages}; batches: {batches}; characters saved in the last request: "
    "{now:,}.",
    "分 {batches} 批移出 {messages} 条消息，最近一次请求节省 {now:,} 字符。",
)
RESCUES_TITLE = Words("Turns without an answer", "没有正文的回合")
RESCUES = Words(
    "Turns that ended with reasoning and no answer: {turns}; rescued: {rescues}.",
    "只有推理、没有正文的回合：{turns} 个；已救援：{rescues} 个。",
)
STATUS = Words(
    "longtask-guard is {switch}. The history has {size:,} characters.",
    "longtask-guard {switch}。历史共 {size:,} 字符。",
)
SWITCH = {True: Words("on", "已启用"), False: Words("off", "已停用")}
LAST_BATCH = Words("Last batch: {time}; messages: {count}", "最近一批：{count} 条消息，{time}")
LAST_RESCUE = Words("Last rescue: {path}, {time}", "最近一次救援：{path}，{time}")
SETTINGS_TITLE = Words("Settings:", "设置：")
