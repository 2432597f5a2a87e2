"""What the panel shows for the plugin's tools and their arguments."""

from dsh_core import Words

TERMS = {
    "longtask_read": Words(
        "Reads a shortened text, or searches all of them.", "读取一段被缩短的文本，或在其中搜索。"
    ),
    "longtask_reasoning": Words(
        "Lists or reads the reasoning of turns that ended with no answer.",
        "列出或读取没有给出回答的轮次的思考。",
    ),
    "longtask_status": Words(
        "Shows what shortening has saved, and its settings.", "显示缩短带来的节省及相关设置。"
    ),
    "id": Words("The id in the line that stands for the text", "替代该文本的那一行中的 ID"),
    "query": Words("The exact text to find", "要查找的确切文字"),
    "action": Words("What to do", "要执行的操作"),
    "file": Words("A file's name, from the list", "文件名，来自列表"),
    "offset": Words("Where to start", "起始位置"),
    "limit": Words("How much to return", "返回的数量"),
}
