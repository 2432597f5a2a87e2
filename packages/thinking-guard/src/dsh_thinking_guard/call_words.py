"""What the words around a call say about it.

Its place decides whether markup can be a call. These rules only ever keep one from running, so a
word that they lack leaves the decision to the place, and a false alarm costs one turn. The
exception is a direct answer to the person, where examples are given: `may_be_shown`.
"""

import re

from dsh_thinking_guard import other_languages


def _words(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns).replace("'", "['’]"), re.IGNORECASE)


_SAYS_IT_WILL = (
    r"\b(?:let me(?! know)|let's|I'll|I will|I(?:'m| am) (?:going|about)|we'll)\b(?! not| never)"
    r"|我们?(?:先|来|将|会|去|再|就|这就|现在|马上|直接)|让我|接下来"
)
_ANNOUNCES = _words(
    _SAYS_IT_WILL,
    r"\b(?:I|we) (?:need|have|want) to\b|\bI(?:'m| am) \w+ing\b|\A(?:now|next|first)\b",
    r"(?:\A|[,;—-] )(?:add|apply|build|check|creat|edit|fetch|fix|gather|inspect|install|list|look"
    r"|open|read|remov|runn|sav|search|start|test|try|updat|verify|writ)ing\b",
    r"我需要|现在|首先|正在|马上|稍等|(?:\A|，)(?:先|查看|检查|读取|运行|执行|搜索|打开)",
    r"ます[。.：:]?\s*\Z",
)
_ANNOUNCES_IN_OTHERS = _words(other_languages.WILL)
_AGREES = _words(
    r"\A(?:sure|ok(?:ay)?|yes|of course|on it|one moment|好的?|可以|没问题)[.!。！]?\Z"
)
_RESOLVES = _words(rf"(?:[.!。！]|\b(?:so|but|instead)\b|[，；]|—)[^.!。！]*?(?:{_SAYS_IT_WILL})")
_ASKS_PERMISSION = _words(
    r"\b(?:if|once|after|when|until|unless) you(?:'d|'re)? (?:approve|agree|confirm|want|like|say"
    r"|wish|give|allow|reply|are sure|sure|happy|ok)",
    r"\b(?:needs?|requires?|await|awaiting|wait for|waiting for|pending|with|without) "
    r"(?:(?:your|the user's) (?:\w+ )?(?:permission|ok)|(?:\S+ ){0,2}"
    r"(?:approval|confirmation|consent|go-ahead|sign-off))|\bI need permission",
    r"\bplease (?:confirm|approve)|\bconfirm(?:,| and) I|\b(?:let me know|tell me|say the word)\b",
    r"\b(?:reply|say|type) (?:with )?\W?(?:yes|ok|go)\b|\by(?:es)?/no?\b|\bnot (?:yet )?approved",
    r"\b(?:do you want|would you like|shall I|may I)\b",
    r"请[你您]?先?(?:确认|回复)|[你您](?:确认|同意|批准|允许)|(?:确认|同意|批准)后",
    r"如果[你您]|需要我|要不要我|等[你您]|等待(?:确认|批准)",
    r"よろしい|よろしければ|承認|許可を|confirm[ae] |confirmez|bestätig|подтверд",
)
_ASKS_THE_READER = _words(
    r"\b(?:can|should) (?:I|we)\b|\byou\b|\bme to\b|\b(?:ok(?:ay)?|proceed|continue)\b",
    r"[你您吗]|是否|可以",
)
_DO = r"(?:run|execut|call|invok|sen[dt]|mak|issu|us|emit|writ|delet|do|proceed)(?:ed?|n?ing)?\b"
_NOT = r"(?:\b(?:not|never|cannot|refuse to|unable to|decline to)|n't)"
_REFUSES = _words(
    rf"\b(?:I|we)(?:'\w+| \w+)? ?{_NOT} (?:\w+ ){{0,3}}?{_DO}",
    rf"(?:\A|[.!] )(?:do ?|please do ?)?{_NOT} {_DO}|{_NOT} (?:to )?be (?:run|executed|sent)",
    rf"\b(?:I|we)(?:'d| would| could| might)(?: \w+){{0,2}}? {_DO}",
    r"我\w{0,2}[不未没]\w{0,3}(?:执行|运行|调用)|不要(?:执行|运行|调用)|我拒绝",
)
_GIVES_EXAMPLE = _words(
    r"\b(?:would|could|might) be\W*\Z|\bfor (?:example|instance|reference)\b|\be\.g\.\W*\Z",
    r"\blooks? like(?: this| so)?\W*\Z|\b(?:show you|illustrate|demonstrate)\b|\byourself\b",
    r"\b(?:show|give|is|here's) (?:you )?(?:an?|one) (?:\w+ )?(?:example|sample)\b",
    r"\A\W*(?:examples?|samples?|proposed)\b[\w ]{0,16}\W*\Z",
    r"例如|比如|举例|(?:示例|例子|格式|写法|语法|草稿)(?:如下|是|为)?\W*\Z",
    r"例\W*\Z",
    other_languages.EXAMPLE,
)
_REFUSES_IN_OTHERS = _words(other_languages.NOT_RUN)
_OTHER_NEGATIONS = (
    r"\b(?:non|ne|pas|nein|nicht|kein\w*|no voy|não|нет|не|nie|niet|inte|ikke|tidak|không|δεν|لن)\b"
    r"|ない|ません|안 |않"
)
_PRESENTS = _words(
    r"\b(?:is|are|was|were|says?|said|reads|contains?|holds|wrote|writes|sent|sends|printed|prints"
    r"|emits|emitted|produced|produces|returned|gives|gave|ran|called|here's|following|follows"
    r"|like (?:this|so)|below|contents?|output|input|quote|put|add this|paste|save this"
    r"|you|should I|the model)\b",
    r"\b(?:example|sample|format|syntax|shape|markup|draft|option \w+|replied|answered)s?\W*\Z",
    r"如下|这样|以下|下面|内容|(?:[是为说]|[输返写][出回]?了)\W*\Z|次の|のよう",
    _OTHER_NEGATIONS,
)
_FILE_NAME = re.compile(r"\W*(?:file:? )?[\w./\\~-]+\.[a-z]\w{0,7}\W*", re.IGNORECASE)
_TAKES_BACK = _words(
    r"\b(?:no|nope|not|cannot|never|but|however|(?:al)?though|instead|actually|rather|better|too"
    r"|maybe|perhaps|or|would|could|might|unless|wait(?! for)|hm+|oops|hold on|second thought"
    r"|scratch|skip|cancel|ignore|disregard|wrong|mistake|risk[sy]?|dangerous|unsafe|destructive"
    r"|ask|permission|approv\w+|confirm|example|draft|format|syntax|markup|above"
    r"|that(?:'s| is| was)|this (?:is|was|way)|whether|user|take it back|my mind|illustrat\w+"
    r"|writes)\b|n't\b",
    r"[不但别太]|算了|等等|还是|其实|或者|危险|风险|先问|询问|同意|取消|也许|可能",
    r"示例|例子|草稿|格式|以上|上面|这就是",
    r"是否|用户|やめ|いや|しかし|취소|\b(?:mais|aber|doch|pero|mas|но)\b",
    _OTHER_NEGATIONS,
)

