"""The plugin's settings."""

from typing import Annotated

from pydantic import AfterValidator, Field

from dsh_core import About, InputError, RoutePattern, Settings, Words

_A_FOLDER = Words("a folder's name", "目录名")


def _check_folder(name: str) -> str:
    if not name.strip() or "\0" in name:
        raise InputError(_A_FOLDER.fill())
    return name


_Count = Annotated[int, Field(ge=0)]
_Folder = Annotated[str, AfterValidator(_check_folder)]
_FOLDER_HELP = Words(
    "Absolute, or relative to the session's folder. A session that has none uses the plugin home.",
    "绝对路径，或相对于会话工作目录。没有工作目录的会话使用插件主目录。",
)


class GuardSettings(Settings):
    trim_results: Annotated[
        bool,
        About(
            Words("Trim new results", "精简新结果"),
            Words(
                "Before a result is first sent, leave out terminal noise and long runs of lines "
                "that the request already shows.",
                "工具结果首次发送前，去掉终端噪声以及请求中已有的大段重复行。",
            ),
        ),
    ] = True
    externalize_at_chars: Annotated[
        _Count | None,
        About(
            Words("Batch at (characters)", "批次阈值（字符）"),
            Words(
                "Move old text out as soon as there is this much. If unset, it is moved when that "
                "saves money.",
                "可移出的内容达到此值即外化，不论价格。不设置时，在划算时才外化。",
            ),
        ),
    ] = None
    keep_recent_messages: Annotated[
        _Count,
        About(
            Words("Recent messages kept", "保留最近消息数"),
            Words(
                "These stay whole, and so does any result that the model has not seen yet.",
                "这些消息保持原样，模型尚未看到的工具结果也一样。",
            ),
        ),
    ] = 20
    working_file_steps: Annotated[
        _Count,
        About(
            Words("Steps that a file stays in use", "文件视为在用的步数"),
            Words(
                "While the model has come back to a file within this many steps, its reads and "
                "edits stay whole, for at most 2.5 times as many.",
                "模型在这么多步之内再次用到某个文件时，该文件的读取和编辑保持原样，"
                "最多保留 2.5 倍的步数。",
            ),
        ),
    ] = 12
    keep_tools: Annotated[
        tuple[str, ...],
        About(
            Words("Tools kept whole", "保持原样的工具"),
            Words(
                "Their calls and results are instructions, and are never moved or trimmed. `*` "
                "matches any text, in any letter case.",
                "这些工具的调用和结果属于指令，从不移出或精简。`*` 匹配任意文字，不区分大小写。",
            ),
        ),
    ] = ("*skill*", "*plan*", "*todo*", "*question*", "*ask*user*", "*user_input*")
    min_message_chars: Annotated[
        _Count,
        About(
            Words("Shortest text moved", "最短外化长度"),
            Words("A shorter text or argument stays whole.", "短于此值的正文或参数保持原样。"),
        ),
    ] = 200
    cooldown_messages: Annotated[
        _Count,
        About(
            Words("Messages between batches", "两批之间的消息数"),
            Words(
                "Each batch breaks the prompt cache once. At least this many messages lie between "
                "two.",
                "每批外化会使提示词缓存失效一次。两批之间至少相隔这么多条消息。",
            ),
        ),
    ] = 20
    cached_price: Annotated[
        Annotated[float, Field(ge=0, le=1)] | None,
        About(
            Words("Price of cached input", "缓存输入的相对价格"),
            Words(
                "As a share of the full price; 1 if there is no cache. The lower it is, the rarer "
                "the batches. If unset, it comes from the model's prices.",
                "占全价的比例，没有缓存时为 1。数值越低，批次越少。不设置时取自模型的价格。",
            ),
        ),
    ] = None
    drop_signed_thinking: Annotated[
        bool,
        About(
            Words("Drop signed reasoning", "丢弃已签名的思考"),
            Words(
                "With newer Claude models, moving old text drops all earlier reasoning. If off, "
                "nothing before such reasoning is moved.",
                "思考与历史绑定时，外化会丢弃此前的全部思考。关闭后，此类思考之前的内容一律不移出。",
            ),
        ),
    ] = True
    unbound_models: Annotated[
        tuple[RoutePattern, ...],
        About(
            Words("Signatures that allow edits", "签名允许改动历史的模型"),
            Words(
                "Claude models whose reasoning stays valid when earlier messages change, "
                "beyond the known ones. A wrong entry makes the provider refuse a request.",
                "除已知型号外，改动较早消息后其签名思考仍然有效的 Claude 模型。"
                "填错会导致提供方拒绝请求。",
            ),
        ),
    ] = ()
    archive_dir: Annotated[
        _Folder | None,
        About(
            Words("Archive folder", "归档目录"),
            Words(
                "Also write each archived text to a file here, such as `.dsh-task/archive`. "
                "If unset, the texts are only in the plugins' store.",
                "同时把每段归档文本写成此目录下的文件，例如 `.dsh-task/archive`。"
                "不设置时，文本只保存在插件的存储中。",
            ),
        ),
    ] = None
    mend_history: Annotated[
        bool,
        About(
            Words("Mend broken histories", "修复损坏的历史"),
            Words(
                "Mend a history that the provider would refuse.",
                "修复会被提供方拒绝的历史。",
            ),
        ),
    ] = True
    stop_loops: Annotated[
        bool,
        About(
            Words("Stop loops", "停止循环"),
            Words(
                "Tell a model that repeats the same calls with the same results, and end the turn "
                "at the twelfth repeat, or the sixtieth of what may be a poll.",
                "模型重复相同调用且结果不变时提醒它，到第十二轮（疑似轮询则为第六十轮）结束回合。",
            ),
        ),
    ] = True
    cut_repetition: Annotated[
        bool,
        About(
            Words("Cut endless replies", "截断无休止的回复"),
            Words(
                "Cancel a reply that repeats itself without end.",
                "取消不断重复相同内容的回复。",
            ),
        ),
    ] = True
    nudge_announcements: Annotated[
        bool,
        About(
            Words("Nudge after an announcement", "宣布后停止时提醒"),
            Words(
                "Give one more step to a model that says what it will do next, and stops.",
                "模型说出下一步却停止时，再给它一步。",
            ),
        ),
    ] = True
    retry_empty: Annotated[
        bool,
        About(
            Words("Ask again after an empty reply", "空回复后重新请求"),
            Words(
                "Ask twice at most, and then say that no answer came.",
                "最多两次，之后告知没有得到回答。",
            ),
        ),
    ] = True
    capture_reasoning: Annotated[
        bool,
        About(
            Words("Rescue reasoning", "推理救援"),
            Words(
                "Keep the reasoning of a turn that ends with no answer.",
                "回合结束时若没有正文，保留其推理内容。",
            ),
        ),
    ] = True
    min_reasoning_chars: Annotated[
        _Count,
        About(
            Words("Shortest reasoning saved", "最短存档推理长度"),
            Words(
                "Less than this is shown whole, with no file.", "更短的推理直接完整显示，不写文件。"
            ),
            parent="capture_reasoning",
        ),
    ] = 400
    min_text_chars: Annotated[
        _Count,
        About(
            Words("Shortest answer", "最短正文长度"),
            Words("A reply with less text counts as empty.", "正文短于此值的回复视为空回复。"),
            parent="capture_reasoning",
        ),
    ] = 1
    append_summary: Annotated[
        bool,
        About(
            Words("Show rescued reasoning", "显示救回的推理"),
            Words("If off, it is only saved to its file.", "关闭后只写入文件。"),
            parent="capture_reasoning",
        ),
    ] = True
    summary_excerpt_chars: Annotated[
        _Count,
        About(
            Words("Excerpt length", "摘录长度"),
            Words("Characters shown from the end of the reasoning.", "从推理末尾显示的字符数。"),
            parent="append_summary",
        ),
    ] = 2400
    reasoning_dir: Annotated[
        _Folder | None,
        About(
            Words("Reasoning folder", "推理目录"),
            Words(
                "Such as `.dsh-task/reasoning`. If unset, rescued reasoning goes to the home.",
                "例如 `.dsh-task/reasoning`。不设置时，救回的推理写入插件主目录。",
            ),
            parent="capture_reasoning",
        ),
    ] = None
    handoff_dir: Annotated[_Folder, About(Words("Handoff folder", "交接目录"), _FOLDER_HELP)] = (
        ".dsh-task"
    )
