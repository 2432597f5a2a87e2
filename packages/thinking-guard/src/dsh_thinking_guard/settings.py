"""The settings. The panel, the command line and the manual are all made from these fields."""

from typing import Annotated, Literal, TypeAlias

from dsh_core import About, Settings, Words

Mode: TypeAlias = bool | Literal["auto"]


class GuardSettings(Settings):
    dsml_split: Annotated[
        bool,
        About(
            Words("Restore tool calls", "工具调用还原"),
            Words(
                "Run tool calls that the model wrote as text, in any known format.",
                "把模型写成标记文本的工具调用还原为真正的调用，支持所有已知格式。",
            ),
            rule=True,
        ),
    ] = True
    exclude_tools: Annotated[
        tuple[str, ...],
        About(
            Words("Tools never restored", "不还原的工具"),
            Words(
                "Markup that names one of these tools stays text. `*` matches any text.",
                "调用这些工具的标记保持为文本。`*` 匹配任意文字。",
            ),
            parent="dsml_split",
        ),
    ] = ()
    mend_calls: Annotated[
        bool,
        About(
            Words("Mend broken calls", "工具调用修补"),
            Words(
                "Correct a call's JSON, types, name, id and finish reason, where nothing has to "
                "be invented.",
                "在无需编造任何内容时，更正工具调用的 JSON、类型、名称、ID 和结束原因。",
            ),
            rule=True,
        ),
    ] = True
    dedupe_text: Annotated[
        Mode,
        About(
            Words("Drop repeated reasoning", "重复正文去重"),
            Words(
                "`auto` drops an exact copy of the reasoning that is in think tags or before a "
                "call. `true` also cuts a copy off the start of an answer.",
                "`auto` 删除思考标签内或工具调用前与思考完全相同的文字；"
                "`true` 还会删除答复开头的复述。",
            ),
            rule=True,
        ),
    ] = "auto"
    wrap_thinking: Annotated[
        Mode,
        About(
            Words("Move reasoning out of the text", "思考封装"),
            Words(
                "`auto` moves text that think tags mark into the reasoning. `true` also moves "
                "untagged text before a call or a heading, and tagged text anywhere.",
                "`auto` 把思考标签标出的正文移入思考；"
                "`true` 还会移动工具调用或标题之前没有标签的文字，"
                "以及任意位置的带标签文字。",
            ),
            rule=True,
        ),
    ] = "auto"
    seam_repair: Annotated[
        Mode,
        About(
            Words("Rejoin split reasoning", "思考缝合"),
            Words(
                "`auto` moves the boundary between reasoning and answer to a stray `</think>`. "
                "`true` also rejoins reasoning that breaks off mid-sentence before a call.",
                "`auto` 按残留的 `</think>` 重新划分思考与答复；"
                "`true` 还会接回工具调用前断在句中的思考。",
            ),
            rule=True,
        ),
    ] = "auto"
    letme_rewrite: Annotated[
        bool,
        About(
            Words("Rewrite openers", "开口改写"),
            Words(
                'In the reasoning, turn "Let me X" into "I\'ll X" and the like.',
                "把思考中的“让我……”改写为“我来……”等说法。",
            ),
            rule=True,
        ),
    ] = False
    filler_strip: Annotated[
        bool,
        About(
            Words("Strip fillers", "语气词剔除"),
            Words(
                'Remove "Hmm" and the like from the start of a sentence.', "删除句首的“嗯”“呃”等。"
            ),
            parent="letme_rewrite",
        ),
    ] = True
    intent_prune: Annotated[
        bool,
        About(
            Words("Prune short intents", "短意图剔除"),
            Words(
                "Of several short sentences on what to do next, keep the last specific one.",
                "连续的简短意图句只保留最后一条有具体对象的。",
            ),
            parent="letme_rewrite",
        ),
    ] = True
    report_only: Annotated[
        bool,
        About(
            Words("Only report", "仅报告"),
            Words(
                "Say what would be repaired, and leave each reply as it came.",
                "只提示可以修复的内容，不改动回复。",
            ),
        ),
    ] = False
    pass_reasoning: Annotated[
        Mode,
        About(
            Words("Pass reasoning back", "思考块回传"),
            Words(
                "Send earlier reasoning with each request. `auto` does, except to Mistral, Groq "
                "and Cerebras, which refuse it. Signed reasoning is always sent.",
                "在请求中带上此前的思考。`auto` 默认回传，"
                "但不发给拒收思考的 Mistral、Groq 和 Cerebras。"
                "带签名的思考始终回传。",
            ),
            per_provider=True,
        ),
    ] = "auto"