_CODE_SPAN = re.compile(r"`[^`\n]*`")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])(?<!e\.g\.)[\"'”’)*]*\s+|(?<=[。！？])\s*|\n+")
_QUESTION = re.compile(r"[?？؟][\"'”’)）*]*\Z")
_REMARK = re.compile(r"[^\W\d_a-z][\w\s,.;:!'’()/`，。；：！、（）…—–-]*(?<=[.!:。！：…])")
MAX_REMARK = 200
# Greek asks with a semicolon. A mark inside a word belongs to a URL or to code.
_QUESTION_MARK = re.compile(r"\?(?!\S)|[？؟]|[\u0370-\u03ff];")
_GO_AHEAD_CHARS = 10
"""A message as short as "Go on." asks for no example."""


def leads_to_call(before: str) -> bool:
    """False if the text before markup asks first, refuses, or presents it to the reader."""
    sentences = _sentences(before)
    if not sentences:
        return True
    text, last = " ".join(sentences), sentences[-1]
    if _ASKS_PERMISSION.search(text) or _GIVES_EXAMPLE.search(last):
        return False
    if _refuses_in_other_language(sentences):
        return False
    return not (_has_open_question(sentences) or _refuses(text) or _presents(last, before))


def announces_call(before: str) -> bool:
    """The stricter test: nothing leads up to the markup, or its last sentence says "I'll…"."""
    sentences = _sentences(before)
    return not sentences or _announces(sentences[-1])


