"""The plugin's settings."""

from typing import Annotated

from pydantic import Field

from dsh_core import About, RoutePattern, Settings, Words

_Count = Annotated[int, Field(ge=0)]
_Folder = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
_FOLDER_HELP = Words(
    "Absolute, or relative to the session's folder. A session that has none uses the plugin home.",
    "绝对路径，或相对于会话工作目录。没有工作目录的会话使用插件主目录。",
)


class GuardSettings(Settings):
    externalize_at_chars: Annotated[
        _Count,
        About(
            Words("Start at (characters)", "起始阈值（字符）"),
            Words(
                "A smaller history is left whole. Once twice this much can be moved out, a batch "
                "no longer waits until it pays.",
                "历史小于此值时保持原样。可移出的内容达到此值的两倍后，不再等到划算才外化。",
            ),
        ),
    ] = 100_000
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
    min_message_chars: Annotated[
        _Count,
        About(
            Words("Shortest text moved", "最短外化长度"),
            Words("A message with less text stays whole.", "正文短于此值的消息保持原样。"),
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
        float,
        Field(ge=0, le=1),
        About(
            Words("Price of cached input", "缓存输入的相对价格"),
            Words(
                "As a share of the full price; 1 if there is no cache. The lower it is, the rarer "
                "and larger the batches.",
                "占全价的比例，没有缓存时为 1。数值越低，批次越少、每批越大。",
            ),
        ),
    ] = 0.1
    unbound_models: Annotated[
        tuple[RoutePattern, ...],
        About(
            Words("Signatures that allow edits", "签名允许改动历史的模型"),
            Words(
                "Models whose signed thinking stays valid when earlier messages change, beyond the "
                "known families. A wrong entry makes the provider refuse the session.",
                "除已知系列外，改动较早消息后其签名思考仍然有效的模型。填错会导致提供方拒绝该会话。",
            ),
        ),
    ] = ()
    archive_dir: Annotated[
        _Folder | None,
        About(
            Words("Archive folder", "归档目录"),
            Words(
                "Also write each archived text to a file here, such as `.dsh-task/archive`. "
                "Unset, the texts are only in the plugins' store.",
                "同时把每段归档文本写成此目录下的文件，例如 `.dsh-task/archive`。"
                "不设置时，文本只保存在插件的存储中。",
            ),
        ),
    ] = None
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
            Words("Off, it is only saved to its file.", "关闭后只写入文件。"),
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
                "Such as `.dsh-task/reasoning`. Unset, rescued reasoning goes to the plugin home.",
                "例如 `.dsh-task/reasoning`。不设置时，救回的推理写入插件主目录。",
            ),
            parent="capture_reasoning",
        ),
    ] = None
    handoff_dir: Annotated[_Folder, About(Words("Handoff folder", "交接目录"), _FOLDER_HELP)] = (
        ".dsh-task"
    )
