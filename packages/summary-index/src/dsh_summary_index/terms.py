"""What the panel shows for the plugin's codes and tools."""

from dsh_core import Words

_REASONS = {
    "summary-empty": Words("The summary is empty.", "摘要为空。"),
    "shadowed-seqs-missing": Words(
        "The compaction does not say which messages it replaced.", "压缩没有说明替换了哪些消息。"
    ),
    "source-events-missing": Words(
        "Some of the replaced messages are not in the log.", "部分被替换的消息不在日志中。"
    ),
    "probe-failed": Words(
        "A check that the index leads back to the originals failed.",
        "检查未通过：无法从索引找回原文。",
    ),
    "five-section-incomplete": Words(
        "The summary lacks some of the five usual sections.", "摘要缺少五个常规部分中的某些部分。"
    ),
    "anchor-not-in-summary": Words(
        "The summary leaves out names that the replaced messages used.",
        "摘要遗漏了被替换消息中用到的一些名称。",
    ),
    "anchor-not-in-anchors-section": Words(
        "Some names are in the summary, but not in its section for exact names.",
        "有些名称在摘要中，但不在专列确切名称的部分。",
    ),
    "anchor-pointer-unresolvable": Words(
        "A name cannot be traced to the message that it came from.", "有名称无法追溯到其来源消息。"
    ),
    "source-scan-truncated": Words(
        "The replaced messages were too long to be read in full.",
        "被替换的消息过长，未能全部读取。",
    ),
    "anchor-extraction-truncated": Words(
        "There were more names than maxAnchors, so only the best were indexed.",
        "名称数量超过 maxAnchors，只为最重要的建了索引。",
    ),
}
_TOOLS = {
    "sumidx_search": Words(
        "Searches all that has left the context.", "搜索所有已移出上下文的内容。"
    ),
    "sumidx_read": Words(
        "Reads a past message, or a compaction's index.", "读取一条过去的消息，或某次压缩的索引。"
    ),
    "sumidx_probe": Words("Checks the compactions.", "检查各次压缩。"),
}
_ARGUMENTS = {
    "query": Words("The exact text to find", "要查找的确切文字"),
    "status": Words("Only compactions with this verdict", "只查此结论的压缩"),
    "action": Words("What to do", "要执行的操作"),
    "entry_id": Words("A compaction's id", "某次压缩的 ID"),
    "seq": Words("A message's number, from a search", "消息的编号，来自搜索结果"),
    "offset": Words("Where to start", "起始位置"),
    "limit": Words("How much to return", "返回的数量"),
}
TERMS = _REASONS | _TOOLS | _ARGUMENTS