def may_be_shown(before: str, asked: str) -> bool:
    """Whether markup may be the answer itself to `asked`, the person's words just before it.

    Punctuation tells in any language: it answers a question, or a colon presents it. Then only
    words that announce it let it run, so a language that we cannot read is safe.
    """
    sentences = _sentences(before)
    if not sentences or _announces(sentences[-1]) or _AGREES.match(sentences[-1]):
        return False
    if before.rstrip().endswith("</summary>"):  # A note that a model is asked to put before calls.
        return False
    is_presented = sentences[-1].rstrip("*").endswith((":", "："))
    is_go_ahead = len(asked.strip()) <= _GO_AHEAD_CHARS
    return bool(_QUESTION_MARK.search(asked)) or (is_presented and not is_go_ahead)


def reports_result(remark: str) -> bool:
    """Between two calls, a statement that comes before "Now I'll…" tells how the first went."""
    first, *others = _sentences(remark) or [""]
    return bool(others) and not _announces(first)


def is_remark(text: str) -> bool:
    """A few plain sentences that neither ask nor take back the call before them."""
    text = text.strip()
    is_plain = len(text) <= MAX_REMARK and _REMARK.fullmatch(text) and text.count("`") % 2 == 0
    return bool(is_plain) and not _TAKES_BACK.search(text) and not _ASKS_PERMISSION.search(text)


def _announces(sentence: str) -> bool:
    return bool(_ANNOUNCES.search(sentence) or _ANNOUNCES_IN_OTHERS.search(sentence))


def _sentences(text: str) -> list[str]:
    pieces = _SENTENCE_BREAK.split(_CODE_SPAN.sub("`…`", text))
    return [piece.strip() for piece in pieces if piece.strip(" \t\r…")]


def _has_open_question(sentences: list[str]) -> bool:
    """A model may ask itself a question, and then say what it does about it."""
    is_answered = False
    for sentence in reversed(sentences):
        if _QUESTION.search(sentence) and (_ASKS_THE_READER.search(sentence) or not is_answered):
            return True
        is_answered = is_answered or bool(_ANNOUNCES.search(sentence))
    return False


def _refuses(text: str) -> bool:
    """The last word counts: "I can't run it yet, so I'll install it" announces a call."""
    end = max((found.end() for found in _REFUSES.finditer(text)), default=None)
    return end is not None and not _RESOLVES.search(text, end)


def _refuses_in_other_language(sentences: list[str]) -> bool:
    """Only near the call, as we cannot tell there whether a later sentence takes it back."""
    return any(map(_REFUSES_IN_OTHERS.search, sentences[-2:]))


def _presents(sentence: str, before: str) -> bool:
    if _FILE_NAME.fullmatch(before.rstrip().rpartition("\n")[2]):
        return True
    if not sentence.rstrip("*").endswith((":", "：")) or _ANNOUNCES.search(sentence):
        return False
    # Models glue a call to their last word, and a person's example follows a space.
    return bool(_PRESENTS.search(sentence)) or before.endswith((": ", ":** "))
