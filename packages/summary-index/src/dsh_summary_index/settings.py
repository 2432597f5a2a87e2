"""The plugin's settings."""

from typing import Annotated, Any, Literal

from pydantic import Field

from dsh_core import About, Original, Settings, Words

GuardMode = Literal["repair", "enforce", "compat", "observe"]


def _about(label: tuple[str, str], en: str, zh: str, **options: Any) -> About:
    return About(Words(*label), Words(en, zh), **options)


class IndexSettings(Settings):
    guard_mode: Annotated[
        GuardMode,
        _about(
            ("Guard mode", "守卫模式"),
            "How strictly a summary is checked. `repair` lets the card supply missing names, "
            "`compat` demands the most important ones, `enforce` also demands five sections, and "
            "`observe` only reports. Search works in every mode.",
            "检查摘要的严格程度。`repair` 由索引卡补上遗漏的名称；"
            "`compat` 要求摘要包含最重要的名称；`enforce` 还要求五段齐全；"
            "`observe` 仅作报告。任何模式都不影响历史检索。",
        ),
    ] = "repair"
    inject: Annotated[
        bool,
        _about(
            ("Index card and the user's words", "索引卡与用户原话"),
            "After each compaction, give the model a card of exact names, and the user's own words "
            "that the summary lacks.",
            "每次压缩后向模型提供一张列出确切名称的卡片，以及摘要遗漏的用户原话。",
        ),
    ] = True
    user_words_max_chars: Annotated[
        int,
        Field(ge=0, le=100_000),
        _about(
            ("Size of the user's words", "用户原话长度"),
            "Characters for the latest request, standing rules and other past messages. "
            "0 for none.",
            "用于最新请求、长期规则和其他过往消息的最大字符数；0 表示不提供。",
            parent="inject",
        ),
    ] = 8000
    inject_max_chars: Annotated[
        int,
        Field(ge=200, le=20_000),
        _about(
            ("Card size", "卡片长度"),
            "Characters in a card. A larger card holds more of what the agent will need.",
            "卡片的最大字符数。卡片越大，越可能包含之后需要的内容。",
            parent="inject",
        ),
    ] = 3600
    inject_max_anchors: Annotated[
        int,
        Field(ge=1, le=4096),
        _about(
            ("Names on a card", "卡片名称数"),
            "The most names that a card lists.",
            "一张卡片最多列出的名称个数。",
            parent="inject",
        ),
    ] = 1024
    summarize_min_chars: Annotated[
        int,
        Field(ge=0),
        _about(
            ("Smallest compaction, in characters", "最小压缩字符数"),
            "A compaction of less text gets no entry and no card.",
            "被压缩的文本少于此数时，不建条目，也不发卡片。",
        ),
    ] = 512
    summarize_min_nodes: Annotated[
        int,
        Field(ge=0),
        _about(
            ("Smallest compaction, in messages", "最小压缩消息数"),
            "A compaction of fewer messages gets no entry and no card.",
            "被压缩的消息少于此数时，不建条目，也不发卡片。",
        ),
    ] = 2
    max_anchors: Annotated[
        int,
        Field(ge=1, le=4096),
        _about(
            ("Anchors in an entry", "条目锚点数"),
            "How many of the highest-ranked names are stored, and sought in the summary.",
            "保存并在摘要中查找的高分名称个数。",
        ),
    ] = 256
    max_event_chars: Annotated[
        int,
        Field(ge=1000),
        _about(
            ("Scan limit for a message", "单条消息扫描上限"),
            "Anchors of a longer message come from its start, middle and end. Search reads it all.",
            "更长的消息只从开头、中间和结尾提取锚点；检索仍覆盖全文。",
        ),
    ] = 500_000
    max_total_source_chars: Annotated[
        int,
        Field(ge=1000),
        _about(
            ("Scan limit for a compaction", "单次压缩扫描上限"),
            "Characters scanned for anchors, newest first. Search reads them all.",
            "提取锚点时从最新消息起最多扫描的字符数；检索仍覆盖全文。",
        ),
    ] = 12_000_000
    max_section_chars: Annotated[
        int,
        Field(ge=200, le=200_000),
        _about(
            ("Stored section size", "段落保存长度"),
            "An entry keeps this much of each section. The whole section is checked.",
            "条目中每段最多保存的字符数；检查的是完整段落。",
        ),
    ] = 4000
    max_entry_bytes: Annotated[
        int,
        Field(ge=16_384),
        _about(
            ("Stored entry size", "条目保存大小"),
            "A larger entry loses tool outcomes, text and its lowest anchors until it fits.",
            "条目超过此字节数时，会删减工具结果、文本和低分锚点。",
        ),
    ] = 2 * 1024 * 1024
    probe_limit: Annotated[
        int,
        Field(ge=1, le=256),
        _about(
            ("Anchors probed", "探测锚点数"),
            "How many anchors are traced back to their source after a compaction.",
            "压缩后回溯到原文加以验证的锚点个数。",
        ),
    ] = 24
    backfill_limit: Annotated[
        int,
        Field(ge=0, le=100),
        _about(
            ("Past compactions indexed", "回填压缩数"),
            "How many of the newest compactions that the plugin missed get an entry. 0 for none.",
            "为插件错过的最近几次压缩补建条目；0 表示不回填。",
        ),
    ] = 8
    max_search_results: Annotated[
        int,
        Field(ge=1, le=50),
        _about(
            ("Search results", "检索结果数"),
            "The highest `limit` that `sumidx_search` honours.",
            "`sumidx_search` 的 `limit` 上限。",
        ),
    ] = 12
    max_read_chars: Annotated[
        int,
        Field(ge=1, le=50_000),
        _about(
            ("Page size", "单页长度"),
            "The most characters that one `sumidx_read` call returns.",
            "`sumidx_read` 单次返回的最大字符数。",
        ),
    ] = 12_000


ORIGINAL = Original(
    {
        "enabled": True,
        "inject": True,
        "guardMode": "enforce",
        "injectMaxChars": 1800,
        "injectMaxAnchors": 14,
        "summarizeMinChars": 512,
        "summarizeMinNodes": 2,
        "maxAnchors": 256,
        "maxEventChars": 500_000,
        "maxTotalSourceChars": 12_000_000,
        "maxSectionChars": 4000,
        "probeLimit": 24,
        "backfillLimit": 8,
        "maxSearchResults": 12,
        "maxReadChars": 12_000,
        "maxStoreReadBytes": 64 * 1024 * 1024,
        "maxEntryBytes": 2 * 1024 * 1024,
        "maxTrackedSessions": 256,
    }
)
