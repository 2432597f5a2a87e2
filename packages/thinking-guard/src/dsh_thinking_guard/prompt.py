"""What a request asks the model to write, as far as that makes markup content."""

import re

from dsh_core import Request
from dsh_thinking_guard import other_languages
from dsh_thinking_guard.call_words import may_be_shown

_REACH = 200
"""How much of the text on each side of a tag's name is read."""
_ASKS_FOR_TAG = re.compile(
    r"reason|think|thought|\bplan|scratch|answer|respon|repl[yi]|format|\bwrap|enclose"
    r"|思考|推理|想法|回答|答案|回复|格式|考え|생각|razon|piens|raison|réfl|denk|überleg|pens|рассужд|дума",
    re.IGNORECASE,
)
_ASKS_ABOUT_TAG = re.compile(
    r"\W*(?:why|what|how|where|which|does|is|are|fix|strip|remove|parse)\b|.*(?:为什么|怎么|什么)",
    re.IGNORECASE,
)
_ANY_TAG = re.compile(r"</?[\w:]+>|\[/?\w+\]")
_SENTENCE_BREAK = re.compile(r"(?<=\w[.!?])\s|[。！？]")

_JSON = r"(?<![.\w])JSON(?! ?(?:file|文件|schema|pars))"
_ASKS_FOR_JSON = re.compile(
    rf"\b(?:reply|respond|answer|output|return|give|show|print)\b[^.\n]{{0,40}}{_JSON}|{_JSON} only"
    r"|(?:用|以|输出|返回) ?JSON(?! ?文件)|JSON ?(?:格式|形式)?(?:输出|回答|回复|で)",
    re.IGNORECASE,
)
_ABOUT_CALLS = re.compile(r"tool|function|工具|函数", re.IGNORECASE)
_CALL = r"(?:(?:tool|function)[ _-]?call|\bcall\b|markup)"
_ASKS_TO_SEE_CALL = re.compile(
    r"\b(?:show|give|print|write out)(?: me)? [^.\n]{0,40}(?:example|sample|what|how)"
    r"[^.\n]{0,40}(?:(?:tool|function)[ _-]?call|markup)"
    rf"|\b(?:what|how)\b[^.\n]{{0,40}}{_CALL}[^.\n]{{0,60}}\blooks? like"
    rf"|{_CALL}[^\n]{{0,80}}\b(?:do not|don['’]t|without) "
    r"(?:actually )?(?:run|execut)\w* (?:it|anything)"
    r"|(?:举|给|展示)[^。\n]{0,20}工具调用[^。\n]{0,10}(?:例子|示例)",
    re.IGNORECASE,
)
_CLIENTS_NOTE = re.compile(r"<((?:system|environment)[-_]\w+)>.*?(?:</\1>|\Z)", re.DOTALL)
_NAMES_EXAMPLE = re.compile(other_languages.EXAMPLE, re.IGNORECASE)
_FORBIDS_RUNNING = re.compile(other_languages.NOT_RUN, re.IGNORECASE)
_BRIEF_REQUEST = 300
"""In a longer one, an example and a thing not to run may have nothing to do with each other."""


def asks_for_tag(request: Request, marker: str) -> bool:
    """A system prompt that names the tag asks for it. A user may only be talking about it."""
    word = marker.strip("</>[]")
    name = re.escape(word)
    mention = re.compile(rf"[<\[]/?{name}[>\]]|{re.escape(marker)}|\b{name} (?:tags?\b|标签)")
    if any(word in text and mention.search(text) for text in request.instructions):
        return True
    texts = (message.text for message in request.messages if message.role == "user")
    mentions = (found for text in texts if word in text for found in mention.finditer(text))
    return any(map(_is_an_instruction, mentions))


def asks_for_json(request: Request) -> bool:
    """In words. Many system prompts ask for JSON only as the way to call a tool."""
    for text in request.instructions:
        for found in _ASKS_FOR_JSON.finditer(text):
            if not _ABOUT_CALLS.search(_sentence_around(found)):
                return True
    return bool(_ASKS_FOR_JSON.search(_newest_words(request, past_results=True)))


def asks_to_see_call(request: Request, before: str) -> bool:
    """`before` is the text that leads up to the call."""
    words = _newest_words(request, past_results=False)
    if may_be_shown(before, _CLIENTS_NOTE.sub("", words)):
        return True
    is_brief = len(words) <= _BRIEF_REQUEST
    if is_brief and _NAMES_EXAMPLE.search(words) and _FORBIDS_RUNNING.search(words):
        return True
    return bool(_ASKS_TO_SEE_CALL.search(words))


def _is_an_instruction(mention: re.Match[str]) -> bool:
    sentence = _ANY_TAG.sub("", _sentence_around(mention))
    return bool(_ASKS_FOR_TAG.search(sentence)) and not _ASKS_ABOUT_TAG.match(sentence)


def _sentence_around(found: re.Match[str]) -> str:
    before = found.string[max(found.start() - _REACH, 0) : found.start()]
    after = found.string[found.end() : found.end() + _REACH]
    return _SENTENCE_BREAK.split(before)[-1] + found[0] + _SENTENCE_BREAK.split(after)[0]


def _newest_words(request: Request, past_results: bool) -> str:
    """The user's last messages in a row. Without `past_results`, none once the work has begun."""
    texts: list[str] = []
    for message in reversed(request.messages):
        if message.role == "user" and not message.plugin:
            texts.append(message.text)
        elif message.role == "assistant" and (texts or not past_results):
            break
    return "\n".join(texts)
