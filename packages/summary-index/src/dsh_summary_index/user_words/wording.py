"""Tells standing rules and bare approvals by their wording, in English and Chinese."""

import re
from collections.abc import Iterator

_RULE = re.compile(
    r"""
    # An order, at the start of a clause. "I don't see it" and "it always fails" are reports.
      (?: ^ | [,;:(—>] | [ ]-[ ] | \b(?:and|but|so|then|please|pls|also|just|oh|btw|ok|okay)\b )
      [\s*_#>\d.)•-]{0,12}+
      (?: never (?![ ]?mind) | always | avoid | prefer | only[ ](?:ever|use|edit|change|touch)
        | (?:do[ ]not|don['’]?t) (?![ ](?:know|think|see|understand|worry))
        | stop[ ]\w+ing | stick[ ](?:to|with) | stay[ ](?:out|away|in|on|within) | refrain
        | (?:ask|tell|check[ ]with|confirm[ ]with)[ ](?:me[ ])?(?:before|first)
        | remember | make[ ]sure | be[ ](?:brief|concise|careful)
        | (?:answer|reply|respond|speak|talk)[ ](?:to[ ]me[ ])?(?:only[ ])?in
        | use\b .{1,60}? \b(?:not|never|instead[ ]of|rather[ ]than|only|everywhere)
        | (?:leave|keep)\b .{1,60}? \b(?:alone|untouched|unchanged|as[ ]is|under|out[ ]of)
        | no[ ](?:more|new|\w+ing|emojis?|comments|mocks)
      ) \b
    # Words that make any sentence last.
    | \b(?: from[ ](?:now|here)[ ]on | going[ ]forward | at[ ]all[ ]times | under[ ]no
          | for[ ]the[ ]rest[ ]of | whenever[ ]you | (?:every|each)[ ]time[ ]you | before[ ]you
          | (?:before|after)[ ](?:every|each|any) | without[ ](?:asking|my) | off[- ]limits
          | must | mustn['’]t | (?:should|shall|may)[ ](?:not|never|always|only) | shouldn['’]t
          | you[ ](?:to[ ])?(?:never|always) | we[ ](?:never|always|only|don['’]t)[ ]use
          | i[ ](?:prefer|never[ ]want|don['’]t[ ]want|do[ ]not[ ]want) | forbidden
          | not[ ]allowed | rules?(?=:) | important(?=:)
      ) \b
    # What lifts a rule is one too, or the old rule would come back alone.
    | \b(?: you[ ](?:may|are[ ]allowed|are[ ]free) | you[ ]can\b .{0,60}? \b(?:now|again)
          | (?:fine|ok|okay|allowed)[ ](?:now|to) | no[ ]longer[ ](?:need|appl|have)\w*
          | (?:forget|ignore|scratch|disregard)[ ](?:that|what|my|the[ ]rule)
      ) \b
    | 不要 | 不准 | 不许 | 不得(?!不) | 禁止 | 严禁 | 切勿 | 请勿 | 千万 | 绝不 | 永远 | 始终
    | 一律 | 必须 | 务必 | 以后 | 今后 | 从现在 | 记住 | 只能 | 只用 | 先问 | 现在可以 | 不用再
    | (?:^|[，；]) 别 | 用.{1,4}(?:回答|回复)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\d\.)(?<!\be\.g\.)(?<!\bi\.e\.)\s+|(?<=[。！？])")
_LONGEST_RULE = 400
_LONGEST_LIST = 1200
_LIST = re.compile(
    r"(^.*[:：][ \t*]*\n\n?(?:[ \t]*(?:[-*•]|\d+[.)]) .*\n(?:[ \t]+\S.*\n)*+)++)", re.MULTILINE
)
"""A list with the line that leads into it."""
_UNWRAPPED_LINE_END = re.compile(r"\n(?![ \t]*[a-z])")

_YES = re.compile(
    r"""
    (?: y(?![ -]\w) | yes | yep | yeah | yup | sure | approved | confirmed
      | go[ ]ahead(?:[ ]and)? ) \b
    | 是的 | 对的 | 同意 | 确认(?=[，,。]) | 可以(?=[，,。])
    """,
    re.VERBOSE,
)
_SAYS_MORE = re.compile(
    r"""
      \b(?: and | but | also | then | now | next | except | only
          | not | if | unless | after | before | once | until | instead )\b
    | [.!。][ ]*\w | [?？但再并]
    """,
    re.VERBOSE,
)
_TAKES_BACK = re.compile(r"(?i)\b(?:cancel|abort|stop|undo|revert|skip|forget|leave)\b")
"""Without such a message, the request before it would come back as the latest."""
LONGEST_APPROVAL = 60
_FILLER = re.compile(
    r"""
      \b (?: \w+[ ](?:it|them|that|this|those|both)(?:[ ]all)? (?=\W*(?:please|pls|now)?\W*\Z)
           | y | n | yes | yep | yeah | yup | no | nope | ok | okay | k | sure | fine | good | great
           | nice | cool | perfect | right | alright | correct | lgtm | approved | agreed | done
           | looks? | sounds? | works | that['’]?s | it['’]?s | is | that | this | it | for | to
           | me | go | ahead | on | with | proceed | continue | keep | going | carry | do | try
           | again | let['’]?s | option | [a-d\d] | please | pls | thanks | thank | you | and | now
      ) \b
    | 好的? | 是的? | 对 | 行 | 嗯 | 可以 | 没问题 | 继续
    | 确认 | 谢谢 | 请 | 吧 | 就这样 | 删[掉除了]?
    | \W
    """,
    re.VERBOSE,
)


def is_bare_approval(text: str) -> bool:
    """Whether it only answers a question. Repeated, it would approve whatever is asked next."""
    if len(text) > LONGEST_APPROVAL or _RULE.search(text) or _TAKES_BACK.search(text):
        return False
    lower = text.lower()
    yes = _YES.match(lower)
    if yes and not _SAYS_MORE.search(lower[yes.end() :].lstrip(".!。 ")):
        return True
    return not _FILLER.sub("", lower)


def rule_sentences(text: str) -> list[str]:
    """The sentences that read as holding beyond one request."""
    rules = []
    own_text = "".join(f"{line}\n" for line in _own_lines(text))
    for block in _LIST.split(own_text):
        if _is_list_of_rules(block):
            rules.append(block.strip())
        else:
            rules += filter(_has_rule, _sentences(block))
    return list(dict.fromkeys(rules))


def _is_list_of_rules(block: str) -> bool:
    """It is quoted whole: "push to main" means the opposite without the "Never:" above it."""
    if len(block) > _LONGEST_LIST or not _LIST.fullmatch(block):
        return False
    lead_in = block.partition("\n")[0]
    return _has_rule(block if len(block) <= _LONGEST_RULE else lead_in)


def _sentences(text: str) -> Iterator[str]:
    """A wrapped sentence stays in one piece, since its second line may hold an exception."""
    for paragraph in _UNWRAPPED_LINE_END.split(text):
        for sentence in _SENTENCE_END.split(paragraph):
            pieces = [sentence] if len(sentence) <= _LONGEST_RULE else sentence.split("\n")
            yield from (piece.strip() for piece in pieces if len(piece) <= _LONGEST_RULE)


def _has_rule(text: str) -> bool:
    lines = (part.strip() for line in text.split("\n") for part in _SENTENCE_END.split(line))
    return any(map(_RULE.search, lines))


def _own_lines(text: str) -> Iterator[str]:
    """Code and quotations were pasted, and an order in them is not the user's."""
    in_code = False
    for line in text.splitlines():
        if line.lstrip().startswith(("```", "~~~")):
            in_code = not in_code
        elif not in_code and not line.lstrip().startswith((">", "//")):
            yield line
            continue
        yield ""  # What stands on either side is not one sentence.
